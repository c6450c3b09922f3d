"""The table of commands. Only the module of the command that runs is imported, so that it starts quickly."""

from collections.abc import Iterator, Mapping
from pkgutil import resolve_name
from typing import Any

import typer
from typer.core import TyperGroup

# Each command's function, or its group's `typer.Typer`, in this package. The help lists them in this order.
COMMANDS = {
    "demo": "demo:demo",
    "track": "track:track",
    "live": "live:live",
    "analyze": "analyze:analyze",
    "annotate": "annotate:annotate",
    "export": "annotate:export_project",
    "import": "annotate:import_boxes",
    "batch": "annotate:batch",
    "dataset": "dataset:dataset",
    "train": "train:train",
    "label": "label:label",
    "export-model": "export_model:export_model",
    "reid": "reid:app",
    "bench": "bench_group:app",
}


class _LazyCommands(Mapping[str, Any]):
    def __getitem__(self, name: str) -> Any:
        definition = resolve_name(f"{__package__}.{COMMANDS[name]}")
        parent = typer.Typer(rich_markup_mode=None)
        if isinstance(definition, typer.Typer):
            parent.add_typer(definition, name=name)
        else:
            parent.command(name)(definition)
        return typer.main.get_group(parent).commands[name]

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


class LazyCommandGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        options["commands"] = _LazyCommands()
        super().__init__(**options)
