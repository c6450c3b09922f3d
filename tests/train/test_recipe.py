import copy

import pytest

from siamfc import InputError
from siamfc.train.recipe import BUILT_IN_DIRECTORY, find_recipe, parse_recipe, read_recipe
from tests.helpers.cli import assert_single_line_error, run_cli_in_process

RECIPE_ARCHITECTURES = {
    "verifier": "verifier",
    "segmenter": "segmenter",
    "large": "large",
    "mobile": "mobile",
    "finetune-mobile": "mobile",
    "alexnet": "alexnet",
    "finetune-alexnet": "alexnet",
}
# Keys can be appended at the top level, or in tables.
FORMAT1_HEADER = 'architecture = "mobile"\nstart_from = "random"\nsteps = 60\ndata = [{ path = "." }]\n'
FORMAT2_HEADER = "format = 2\n" + FORMAT1_HEADER


@pytest.fixture
def read_text(tmp_path):
    def read_text(text, **overrides):
        (tmp_path / "recipe.toml").write_text(text)
        return read_recipe(tmp_path / "recipe.toml", **overrides)

    return read_text


@pytest.mark.parametrize("path", sorted(BUILT_IN_DIRECTORY.iterdir()), ids=lambda path: path.stem)
def test_built_in_recipe_is_valid_in_format2(path):
    assert "format = 2" in path.read_text().splitlines()
    recipe = read_recipe(find_recipe(path.stem))
    settings = recipe.resolve_settings(recipe.load_initial_weights())
    assert settings.architecture == RECIPE_ARCHITECTURES.get(path.stem, "matcher")
    assert parse_recipe(recipe.to_dict()) == recipe


def test_format1_tracker_keys_are_migrated(read_text):
    recipe = read_text(
        FORMAT1_HEADER + 'rate = 0.5\nbatch = 6\nwarmup = 7\ndecay_share = 0.25\noptimiser = "adamw"\nuses = 3\n'
        "[pairs]\nchanged = 0.1\nwide = 0.2\nabsent = 0.3\ncutouts = 0.4\nvariation = 0.5\n"
        '[pretrained]\n"identity.judge" = 0.5\n'
    )
    expected = read_text(
        FORMAT2_HEADER + "learning_rate = 0.5\nbatch_size = 6\nwarmup_steps = 7\ndecay_fraction = 0.25\n"
        'optimizer = "adamw"\nreplay_factor = 3\n'
        "[pairs]\ntemplate_swap_probability = 0.1\nglobal_search_probability = 0.2\nnegative_probability = 0.3\n"
        "copy_paste_probability = 0.4\naugmentation_strength = 0.5\n"
        '[pretrained]\n"verifier.feature_mlp" = 0.5\n'
    )
    assert copy.replace(recipe, model={}) == expected


def test_format1_matcher_keys_are_migrated(read_text):
    recipe = read_text(
        FORMAT1_HEADER.replace("mobile", "matcher") + "held_out = 0.2\nsingles = false\n"
        '[photos]\nbend = 0.1\nlight = 0.2\nmirror = 0.3\nnew_individuals = "all"\n'
    )
    assert recipe == read_text(
        FORMAT2_HEADER.replace("mobile", "matcher") + "validation_fraction = 0.2\ninclude_singletons = false\n"
        '[augmentation]\nelastic = 0.1\nbrightness = 0.2\nflip = 0.3\npseudo_identities = "all"\n'
    )


def test_format1_model_keys_are_migrated(read_text):
    settings = read_text(FORMAT1_HEADER + "[model]\nlost_below = 0.3\nrefresh_above = 0.6\n").resolve_settings(None)
    assert settings.lost_threshold == 0.3
    assert settings.template_update_threshold == settings.verification_threshold == 0.6


@pytest.mark.parametrize(
    ("text", "start_from", "exemplar_size"),
    [
        (FORMAT1_HEADER, None, 112),
        (FORMAT2_HEADER, None, 144),
        (FORMAT1_HEADER, "mobile", 144),
        (FORMAT1_HEADER.replace("random", "mobile"), "random", 112),
    ],
)
def test_format1_default_sizes_apply_only_to_a_new_network(read_text, text, start_from, exemplar_size):
    recipe = read_text(text, start_from=start_from)
    assert recipe.resolve_settings(recipe.load_initial_weights()).exemplar_size == exemplar_size


def test_override_replaces_a_format1_key(read_text):
    assert read_text(FORMAT1_HEADER + "batch = 6\n", batch_size=8, seed=None).batch_size == 8


def test_integer_key_accepts_scientific_notation(read_text):
    assert read_text(FORMAT2_HEADER.replace("60", "7e4")).steps == 70_000


@pytest.mark.parametrize(
    ("text", "expected_text"),
    [
        (FORMAT2_HEADER + "warmpu = 1", "unknown field `warmpu`"),
        (FORMAT2_HEADER + "rate = 0.1", "unknown field `rate`"),
        (FORMAT2_HEADER.replace('"."', '".", wieght = 2'), "unknown field `wieght` - at `data[0]`"),
        (FORMAT2_HEADER.replace("60", "-1"), ">= 1 - at `steps`"),
        (FORMAT2_HEADER.replace("steps =", "steps"), "not a TOML file"),
        (FORMAT2_HEADER.replace("mobile", "vit"), "architecture='vit' is not one of"),
        ("format = 3\nnew_key = 1", "format = 3 requires a newer siamfc"),
        (FORMAT1_HEADER + "rate = 0.1\nlearning_rate = 0.1", "Remove rate."),
        (FORMAT2_HEADER + "learning_rate = nan", "`learning_rate`"),
        (FORMAT2_HEADER + "weight_decay = inf", "`weight_decay`"),
        (FORMAT2_HEADER + "[loss_weights]\nbox = -1", "`loss_weights.box`"),
        (FORMAT2_HEADER + "[pairs]\nsearch_size = 191", "pairs.search_size is for alexnet"),
        (FORMAT2_HEADER + "[pairs.geometry]\nflip_probability = 2", "`pairs.geometry.flip_probability`"),
        (FORMAT2_HEADER + "[pairs.geometry]\nrotation_probabilities = [1, 1, 1]", "must sum to 1"),
        (FORMAT2_HEADER + "[pairs.negatives]\nremoval_probability = 0.9", "must sum to at most 1"),
        (FORMAT2_HEADER + "[model]\nsearch_size = 200", "multiple of 16"),
        (FORMAT2_HEADER + "[model]\nexemplar_size = 160", "exemplar_size <= reduced_search_size"),
        (FORMAT2_HEADER + "[model]\nlost_treshold = 0.5", "unknown field `lost_treshold`"),
        (FORMAT1_HEADER + "[model]\nglance_stretch = 6", "from 0 to 5"),
    ],
    ids=lambda value: value.splitlines()[-1],
)
def test_invalid_recipe_prints_single_line_error(tmp_path, text, expected_text):
    (tmp_path / "recipe.toml").write_text(text)
    completed_process = run_cli_in_process("train", tmp_path / "recipe.toml", "--out", tmp_path / "run")
    assert_single_line_error(completed_process, expected_text)
    assert not (tmp_path / "run").exists()


def test_unknown_recipe_name_lists_the_built_in_recipes():
    with pytest.raises(InputError, match="finetune-mobile"):
        find_recipe("finetune")


def test_oversized_recipe_is_rejected_before_reading(tmp_path):
    with (tmp_path / "recipe.toml").open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InputError, match="limit of 1 GB"):
        read_recipe(tmp_path / "recipe.toml")
