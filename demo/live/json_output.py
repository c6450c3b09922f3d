"""A line of JSON for each tracked frame, for another program to read."""

import json
import time
from typing import TextIO

from siamfc.analysis.motion import MotionEstimator
from siamfc.formats.csv_rows import BOX_DECIMALS, round_result
from siamfc.pipeline.frames import Descriptions
from siamfc.results import Results
from siamfc.video.live_sources import TimestampedFrame

TIME_DECIMALS = 4
LATENCY_DECIMALS = 2


class JsonLineWriter:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._motion_estimator = MotionEstimator()

    def write_frame(self, current: TimestampedFrame, results: Results, descriptions: Descriptions) -> None:
        frame, arrival_time = current
        height, width = frame.image.shape[:2]
        motions = self._motion_estimator.update(results, float(frame.time), (width, height))
        targets = []
        for target_id, result in results.items():
            target = {"id": target_id, **round_result(result)._asdict(), "offset": None, "velocity": None}
            if motion := motions.get(target_id):
                target["offset"] = [round(value, BOX_DECIMALS) for value in motion.offset]
                target["velocity"] = [round(value, BOX_DECIMALS) for value in motion.velocity]
            if description := descriptions.get(target_id):
                target |= {"name": description.name, "label": description.label}
            targets.append(target)
        record = {
            "frame": frame.index,
            "time": round(float(frame.time), TIME_DECIMALS),
            "latency_ms": round((time.perf_counter() - arrival_time) * 1000, LATENCY_DECIMALS),
            "width": width,
            "height": height,
            "targets": targets,
        }
        self._file.write(json.dumps(record) + "\n")
        self._file.flush()
