"""A baseline as a stand-alone program, the counterpart of `siamfc track`: it reads a video and writes the boxes."""

import json
import sys
from pathlib import Path

import cv2

from siamfc.benchmarks.trackers.baselines import start_baseline
from siamfc.benchmarks.trackers.spec import Backend, TrackerSpec
from siamfc.geometry.boxes import Box
from siamfc.system.threads import configure_threads


def build_command(spec: TrackerSpec, video_path: Path, boxes: list[Box]) -> list[str]:
    """Return the command line that runs `main`. Its one argument is a JSON object."""
    arguments = {
        "model": spec.model,
        "files": [str(path) for path in spec.baseline_files],
        "threads": spec.threads,
        "video": str(video_path),
        "boxes": boxes,
    }
    return [sys.executable, "-m", __name__, json.dumps(arguments)]


def main() -> None:
    arguments = json.loads(sys.argv[1])
    spec = TrackerSpec(
        name=arguments["model"],
        model=arguments["model"],
        backend=Backend.BASELINE,
        baseline_files=tuple(Path(path) for path in arguments["files"]),
        threads=arguments["threads"],
    )
    configure_threads(spec.threads)
    capture = cv2.VideoCapture(arguments["video"])
    _, first_frame = capture.read()
    update_tracker = start_baseline(spec, first_frame, [Box(*values) for values in arguments["boxes"]])
    while True:
        has_frame, frame = capture.read()
        if not has_frame:
            break
        for result in update_tracker(frame):
            sys.stdout.write(",".join(map(str, result.box)) + "\n")


if __name__ == "__main__":
    main()
