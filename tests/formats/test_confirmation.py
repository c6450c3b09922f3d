import pytest

from siamfc import Box, MultiTracker, Result
from siamfc.formats.confirmation import ConfirmationMonitor

BOX = Box(10, 10, 20, 20)


@pytest.mark.parametrize(
    "model, result, is_confirmed",
    [
        ("mobile", Result(BOX._replace(x=18), 0.7, False), True),
        ("mobile", Result(BOX, 0.9, True), False),
        ("mobile", Result(BOX, 0.5, False), False),
        ("mobile", Result(BOX._replace(x=40), 0.99, False), False),
        ("alexnet", Result(BOX, 0.7, False), False),
    ],
)
def test_monitor_keeps_a_target_unconfirmed_after_a_discontinuity(model, result, is_confirmed):
    monitor = ConfirmationMonitor(MultiTracker(model).model)
    for next_result in (Result(BOX, 1, False), result, Result(result.box, 1, False)):
        monitor.update({0: next_result, 1: Result(BOX, 1, False)})
    assert monitor.unconfirmed_ids == (set() if is_confirmed else {0})


def test_monitor_confirms_only_the_targets_that_have_a_box():
    monitor = ConfirmationMonitor(MultiTracker().model)
    monitor.update({0: Result(BOX, 1, False), 1: Result(BOX, 1, False)})
    monitor.update({0: Result(BOX, 0.5, False), 1: Result(BOX, 0, True)})
    monitor.confirm_targets()
    assert monitor.unconfirmed_ids == {1}
