"""The table of formats. To add one, write its module and add an entry to `FORMATS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TextIO

from siamfc.errors import InputError
from siamfc.formats import (
    coco,
    csv_rows,
    cvat,
    davis,
    follow,
    got10k,
    images,
    label_studio,
    mask_polygons,
    mot,
    otb,
    video,
    yolo,
)
from siamfc.formats.annotations import VideoAnnotations
from siamfc.formats.import_context import ImportContext
from siamfc.io.paths import is_device

type TextWriter = Callable[[TextIO, VideoAnnotations], None]
type PathWriter = Callable[[Path, VideoAnnotations], None]
# Adds the file's boxes to the context.
type Reader = Callable[[Path, ImportContext], None]

DIRECTORY_SUFFIX = ""
VIDEO_SUFFIX = ".mp4"
ARCHIVE_SUFFIX = ".zip"


@dataclass(frozen=True)
class Format:
    """How one format is written and read. It has at least one of the two writers."""

    # The suffix of the default output.
    suffix: str
    # Writes one text file, which may be standard output.
    write_text: TextWriter | None = None
    # Creates a directory, an archive or a video at a path that does not exist yet.
    write_path: PathWriter | None = None
    read: Reader | None = None
    # The suffixes by which `siamfc import` recognizes the format.
    import_suffixes: tuple[str, ...] = ()
    # In a format whose default output is a text file, the suffixes that select `write_path`.
    path_suffixes: tuple[str, ...] = ()
    # One sentence for a person who is choosing a format.
    description: str = ""

    def select_text_writer(self, output_path: Path | None) -> TextWriter | None:
        """Return `write_text` if it applies to `output_path`, or else None.

        In a format with both writers, .txt selects one text file instead of a directory, and one of `path_suffixes`
        selects `write_path` instead of a text file.
        """
        if output_path is None or self.write_path is None or is_device(output_path):
            return self.write_text
        output_suffix = output_path.suffix.lower()
        is_text = (
            output_suffix == ".txt" if self.suffix == DIRECTORY_SUFFIX else output_suffix not in self.path_suffixes
        )
        return self.write_text if is_text else None

    @property
    def writes_directory(self) -> bool:
        """Whether `write_path` creates a directory."""
        return DIRECTORY_SUFFIX in (self.suffix, *self.path_suffixes)


FORMATS = {
    "csv": Format(
        ".csv",
        partial(csv_rows.write_rows, as_json=False),
        read=csv_rows.read_csv,
        import_suffixes=(".csv", ".tsv"),
        description="A table with a row for each object and frame, for spreadsheets and scripts.",
    ),
    "jsonl": Format(
        ".jsonl",
        partial(csv_rows.write_rows, as_json=True),
        read=csv_rows.read_json_lines,
        import_suffixes=(".jsonl", ".ndjson"),
        description="The rows of the CSV, as one JSON object on each line.",
    ),
    "mot": Format(
        ".txt",
        mot.write_mot_results,
        mot.write_mot_archive,
        read=mot.read_mot,
        import_suffixes=(".txt",),
        path_suffixes=(ARCHIVE_SUFFIX,),
        description="MOTChallenge tracks, to evaluate trackers. The zip is ground truth that CVAT imports.",
    ),
    "cvat": Format(
        ".xml",
        cvat.write_cvat,
        read=cvat.read_cvat,
        import_suffixes=(".xml",),
        description="CVAT for video 1.1, with names and flags, to continue in CVAT.",
    ),
    "coco": Format(
        ".json",
        coco.write_coco,
        coco.write_coco_directory,
        read=coco.read_coco,
        import_suffixes=(".json",),
        path_suffixes=(DIRECTORY_SUFFIX, ARCHIVE_SUFFIX),
        description="Images and one COCO JSON file with track ids, to train a detector.",
    ),
    "label-studio": Format(
        ".json",
        label_studio.write_label_studio,
        read=label_studio.read_label_studio,
        description="One video task, to continue in Label Studio.",
    ),
    "yolo": Format(
        DIRECTORY_SUFFIX,
        write_path=yolo.write_yolo,
        read=yolo.read_yolo,
        import_suffixes=(".yaml", ".yml"),
        description="Images, a label file for each and data.yaml, to train a YOLO detector.",
    ),
    "coco-masks": Format(
        ".json",
        partial(coco.write_coco, instance_factory=mask_polygons.make_coco_instances),
        partial(coco.write_coco_directory, instance_factory=mask_polygons.make_coco_instances),
        path_suffixes=(DIRECTORY_SUFFIX, ARCHIVE_SUFFIX),
        description="COCO with each object's mask as polygons, to train instance segmentation.",
    ),
    "yolo-masks": Format(
        DIRECTORY_SUFFIX,
        write_path=partial(yolo.write_yolo, label_writer=mask_polygons.write_yolo_labels),
        description="YOLO with each object's mask as a polygon, to train instance segmentation.",
    ),
    "davis": Format(
        DIRECTORY_SUFFIX,
        write_path=davis.write_davis,
        description="Each frame, and a PNG of its objects' masks, for video object segmentation.",
    ),
    "got10k": Format(
        DIRECTORY_SUFFIX,
        got10k.write_got10k_ground_truth,
        got10k.write_got10k,
        description="A GOT-10k sequence of images for each object, to train a single-object tracker.",
    ),
    "otb": Format(
        DIRECTORY_SUFFIX,
        otb.write_otb_ground_truth,
        otb.write_otb,
        description="An OTB sequence of images for each object, to evaluate a single-object tracker.",
    ),
    "frames": Format(DIRECTORY_SUFFIX, write_path=images.write_frames, description="Each frame as a JPEG image."),
    "crops": Format(
        DIRECTORY_SUFFIX,
        write_path=images.write_crops,
        description="A directory of JPEG crops for each object name, for re-identification or classification.",
    ),
    "video": Format(
        VIDEO_SUFFIX, write_path=video.write_outlined_video, description="The video with the objects outlined."
    ),
    "video-masks": Format(
        VIDEO_SUFFIX,
        write_path=partial(video.write_outlined_video, draws_masks=True),
        description="The video with the objects' boxes and masks drawn.",
    ),
    "blurred": Format(
        VIDEO_SUFFIX,
        write_path=video.write_blurred_video,
        description="The video with the objects blurred. A frame with an unconfirmed object is blurred entirely.",
    ),
    "follow": Format(
        VIDEO_SUFFIX, write_path=follow.write_follow_video, description="A cropped video that follows one object."
    ),
}
IMPORT_FORMATS = {name: candidate.read for name, candidate in FORMATS.items() if candidate.read}


def find_format(format_name: str) -> Format:
    if format_name not in FORMATS:
        raise InputError(f"There is no format {format_name}. Expected one of: {', '.join(FORMATS)}.")
    return FORMATS[format_name]


def get_default_filename(stem: str, format_name: str) -> str:
    """Return a name such as clip.csv, clip.coco.json or clip.yolo."""
    suffix = find_format(format_name).suffix
    return f"{stem}{suffix}" if suffix == f".{format_name}" else f"{stem}.{format_name}{suffix}"
