import pytest
import torch

from siamfc import InputError
from siamfc.inference.loader import load_weights
from siamfc.train.engine.batches import DataOptions, Shard
from siamfc.train.recipe import find_recipe, read_recipe
from siamfc.train.run import build_task

CPU_SHARD = Shard(torch.device("cpu"))


def build_mobile_task(directory, start_from="random", **overrides):
    recipe = read_recipe(find_recipe("mobile"), start_from, data=[{"path": "."}], **overrides)
    return build_task(recipe, DataOptions(directory))


def test_mobile_recipe_has_the_settings_of_the_bundled_weights(sequence_directory):
    task = build_mobile_task(sequence_directory)
    expected_settings = load_weights("mobile").settings
    assert task.module.network.settings == expected_settings
    pair = task.pair_source.training_sampler[0]
    assert pair.exemplars.shape[1] == expected_settings.exemplar_size
    assert len(pair.search) == expected_settings.search_size


def test_mobile_task_alternates_full_and_reduced_searches(sequence_directory):
    batches = build_mobile_task(sequence_directory, batch_size=2).get_batches(range(3, 6), CPU_SHARD)
    assert [batch.search.shape[1] for batch in batches] == [144, 208, 144]


def test_replayed_batches_are_equal_after_a_resume(sequence_directory, monkeypatch):
    monkeypatch.setattr("siamfc.train.engine.replay_buffer.BUFFER_STEPS", 3)
    monkeypatch.setattr("siamfc.train.tracking.pair_source.BUFFER_STEPS", 3)
    task = build_mobile_task(sequence_directory, batch_size=4, replay_factor=2)
    *_, expected_batch = task.get_batches(range(4), CPU_SHARD)
    [batch] = task.get_batches(range(3, 4), CPU_SHARD)
    assert len(batch.search) == 4
    assert all(map(torch.equal, batch, expected_batch, strict=True))


def test_replay_factor_must_divide_the_batch(sequence_directory):
    task = build_mobile_task(sequence_directory, batch_size=4, replay_factor=3)
    with pytest.raises(InputError, match="replay_factor = 3 does not divide the 4 pairs"):
        next(task.get_batches(range(1), CPU_SHARD))


def test_task_rejects_initial_weights_of_another_architecture(sequence_directory):
    with pytest.raises(InputError, match="holds matcher weights, not mobile"):
        build_mobile_task(sequence_directory, start_from="general")
