from pathlib import Path

import pytest

from siamfc import InputError
from siamfc.formats.export import FORMATS, check_export
from siamfc.formats.registry import get_default_filename
from siamfc.formats.selection import select_format


@pytest.mark.parametrize(
    "format_name, filename, expected_format",
    [
        (None, "x.CSV", "csv"),
        (None, "x.txt", "csv"),
        (None, "x.2024", "csv"),
        (None, "x", "csv"),
        (None, "video.csv", "csv"),
        (None, "x.jsonl", "jsonl"),
        (None, "x.xml", "cvat"),
        (None, "x.zip", "mot"),
        (None, "blurred.mkv", "blurred"),
        ("blurred", "video.mp4", "blurred"),
        ("jsonl", "x.json", "jsonl"),
        ("mot", "x.csv", "mot"),
        ("coco", "x.labels", "coco"),
        ("csv", "x.tsv", "csv"),
    ],
)
def test_select_format_follows_the_option_and_then_the_name(tmp_path, format_name, filename, expected_format):
    assert select_format(format_name, tmp_path / filename) == expected_format
    check_export(expected_format, tmp_path / filename, None)


@pytest.mark.parametrize("format_name", [name for name in FORMATS if FORMATS[name].suffix])
def test_select_format_recognizes_each_default_filename(format_name):
    assert select_format(None, Path(get_default_filename("clip", format_name))) == format_name


@pytest.mark.parametrize(
    "format_name, filename, expected_text",
    [
        (None, "x.mp4", "--format video or --format blurred"),
        (None, "x.json", "--format coco or --format label-studio"),
        (None, "x.avi", "No format"),
        (None, "x.xlsx", "No format"),
        ("csv", "x.mp4", "x.csv"),
        ("csv", "x.json", "x.csv"),
        ("coco", "x.webm", "x.json"),
        ("video", "x.blurred.mp4", "would not be blurred"),
    ],
)
def test_misleading_output_name_is_rejected(tmp_path, format_name, filename, expected_text):
    with pytest.raises(InputError, match=expected_text):
        check_export(select_format(format_name, tmp_path / filename), tmp_path / filename, None)
