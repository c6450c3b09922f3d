"""The `siamfc reid` commands. Each imports `siamfc.reid` when it runs, so that other commands do not load it."""

import json
import logging
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from siamfc.cli.options import Device, Threads, parse_box
from siamfc.errors import InputError
from siamfc.io.paths import check_output_files
from siamfc.system.console import format_written_paths
from siamfc.system.threads import configure_threads

if TYPE_CHECKING:
    from siamfc.reid import EnrollmentResult, Photo, QueryResult

logger = logging.getLogger(__name__)

METRIC_DECIMALS = 4
MATCHER_HELP = "general, whale, or a matcher's weights file."

app = typer.Typer(description="Identify photos or tracks against a gallery of known identities.", rich_markup_mode=None)

GalleryPath = Annotated[Path, typer.Argument(metavar="GALLERY", help="The gallery file.")]
PhotosPath = Annotated[Path, typer.Argument(metavar="PHOTOS", help="A photo, or a directory of photos.")]
LabelsPath = Annotated[
    Path | None, typer.Option("--labels", metavar="CSV", help="Image,Id rows.", show_default="the subdirectory names")
]
BoxesPath = Annotated[
    Path | None, typer.Option("--boxes", metavar="CSV", help="Image,x,y,w,h rows: the regions to use.")
]
BoxText = Annotated[str | None, typer.Option("--box", metavar="X,Y,W,H", help="The region to use in every photo.")]
GalleryModel = Annotated[
    str | None, typer.Option("--model", metavar="M", help=MATCHER_HELP, show_default="the gallery's")
]
UnknownShare = Annotated[
    float | None,
    typer.Option(
        min=0,
        max=0.99,
        metavar="P",
        help='The prior probability that a query is not enrolled. At 0, "unknown" is not ranked.',
        show_default="0.5 in a small gallery, down to 0.1",
    ),
]
Exact = Annotated[bool, typer.Option("--exact", help="Verify every photo, instead of a candidate list.")]
SheetPath = Annotated[
    Path | None, typer.Option("--sheet", metavar="HTML", help="Also write a contact sheet of the queries and matches.")
]


@app.callback()
def _configure_process() -> None:
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

    # Photos are decoded and matched on every core already, so OpenCV's and NumPy's thread pools would only compete.
    configure_threads()
    threadpool_limits(1, "blas")


@app.command("enroll")
def enroll_photos(
    gallery_path: GalleryPath,
    photos_path: PhotosPath,
    labels_path: LabelsPath = None,
    identity: Annotated[str | None, typer.Option("--id", metavar="NAME", help="The identity of every photo.")] = None,
    boxes_path: BoxesPath = None,
    box_text: BoxText = None,
    model: Annotated[
        str | None, typer.Option(metavar="M", help=f"For a new gallery: {MATCHER_HELP}", show_default="general")
    ] = None,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Add photos to a new or existing gallery. Repeat an interrupted command to resume it."""
    from siamfc.reid import Gallery

    photos = _find_photos(photos_path, labels_path, boxes_path, box_text)
    if identity:
        photos = [replace(photo, identity=identity) for photo in photos]
    if not any(photo.has_known_identity for photo in photos):
        raise InputError(
            f"No photo in {photos_path} has an identity. Use a subdirectory for each identity, --labels or --id."
        )
    with Gallery(gallery_path, model, threads, device) as gallery:
        result = gallery.enroll(photos)
        photo_names = gallery.identities()
    if not result.added and not result.repeated:
        raise InputError("No photo could be enrolled.")
    logger.info("%s. %s holds %s.", _format_enrollment(result), gallery_path, _format_gallery_size(photo_names))


@app.command("identify")
def identify_queries(
    gallery_path: GalleryPath,
    photos_path: Annotated[
        Path, typer.Argument(metavar="PHOTOS", help="A photo or a directory; with --tracks, the video.")
    ],
    top: Annotated[int, typer.Option(min=1, metavar="K", help="The number of matches for each query.")] = 5,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="CSV", help="The output file.", show_default="standard output")
    ] = None,
    format_name: Annotated[
        Literal["kaggle", "scores", "jsonl", "text"] | None,
        typer.Option(
            "--format", help="kaggle is Image,Id; the others have scores.", show_default="kaggle; text on a terminal"
        ),
    ] = None,
    sheet_path: SheetPath = None,
    boxes_path: BoxesPath = None,
    box_text: BoxText = None,
    tracks_path: Annotated[
        Path | None, typer.Option("--tracks", metavar="CSV", help="The output of siamfc track. Each track is a query.")
    ] = None,
    unknown_share: UnknownShare = None,
    exact: Exact = False,
    model: GalleryModel = None,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Rank the gallery's identities, and "unknown", for each photo or track."""
    from siamfc.reid import Gallery
    from siamfc.reid.reports import write_query_results

    if output_path == Path("-"):
        output_path = None
    if format_name is None:
        format_name = "text" if output_path is None and sys.stdout.isatty() else "kaggle"
    photos = [] if tracks_path else _find_photos(photos_path, None, boxes_path, box_text)
    # For this command, a subdirectory's name is not a ground-truth label.
    photos = [replace(photo, identity=None) for photo in photos]
    _check_outputs([output_path, sheet_path], [gallery_path, photos_path, boxes_path, tracks_path], photos)

    with Gallery(gallery_path, model, threads, device, create=False) as gallery:
        if tracks_path:
            results = gallery.identify_tracks(photos_path, tracks_path, top, unknown_share, exact)
        else:
            results = gallery.identify_photos(photos, top, unknown_share, exact)
        output = output_path or sys.stdout
        result_count = write_query_results(gallery, results, output, format_name, sheet_path, len(photos) or None)
    if output_path or sheet_path:
        logger.info("Ranked %d queries.%s", result_count, format_written_paths(output_path, sheet_path))


@app.command("compare")
def compare_photos(
    first_path: Annotated[Path, typer.Argument(metavar="PHOTO")],
    second_path: Annotated[Path, typer.Argument(metavar="OTHER")],
    box_texts: Annotated[
        list[str] | None,
        typer.Option("--box", metavar="X,Y,W,H", help="The region to use. Specify it twice, once for each photo."),
    ] = None,
    model: Annotated[str, typer.Option(metavar="M", help=MATCHER_HELP)] = "general",
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Print the probability that two photos show the same identity, for a prior of 0.5."""
    from siamfc.reid import Matcher

    boxes = [parse_box(text) for text in box_texts or ()]
    if len(boxes) not in (0, 2):
        raise InputError("Specify --box twice, once for each photo, or not at all.")
    probability = Matcher(model, threads, device).compare(first_path, second_path, *boxes)
    print(f"{probability:.4f}")


@app.command("cluster")
def cluster_unlabeled_photos(
    photos_path: PhotosPath,
    output_path: Annotated[
        Path | None, typer.Option("--out", metavar="CSV", help="The output file.", show_default="standard output")
    ] = None,
    sheet_path: Annotated[
        Path,
        typer.Option("--sheet", metavar="HTML", help="The page that shows each cluster and its matched points."),
    ] = Path("clusters.html"),
    threshold: Annotated[
        float, typer.Option(metavar="P", help="The probability above which two photos are linked.")
    ] = 0.9,
    boxes_path: BoxesPath = None,
    box_text: BoxText = None,
    model: Annotated[str, typer.Option(metavar="M", help=MATCHER_HELP)] = "general",
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Sort unlabeled photos into probable individuals. The output is Image,Id rows, for `enroll --labels`."""
    from siamfc.reid import Matcher, cluster_photos
    from siamfc.reid.reports import write_cluster_table
    from siamfc.reid.sheets import write_cluster_sheet

    if output_path == Path("-"):
        output_path = None
    photos = _find_photos(photos_path, None, boxes_path, box_text)
    _check_outputs([output_path, sheet_path], [photos_path, boxes_path], photos)
    clusters = cluster_photos(photos, Matcher(model, threads, device), threshold)
    write_cluster_table(output_path or sys.stdout, clusters)
    write_cluster_sheet(sheet_path, clusters)
    logger.info(
        "Sorted %d photos into %d probable individuals, %d of them with one photo.%s",
        sum(map(len, clusters)),
        len(clusters),
        sum(len(cluster) == 1 for cluster in clusters),
        format_written_paths(output_path, sheet_path),
    )


@app.command("list")
def list_identities(
    gallery_path: GalleryPath,
    list_photos: Annotated[bool, typer.Option("--photos", help="Print an Image,Id row for each photo.")] = False,
) -> None:
    """Print the identities and their photo counts, as CSV."""
    from siamfc.reid import Gallery
    from siamfc.reid.reports import write_identity_table, write_label_table

    with Gallery(gallery_path, create=False) as gallery:
        photo_names = gallery.identities()
        write_table = write_label_table if list_photos else write_identity_table
        write_table(sys.stdout, photo_names)
        logger.info("%s, enrolled with the model %s.", _format_gallery_size(photo_names), gallery.model)


@app.command("remove")
def remove_photos(
    gallery_path: GalleryPath,
    identity: Annotated[str, typer.Argument(metavar="ID", help="The identity.")],
    photo_name: Annotated[
        str | None, typer.Option("--photo", metavar="NAME", help="Remove only this photo, as `list --photos` names it.")
    ] = None,
) -> None:
    """Remove an identity, or one of its photos, from a gallery. The image files are not changed."""
    from siamfc.reid import Gallery

    with Gallery(gallery_path, create=False) as gallery:
        removed_count = gallery.remove(identity, photo_name)
    logger.info("Removed %d photos of %s.", removed_count, identity)


@app.command("eval")
def evaluate_gallery(
    gallery_path: GalleryPath,
    photos_path: Annotated[
        Path | None,
        typer.Argument(metavar="[PHOTOS]", help="Labeled queries.", show_default="leave-one-out in the gallery"),
    ] = None,
    labels_path: LabelsPath = None,
    boxes_path: BoxesPath = None,
    sheet_path: SheetPath = None,
    unknown_share: UnknownShare = None,
    exact: Exact = False,
    model: GalleryModel = None,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Print MAP@5, top-1 accuracy and the calibration error, as JSON. The known_ metrics exclude "unknown"."""
    from siamfc.reid import Gallery, evaluate
    from siamfc.reid.sheets import write_contact_sheet

    photos = _find_photos(photos_path, labels_path, boxes_path, None) if photos_path else []
    if photos_path and not any(photo.identity for photo in photos):
        raise InputError(f"No photo in {photos_path} has an identity. Use a subdirectory for each, or --labels.")
    _check_outputs([sheet_path], [gallery_path, labels_path, boxes_path], photos)

    with Gallery(gallery_path, model, threads, device, create=False) as gallery:
        results: list[QueryResult] = []
        metrics = evaluate(gallery, photos or None, unknown_share, exact, results.append if sheet_path else None)
        rounded = {name: None if value is None else round(value, METRIC_DECIMALS) for name, value in metrics.items()}
        print(json.dumps(rounded, indent=1))
        if sheet_path:
            write_contact_sheet(sheet_path, gallery, results)


@app.command("classify")
def classify_photos(
    photos_path: PhotosPath,
    model: Annotated[Path, typer.Option(metavar="FILE", help="Weights from `siamfc train classifier`.")],
    boxes_path: BoxesPath = None,
    box_text: BoxText = None,
    threads: Threads = None,
    device: Device = "cpu",
) -> None:
    """Print each photo's most probable class and its probability, as CSV."""
    from siamfc.reid import Matcher
    from siamfc.reid.reports import write_classifications

    matcher = Matcher(model, threads, device)
    write_classifications(sys.stdout, matcher, _find_photos(photos_path, None, boxes_path, box_text))


def _find_photos(path: Path, labels_path: Path | None, boxes_path: Path | None, box_text: str | None) -> list[Photo]:
    from siamfc.reid import find_photos

    photos = find_photos(path, labels_path, boxes_path)
    if not box_text:
        return photos
    box = parse_box(box_text)
    return [replace(photo, box=box) for photo in photos]


def _check_outputs(output_paths: list[Path | None], input_paths: list[Path | None], photos: list[Photo]) -> None:
    photo_paths = [photo.path for photo in photos]
    check_output_files(output_paths, [path for path in input_paths if path] + photo_paths)


def _format_enrollment(result: EnrollmentResult) -> str:
    clauses = [f"Enrolled {result.added} photos"]
    other_counts = {"already enrolled": result.repeated, "unlabeled": result.unlabelled, "skipped": len(result.skipped)}
    clauses += [f"{count} {outcome}" for outcome, count in other_counts.items() if count]
    return "; ".join(clauses)


def _format_gallery_size(photo_names: dict[str, list[str]]) -> str:
    photo_count = sum(len(names) for names in photo_names.values())
    return f"{photo_count} photos of {len(photo_names)} identities"
