"""`Project`, the public interface of annotation. Each module of this package has the methods of one job."""

from siamfc.annotation.project.base import HistoryStatus
from siamfc.annotation.project.object_edits import ObjectEdits
from siamfc.annotation.project.range_edits import RangeEdits
from siamfc.annotation.project.results import ResultQueries
from siamfc.annotation.project.tracking import TrackingMethods

__all__ = ["HistoryStatus", "Project"]


class Project(ObjectEdits, RangeEdits, TrackingMethods, ResultQueries):
    """The annotations of one video, stored in a project file. It is thread-safe, and is a context manager.

    Frames and pixels count from 0. Each edit is one step of the history, and is on disk when its method returns. An
    edit that raises changes nothing; any edit raises `InputError` if the file cannot be written.

    Args:
        path: The project file. A file of an earlier version is upgraded in place, unless it is read-only.
        source: The video file or image directory. It is required to create the project, or if the video has moved.
        accept_changed: Whether to accept a video whose content has changed. Its tracking results are discarded.

    Attributes:
        path: The project file.
        video: The source and its frame index. `len(project.video)` is the number of frames.

    Raises:
        InputError: If the project or its video is missing or damaged, or if the video has changed.
    """
