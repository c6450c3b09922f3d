"""Renders fish at chosen positions, for tests of the bundled weights."""

import numpy as np

from siamfc import Box
from siamfc.datasets.synthetic import Fish, fill_polygon, render_background

BACKGROUND = render_background(np.random.default_rng(0))[:, :640]
INITIAL_POSITION = (120, 100)
DISTANT_POSITION = (520, 230)


def render_scene(*fishes):
    """Each fish is a position and its colors. Return the image and the first fish's box."""
    image = BACKGROUND.copy()
    boxes = []
    for position, colors in fishes:
        polygons = Fish(colors, 30, (0, 1.6, 0), 1).make_polygons(0)
        vertices = np.concatenate([points for points, _ in polygons])
        for points, color in polygons:
            fill_polygon(image, points - vertices.min(0) + position, color)
        boxes.append(Box(*position, *np.ptp(vertices, axis=0)))
    return image, boxes[0]


def repeat_update(tracker, image, frame_count):
    return [tracker.update(image) for _ in range(frame_count)]
