"""The synthetic video: a fish that swims, turns, changes size and passes behind weeds, among other fish."""

import math
from collections.abc import Generator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.geometry.boxes import Box
from siamfc.video.decoding import Frame
from siamfc.video.sources import Source

WIDTH = 640
HEIGHT = 360
FRAME_COUNT = 240
# The horizontal range of the camera's motion, in pixels.
PAN_RANGE = 60
# Polygons are drawn with this many fractional bits, so that they move smoothly.
SUBPIXEL_BITS = 4

type BgrColor = tuple[int, int, int]
type Polygon = tuple[np.ndarray, BgrColor]

# The colors of a fish's body and stripes.
TARGET_COLORS = ((25, 120, 250), (245, 245, 245))
DISTRACTOR_COLORS = (
    ((60, 215, 240), (50, 50, 50)),
    ((190, 180, 170), (130, 95, 70)),
    ((170, 90, 200), (230, 200, 240)),
)
# In body coordinates, where x runs from -1 at the root of the tail to 1 at the nose.
FINS = (
    np.array([(-0.85, 0), (-1.4, -0.42), (-1.28, 0), (-1.4, 0.42)]),
    np.array([(0.4, -0.4), (0.05, -0.7), (-0.55, -0.58), (-0.55, -0.3)]),
    np.array([(0.25, 0.4), (-0.15, 0.68), (-0.3, 0.35)]),
)
STRIPE_POSITIONS = (-0.6, -0.08, 0.45)


def fill_polygon(image: np.ndarray, points: np.ndarray, color: BgrColor) -> None:
    fixed_points = np.round((points - 0.5) * 2**SUBPIXEL_BITS).astype(np.int32)
    cv2.fillPoly(image, [fixed_points], color, cv2.LINE_AA, SUBPIXEL_BITS)


def _make_body_section(start_x: float, stop_x: float) -> np.ndarray:
    x = np.linspace(start_x, stop_x, 24)
    half_height = 0.5 * np.sqrt(1 - x**2).clip(0) * (1 + 0.2 * x)
    return np.concatenate([np.stack([x, -half_height], 1), np.stack([x, half_height], 1)[::-1]])


def _make_disk(x: float, y: float, radius: float) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 14)
    return np.stack([x + radius * np.cos(angles), y + radius * np.sin(angles)], 1)


@dataclass(frozen=True)
class Fish:
    colors: tuple[BgrColor, BgrColor]
    # Pixels per unit of body coordinates.
    scale: float
    # Of the horizontal, vertical and depth oscillations, in radians.
    phases: tuple[float, ...]
    speed: float

    def make_polygons(self, frame_index: int) -> list[Polygon]:
        """Return the fish's polygons in frame pixels, from back to front."""
        time = 2 * math.pi * frame_index / FRAME_COUNT * self.speed
        x_phase = time + self.phases[0]
        y_phase = 2 * time + self.phases[1]
        depth_phase = time + self.phases[2]
        center = np.array([WIDTH * (0.5 + 0.36 * math.sin(x_phase)), HEIGHT * (0.46 + 0.2 * math.sin(y_phase))])
        scale = self.scale * (1 + 0.22 * math.sin(depth_phase))

        # It is foreshortened as it turns at each end, and pitches as it climbs and dives.
        heading = math.tanh(4 * math.cos(x_phase))
        x_scale = math.copysign(max(abs(heading), 0.45), heading)
        pitch = 0.5 * math.cos(y_phase) * heading
        rotation = np.array([[math.cos(pitch), -math.sin(pitch)], [math.sin(pitch), math.cos(pitch)]])
        transform = rotation * (x_scale, 1) * scale

        polygons = []
        for points, color in self._make_body_polygons():
            x = points[:, :1]
            undulation = 0.05 * (x - 1) ** 2 / 2 * np.sin(frame_index * 0.45 + 2 * x)
            polygons.append(((points + undulation * (0, 1)) @ transform.T + center, color))
        return polygons

    def _make_body_polygons(self) -> list[Polygon]:
        body_color, stripe_color = self.colors
        fin_color = (body_color[0] * 3 // 4, body_color[1] * 3 // 4, body_color[2] * 3 // 4)
        polygons = [(points, fin_color) for points in FINS]
        polygons.append((_make_body_section(-1, 1), body_color))
        for x in STRIPE_POSITIONS:
            polygons.append((_make_body_section(x - 0.13, x + 0.13), (30, 30, 30)))
            polygons.append((_make_body_section(x - 0.09, x + 0.09), stripe_color))
        polygons.append((_make_disk(0.74, -0.1, 0.09), (255, 255, 255)))
        polygons.append((_make_disk(0.76, -0.1, 0.055), (10, 10, 10)))
        return polygons


class Weed(NamedTuple):
    root_x: float
    height: float
    phase: float

    def make_polygon(self, frame_index: int, camera_x: float) -> Polygon:
        fraction = np.linspace(0, 1, 30)
        x = self.root_x - camera_x + 16 * fraction * np.sin(5 * fraction + self.phase + frame_index * 0.06)
        y = HEIGHT - fraction * self.height
        half_width = 6 * np.sqrt(1 - fraction) * (1 + 0.3 * np.sin(14 * fraction + self.phase))
        points = np.concatenate([np.stack([x - half_width, y], 1), np.stack([x + half_width, y], 1)[::-1]])
        return points, (55, 110 + round(8 * self.phase), 30)


class SyntheticVideo(Source):
    """A rendered source whose target has a known box on every frame."""

    def __init__(self, seed: int = 0) -> None:
        self.path = Path("the built-in clip")
        self.estimated_frame_count = FRAME_COUNT
        self.frame_rate = Fraction(30)
        rng = np.random.default_rng(seed)
        self._background = render_background(rng)
        # The target starts unoccluded in the center, with weeds on both sides.
        self._target = Fish(TARGET_COLORS, rng.uniform(30, 38), (rng.uniform(-0.1, 0.1), *rng.uniform(0, 6.3, 2)), 1)
        self._distractors = [
            Fish(colors, rng.uniform(20, 30), tuple(rng.uniform(0, 6.3, 3)), rng.uniform(0.6, 1.2))
            for colors in DISTRACTOR_COLORS
        ]
        self._weeds = [
            Weed(WIDTH * position + offset + rng.normal(0, 4), rng.uniform(0.7, 1) * HEIGHT, rng.uniform(0, 6.3))
            for position in (0.27, 0.71)
            for offset in (-24, 0, 24)
        ]

    def get_ground_truth(self, frame_index: int) -> Box:
        points = np.concatenate([points for points, _ in self._target.make_polygons(frame_index)])
        return Box(*points.min(0).tolist(), *np.ptp(points, axis=0).tolist())

    def read_frames(self, start_index: int = 0) -> Generator[Frame]:
        for index in range(start_index, FRAME_COUNT):
            camera_x = PAN_RANGE / 2 * math.sin(2 * math.pi * index / FRAME_COUNT)
            center = ((WIDTH + PAN_RANGE) / 2 + camera_x, (HEIGHT - 1) / 2)
            image = cv2.getRectSubPix(self._background, (WIDTH, HEIGHT), center)
            for fish in (*self._distractors, self._target):
                for polygon in fish.make_polygons(index):
                    fill_polygon(image, *polygon)
            for weed in self._weeds:
                fill_polygon(image, *weed.make_polygon(index, camera_x))
            yield Frame(index, index / self.frame_rate, image)


def render_background(rng: np.random.Generator) -> np.ndarray:
    """Render water over sand and stones, wide enough for the camera's motion."""
    width = WIDTH + PAN_RANGE + 2
    depth = np.linspace(0, 1, HEIGHT)[:, None, None]
    image = ((1 - depth) * (205, 165, 70) + depth * (105, 62, 18)).repeat(width, 1).astype(np.uint8)
    ridge_x = np.linspace(0, width, 40)
    bottom_corners = [(width, HEIGHT + 1), (0, HEIGHT + 1)]
    for level, color in ((0.68, (112, 82, 36)), (0.87, (125, 155, 160))):
        ridge_y = HEIGHT * level + np.convolve(rng.normal(0, 14, 44), np.ones(5) / 4, "valid")
        fill_polygon(image, np.concatenate([np.stack([ridge_x, ridge_y], 1), bottom_corners]), color)
    for _ in range(45):
        gray = int(rng.integers(60, 130))
        stone = _make_disk(0, 0, rng.uniform(4, 17)) * (1.4, 0.8) + rng.normal(0, 1, (14, 2))
        fill_polygon(image, stone + rng.uniform((0, HEIGHT * 0.88), (width, HEIGHT)), (gray + 15, gray + 8, gray))
    noise = np.zeros((HEIGHT, width))
    for row_count, strength in ((4, 0.06), (16, 0.035), (90, 0.02)):
        octave = rng.normal(0, strength, (row_count, 2 * row_count))
        noise += cv2.resize(octave, (width, HEIGHT), interpolation=cv2.INTER_CUBIC)
    return (image * (1 + noise[..., None])).clip(0, 255).astype(np.uint8)
