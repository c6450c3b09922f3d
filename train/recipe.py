"""Recipes: TOML files that specify a training run. This module has the keys that all architectures share."""

import tomllib
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from siamfc.errors import InputError
from siamfc.inference.loader import load_weights
from siamfc.io.paths import check_file_size
from siamfc.migrations import migrate_recipe
from siamfc.models.registry import get_architecture, parse_settings, parse_table
from siamfc.models.settings import Probability, Settings
from siamfc.models.weights_file import Weights

FORMAT_VERSION = 2
BUILT_IN_DIRECTORY = Path(__file__).parent / "recipes"

type PositiveInt = Annotated[int, Meta(ge=1)]
type NonNegativeInt = Annotated[int, Meta(ge=0)]
# The upper bound excludes infinity.
type Multiplier = Annotated[float, Meta(ge=0, le=1000)]


class StrictModel(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of a recipe and of each of its tables."""

    def to_dict(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)


class Recipe(StrictModel, frozen=True, kw_only=True):
    # The version of the keys. A file without this key is in format 1, and is migrated when it is read.
    format: Literal[2] = 2
    # A key of `ARCHITECTURES`.
    architecture: str
    # "random", a bundled model's name, a weights file, or "hub" or "hub:OWNER/NAME" for a published backbone.
    start_from: str
    # The number of optimizer steps.
    steps: PositiveInt
    # The samples in one step, summed over all processes.
    batch_size: Annotated[int, Meta(ge=2)] = 32
    # Muon for dense kernels with AdamW for the rest, AdamW alone, or SGD with Koch's momentum schedule.
    optimizer: Literal["muon", "adamw", "momentum"] = "muon"
    # The peak learning rate.
    learning_rate: Annotated[float, Meta(gt=0, le=1000)] = 2e-3
    # The weight decay of parameters that have two or more axes.
    weight_decay: Multiplier = 0.05
    # The steps over which the learning rate rises linearly to its peak.
    warmup_steps: NonNegativeInt = 100
    # The final fraction of the steps, over which the learning rate falls linearly to zero.
    decay_fraction: Probability = 0.4
    # Determines the initial weights and every sample.
    seed: NonNegativeInt = 0
    # "auto" is bfloat16 on a device that computes in it natively, and float32 elsewhere.
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    # The steps between validations.
    validate_every: PositiveInt = 500
    # Learning-rate multipliers by layer name, with 0 to freeze. These layers' batch-norm statistics are fixed.
    pretrained: dict[str, Multiplier] = msgspec.field(default_factory=dict)
    # Overrides of the architecture's settings. `resolve_settings` validates them.
    model: dict[str, Any] = msgspec.field(default_factory=dict)

    @property
    def starts_from_hub(self) -> bool:
        return self.start_from.partition(":")[0] == "hub"

    @property
    def hub_repository(self) -> str | None:
        """The repository in "hub:OWNER/NAME", or None for the backbone's default."""
        return self.start_from.partition(":")[2] or None

    @property
    def starts_from_weights(self) -> bool:
        return self.start_from != "random" and not self.starts_from_hub

    def load_initial_weights(self) -> Weights | None:
        """Return the weights that `start_from` names, or None for a new network."""
        return load_weights(self.start_from) if self.starts_from_weights else None

    def resolve_settings(self, initial_weights: Weights | None) -> Settings:
        """Return the trained model's settings: the [model] table, over those inherited from `initial_weights`."""
        inherited = self.inherit_settings(initial_weights.settings) if initial_weights else {}
        try:
            return parse_settings(inherited | self.model | {"architecture": self.architecture})
        except ValueError as error:
            raise InputError(f"The recipe's [model] table is invalid: {error}.") from None

    def inherit_settings(self, initial_settings: Settings) -> dict[str, Any]:
        """Return the settings that the trained model takes from those of `start_from`."""
        raise NotImplementedError


def find_recipe(name: str) -> Path:
    """Return the file of a built-in recipe's name, or `name` itself if it is the path of a file."""
    built_in_paths = {path.stem: path for path in sorted(BUILT_IN_DIRECTORY.glob("*.toml"))}
    if name in built_in_paths:
        return built_in_paths[name]
    if not Path(name).is_file():
        raise InputError(f"There is no recipe {name}. Expected a TOML file, or one of: {', '.join(built_in_paths)}.")
    return Path(name)


def parse_recipe(table: dict[str, Any]) -> Recipe:
    """Migrate `table` and convert it to its architecture's recipe type. Raise `ValueError` if it is invalid."""
    version = table.get("format")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(f"format = {version} requires a newer siamfc; this one reads formats up to {FORMAT_VERSION}")
    recipe_type = resolve_name(get_architecture(table.get("architecture")).recipe_type)
    # Lax conversion accepts an integer in scientific notation, which is a float in TOML: steps = 7e4.
    return parse_table(migrate_recipe(table), recipe_type, strict=False)


def read_recipe(path: Path, start_from: str | None = None, **overrides: Any) -> Recipe:
    """Read and validate a recipe of any format. Raise `InputError` if it is invalid.

    `start_from` and `overrides`, which have format-2 names, replace the file's values unless they are None.
    """
    try:
        table = tomllib.loads(check_file_size(path).read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TOML file: {error}.") from None
    # The migration of the [model] table depends on `start_from`.
    if start_from is not None:
        table["start_from"] = start_from
    overrides = {key: value for key, value in overrides.items() if value is not None}
    try:
        recipe = parse_recipe(migrate_recipe(table) | overrides)
    except ValueError as error:
        raise InputError(f"{path}: {str(error).removesuffix('.')}.") from None
    if recipe.model:
        recipe.resolve_settings(recipe.load_initial_weights())
    return recipe
