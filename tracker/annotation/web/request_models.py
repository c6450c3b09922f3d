"""The JSON bodies of the page's requests, apart from edits. Their keys are the fields' names in camel case."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from siamfc.annotation.web.frames import ImageQuality
from siamfc.geometry.boxes import Box

MAX_TIMELINE_BIN_COUNT = 4096
MAX_BOX_FRAME_COUNT = 500
MAX_MASK_COUNT = 100
MAX_EXPORT_STRIDE = 10**6

Index = Annotated[int, Field(ge=0, le=2**31)]
Stride = Annotated[int, Field(ge=1, le=MAX_EXPORT_STRIDE)]


class RequestModel(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=to_camel, allow_inf_nan=False)


class FrameRequest(RequestModel):
    frame_index: Index
    min_quality: ImageQuality


class StateRequest(RequestModel):
    # The `version` of the state that the page has.
    version: str | None = None


class TimelinesRequest(RequestModel):
    object_ids: list[Index]
    span: tuple[Index, Index]
    bin_count: int = Field(ge=1, le=MAX_TIMELINE_BIN_COUNT)


class BoxesRequest(RequestModel):
    start: Index
    frame_count: int = Field(ge=1, le=MAX_BOX_FRAME_COUNT)
    # None selects all objects.
    object_id: Index | None = None


class AdjacentFrameRequest(RequestModel):
    object_id: Index | None
    frame_index: Index
    is_forward: bool


class PointRequest(RequestModel):
    frame_index: Index
    point: tuple[float, float]


class SnapRequest(RequestModel):
    frame_index: Index
    box: Box


class MasksRequest(RequestModel):
    frame_index: Index
    boxes: list[Box] = Field(max_length=MAX_MASK_COUNT)


class PauseRequest(RequestModel):
    is_paused: bool


class NewClassRequest(RequestModel):
    name: str


class ClassRequest(RequestModel):
    class_id: Index


class ClassUpdateRequest(ClassRequest):
    name: str | None = None
    color: str | None = None
    hotkey: str | None = None


class ExportRequest(RequestModel):
    format_name: str
    every: Stride = 1
    object_ids: list[Index] | None = None
    span: tuple[Index, Index] | None = None


class DatasetRequest(RequestModel):
    format_name: Literal["yolo", "coco"]
    every: Stride = 1
    val_fraction: float = Field(ge=0, lt=1)
    drop_duplicates: bool = False
    reviewed_only: bool = False


class ImportRequest(RequestModel):
    """The query of an upload."""

    file_name: str
    mode: Literal["merge", "replace"]
    gaps: Literal["track", "absent"] | None = None
    first_frame: int | None = Field(None, ge=0, le=1)
