import numpy as np
import pytest
import torch

from siamfc import InputError
from siamfc.train.engine.batches import DataOptions, Shard
from siamfc.train.engine.trainer import Trainer
from siamfc.train.recipe import parse_recipe
from siamfc.train.run import build_task
from tests.helpers.discs import write_disc_dataset
from tests.train.datasets import write_got10k


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_disc_dataset(tmp_path_factory.mktemp("discs"))


def make_recipe(**overrides):
    table = {
        "format": 2,
        "architecture": "segmenter",
        "start_from": "random",
        "steps": 12,
        "batch_size": 4,
        "optimizer": "adamw",
        "warmup_steps": 0,
        "validation_pairs": 4,
        "model": {"size": 64},
        "data": [{"path": "."}],
    }
    return parse_recipe(table | overrides)


def test_masks_match_the_crops_with_and_without_a_cache(dataset):
    recipe = make_recipe(click_probability=0)
    cached, uncached = (build_task(recipe, DataOptions(dataset, size)).training_sampler for size in (1e7, 0))
    for index in range(12):
        sample = cached[index]
        assert all(map(np.array_equal, sample, uncached[index], strict=True))
        brightness = sample.crop[::2, ::2].mean(2)
        assert np.corrcoef(brightness.ravel(), sample.mask.ravel())[0, 1] > 0.75
        assert sample.mask.sum() == pytest.approx(sample.area, rel=0.1)


def test_training_lowers_the_loss(dataset, tmp_path):
    trainer = Trainer(build_task(make_recipe(), DataOptions(dataset)), Shard(torch.device("cpu")), tmp_path / "run.pt")
    trainer.run()
    assert sum(trainer.history.losses[-4:]) < sum(trainer.history.losses[:4])
    assert 0 < trainer.history.validations[-1].score <= 1


def test_dataset_without_masks_is_rejected(tmp_path):
    with pytest.raises(InputError, match="has no masks"):
        build_task(make_recipe(), DataOptions(write_got10k(tmp_path)))
