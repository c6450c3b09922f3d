"""CVAT 1.1, written for video and read for video or images. Frames and the stored pixels count from 0."""

import re
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TextIO

import numpy as np

from siamfc.errors import InputError
from siamfc.formats import shapes
from siamfc.formats.annotations import VideoAnnotations
from siamfc.formats.box_tables import read_track_tables
from siamfc.formats.frame_names import locate_images
from siamfc.formats.import_context import ImportContext
from siamfc.formats.objects import FrameSpan, RangeKind, parse_flags
from siamfc.geometry.boxes import Box
from siamfc.video.sources import ImageDirectory

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

# The name of the XML file in the archives that CVAT exports.
ANNOTATIONS_FILENAME = "annotations.xml"
# Declare the attributes that hold an object's name, and its truncated flag.
NAME_ATTRIBUTE_XML = (
    "<attribute><name>name</name><mutable>False</mutable><input_type>text</input_type>"
    "<default_value></default_value><values></values></attribute>"
)
TRUNCATED_ATTRIBUTE_XML = (
    "<attribute><name>truncated</name><mutable>True</mutable><input_type>checkbox</input_type>"
    "<default_value>false</default_value><values>false</values></attribute>"
)
# Every box is written as a keyframe, because CVAT discards the others.
BOX_FORMAT = (
    '<box frame="%d" keyframe="1" outside="%d" occluded="%d" z_order="0" '
    'xtl="%.2f" ytl="%.2f" xbr="%.2f" ybr="%.2f">%s%s</box>\n'
)
# The name of an image of a video task. Its `id` is then the frame number.
CVAT_FRAME_NAME = re.compile(r"frame_\d+")
POINT_SHAPE_TAGS = ("polygon", "polyline", "points")


class _Task(NamedTuple):
    """The part of a file that annotates the video."""

    # None unless the file is a project, whose tracks and images name their task.
    id: str | None
    # A project numbers the frames of its tasks consecutively.
    frame_offset: int
    image_size: tuple[float, float] | None


class _ImageShape(NamedTuple):
    key: str | None
    box: Box | None
    name: str
    label: str
    flags: list[RangeKind]


class _Image(NamedTuple):
    file_index: int
    shapes: list[_ImageShape]


def write_cvat(file: TextIO, annotations: VideoAnnotations) -> None:
    file.write('<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<version>1.1</version>\n')
    geometry = annotations.source.stored_geometry
    has_truncated = any(track.truncated.any() for track in annotations.tracks)
    file.write(_format_metadata(annotations, NAME_ATTRIBUTE_XML + TRUNCATED_ATTRIBUTE_XML * has_truncated))
    for track in annotations.visible_tracks:
        file.write(f'<track id="{track.id}" label="{escape(track.label)}" source="semi-auto">\n')
        name_xml = f'<attribute name="name">{escape(track.name)}</attribute>'
        # CVAT keeps an attribute's value until a later box has another.
        truncated_xml = [
            f'<attribute name="truncated">{text}</attribute>' * has_truncated for text in ("false", "true")
        ]
        for table, continues in read_track_tables(annotations, track):
            boxes = shapes.to_stored_pixels(table.boxes, geometry)
            boxes[:, 2:] += boxes[:, :2]
            columns = (table.frame_indices, table.occluded, boxes, table.truncated, continues)
            for frame_index, occluded, corners, truncated, has_next in zip(
                *map(np.ndarray.tolist, columns), strict=True
            ):
                values = (occluded, *corners, name_xml, truncated_xml[truncated])
                file.write(BOX_FORMAT % (frame_index, False, *values))
                # CVAT displays a box on all later frames, until one that is marked outside.
                if not has_next and frame_index + 1 < annotations.frame_count:
                    file.write(BOX_FORMAT % (frame_index + 1, True, *values))
        file.write("</track>\n")
    file.write("</annotations>\n")


def _format_metadata(annotations: VideoAnnotations, attributes_xml: str) -> str:
    width, height = annotations.source.stored_geometry.get_stored_size(annotations.width, annotations.height)
    frames = annotations.frame_range
    labels = "".join(
        f"<label><name>{escape(name)}</name><attributes>{attributes_xml}</attributes></label>"
        for name in annotations.get_class_ids(first_id=0)
    )
    return (
        f"<meta><task><size>{annotations.frame_count}</size><mode>interpolation</mode>"
        f"<start_frame>{frames.start}</start_frame><stop_frame>{frames.stop - 1}</stop_frame>"
        f"<labels>{labels}</labels>"
        f"<original_size><width>{width}</width><height>{height}</height></original_size>"
        "</task></meta>\n"
    )


def read_cvat(path: Path, context: ImportContext) -> None:
    # Every command imports this module, and only this function needs an XML parser.
    from defusedxml import DefusedXmlException, ElementTree

    task = _Task(None, 0, None)
    images: dict[str, _Image] = {}
    try:
        for _, element in ElementTree.iterparse(path, forbid_dtd=True):
            if element.tag == "meta":
                task = _parse_metadata(element, path, context)
            elif element.tag in ("track", "image"):
                if task.id is not None and element.get("task_id", task.id) != task.id:
                    context.counts[f"{element.tag.capitalize()}s left out because they belong to other tasks"] += 1
                elif element.tag == "track":
                    _parse_track(element, task, path, context)
                else:
                    images[element.attrib["name"]] = _parse_image(element, task, context)
                element.clear()
    except InputError:
        raise
    except (ElementTree.ParseError, DefusedXmlException, LookupError, ValueError) as error:
        raise InputError(f"{path} is not valid CVAT XML ({type(error).__name__}: {error}).") from None
    if images:
        _add_images(images, path, context)


def _parse_metadata(meta: Element, path: Path, context: ImportContext) -> _Task:
    """Find the video's task or job, and limit the import to its frames."""
    task_elements = meta.findall("project/tasks/task")
    if task_elements:
        element = _select_task(task_elements, path, context)
        task_id = element.findtext("id")
        frame_offset = _compute_frame_offset(task_elements[: task_elements.index(element)], element)
    else:
        element = next(iter([*meta.iterfind("task"), *meta.iterfind("job")]), meta)
        task_id = None
        frame_offset = 0

    frames = _parse_frames(element)
    start = context.options.start or 0
    if frames and (frames.start > 0 or start + frames.stop < context.frame_count):
        context.span = FrameSpan(start + frames.start, min(start + frames.stop, context.frame_count))

    size_elements = [*element.iterfind("original_size"), *meta.iterfind("original_size")]
    if not size_elements:
        return _Task(task_id, frame_offset, None)
    width, height = (float(size_elements[0].findtext(name, "")) for name in ("width", "height"))
    return _Task(task_id, frame_offset, (width, height))


def _select_task(task_elements: list[Element], path: Path, context: ImportContext) -> Element:
    source_path = context.video.source.path
    matches = (
        [element for element in task_elements if element.findtext("source") == source_path.name]
        or [element for element in task_elements if element.findtext("name") in (source_path.name, source_path.stem)]
        or task_elements
    )
    if len(matches) != 1:
        raise InputError(
            f"Cannot tell which of the {len(task_elements)} tasks in {path} annotates {source_path.name}. "
            "Export that task alone."
        )
    return matches[0]


def _compute_frame_offset(previous_elements: list[Element], element: Element) -> int:
    """CVAT's numbering restarts wherever the subset changes."""
    frame_offset = 0
    for previous in reversed(previous_elements):
        if previous.findtext("subset") != element.findtext("subset"):
            break
        frame_offset += _parse_frames(previous).stop
    return frame_offset


def _parse_frames(element: Element) -> range:
    """Return the video's frames that a task or a job includes. The range is empty if it does not specify them."""
    start = int(element.findtext("start_frame") or 0)
    step_match = re.search(r"step\s*=\s*(\d+)", element.findtext("frame_filter", ""))
    step = int(step_match[1]) if step_match else 1
    if stop_frame := element.findtext("stop_frame"):
        return range(start, start + step * len(range(start, int(stop_frame) + 1, step)), step)
    return range(start, start + step * int(element.findtext("size") or 0), step)


def _parse_track(track_element: Element, task: _Task, path: Path, context: ImportContext) -> None:
    track_id = track_element.attrib["id"]
    name = track_element.findtext("*/attribute[@name='name']", "")
    builder = context.get_builder(track_id, name, track_element.get("label", ""))
    builder.outside_frames = set()
    for element in track_element:
        file_index = int(element.attrib["frame"]) - task.frame_offset
        if element.get("outside") == "1":
            builder.outside_frames.add(max(file_index, 0) + (context.options.start or 0))
            continue
        location = f"{path}, frame {element.get('frame')} of track {track_id}"
        frame_index = context.locate_frame(location, file_index)
        if box := _parse_shape(element, task.image_size or context.stored_size, context):
            builder.add_box(location, frame_index, box, element.get("keyframe") != "0", flags=_parse_flags(element))
        else:
            builder.outside_frames.add(frame_index)
    context.counts["Interpolated boxes, which are tracked instead"] += len(builder.derived_boxes)


def _parse_image(image_element: Element, task: _Task, context: ImportContext) -> _Image:
    image_size = (float(image_element.get("width", 0)), float(image_element.get("height", 0)))
    image_shapes = []
    for element in image_element:
        name = element.findtext("attribute[@name='name']", "")
        key = element.findtext("attribute[@name='track_id']") or name or None
        box = _parse_shape(element, image_size, context)
        image_shapes.append(_ImageShape(key, box, name, element.get("label", ""), _parse_flags(element)))
    return _Image(int(image_element.attrib["id"]) - task.frame_offset, image_shapes)


def _add_images(images: dict[str, _Image], path: Path, context: ImportContext) -> None:
    # The images are the annotated frames, so the task's range adds nothing.
    context.span = None
    if all(CVAT_FRAME_NAME.fullmatch(name) for name in images) and not isinstance(context.video.source, ImageDirectory):
        frame_indices = {
            name: context.locate_frame(f"{path}, {name}", image.file_index) for name, image in images.items()
        }
        context.annotated_frames = set(frame_indices.values())
    else:
        frame_indices = locate_images(path, images, context)
    for image_name, frame_index in frame_indices.items():
        for key, box, name, label, flags in images[image_name].shapes:
            context.add_box(f"{path}, {image_name}", key, frame_index, box, name, label, flags=flags)


def _parse_flags(element: Element) -> list[RangeKind]:
    """`occluded` is an XML attribute, and `truncated` is one of the label's attributes."""
    values = {attribute.get("name"): attribute.text for attribute in element} | element.attrib
    return parse_flags(values.get)


def _parse_shape(element: Element, image_size: tuple[float, float], context: ImportContext) -> Box | None:
    """Return the shape's bounding box in the video's pixels, or None if it is left out."""

    def get_numbers(*names: str) -> Iterator[float]:
        return (float(element.attrib[name]) for name in names)

    degrees = float(element.get("rotation", 0))
    if element.tag == "box":
        left, top, right, bottom = get_numbers("xtl", "ytl", "xbr", "ybr")
        box = Box(left, top, right - left, bottom - top)
        if degrees:
            box = shapes.bound_rotated_box(box, degrees, box.center)
    elif element.tag == "ellipse":
        center_x, center_y, x_radius, y_radius = get_numbers("cx", "cy", "rx", "ry")
        box = shapes.bound_ellipse((center_x, center_y), x_radius, y_radius, degrees)
    elif element.tag == "mask":
        box = Box(*get_numbers("left", "top", "width", "height"))
    elif element.tag in POINT_SHAPE_TAGS:
        box = shapes.bound_points(re.split("[,;]", element.attrib["points"]))
    else:
        context.counts[f"Elements left out because <{element.tag}> has no box"] += 1
        return None
    if element.tag != "box":
        context.counts[shapes.OUTLINE_COUNT_DESCRIPTION] += 1
    elif degrees:
        context.counts[shapes.ROTATED_COUNT_DESCRIPTION] += 1
    return context.convert_box(box, image_size)
