"""Writes query results, clusters, gallery listings and classifications as text."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from itertools import chain
from pathlib import Path
from typing import TextIO

from siamfc.errors import InputError
from siamfc.io.atomic import back_up_existing_output
from siamfc.io.tables import escape_csv_formula
from siamfc.reid.clustering import ClusterMember, make_cluster_names
from siamfc.reid.discovery import BOX_COLUMNS, Photo
from siamfc.reid.gallery import Gallery
from siamfc.reid.matcher import Matcher
from siamfc.reid.preprocessing import load_photos
from siamfc.reid.search import QueryResult
from siamfc.reid.sheets import write_contact_sheet
from siamfc.system.console import show_progress

CONTROL_CHARACTER = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def _write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Names come from users' files, so text cells are escaped against evaluation in a spreadsheet."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(header)
    for row in rows:
        writer.writerow(escape_csv_formula(cell) if isinstance(cell, str) else cell for cell in row)


def _write_kaggle(file: TextIO, results: Iterable[QueryResult], unknown_label: str) -> None:
    def join_labels(result: QueryResult) -> str:
        # The separator is a space, so a label cannot contain white space.
        return " ".join(re.sub(r"\s", "_", match.identity or unknown_label) for match in result.matches)

    _write_csv(file, ("Image", "Id"), ((result.name, join_labels(result)) for result in results))


def _write_scores(file: TextIO, results: Iterable[QueryResult], unknown_label: str) -> None:
    rows = (
        (result.name, rank, match.identity or unknown_label, f"{match.score:.4g}", match.photo)
        for result in results
        for rank, match in enumerate(result.matches, 1)
    )
    _write_csv(file, ("image", "rank", "id", "score", "photo"), rows)


def _write_jsonl(file: TextIO, results: Iterable[QueryResult], _unknown_label: str) -> None:
    for result in results:
        matches = [
            {"id": match.identity, "score": round(match.score, 6), "photo": match.photo or None}
            for match in result.matches
        ]
        file.write(json.dumps({"image": result.name, "matches": matches}) + "\n")


def _write_text(file: TextIO, results: Iterable[QueryResult], unknown_label: str) -> None:
    for result in results:
        matches = ", ".join(f"{match.identity or unknown_label} {match.score:.0%}" for match in result.matches)
        # A terminal would interpret control characters in a name.
        file.write(CONTROL_CHARACTER.sub("?", f"{result.name}: {matches}") + "\n")


# Each is called with a file, the results, and the label of the unknown identity.
RESULT_WRITERS: dict[str, Callable[[TextIO, Iterable[QueryResult], str], None]] = {
    "kaggle": _write_kaggle,
    "scores": _write_scores,
    "jsonl": _write_jsonl,
    "text": _write_text,
}


def write_query_results(
    gallery: Gallery,
    results: Iterable[QueryResult],
    output: Path | TextIO,
    format_name: str,
    sheet_path: Path | None = None,
    expected_count: int | None = None,
) -> int:
    """Write results as they are computed, with a progress bar. An existing file is kept as NAME.oldN.

    Args:
        gallery: The gallery that `results` refer to.
        results: The results, usually from `Gallery.identify_photos` or `Gallery.identify_tracks`.
        output: A path or an open file.
        format_name: A key of `RESULT_WRITERS`.
        sheet_path: Where to also write a contact sheet.
        expected_count: The number of results, for the progress bar.

    Returns:
        The number of results.

    Raises:
        InputError: If there are no results.
    """
    written_results: list[QueryResult] = []
    with ExitStack() as stack:
        is_terminal = not isinstance(output, Path) and output.isatty()
        update_progress = stack.enter_context(show_progress("Identifying", expected_count, hidden=is_terminal))

        def record_results() -> Iterator[QueryResult]:
            for result in results:
                written_results.append(result if sheet_path else QueryResult(result.name, []))
                update_progress(len(written_results))
                yield result

        # Invalid inputs raise before the first result, so no output is touched until then.
        recorded_results = _require_items(record_results(), "No query image could be read.")
        file = stack.enter_context(_open_output(output))
        RESULT_WRITERS[format_name](file, recorded_results, gallery.unknown_label)
    if sheet_path:
        write_contact_sheet(sheet_path, gallery, written_results)
    return len(written_results)


def write_cluster_table(output: Path | TextIO, clusters: Sequence[Sequence[ClusterMember]]) -> None:
    """Write a row for each photo, as `find_photos` reads `labels`. An existing file is kept as NAME.oldN."""
    has_boxes = any(member.photo.box for cluster in clusters for member in cluster)
    box_columns = BOX_COLUMNS if has_boxes else ()
    rows = []
    for name, cluster in zip(make_cluster_names(len(clusters)), clusters, strict=True):
        for member in cluster:
            rows.append((member.photo.name, name, *(member.photo.box or [""] * len(box_columns))))
    with _open_output(output) as file:
        _write_csv(file, ("Image", "Id", *box_columns), rows)


def write_identity_table(file: TextIO, photo_names: dict[str, list[str]]) -> None:
    """Write the number of photos of each identity. `photo_names` is a result of `Gallery.identities`."""
    _write_csv(file, ("Id", "Photos"), ((identity, len(names)) for identity, names in photo_names.items()))


def write_label_table(file: TextIO, photo_names: dict[str, list[str]]) -> None:
    """Write a row for each photo, as `find_photos` reads `labels`. `photo_names` is keyed by identity."""
    _write_csv(file, ("Image", "Id"), ((name, identity) for identity, names in photo_names.items() for name in names))


def write_classifications(file: TextIO, matcher: Matcher, photos: Iterable[Photo]) -> None:
    """Classify each readable photo, and write its most probable class. Raise `InputError` if none is readable."""

    def classify_photos() -> Iterator[tuple[str, str, str]]:
        for photo, network_input in load_photos(photos, matcher.preprocess_image):
            [probabilities] = matcher.compute_class_probabilities([network_input])
            yield photo.name, matcher.settings.classes[probabilities.argmax()], f"{probabilities.max():.4f}"

    _write_csv(file, ("Image", "Id", "Score"), _require_items(classify_photos(), "No photo could be read."))


def _open_output(output: Path | TextIO) -> AbstractContextManager[TextIO]:
    if not isinstance(output, Path):
        return nullcontext(output)
    back_up_existing_output(output)
    return output.open("w", encoding="utf-8", newline="")


def _require_items[Item](items: Iterator[Item], error_message: str) -> Iterator[Item]:
    """Compute the first item now, and return an iterator over all items. Raise `InputError` if there is none."""
    try:
        first_item = next(items)
    except StopIteration:
        raise InputError(error_message) from None
    return chain([first_item], items)
