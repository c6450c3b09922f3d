"""The loop, the optimizers and the checkpoint, on a stub task."""

import math
from typing import NamedTuple

import pytest
import torch
from torch import nn

from siamfc.errors import DivergenceError, InputError
from siamfc.train.engine.batches import Shard, get_sample_indices
from siamfc.train.engine.task import Task, TrainingModule, TrainingOutput, ValidationResult
from siamfc.train.engine.trainer import Trainer
from siamfc.train.recipe import parse_recipe

CPU = torch.device("cpu")
RECIPE = {
    "format": 2,
    "architecture": "mobile",
    "start_from": "random",
    "steps": 12,
    "warmup_steps": 1,
    "learning_rate": 0.05,
    "validate_every": 5,
    "precision": "float32",
    "data": [{"path": "."}],
}
LOSS_WEIGHTS = {"squared": 2, "absolute": 0.5}


class StubBatch(NamedTuple):
    inputs: torch.Tensor


class StubModule(TrainingModule):
    def forward(self, batch):
        errors = self.network(batch.inputs)
        return TrainingOutput({"squared": errors.square().mean(), "absolute": errors.abs().mean()})


class StubTask(Task):
    batch_type = StubBatch
    score_name = "score"
    epoch_steps = 5
    input_scale = 1

    def __init__(self, recipe):
        super().__init__(recipe, data_options=None)
        torch.manual_seed(0)
        self.module = StubModule(nn.Sequential(nn.Conv2d(16, 16, 1), nn.Conv2d(16, 1, 1)), LOSS_WEIGHTS)
        self.epoch_start_steps = []

    def begin_epoch(self, step, ema_model):
        self.epoch_start_steps.append(step)

    def get_batches(self, steps, shard):
        for step in steps:
            inputs = torch.randn(32, 16, 1, 1, generator=torch.Generator().manual_seed(step))
            yield StubBatch(inputs * self.input_scale)

    def validate(self, ema_model):
        return ValidationResult(loss=0, score=0)

    def export_weights(self, ema_model, recipe_record):
        raise NotImplementedError


@pytest.fixture
def checkpoint_path(tmp_path):
    return tmp_path / "checkpoint.pt"


def build_trainer(checkpoint_path, **overrides):
    return Trainer(StubTask(parse_recipe(RECIPE | overrides)), Shard(CPU), checkpoint_path)


def run_trainer(checkpoint_path, stop_step=None, **overrides):
    trainer = build_trainer(checkpoint_path, **overrides)
    trainer.run(should_stop=lambda: trainer.step == stop_step)
    return trainer


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "momentum"])
def test_trainer_reduces_the_loss(checkpoint_path, optimizer):
    losses = run_trainer(checkpoint_path, optimizer=optimizer).history.losses
    assert losses[-1] < losses[0] / 2


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "momentum"])
def test_trainer_resumes_exactly(tmp_path, checkpoint_path, optimizer):
    uninterrupted = run_trainer(tmp_path / "uninterrupted.pt", optimizer=optimizer)
    assert run_trainer(checkpoint_path, stop_step=7, optimizer=optimizer).step == 7
    resumed = run_trainer(checkpoint_path, optimizer=optimizer)
    assert resumed.history.losses == uninterrupted.history.losses
    assert resumed.history.loss_terms == uninterrupted.history.loss_terms
    assert all(map(torch.equal, resumed.ema_model.parameters(), uninterrupted.ema_model.parameters(), strict=True))


def test_trainer_records_the_weighted_sum_of_the_loss_terms(checkpoint_path):
    history = run_trainer(checkpoint_path).history
    assert list(history.loss_terms) == list(LOSS_WEIGHTS)
    expected_losses = [
        2 * squared + 0.5 * absolute for squared, absolute in zip(*history.loss_terms.values(), strict=True)
    ]
    assert history.losses == pytest.approx(expected_losses)


def test_trainer_validates_at_each_interval_and_at_the_last_step(checkpoint_path):
    assert [record.step for record in run_trainer(checkpoint_path).history.validations] == [5, 10, 12]


def test_trainer_begins_an_epoch_at_the_resumed_step(checkpoint_path):
    run_trainer(checkpoint_path, stop_step=3)
    task = StubTask(parse_recipe(RECIPE))
    Trainer(task, Shard(CPU), checkpoint_path).run()
    assert task.epoch_start_steps == [3, 5, 10]


def test_trainer_raises_divergence_error_before_writing_a_checkpoint(checkpoint_path, monkeypatch):
    monkeypatch.setattr(StubTask, "input_scale", math.inf)
    with pytest.raises(DivergenceError, match=r"step 0\. Lower the recipe's learning_rate"):
        run_trainer(checkpoint_path)
    assert not checkpoint_path.exists()


def test_trainer_resumes_with_more_steps(checkpoint_path):
    run_trainer(checkpoint_path, steps=2)
    assert build_trainer(checkpoint_path, steps=4).step == 2


@pytest.mark.parametrize(
    ("key", "value"), [("seed", 5), ("architecture", "alexnet"), ("pairs", {"geometry": {"flip_probability": 0}})]
)
def test_trainer_rejects_the_checkpoint_of_another_recipe(checkpoint_path, key, value):
    run_trainer(checkpoint_path, stop_step=1)
    with pytest.raises(InputError, match=f"differs in {key}\\."):
        build_trainer(checkpoint_path, **{key: value})


def test_trainer_rejects_a_newer_checkpoint(checkpoint_path):
    torch.save({"format": 3}, checkpoint_path)
    with pytest.raises(InputError, match="newer siamfc"):
        build_trainer(checkpoint_path)


def test_trainer_rejects_a_damaged_checkpoint(checkpoint_path):
    checkpoint_path.write_bytes(b"not a checkpoint")
    with pytest.raises(InputError, match="is damaged"):
        build_trainer(checkpoint_path)


@pytest.mark.parametrize(
    ("pretrained", "expected_text"), [({"tail": 0}, "names tail"), ({"0": 0, "1": 0}, "freezes every parameter")]
)
def test_trainer_rejects_an_invalid_pretrained_table(checkpoint_path, pretrained, expected_text):
    with pytest.raises(InputError, match=expected_text):
        build_trainer(checkpoint_path, pretrained=pretrained)


def test_shards_partition_each_batch():
    shards = [Shard(CPU, rank, process_count=2) for rank in range(2)]
    indices = [list(get_sample_indices(range(1, 3), 4, shard)) for shard in shards]
    assert indices == [[[4, 6], [8, 10]], [[5, 7], [9, 11]]]
