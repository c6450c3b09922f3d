import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from siamfc import InputError
from siamfc.io.tables import FORMULA_PREFIXES, Row, escape_csv_formula, read_numeric_table, read_table, read_text

ROWS = [[1, 2.5, 3, 4], [5, 6, 7, 8]]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table.txt"


@pytest.mark.parametrize(
    "text",
    [
        "1,2.5,3,4\n5,6,7,8\n",
        "\ufeff1\t2.5\t3\t4\r\n\r\n5 6  7 8",
        "Boxes for 2 frames\nX;Y;W;H\n1;2,5;3;4\n;;;\n5;6;7;8\n",
        '"1","2.5","3","4",\n5e0, 6, 7, 8\n',
    ],
)
def test_numeric_table_accepts_spreadsheet_variants(path, text):
    path.write_bytes(text.encode())
    assert read_numeric_table(path, 4).tolist() == ROWS


def test_numeric_table_accepts_numpy_output(path):
    np.savetxt(path, ROWS)
    assert read_numeric_table(path, 4).tolist() == ROWS


def test_numeric_table_accepts_utf16(path):
    path.write_text("1,2,3,4\n", "utf-16")
    assert read_numeric_table(path, 4).tolist() == [[1, 2, 3, 4]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["José", "niño", "Ångström", "café crème"])
def test_table_decodes_the_encodings_of_spreadsheets(path, encoding, name):
    path.write_bytes(f"x,name\r\n1,{name}\r\n".encode(encoding))
    assert [row.get_text("name") for row in read_table(path, ["x"])] == [name]


@given(
    text=st.text(st.characters(exclude_categories=["C"])), encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])
)
def test_read_text_decodes_any_unicode_text(tmp_path_factory, text, encoding):
    path = tmp_path_factory.getbasetemp() / "unicode.txt"
    path.write_bytes(text.encode(encoding))
    assert read_text(path) == text


def test_read_text_rejects_binary_data(path):
    path.write_bytes(bytes(range(256)))
    with pytest.raises(InputError, match="not text"):
        read_text(path)


def test_numeric_table_error_names_the_line(path):
    path.write_text("1,2,3,4\n1,2,three,4\n")
    with pytest.raises(InputError, match="line 2"):
        read_numeric_table(path, 4)


@pytest.mark.parametrize("read", [read_numeric_table, lambda path: list(read_table(path, ["x"]))])
def test_oversized_table_is_rejected_before_reading(path, read):
    with path.open("wb") as file:
        file.truncate(2**30 + 1)
    with pytest.raises(InputError, match="limit of 1 GB"):
        read(path)


@given(st.text("'=+-@a "))
def test_formula_escape_round_trips(text):
    cell = escape_csv_formula(text)
    assert not cell.startswith(FORMULA_PREFIXES)
    assert Row("line 1", {"name": cell}).get_text("name") == text
