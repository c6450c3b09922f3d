"""Other people's subclasses of `got10k.trackers.Tracker`, named as module:Class."""

import re
import sys
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np

from siamfc.datasets.sequences import ONE_BASED_OFFSET, Sequence
from siamfc.errors import InputError

if TYPE_CHECKING:
    import got10k.trackers

CLASS_NAME_PATTERN = re.compile(r"[\w.]+:[\w.]+")


def is_class_name(model: str) -> bool:
    return bool(CLASS_NAME_PATTERN.fullmatch(model)) and not Path(model).exists()


@cache
def create_external_tracker(class_name: str) -> got10k.trackers.Tracker:
    """Call the class, or a function, without arguments. As in the toolkit, one instance tracks all sequences."""
    # This imports pyplot, which takes half a second.
    import got10k.trackers

    # Unlike `python -m`, a console script does not search the current directory.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        tracker = resolve_name(class_name)()
    except (ImportError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"Could not import {class_name} and call it without arguments: {error}.") from None
    if not isinstance(tracker, got10k.trackers.Tracker):
        raise InputError(f"{class_name} gives a {type(tracker).__name__}; expected a got10k.trackers.Tracker.")
    return tracker


def run_external_tracker(class_name: str, sequence: Sequence) -> tuple[np.ndarray, np.ndarray]:
    """Return each frame's box and seconds. A subclass may override `track`, so this calls nothing else."""
    frame_paths = list(map(str, sequence.frame_paths))
    boxes, seconds = create_external_tracker(class_name).track(frame_paths, sequence.boxes[0] + ONE_BASED_OFFSET)
    if np.shape(boxes) != (len(frame_paths), 4) or np.shape(seconds) != (len(frame_paths),):
        raise InputError(f"{class_name} must return a box and a time for each frame of {sequence.name}.")
    return np.asarray(boxes) - ONE_BASED_OFFSET, np.asarray(seconds)
