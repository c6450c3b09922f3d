"""Data-parallel training under torchrun."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import distributed

from siamfc.train.engine.batches import Shard


@contextmanager
def init_distributed(device: torch.device) -> Iterator[Shard]:
    """Yield this process's shard. Under torchrun, join the process group and select the local rank's GPU."""
    if not distributed.is_torchelastic_launched():
        yield Shard(device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group(distributed.get_default_backend_for_device(device))
    try:
        yield Shard(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()


def average_over_processes(values: list[float], shard: Shard) -> list[float]:
    """Return the element-wise float32 mean of every process's `values`. All processes must call this together."""
    means = torch.tensor([value / shard.process_count for value in values])
    if shard.process_count > 1:
        means = means.to(shard.device)
        distributed.all_reduce(means)
    return means.tolist()
