"""CSV and numeric tables, in the variants that spreadsheets save."""

import csv
import io
import locale
import logging
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from siamfc.errors import InputError
from siamfc.io.paths import check_file_size

logger = logging.getLogger(__name__)

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")
DELIMITERS = ",;\t|"
# The header must be within this many lines, after any title lines.
MAX_HEADER_LINE = 20
BOOLEAN_CELLS = {"true": "1", "false": "0"}
# What spreadsheets save. A few names cannot identify another legacy encoding, so only this system's is added.
TEXT_ENCODINGS = ("utf_8", "utf_16", "utf_32", "cp1252")
NUMBER_PATTERN = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan)", re.IGNORECASE)


def read_text(path: Path) -> str:
    """Return the text of a user's file in one of `TEXT_ENCODINGS` or in the system's encoding, without its BOM."""
    return _decode_file(path)[0]


def _decode_file(path: Path) -> tuple[str, str]:
    """Return the text and the name of its encoding."""
    from charset_normalizer import from_bytes

    encodings = [*TEXT_ENCODINGS, locale.getencoding()]
    content = check_file_size(path).read_bytes()
    # Names may be any characters, so the sample that is scored is minimal, and valid UTF-8 is never outscored.
    match = from_bytes(content, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=encodings).best()
    if match is None:
        raise InputError(f"{path} is not text in a known encoding. Save it as UTF-8.")
    return str(match), match.encoding


def _is_formula(cell: str) -> bool:
    return cell.lstrip("'").startswith(FORMULA_PREFIXES)


def escape_csv_formula(cell: str) -> str:
    """Return `cell` in a form that a spreadsheet does not evaluate. `Row.get_text` reverses this."""
    return f"'{cell}" if _is_formula(cell) else cell


@dataclass(frozen=True)
class Row:
    # The file and line, for error messages.
    location: str
    # By lower-case column name.
    cells: dict[str, str]

    def get_text(self, column: str, default: str = "") -> str:
        cell = self.cells.get(column) or default
        return cell.removeprefix("'") if _is_formula(cell) else cell

    def get_float(self, column: str, default: float | None = None) -> float:
        """Parse a finite number with a decimal point or comma, or a boolean. Without `default`, it is required."""
        cell = self.cells.get(column, "").lower()
        if not cell and default is not None:
            return default
        try:
            value = float(BOOLEAN_CELLS.get(cell, cell).replace(",", "."))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{self.location}: {column} must be a number, not {cell[:40]!r}.")
        return value

    def get_int(self, column: str, default: int | None = None) -> int:
        value = self.get_float(column, default)
        cell = self.cells.get(column, "")
        # A comma is ambiguous: 1,200 is 1.2 in some locales and 1200 in others.
        if value % 1 or "," in cell:
            raise InputError(f"{self.location}: {column} must be an integer without separators, not {cell[:40]!r}.")
        return int(value)


def read_table(path: Path, required_columns: Sequence[str]) -> Iterator[Row]:
    """Yield the non-empty rows below the header that has `required_columns`, in any letter case."""
    text, encoding = _decode_file(path)
    try:
        for delimiter in DELIMITERS:
            reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
            header = _find_header(reader, required_columns)
            if header:
                break
        else:
            raise InputError(f"{path} needs a header line with the columns {', '.join(required_columns)}.")
        for raw_cells in reader:
            cells = [cell.strip() for cell in raw_cells]
            location = f"{path}, line {reader.line_num}"
            if any(cells[len(header) :]):
                raise InputError(f"{location} has more cells than the header. Quote any that contain {delimiter!r}.")
            if any(cells):
                yield Row(location, dict(zip(header, cells, strict=False)))
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file ({error}).") from None
    if not text.isascii() and not encoding.startswith("utf"):
        logger.info("Read %s as %s. If its names are garbled, save it as UTF-8.", path, encoding)


def _find_header(reader: Iterator[list[str]], required_columns: Sequence[str]) -> list[str] | None:
    for cells in islice(reader, MAX_HEADER_LINE):
        header = [cell.strip().lower() for cell in cells]
        if set(required_columns) <= set(header):
            return header
    return None


def read_numeric_table(path: Path, column_count: int | None = None) -> np.ndarray:
    """Read rows of numbers separated by commas, semicolons, tabs or spaces, below optional title lines."""
    rows: list[list[float]] = []
    text = read_text(path)
    for line_number, line in enumerate(text.splitlines(), 1):
        # On a line with semicolons, a comma can only be a decimal mark.
        normalized_line = line.replace(",", ".") if ";" in line else line
        fields = re.findall(r'[^\s,;"]+', normalized_line)
        row = [float(field) for field in fields if NUMBER_PATTERN.fullmatch(field)]
        is_title = not rows and 2 * len(row) <= len(fields)
        if is_title or not fields:
            continue
        if len(row) < len(fields):
            raise InputError(f"{path}, line {line_number}: not all numbers: {line.strip()[:60]!r}.")
        column_count = column_count or len(row)
        if len(row) != column_count:
            excerpt = line.strip()[:60]
            raise InputError(f"{path}, line {line_number}: expected {column_count} numbers, found {excerpt!r}.")
        rows.append(row)
    if text.strip() and not rows:
        raise InputError(f"{path} has no row of numbers. Save it as text, with one row on each line.")
    return np.array(rows).reshape(-1, column_count or 1)
