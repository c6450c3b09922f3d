"""Times trackers as whole commands, including start-up and video decoding, and measures their peak memory."""

import logging
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import msgspec

from siamfc.benchmarks.speed import baseline_cli
from siamfc.benchmarks.trackers.spec import Backend, TrackerSpec
from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.system.threads import get_default_thread_count

logger = logging.getLogger(__name__)

# The lower bound of the start-up time. The statement is also its key in speed.json.
IMPORT_STATEMENT = "import cv2, av, onnxruntime"
IMPORT_COMMANDS = {IMPORT_STATEMENT: [sys.executable, "-c", IMPORT_STATEMENT]}
# The lower bounds of a command's time: programs that import only PyAV and decode on all cores. The second also converts
# each frame, into one reused buffer.
OPEN_DECODER_SOURCE = """
import av, sys
container = av.open("file:" + sys.argv[1])
stream = container.streams.video[0]
stream.cctx.thread_type = "AUTO"
"""
DECODE_SOURCE = """
for frame in container.decode(stream):
    pass
"""
DECODE_TO_BGR_SOURCE = """
reformatter = av.video.reformatter.VideoReformatter()
image = av.VideoFrame(stream.cctx.width, stream.cctx.height, "bgr24")
for frame in container.decode(stream):
    reformatter.reformat_to(frame, image, threads=1)
"""
DECODER_SOURCES = {
    "decoding alone": OPEN_DECODER_SOURCE + DECODE_SOURCE,
    "decoding to BGR": OPEN_DECODER_SOURCE + DECODE_TO_BGR_SOURCE,
}
# A child's peak memory starts at its parent's size, so a minimal process launches each command.
LAUNCHER_SOURCE = """
import subprocess, sys, time
start_time = time.perf_counter()
exit_status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(time.perf_counter() - start_time)
if sys.platform != "win32":
    import resource
    print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(exit_status)
"""
BYTES_PER_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024
BYTES_PER_MB = 1e6


class CommandTiming(msgspec.Struct):
    frames_per_second: float = msgspec.field(name="fps")
    seconds: float
    # None on Windows, which has no `resource` module.
    peak_mb: float | None
    frame_count: int = msgspec.field(name="frames")
    # `frames_per_second` over the fastest baseline's. None if no baseline was timed.
    speedup: float | None = msgspec.field(default=None, name="to_fastest_peer")


class ProcessUsage(NamedTuple):
    seconds: float
    peak_mb: float | None


def get_command_unavailable_reason(spec: TrackerSpec) -> str | None:
    """Return why no command line can express `spec`, or None if one can."""
    if spec.backend is Backend.EAGER:
        return "`siamfc track` has no option for PyTorch's eager mode"
    if not spec.recover:
        return "`siamfc track` has no option to disable re-detection"
    return None


def select_command_trackers(specs: list[TrackerSpec]) -> set[str]:
    """Return the names of the trackers that a command line can express, and warn of each other one."""
    names = set()
    for spec in specs:
        if reason := get_command_unavailable_reason(spec):
            logger.warning("%s is timed through the Python API only, because %s.", spec.name, reason)
        else:
            names.add(spec.name)
    return names


def build_command(spec: TrackerSpec, video_path: Path, boxes: list[Box]) -> list[str]:
    """Return the command line that runs exactly `spec`. Raise `ValueError` if there is none."""
    if reason := get_command_unavailable_reason(spec):
        raise ValueError(f"There is no command for {spec.name}, because {reason}.")
    if spec.is_baseline:
        return baseline_cli.build_command(spec, video_path, boxes)
    command = [sys.executable, "-m", "siamfc", "track", str(video_path)]
    command += [f"--model={spec.model}", f"--device={spec.device}"]
    # Without the option, `siamfc track` divides the default threads between the network and the decoder.
    if spec.threads != get_default_thread_count():
        command.append(f"--threads={spec.threads}")
    if spec.every_frame:
        command.append("--every-frame")
    if spec.scales:
        command.append(f"--scales={spec.scales}")
    command += [f"--box={box.x},{box.y},{box.w},{box.h}" for box in boxes]
    return command


def build_decoder_commands(video_path: Path) -> dict[str, list[str]]:
    return {name: [sys.executable, "-c", source, str(video_path)] for name, source in DECODER_SOURCES.items()}


def time_commands(commands: dict[str, list[str]], frame_count: int, round_count: int) -> dict[str, CommandTiming]:
    """Return the medians of interleaved rounds by name. Each of `commands` processes `frame_count` frames."""
    usages_by_name: dict[str, list[ProcessUsage]] = {name: [] for name in commands}
    for _ in range(round_count):
        for name, command in commands.items():
            usages_by_name[name].append(_measure_command(name, command))

    timings = {}
    for name, usages in usages_by_name.items():
        seconds = statistics.median(usage.seconds for usage in usages)
        peaks_mb = [usage.peak_mb for usage in usages if usage.peak_mb is not None]
        peak_mb = statistics.median(peaks_mb) if peaks_mb else None
        timings[name] = CommandTiming(frame_count / seconds, seconds, peak_mb, frame_count)
    return timings


def _measure_command(name: str, command: list[str]) -> ProcessUsage:
    launcher = [sys.executable, "-S", "-c", LAUNCHER_SOURCE]
    completed_process = subprocess.run([*launcher, *command], capture_output=True, text=True)
    if completed_process.returncode != 0:
        error_lines = completed_process.stderr.strip().splitlines() or ["no message"]
        raise InputError(f"{name} failed as a command: {error_lines[-1]}")
    seconds, *maxrss = map(float, completed_process.stdout.split())
    return ProcessUsage(seconds, maxrss[0] * BYTES_PER_MAXRSS_UNIT / BYTES_PER_MB if maxrss else None)
