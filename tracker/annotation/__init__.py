"""Offline annotation: the user sets a few keyframes, and tracking in both directions fills in the rest."""

from siamfc.annotation.classes import ClassList, ObjectClass
from siamfc.annotation.dataset import DatasetSummary, build_dataset
from siamfc.annotation.project import Project
from siamfc.annotation.review import UNCERTAINTY_THRESHOLD
from siamfc.annotation.store import ConflictError
from siamfc.annotation.summary import ProjectSummary
from siamfc.annotation.workspace import Workspace
from siamfc.formats.objects import RangeKind

__all__ = [
    "UNCERTAINTY_THRESHOLD",
    "ClassList",
    "ConflictError",
    "DatasetSummary",
    "ObjectClass",
    "Project",
    "ProjectSummary",
    "RangeKind",
    "Workspace",
    "build_dataset",
]
