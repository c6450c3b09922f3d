import pytest

from siamfc import InputError
from siamfc.video.prefetch import prefetch_batches


@pytest.mark.parametrize("item_count", [0, 3, 4, 21])
def test_prefetch_batches_yields_every_item_before_an_error(item_count):
    def generate_items():
        yield from range(item_count)
        raise InputError("truncated")

    assert list(prefetch_batches(range(item_count), 4)) == list(range(item_count))
    items = prefetch_batches(generate_items(), 4)
    assert [next(items) for _ in range(item_count)] == list(range(item_count))
    with pytest.raises(InputError, match="truncated"):
        next(items)
