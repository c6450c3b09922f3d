"""Writes trajectories as a directory of tables and plots."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from siamfc.analysis.trajectories import POINT_DTYPE, Trajectory
from siamfc.errors import InputError
from siamfc.geometry.validation import ImageLike, validate_frame
from siamfc.io.atomic import write_export_directory
from siamfc.io.tables import escape_csv_formula

# Attributes of `Trajectory`.
SUMMARY_COLUMNS = (
    "id",
    "name",
    "label",
    "distance",
    "mean_speed",
    "max_speed",
    "tracked_seconds",
    "lost_seconds",
    "span_count",
    "unit",
)
# Significant digits, because a scale in meters may be very small.
FLOAT_FORMAT = ".8g"

type Cell = str | float


def write_report(trajectories: Sequence[Trajectory], directory: str | Path, image: ImageLike | None = None) -> None:
    """Write summary.csv, trajectories.csv, trajectories.png, speed.png and heatmap.png.

    Args:
        trajectories: The result of `analyze_tracks`, or part of it.
        directory: A new or empty directory, or a previous report, which is renamed to NAME.oldN.
        image: A frame of the video, to draw the trajectories and the heat map over.

    Raises:
        InputError: If there is no trajectory, if `directory` has other files, or if it cannot be written.
    """
    # Matplotlib takes half a second to import.
    from siamfc.analysis import plots

    if not trajectories:
        raise InputError("There are no trajectories to report.")
    if image is not None:
        image = validate_frame(image)
    with write_export_directory(Path(directory)) as temporary_directory:
        summary_rows = ([getattr(trajectory, column) for column in SUMMARY_COLUMNS] for trajectory in trajectories)
        _write_table(temporary_directory / "summary.csv", SUMMARY_COLUMNS, summary_rows)
        point_columns = ("id", *(POINT_DTYPE.names or ()))
        _write_table(temporary_directory / "trajectories.csv", point_columns, _make_point_rows(trajectories))
        plots.draw_trajectories(trajectories, image).savefig(temporary_directory / "trajectories.png")
        plots.draw_speeds(trajectories).savefig(temporary_directory / "speed.png")
        plots.draw_heat_map(trajectories, image).savefig(temporary_directory / "heatmap.png")


def _make_point_rows(trajectories: Sequence[Trajectory]) -> Iterator[Sequence[Cell]]:
    for trajectory in trajectories:
        for point in trajectory.points.tolist():
            yield (trajectory.id, *point)


def _write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        writer.writerows(map(_format_cell, row) for row in rows)


def _format_cell(cell: Cell) -> str:
    return escape_csv_formula(cell) if isinstance(cell, str) else format(cell, FLOAT_FORMAT)
