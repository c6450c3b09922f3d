"""siamfc export-model"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from siamfc.cli.options import ModelName

logger = logging.getLogger(__name__)


def export_model(
    output_directory: Annotated[Path, typer.Option("--out", metavar="DIR", help="For the graphs and settings.json.")],
    model: ModelName = "mobile",
) -> None:
    """Write a model's ONNX graphs, with named inputs and outputs, and its settings, to run it in another language."""
    from siamfc.inference import model_export

    model_export.export_model(model, output_directory)
    logger.info("Wrote %s. docs/porting.md specifies the crops and the decoding.", output_directory)
