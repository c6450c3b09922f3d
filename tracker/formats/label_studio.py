"""Label Studio, written for video and read for video or images. Frames count from 1, and boxes are percentages."""

import json
import logging
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any, TextIO
from urllib.parse import unquote

import msgspec
import numpy as np

from siamfc.errors import InputError
from siamfc.formats import shapes
from siamfc.formats.annotations import TrackAnnotation, VideoAnnotations
from siamfc.formats.box_tables import read_track_tables
from siamfc.formats.frame_names import locate_images
from siamfc.formats.import_context import ImportContext
from siamfc.geometry.boxes import Box
from siamfc.io.paths import sanitize_filename
from siamfc.io.tables import read_text

logger = logging.getLogger(__name__)

type JsonObject = dict[str, Any]

PERCENT_DECIMALS = 4
TIME_DECIMALS = 6
# Label Studio adds this to the name of an uploaded file.
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}-")
IMAGE_REGION_TYPES = ("rectangle", "rectanglelabels", "polygon", "polygonlabels")
# A browser's duration may exceed the video's by this many seconds, because it includes the audio.
END_TOLERANCE_SECONDS = 0.25
# In frames: more than the rounding of a step's time.
MAX_FRAME_ERROR = 0.01


class _Step(msgspec.Struct, gc=False):
    frame: int
    time: float
    enabled: bool
    x: float
    y: float
    width: float
    height: float
    rotation: int = 0


def format_label_config(class_names: list[str]) -> str:
    """Return the labeling configuration for an export. Label Studio drops a class that no `<Label>` declares."""
    labels = "".join(f'<Label value="{escape(name)}"/>' for name in class_names)
    return (
        '<View><Video name="video" value="$video" frameRate="$fps"/><VideoRectangle name="box" toName="video"/>'
        f'<Labels name="labels" toName="video">{labels}</Labels></View>'
    )


def write_label_studio(file: TextIO, annotations: VideoAnnotations) -> None:
    frame_rate = float(annotations.source.frame_rate)
    task_data = json.dumps({"video": annotations.source.path.name, "fps": frame_rate})
    label_config = format_label_config(list(annotations.get_class_ids(first_id=0)))
    logger.info("Label Studio needs this labeling configuration: %s", label_config)
    task_metadata = json.dumps({"label_config": label_config})
    file.write(f'[{{"data": {task_data}, "meta": {task_metadata}, "annotations": [{{"result": [')
    separator = "\n"
    for track in annotations.visible_tracks:
        file.write(separator)
        _write_region(file, annotations, track, frame_rate)
        separator = ",\n"
    file.write("]}]}]\n")


def _write_region(file: TextIO, annotations: VideoAnnotations, track: TrackAnnotation, frame_rate: float) -> None:
    duration = annotations.times[-1] + 1 / frame_rate
    region = {
        "id": f"track{track.id}",
        "type": "videorectangle",
        "from_name": "box",
        "to_name": "video",
        "meta": {"text": [track.name]},
        "value": {
            "framesCount": round(duration * frame_rate),
            "duration": duration,
            "labels": [track.label],
            "sequence": [],
        },
    }
    region_end = "]}}"
    file.write(json.dumps(region).removesuffix(region_end))
    separator = ""
    for steps in _make_steps(annotations, track, frame_rate):
        if steps:
            file.write(separator + msgspec.json.encode(steps)[1:-1].decode())
            separator = ","
    file.write(region_end)


def _make_steps(annotations: VideoAnnotations, track: TrackAnnotation, frame_rate: float) -> Iterator[list[_Step]]:
    # Label Studio derives frame numbers from times at a constant rate, so two frames may map to one. The last is used.
    steps_by_number: dict[int, _Step] = {}
    for table, continues in read_track_tables(annotations, track):
        numbers = (annotations.times[table.frame_indices] * frame_rate).round().astype(int) + 1
        times = (numbers / frame_rate).round(TIME_DECIMALS)
        percentages = (100 * table.boxes / ((annotations.width, annotations.height) * 2)).round(PERCENT_DECIMALS)
        columns = map(np.ndarray.tolist, (numbers, times, continues, *percentages.T))
        steps_by_number |= {step.frame: step for step in map(_Step, *columns, strict=True)}
        steps = list(steps_by_number.values())
        yield steps[:-1]
        steps_by_number = {step.frame: step for step in steps[-1:]}
    yield list(steps_by_number.values())


def read_label_studio(path: Path, context: ImportContext) -> None:
    try:
        content = json.loads(read_text(path))
        tasks = content if isinstance(content, list) else [content]
        video_tasks = [task for task in tasks if _has_video_region(task)]
        if video_tasks:
            task = _select_task(video_tasks, path, context)
            context.counts["Tasks left out because they are not of this video"] += len(tasks) - 1
            _add_video_task(task, path, context)
        else:
            _add_image_tasks(tasks, path, context)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        reason = f"{type(error).__name__}: {error}"
        raise InputError(f"{path} is neither COCO nor Label Studio's JSON export ({reason}).") from None


def _get_submitted_annotations(task: JsonObject) -> list[JsonObject]:
    return [annotation for annotation in task.get("annotations", []) if not annotation.get("was_cancelled")]


def _get_annotations(task: JsonObject) -> list[JsonObject]:
    # An export may list the predictions as ids.
    predictions = (prediction for prediction in task.get("predictions") or [] if isinstance(prediction, dict))
    return _get_submitted_annotations(task) or list(predictions)


def _get_score(task: JsonObject) -> float:
    """Return 1 for boxes that a person submitted, and 0, which is tentative, for a prediction's."""
    return 1 if _get_submitted_annotations(task) else 0


def _has_video_region(task: JsonObject) -> bool:
    return any(result["type"] == "videorectangle" for item in _get_annotations(task) for result in item["result"])


def _get_regions(task: JsonObject, region_types: tuple[str, ...], context: ImportContext) -> list[JsonObject]:
    """Return the regions of the task's last annotation, each with its class as `label`."""
    *earlier_annotations, annotation = _get_annotations(task)
    context.counts["Annotations left out because their task has a later one"] += len(earlier_annotations)
    context.is_program_output |= not _get_submitted_annotations(task)
    # A class is in its region, or in another result with the same id.
    labels = {
        result.get("id", index): values[0]
        for index, result in enumerate(annotation["result"])
        for key, values in result.get("value", {}).items()
        if key.endswith("labels") and values
    }
    regions = []
    for index, result in enumerate(annotation["result"]):
        if result["type"] in region_types:
            regions.append(result | {"label": str(labels.get(result.get("id", index), ""))})
        elif result["type"] != "labels":
            context.counts[f"Results left out because their type is {result['type']}"] += 1
    return regions


def _get_media_name(task: JsonObject) -> str:
    data = task["data"]
    url = (
        data.get("video") or data.get("image") or next((value for value in data.values() if isinstance(value, str)), "")
    )
    # A local file's path is in the query. Any other query is a signature.
    url_path = url.partition("?d=")[2] or url.partition("?")[0]
    return UPLOAD_PREFIX.sub("", unquote(url_path).rpartition("/")[2])


def _select_task(tasks: list[JsonObject], path: Path, context: ImportContext) -> JsonObject:
    video_name = context.video.source.path.name
    matches = [task for task in tasks if sanitize_filename(_get_media_name(task)) == sanitize_filename(video_name)]
    if len(matches or tasks) != 1:
        raise InputError(
            f"Cannot tell which of the {len(tasks)} tasks in {path} annotates {video_name}. Export it alone."
        )
    return (matches or tasks)[0]


def _add_video_task(task: JsonObject, path: Path, context: ImportContext) -> None:
    regions = _get_regions(task, ("videorectangle",), context)
    video_rate = float(context.video.source.frame_rate)
    all_steps = [step for region in regions for step in region["value"]["sequence"] if not step.get("auto")]
    frame_rate = _infer_frame_rate(all_steps) or float(task["data"].get("fps", video_rate))
    if round(frame_rate, 1) != round(video_rate, 1):
        context.counts[f"Keyframes converted from {frame_rate:.4g} to {video_rate:.4g} frames a second"] += len(
            all_steps
        )

    for index, region in enumerate(regions):
        name = next(iter(region.get("meta", {}).get("text", [])), "")
        builder = context.get_builder(str(index), name, region["label"])
        builder.outside_frames = set()
        steps = {}
        for step in sorted(region["value"]["sequence"], key=lambda step: step["frame"]):
            if not step.get("auto"):
                location = f"{path}, frame {step['frame']} (from 1) of region {region.get('id', index)}"
                frame_index = context.locate_frame(location, _find_frame((step["frame"] - 1) / frame_rate, context))
                context.counts["Keyframes left out because a later one is on the same frame"] += frame_index in steps
                steps[frame_index] = step
        for frame_index, step in steps.items():
            box = _parse_shape(step, context)
            if box:
                builder.add_box(str(path), frame_index, box, score=_get_score(task))
            if not box or not step.get("enabled", True):
                builder.outside_frames.add(frame_index + 1 if box else frame_index)


def _infer_frame_rate(steps: list[JsonObject]) -> float | None:
    """Return the rate in the project's configuration, which need not be the video's. A step's time is frame / rate."""
    times = {step["frame"]: step["time"] for step in steps if step.get("time")}
    if not times:
        return None
    first_frame = min(times)
    last_frame = max(times)
    frame_rate = last_frame / times[last_frame]
    if abs(times[first_frame] * frame_rate - first_frame) < MAX_FRAME_ERROR:
        return frame_rate
    # Some converters give frame 1 the time 0.
    return (last_frame - first_frame) / (times[last_frame] - times[first_frame])


def _find_frame(time: float, context: ImportContext) -> int:
    """Return the index of the frame nearest to `time`. It is out of range if `time` is outside the video."""
    times = context.video.index.times
    if not 0 <= time <= times[-1] + 1 / context.video.source.frame_rate + END_TOLERANCE_SECONDS:
        return len(times)
    first_index = max(int(np.searchsorted(times, time)) - 1, 0)
    return first_index + int(np.abs(times[first_index : first_index + 2] - time).argmin())


def _add_image_tasks(tasks: list[JsonObject], path: Path, context: ImportContext) -> None:
    named_tasks = [(_get_media_name(task), task) for task in tasks]
    tasks_by_name = {name: task for name, task in named_tasks if _get_annotations(task)}
    context.counts["Tasks left out because they have no annotation"] += len(tasks) - len(tasks_by_name)
    for name, frame_index in locate_images(path, tasks_by_name, context).items():
        task = tasks_by_name[name]
        for region in _get_regions(task, IMAGE_REGION_TYPES, context):
            box = _parse_shape(region["value"], context)
            context.add_box(f"{path}, {name}", None, frame_index, box, label=region["label"], score=_get_score(task))


def _parse_shape(value: JsonObject, context: ImportContext) -> Box | None:
    pixels_per_percent = np.array([context.video.width, context.video.height]) / 100
    if "points" in value:
        context.counts[shapes.OUTLINE_COUNT_DESCRIPTION] += 1
        return context.convert_box(shapes.bound_points(value["points"] * pixels_per_percent))
    percentages = [[value["x"], value["y"]], [value["width"], value["height"]]]
    box = Box(*(percentages * pixels_per_percent).ravel().tolist())
    if value.get("rotation"):
        context.counts[shapes.ROTATED_COUNT_DESCRIPTION] += 1
        box = shapes.bound_rotated_box(box, value["rotation"], (box.x, box.y))
    return context.convert_box(box)
