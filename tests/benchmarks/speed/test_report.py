from siamfc.benchmarks.speed.command_timing import CommandTiming
from siamfc.benchmarks.speed.report import SpeedReport


def test_compute_speedups_uses_fastest_baseline():
    rates = {"mobile": 400, "nano": 100, "vit": 200}
    timings = {name: CommandTiming(rate, seconds=1, peak_mb=1, frame_count=rate) for name, rate in rates.items()}
    SpeedReport("machine", command={"case": timings}).compute_speedups(["nano", "vit"])
    assert [timing.speedup for timing in timings.values()] == [2, 0.5, 1]
