"""Streams results to a table and to a video."""

from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Self, TextIO

import numpy as np

from siamfc.formats.csv_rows import SCORE_DECIMALS, Cell, RowWriter
from siamfc.io.atomic import back_up_existing_output, translate_write_errors
from siamfc.pipeline.frames import Descriptions, TargetDescription
from siamfc.results import Results
from siamfc.video.decoding import Frame, LazyFrame, load_frame
from siamfc.video.prefetch import write_in_background
from siamfc.video.sources import Source
from siamfc.video.writer import VideoWriter
from siamfc.visualization.drawing import draw_results
from siamfc.visualization.masks import draw_masks

NAME_COLUMNS = ("name", "label")
DETECTION_COLUMNS = ("label", "confidence")
EMPTY_DESCRIPTION = TargetDescription()


def get_display_names(descriptions: Descriptions) -> dict[int, str]:
    """Return the text to draw beside each described target's box."""
    return {
        target_id: description.name or f"{description.label} #{target_id}".strip()
        for target_id, description in descriptions.items()
    }


def _get_description_cells(description: TargetDescription, columns: tuple[str, ...]) -> list[Cell]:
    confidence = "" if description.confidence is None else round(description.confidence, SCORE_DECIMALS)
    cells: dict[str, Cell] = {"name": description.name, "label": description.label, "confidence": confidence}
    return [cells[column] for column in columns]


class ResultWriter:
    """Streams results to CSV or JSON Lines, to a drawn video, or to both. Previous files are renamed to NAME.oldN."""

    def __init__(
        self,
        rows_output: Path | TextIO | None,
        video_path: Path | None,
        frame_rate: Fraction,
        *,
        audio_source: Source | None = None,
        as_json: bool = False,
        every: int = 1,
        draws_boxes: bool = True,
        draws_masks: bool = False,
        description_columns: tuple[str, ...] = (),
    ) -> None:
        self.paths = [output for output in (rows_output, video_path) if isinstance(output, Path)]
        self.draws_boxes = draws_boxes
        self.draws_masks = draws_masks
        self._every = every
        self._description_columns = description_columns
        self._row_writer: RowWriter | None = None
        self._video_writer: VideoWriter | None = None
        for path in self.paths:
            back_up_existing_output(path)
        with ExitStack() as exit_stack:
            if isinstance(rows_output, Path):
                exit_stack.enter_context(translate_write_errors(rows_output))
                rows_output = exit_stack.enter_context(rows_output.open("w", encoding="utf-8"))
            if rows_output is not None:
                self._row_writer = RowWriter(rows_output, as_json, description_columns)
            if video_path:
                self._video_writer = exit_stack.enter_context(VideoWriter(video_path, frame_rate, audio_source))
            self._submit_video_frame = exit_stack.enter_context(write_in_background(self._write_video_frame))
            self._exit_stack = exit_stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self.close()

    def close(self) -> None:
        self._exit_stack.close()

    def write_frame(self, frame: LazyFrame, results: Results, descriptions: Descriptions) -> None:
        """Write the results. A background thread draws on `frame.image`, so the caller must not use it again."""
        if self._row_writer and frame.index % self._every == 0:
            for target_id, result in results.items():
                description = descriptions.get(target_id, EMPTY_DESCRIPTION)
                cells = _get_description_cells(description, self._description_columns)
                self._row_writer.write_row(frame.index, frame.time, target_id, result, *cells)
            # The file then ends with a complete frame, even if the process is killed.
            self._row_writer.flush()
        if self._video_writer and self.draws_boxes:
            self._submit_video_frame(load_frame(frame), results, get_display_names(descriptions), self.draws_masks)
        elif self._video_writer:
            # Another writer may draw on the original.
            self._submit_video_frame(Frame(frame.index, frame.time, np.array(frame.image)), {}, {}, False)

    def _write_video_frame(self, frame: Frame, results: Results, names: dict[int, str], draws_masks: bool) -> None:
        assert self._video_writer
        if draws_masks:
            draw_masks(frame.image, results)
        draw_results(frame.image, results, names)
        self._video_writer.write(frame)
