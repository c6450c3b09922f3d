"""The trajectory plot, the speed plot and the heat map."""

import textwrap
from collections.abc import Sequence

import cv2
import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from siamfc.analysis.trajectories import Trajectory
from siamfc.geometry.boxes import Box
from siamfc.geometry.crops import convert_to_bgr

COLORS = colormaps["tab10"](range(10))
FIGURE_WIDTH_INCHES = 9
DOTS_PER_INCH = 140
# The height of a map's axes, as a fraction of the figure's width, is limited to this range.
MAP_HEIGHT_RANGE = (0.25, 0.9)
# Of the width that a legend or a color bar leaves.
MAP_WIDTH_FRACTION = 0.78
TITLE_HEIGHT_INCHES = 0.8
SPEED_PANEL_HEIGHT_INCHES = 1.3
MAX_NAME_WIDTH = 30
# Without an image, the axes extend beyond the points by this fraction of their range, and by at least these pixels.
MARGIN_FRACTION = 0.05
MIN_MARGIN_PIXELS = 20
# The number of cells along the heat map's longer side, and the standard deviation of its blur, in cells.
HEAT_MAP_CELL_COUNT = 160
HEAT_MAP_BLUR_CELLS = 1.5
# Below 1, so that one resting place does not hide the paths.
HEAT_MAP_GAMMA = 0.5


def draw_trajectories(trajectories: Sequence[Trajectory], image: np.ndarray | None) -> Figure:
    """Draw each span as a line, and mark each object's first point with a circle and its last with a square."""
    figure, axes, _ = _create_map(trajectories, image, "Trajectories, from circle to square")
    outline = [patheffects.withStroke(linewidth=2.8, foreground="white")]
    lines: list[Line2D] = []
    for index, trajectory in enumerate(trajectories):
        color = COLORS[index % len(COLORS)]
        x = _separate_spans(trajectory, "x")
        y = _separate_spans(trajectory, "y")
        lines += axes.plot(x, y, color=color, linewidth=1.5, path_effects=outline)
        axes.plot(x[:1], y[:1], "o", color=color, markeredgecolor="white", zorder=3)
        axes.plot(x[-1:], y[-1:], "s", color=color, markeredgecolor="white", zorder=3)
    # Beyond the number of colors, a legend would be ambiguous.
    if len(trajectories) <= len(COLORS):
        legend = figure.legend(lines, list(map(_get_title, trajectories)), loc="outside right center", frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure


def draw_speeds(trajectories: Sequence[Trajectory]) -> Figure:
    """Draw a panel for each object. If there are more objects than colors, draw those that were tracked longest."""
    by_duration = sorted(range(len(trajectories)), key=lambda index: -trajectories[index].tracked_seconds)
    indices = sorted(by_duration[: len(COLORS)])
    figure = _create_figure(SPEED_PANEL_HEIGHT_INCHES * max(len(indices), 2))
    panels = figure.subplots(len(indices), sharex=True, sharey=True, squeeze=False)[:, 0]
    for index, axes in zip(indices, panels, strict=True):
        trajectory = trajectories[index]
        color = COLORS[index % len(COLORS)]
        axes.plot(_separate_spans(trajectory, "time"), _separate_spans(trajectory, "speed"), color=color, linewidth=1.2)
        axes.set_title(_get_title(trajectory), loc="left", fontsize=10, parse_math=False)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    panels[0].set_ylim(bottom=0)
    panels[-1].set_xlabel("Time (s)")
    figure.supylabel(f"Speed ({trajectories[0].unit}/s)", fontsize=10, parse_math=False)
    if len(indices) < len(trajectories):
        figure.suptitle(f"The {len(indices)} longest of {len(trajectories)} tracks")
    return figure


def draw_heat_map(trajectories: Sequence[Trajectory], image: np.ndarray | None) -> Figure:
    """Draw the time that all objects together spent in each cell."""
    figure, axes, bounds = _create_map(trajectories, image, "Time spent at each position")
    seconds = compute_dwell_times(trajectories, bounds)
    norm = PowerNorm(HEAT_MAP_GAMMA, 0, seconds.max() or 1)
    # Over an image, the cells in which no time was spent are transparent.
    opacity = None if image is None else np.minimum(4 * np.asarray(norm(seconds)), 0.85)
    heat_map = axes.imshow(seconds, cmap="inferno", norm=norm, alpha=opacity, extent=_get_extent(bounds))
    color_bar = figure.colorbar(heat_map, ax=axes, shrink=0.8)
    cell_size = f"{bounds.w / seconds.shape[1]:.2g} {trajectories[0].unit}"
    color_bar.set_label(f"Seconds in a cell {cell_size} wide", parse_math=False)
    return figure


def compute_dwell_times(trajectories: Sequence[Trajectory], bounds: Box) -> np.ndarray:
    """Return the seconds spent in each cell of a grid over `bounds`, slightly blurred."""
    cell_size = max(bounds.w, bounds.h) / HEAT_MAP_CELL_COUNT
    shape = (max(round(bounds.h / cell_size), 1), max(round(bounds.w / cell_size), 1))
    ranges = ((bounds.y, bounds.y + bounds.h), (bounds.x, bounds.x + bounds.w))
    seconds = np.zeros(shape)
    for trajectory in trajectories:
        points = trajectory.points
        durations = np.where(np.diff(points["span"]) == 0, np.diff(points["time"]), 0)
        seconds += np.histogram2d(points["y"][:-1], points["x"][:-1], shape, ranges, weights=durations)[0]
    return cv2.GaussianBlur(seconds, (0, 0), HEAT_MAP_BLUR_CELLS, borderType=cv2.BORDER_REFLECT)


def _create_figure(axes_height_inches: float) -> Figure:
    return Figure((FIGURE_WIDTH_INCHES, axes_height_inches + TITLE_HEIGHT_INCHES), DOTS_PER_INCH, layout="constrained")


def _create_map(trajectories: Sequence[Trajectory], image: np.ndarray | None, title: str) -> tuple[Figure, Axes, Box]:
    """Return a figure whose axes have the image's orientation, and the region that they show."""
    bounds = _find_bounds(trajectories, image)
    height_fraction = float(np.clip(MAP_WIDTH_FRACTION * bounds.h / bounds.w, *MAP_HEIGHT_RANGE))
    figure = _create_figure(FIGURE_WIDTH_INCHES * height_fraction)
    axes = figure.subplots()
    left, right, bottom, top = _get_extent(bounds)
    if image is not None:
        axes.imshow(convert_to_bgr(image)[..., ::-1], extent=(left, right, bottom, top))
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal", title=title)
    axes.set_xlabel(f"x ({trajectories[0].unit})", parse_math=False)
    axes.set_ylabel(f"y ({trajectories[0].unit})", parse_math=False)
    return figure, axes, bounds


def _find_bounds(trajectories: Sequence[Trajectory], image: np.ndarray | None) -> Box:
    scale = trajectories[0].scale
    if image is not None:
        return Box(0, 0, image.shape[1] * scale, image.shape[0] * scale)
    x = np.concatenate([trajectory.points["x"] for trajectory in trajectories])
    y = np.concatenate([trajectory.points["y"] for trajectory in trajectories])
    tight = Box(x.min(), y.min(), np.ptp(x), np.ptp(y)) if len(x) else Box(0, 0, 0, 0)
    margin = max(MARGIN_FRACTION * max(tight.w, tight.h), MIN_MARGIN_PIXELS * scale)
    return Box.from_center(tight.center, tight.w + 2 * margin, tight.h + 2 * margin)


def _get_extent(bounds: Box) -> tuple[float, float, float, float]:
    """Return left, right, bottom and top, with y increasing downward."""
    return bounds.x, bounds.x + bounds.w, bounds.y + bounds.h, bounds.y


def _separate_spans(trajectory: Trajectory, field: str) -> np.ndarray:
    """Return one field of the points, with NaN between spans, where a line then has a gap."""
    span_starts = np.flatnonzero(np.diff(trajectory.points["span"])) + 1
    return np.insert(trajectory.points[field], span_starts, np.nan)


def _get_title(trajectory: Trajectory) -> str:
    return textwrap.fill(trajectory.name or f"{trajectory.label or 'id'} {trajectory.id}", MAX_NAME_WIDTH, max_lines=2)
