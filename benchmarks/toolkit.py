"""An adapter for experiment scripts that use the got10k toolkit."""

from dataclasses import replace
from pathlib import Path

import got10k.trackers
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

from siamfc.benchmarks.trackers.fingerprint import compute_fingerprint
from siamfc.benchmarks.trackers.selection import make_weights_spec
from siamfc.benchmarks.trackers.spec import TrackerSpec
from siamfc.datasets.sequences import ONE_BASED_OFFSET
from siamfc.system.threads import get_default_thread_count
from siamfc.tracking.tracker import Tracker

NAME_HASH_LENGTH = 8


class Got10kTracker(got10k.trackers.Tracker):
    """`siamfc.Tracker` as a `got10k.trackers.Tracker`, for `ExperimentOTB.run` and `ExperimentGOT10k.run`.

    As in the toolkit, images are PIL images, and boxes are x, y, w, h in pixels counted from 1.

    Args:
        model: A bundled tracker's name, or the path of a weights file.
        name: The name under which the toolkit stores the boxes and times. It reuses any that it finds under a name,
            so the default ends in a hash of the weights, the code and all of the following options.
        threads: The number of threads for the network on a CPU. The default is the number of cores, up to 4.
        device: "cpu" for ONNX Runtime, or "cuda" or "cuda:N" for PyTorch, which requires the `train` extra.
        scales: 3 or 5 selects the SiamFC paper's exact procedure for an `alexnet` model, without re-detection.
        recover: Whether to search the frame for a lost target. If false, its box follows the best local match.
        every_frame: Whether to run the network on every frame.

    Raises:
        InputError: If the model is missing, damaged or not a tracker, or if an option is invalid.
    """

    def __init__(
        self,
        model: str | Path = "mobile",
        name: str | None = None,
        *,
        threads: int | None = None,
        device: str = "cpu",
        scales: int | None = None,
        recover: bool = True,
        every_frame: bool = False,
    ) -> None:
        self._tracker = Tracker(model, threads, device, scales, recover, every_frame=every_frame)
        if not name:
            thread_count = threads or get_default_thread_count()
            spec = make_weights_spec(model)
            name = _make_default_name(
                replace(
                    spec, threads=thread_count, device=device, scales=scales, recover=recover, every_frame=every_frame
                )
            )
        super().__init__(name, is_deterministic=True)

    def init(self, image: Image.Image, box: ArrayLike) -> None:
        """Start tracking an object, and discard any previous one.

        Args:
            image: An image that shows the object.
            box: The object's x, y, w and h in `image`.

        Raises:
            InputError: If the image or the box is invalid.
        """
        self._tracker.init(_convert_to_bgr(image), np.asarray(box) - ONE_BASED_OFFSET)

    def update(self, image: Image.Image) -> np.ndarray:
        """Locate the object in the next image.

        Args:
            image: The next image.

        Returns:
            The object's x, y, w and h. While the target is lost, this is the last box that was tracked.

        Raises:
            InputError: If the image is invalid, or if `init` has not been called.
        """
        result = self._tracker.update(_convert_to_bgr(image))
        return np.add(result.box, ONE_BASED_OFFSET)


def _make_default_name(spec: TrackerSpec) -> str:
    parts = ["siamfc", spec.name]
    if spec.scales:
        parts.append(f"{spec.scales}-scales")
    if not spec.recover:
        parts.append("no-recovery")
    if spec.every_frame:
        parts.append("every-frame")
    parts.append(compute_fingerprint(spec)[:NAME_HASH_LENGTH])
    return "-".join(parts)


def _convert_to_bgr(image: Image.Image) -> np.ndarray:
    rgb_image = image if image.mode == "RGB" else image.convert("RGB")
    return np.asarray(rgb_image)[..., ::-1]
