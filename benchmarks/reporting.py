"""The benchmarks' output: tables on standard output, and JSON files."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec
import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table

from siamfc.io.atomic import atomic_write

# In characters. It is large enough that a table in a file or a pipe is not wrapped.
REDIRECTED_OUTPUT_WIDTH = 200


def print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    """Print a table whose first column is aligned left, and the others right."""
    columns = [Column(name, justify="left" if index == 0 else "right") for index, name in enumerate(header)]
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*row)
    console = _create_console()
    console.print(title, style="bold")
    console.print(table)
    console.print()


def print_paragraph(text: str) -> None:
    _create_console().print(text, end="\n\n")


def write_json(path: Path, content: object) -> None:
    """Write built-in types, dataclasses, msgspec structs and NumPy values. A non-finite number is a `ValueError`."""
    text = json.dumps(msgspec.to_builtins(content, enc_hook=_convert_numpy_value), indent=1, allow_nan=False)
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(text + "\n", "utf-8")


def _create_console() -> Console:
    width = None if sys.stdout.isatty() else REDIRECTED_OUTPUT_WIDTH
    return Console(markup=False, emoji=False, highlight=False, width=width)


def _convert_numpy_value(value: object) -> object:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"Cannot write a value of type {type(value).__name__} as JSON.")
