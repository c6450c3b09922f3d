"""The edits that the page can request, each of which is one step of the project's history."""

import threading
from collections import OrderedDict
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from siamfc.annotation import ConflictError, Project, RangeKind
from siamfc.annotation.web.request_models import Index, RequestModel
from siamfc.errors import InputError
from siamfc.formats.annotations import FrameState

MAX_LOGGED_EDIT_COUNT = 256


class EditResult(NamedTuple):
    new_object_id: int | None = None
    # A sentence for the user, about an effect that the page may not show.
    notice: str | None = None


class AddEdit(RequestModel):
    action: Literal["add"]
    frame_index: Index
    box: list[float]
    label: str

    def apply(self, project: Project) -> EditResult:
        return EditResult(project.add(self.frame_index, self.box, label=self.label))


class HistoryEdit(RequestModel):
    action: Literal["undo", "redo"]

    def apply(self, project: Project) -> EditResult:
        if self.action == "undo":
            return EditResult(notice=f"Undone: {project.undo()}")
        return EditResult(notice=f"Redone: {project.redo()}")


class ObjectEdit(RequestModel):
    object_id: Index


class DrawEdit(ObjectEdit):
    action: Literal["draw"]
    frame_index: Index
    box: list[float]

    def apply(self, project: Project) -> EditResult:
        project.draw(self.object_id, self.frame_index, self.box)
        return EditResult()


class RenameEdit(ObjectEdit):
    action: Literal["rename"]
    name: str | None = None
    label: str | None = None

    def apply(self, project: Project) -> EditResult:
        project.rename(self.object_id, self.name, self.label)
        return EditResult()


class DeleteEdit(ObjectEdit):
    action: Literal["delete"]

    def apply(self, project: Project) -> EditResult:
        project.delete(self.object_id)
        return EditResult()


class FrameEdit(ObjectEdit):
    action: Literal["erase", "startAbsence", "stopAbsence", "endAbsence", "split"]
    frame_index: Index

    def apply(self, project: Project) -> EditResult:
        match self.action:
            case "split":
                return EditResult(project.split(self.object_id, self.frame_index))
            case "erase":
                project.erase(self.object_id, self.frame_index)
            case "startAbsence":
                project.mark_absent(self.object_id, start=self.frame_index)
            case "stopAbsence":
                project.mark_absent(self.object_id, stop=self.frame_index + 1)
            case "endAbsence":
                project.end_absence(self.object_id, self.frame_index)
        return EditResult()


class PairEdit(ObjectEdit):
    action: Literal["merge", "swap"]
    other_id: Index
    frame_index: Index

    def apply(self, project: Project) -> EditResult:
        if self.action == "merge":
            project.merge(self.object_id, self.other_id)
        else:
            project.swap(self.object_id, self.other_id, self.frame_index)
        return EditResult()


class RangeEdit(ObjectEdit):
    """Moves `previous_span` to `span`. Without it, sets `span`, or clears it if a range of the kind contains it."""

    action: Literal["range"]
    kind: RangeKind
    span: tuple[Index, Index]
    previous_span: tuple[Index, Index] | None = None

    def apply(self, project: Project) -> EditResult:
        before = project.objects.get(self.object_id)
        if before is None:
            raise InputError(f"There is no object {self.object_id}.")
        start, stop = self.span
        if self.previous_span:
            project.move_range(self.object_id, self.kind, self.previous_span, self.span, remove_keyframes=True)
        elif any(span.start <= start and stop <= span.stop for span in before.get_ranges(self.kind)):
            project.clear_range(self.object_id, self.kind, start, stop)
            return EditResult()
        else:
            project.set_range(self.object_id, self.kind, start, stop, remove_keyframes=True)
        if self.kind is RangeKind.REVIEWED:
            lost_count = np.count_nonzero(project.track_of(self.object_id).states[start:stop] == FrameState.LOST)
            notice = f"Frames of that range that stay lost, and have no box in exports: {lost_count}."
            return EditResult(notice=notice if lost_count else None)
        deleted_count = len(before.keyframes.keys() - project.objects[self.object_id].keyframes.keys())
        return EditResult(notice=f"Keyframes deleted from that range: {deleted_count}." if deleted_count else None)


class EditRequest(RequestModel):
    """One edit, which is rejected unless `revision` is the project's current revision."""

    # Unique to the edit, and the same when the page sends it again after a lost response.
    edit_id: str = Field(max_length=64)
    # A page may outlive its server, and the next server may have another project under the same index.
    project_path: str
    revision: int
    # Whether to merge the edit into the previous step of the history.
    coalesce: bool = False
    edit: Annotated[
        AddEdit | HistoryEdit | DrawEdit | RenameEdit | DeleteEdit | FrameEdit | PairEdit | RangeEdit,
        Field(discriminator="action"),
    ]


def format_project_path(project: Project) -> str:
    return project.path.resolve().as_uri()


class EditLog:
    """Applies each edit once, however often it is requested."""

    def __init__(self) -> None:
        self._outcomes: OrderedDict[str, tuple[int, EditResult]] = OrderedDict()
        self._lock = threading.Lock()

    def apply_edit(self, project: Project, request: EditRequest) -> tuple[int, EditResult]:
        """Return the project's revision after the edit, and the edit's result."""
        if request.project_path != format_project_path(project):
            raise ConflictError(f"The edit is for {request.project_path}, which this server has not opened here.")
        with self._lock:
            if request.edit_id not in self._outcomes:
                with project.based_on(request.revision, coalesce=request.coalesce):
                    result = request.edit.apply(project)
                    revision = project.revision
                self._outcomes[request.edit_id] = (revision, result)
                if len(self._outcomes) > MAX_LOGGED_EDIT_COUNT:
                    self._outcomes.popitem(last=False)
            return self._outcomes[request.edit_id]
