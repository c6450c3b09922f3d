from types import SimpleNamespace

from siamfc.inference import autotune
from siamfc.inference.autotune import TIMED_CALL_COUNT, TUNING_INTERVAL, SessionAutotuner


class StubSession:
    """Advances a simulated clock by `duration`, and returns itself."""

    def __init__(self, clock, duration):
        self.clock = clock
        self.duration = duration

    def run(self, output_names, feeds):
        self.clock.time += self.duration
        return self


def test_autotuner_follows_the_faster_session(monkeypatch):
    clock = SimpleNamespace(time=0.0)
    monkeypatch.setattr(autotune, "time", SimpleNamespace(perf_counter=lambda: clock.time))
    first = StubSession(clock, 2)
    second = StubSession(clock, 1)
    autotuner = SessionAutotuner(first, second)
    assert [autotuner.run({}) for _ in range(TUNING_INTERVAL)].count(first) == TIMED_CALL_COUNT
    second.duration = 3
    assert [autotuner.run({}) for _ in range(TUNING_INTERVAL)].count(second) == TIMED_CALL_COUNT
