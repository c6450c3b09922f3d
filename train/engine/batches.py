"""Loads batches from a dataset that returns a sample for any index."""

import atexit
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol, cast

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter

from siamfc.system.interrupts import block_interrupts, ignore_interrupts

# Forked workers share the images that were decoded before they started. Forking is unsafe on macOS.
WORKER_START_METHOD = "fork" if sys.platform == "linux" else "spawn"

# A NamedTuple of tensors, whose first axis is the sample.
type Batch = tuple[Tensor, ...]


class Sampler(Protocol):
    """Returns a NamedTuple of arrays that depends only on the index, so that a resumed run has the same samples."""

    def __getitem__(self, index: int, /) -> tuple[object, ...]: ...


class DataOptions(NamedTuple):
    """Where a run's data is, and the resources for loading it. The resources do not affect the samples."""

    # The directory that the recipe's dataset paths are relative to.
    directory: Path
    # The memory for decoded images, for one training process and its workers.
    cache_bytes: float = 2e9
    # The number of loader processes. With 0, the training process loads the samples.
    worker_count: int = 0
    # Where the device sampler keeps the decoded images. It must be the training device.
    device: torch.device = torch.device("cpu")

    @property
    def workers_share_cache(self) -> bool:
        return self.worker_count > 0 and WORKER_START_METHOD == "fork"

    @property
    def cache_bytes_per_process(self) -> float:
        if self.workers_share_cache or self.worker_count == 0:
            return self.cache_bytes
        return self.cache_bytes / self.worker_count


class Shard(NamedTuple):
    """One training process, which receives 1 / `process_count` of each batch."""

    device: torch.device
    rank: int = 0
    process_count: int = 1


def get_sample_indices(steps: range, batch_size: int, shard: Shard) -> Iterator[list[int]]:
    """Yield the indices of the samples that `shard` receives in each step."""
    for step in steps:
        start = step * batch_size
        yield list(range(start + shard.rank, start + batch_size, shard.process_count))


def load_batches[B: Batch](
    sampler: Sampler,
    batch_type: Callable[..., B],
    batch_indices: Iterable[list[int]],
    device: torch.device,
    worker_count: int = 0,
) -> Iterator[B]:
    """Yield a batch on `device` for each list of `batch_indices`. `batch_type` has the fields of a sample."""
    loader = DataLoader(
        cast(Dataset, sampler),
        batch_sampler=batch_indices,
        num_workers=worker_count,
        multiprocessing_context=WORKER_START_METHOD if worker_count else None,
        worker_init_fn=ignore_interrupts,
    )
    with _start_workers(loader) as batches:
        for batch in batches:
            yield batch_type(*(tensor.to(device) for tensor in batch))


@contextmanager
def _start_workers(loader: DataLoader) -> Iterator[Iterator[Batch]]:
    """Yield the iterator of `loader`, whose workers ignore interrupts, and stop them afterward."""
    with block_interrupts():
        batches = iter(loader)
    with ExitStack() as exit_stack:
        if isinstance(batches, _MultiProcessingDataLoaderIter):
            exit_stack.callback(batches._shutdown_workers)
            # A traceback may keep this block suspended until exit, where Python would send SIGTERM and wait forever.
            exit_stack.callback(atexit.unregister, atexit.register(batches._shutdown_workers))
        yield batches
