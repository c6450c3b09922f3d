from contextlib import nullcontext

import pytest
import torch
from torch.nn.utils import parameters_to_vector

from siamfc.train.engine.batches import DataOptions, Shard
from siamfc.train.engine.trainer import Trainer
from siamfc.train.run import build_task
from tests.helpers.discs import make_device_recipe, write_disc_dataset

requires_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_disc_dataset(tmp_path_factory.mktemp("discs"))


def build_trainer(dataset, checkpoint_path, device="cpu", capturable=True, **overrides):
    shard = Shard(torch.device(device))
    task = build_task(make_device_recipe(**overrides), DataOptions(dataset, 1e7, device=shard.device))
    task.capturable = capturable
    return Trainer(task, shard, checkpoint_path)


@pytest.mark.slow
def test_resumed_run_matches_an_uninterrupted_one(dataset, tmp_path):
    expected_trainer = build_trainer(dataset, tmp_path / "whole.pt", drop_path_rate=0.5)
    expected_trainer.run()
    interrupted_trainer = build_trainer(dataset, tmp_path / "resumed.pt", drop_path_rate=0.5)
    interrupted_trainer.run(lambda: interrupted_trainer.step == 2)
    resumed_trainer = build_trainer(dataset, tmp_path / "resumed.pt", drop_path_rate=0.5)
    assert resumed_trainer.step == 2
    resumed_trainer.run()
    assert resumed_trainer.history.losses == expected_trainer.history.losses
    assert set(resumed_trainer.history.loss_terms) == {"box", "quality", "ranking", "presence", "mask"}


def test_step_reaches_every_parameter_without_synchronizing(dataset, monkeypatch):
    """Meta tensors have only shapes, so reading a value from one fails."""
    task = build_task(make_device_recipe(), DataOptions(dataset, 1e7))
    [batch] = task.get_batches(range(1), Shard(torch.device("cpu")))
    # The meta device does not support autocast.
    monkeypatch.setattr(torch, "autocast", lambda *arguments, **options: nullcontext())
    module = task.module.to("meta")
    output = module(task.batch_type(*(tensor.to("meta") for tensor in batch)))
    module.compute_total_loss(output.losses).backward()
    assert all(parameter.grad.is_meta for parameter in module.parameters())


@requires_gpu
def test_compiled_and_captured_steps_match_eager_steps_on_cuda(dataset, tmp_path):
    options = {"steps": 12, "batch_size": 16, "learning_rate": 1e-4, "drop_path_rate": 0}
    eager_trainer = build_trainer(dataset, tmp_path / "eager.pt", "cuda", capturable=False, **options)
    initial_parameters = parameters_to_vector(eager_trainer.ema_model.parameters())
    eager_trainer.run()
    captured_trainer = build_trainer(dataset, tmp_path / "captured.pt", "cuda", compile=True, **options)
    captured_trainer.run()
    eager_change = parameters_to_vector(eager_trainer.ema_model.parameters()) - initial_parameters
    captured_change = parameters_to_vector(captured_trainer.ema_model.parameters()) - initial_parameters
    assert (eager_change - captured_change).norm() < 0.3 * eager_change.norm()
