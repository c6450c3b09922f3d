"""Runs a tracker over frames."""

import numpy as np

from siamfc import Tracker


def track_frames(model, frames, box, **options):
    """Return the results of every frame after the first."""
    tracker = Tracker(model, **options)
    tracker.init(frames[0], box)
    return [tracker.update(frame) for frame in frames[1:]]


class PixelCountingEngine:
    """Counts the pixels that pass through the backbone, which are nearly all of a frame's cost."""

    def __init__(self, engine):
        self.engine = engine
        self.batch_size = engine.batch_size
        self.graph_names = engine.graph_names
        self.pixel_count = 0

    def run(self, graph_name, *inputs):
        if inputs[0].dtype == np.uint8:
            self.pixel_count += inputs[0].size
        return self.engine.run(graph_name, *inputs)
