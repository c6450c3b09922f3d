import multiprocessing
import os
import sys
from typing import NamedTuple

import pytest
import torch

from siamfc import InputError
from siamfc.system.interrupts import INTERRUPT_SIGNALS
from siamfc.train.engine.batches import load_batches

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")

SAMPLE_COUNT = 20


class Sample(NamedTuple):
    value: int


class Sampler:
    def __getitem__(self, index):
        if index >= SAMPLE_COUNT:
            raise InputError("The image is damaged.")
        return Sample(index)


def start_loading(batch_count):
    """Return the batches after the first, and the workers."""
    other_processes = set(multiprocessing.active_children())
    batches = load_batches(Sampler(), Sample, [[index] for index in range(batch_count)], torch.device("cpu"), 2)
    next(batches)
    workers = set(multiprocessing.active_children()) - other_processes
    assert len(workers) == 2
    return batches, workers


@pytest.mark.skipif(sys.platform == "win32", reason="os.kill terminates a process")
def test_workers_survive_signals_to_the_process_group():
    batches, workers = start_loading(SAMPLE_COUNT)
    for worker in workers:
        for signal_number in INTERRUPT_SIGNALS:
            os.kill(worker.pid, signal_number)
    assert [batch.value.item() for batch in batches] == list(range(1, SAMPLE_COUNT))
    assert not any(worker.is_alive() for worker in workers)


def test_workers_stop_after_an_error():
    batches, workers = start_loading(SAMPLE_COUNT + 1)
    with pytest.raises(InputError):
        list(batches)
    assert not any(worker.is_alive() for worker in workers)
