from itertools import islice

import pytest

from siamfc.benchmarks.playback import cycle_ping_pong


@pytest.mark.parametrize(("items", "expected"), [("a", "aaaaaaa"), ("ab", "abababa"), ("abc", "abcbabc")])
def test_cycle_ping_pong_does_not_repeat_ends(items, expected):
    assert "".join(islice(cycle_ping_pong(list(items)), 7)) == expected
