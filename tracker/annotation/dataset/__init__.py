"""Training sets for detectors, from several projects."""

from siamfc.annotation.dataset.builder import DEFAULT_VAL_FRACTION, build_dataset
from siamfc.annotation.dataset.summary import DatasetSummary
from siamfc.annotation.dataset.writers import DATASET_FORMATS

__all__ = ["DATASET_FORMATS", "DEFAULT_VAL_FRACTION", "DatasetSummary", "build_dataset"]
