"""Overlaps decoding and encoding with tracking. Both release the GIL, and both queues are bounded."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager

QUEUE_SIZE = 4
BATCH_QUEUE_SIZE = 2
WRITE_QUEUE_SIZE = 2


def prefetch_items[T](items: Generator[T], queue_size: int = QUEUE_SIZE) -> Generator[T]:
    """Yield `items`, which a background thread produces up to `queue_size` ahead. No item may be None."""

    def produce_item() -> T | None:
        return next(items, None)

    with closing(items), ThreadPoolExecutor(1) as executor:
        pending = deque(executor.submit(produce_item) for _ in range(queue_size))
        while (item := pending.popleft().result()) is not None:
            pending.append(executor.submit(produce_item))
            yield item


def prefetch_batches[T](items: Iterable[T], batch_size: int) -> Generator[T]:
    """Like `prefetch_items`, but the threads exchange `batch_size` items at a time, so they switch less often.

    The caller closes `items`, after it has closed the result.
    """
    with closing(prefetch_items(_batch_items(items, batch_size), BATCH_QUEUE_SIZE)) as batches:
        for batch in batches:
            yield from batch


def _batch_items[T](items: Iterable[T], batch_size: int) -> Generator[list[T]]:
    """Unlike `itertools.batched`, yield the items that precede an error."""
    batch: list[T] = []
    try:
        for item in items:
            batch.append(item)
            if len(batch) == batch_size:
                yield batch
                batch = []
    except Exception:
        yield batch
        raise
    yield batch


@contextmanager
def write_in_background[**P](write: Callable[P, None]) -> Iterator[Callable[P, None]]:
    """Yield a function that queues `write` on a background thread. Errors are raised by a later call, or on exit."""
    pending: deque[Future[None]] = deque()
    with ThreadPoolExecutor(1) as executor:

        def submit_write(*args: P.args, **kwargs: P.kwargs) -> None:
            pending.append(executor.submit(write, *args, **kwargs))
            if len(pending) > WRITE_QUEUE_SIZE:
                pending.popleft().result()

        yield submit_write
    for future in pending:
        future.result()
