"""Renders self-contained HTML pages."""

import base64
from pathlib import Path

from siamfc.io.atomic import atomic_write


def write_html(path: Path, template_path: Path, /, **variables: object) -> None:
    """Render a Jinja template with autoescaping. Its `jpeg` filter converts JPEG bytes to a data URL."""
    from jinja2 import Environment

    environment = Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["jpeg"] = _make_jpeg_url
    template = environment.from_string(template_path.read_text("utf-8"))
    # A name from the file system may contain surrogates, which UTF-8 cannot encode.
    with atomic_write(path) as temporary_path, temporary_path.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(template.generate(**variables))


def _make_jpeg_url(jpeg: bytes) -> str:
    return "data:image/jpeg;base64," + base64.b64encode(jpeg).decode()
