import pytest
import torch

from siamfc import Tracker
from siamfc.train.engine.batches import DataOptions, Shard
from siamfc.train.run import build_task, train
from tests.helpers.discs import make_device_recipe, write_disc_dataset


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_disc_dataset(tmp_path_factory.mktemp("discs"))


def make_recipe(**overrides):
    table = {"architecture": "verifier", "model": {"size": 32}, "batch_size": 16, "validation_pairs": 16}
    return make_device_recipe(**table | overrides)


def test_both_crops_of_a_pair_show_one_object(dataset):
    pair_settings = {"lighting_strength": 0, "occlusion_probability": 0, "part_probability": 0}
    task = build_task(make_recipe(device_pairs=pair_settings), DataOptions(dataset, 1e7))
    [batch] = task.get_batches(range(1), Shard(torch.device("cpu")))
    exemplar_colors, search_colors = (crops[:, 14:18, 14:18].float().mean((1, 2)) for crops in batch[:2])
    assert (exemplar_colors - search_colors)[~batch.is_off_target].abs().max() < 8
    assert len(batch.tracks[:8].unique()) > 2


@pytest.mark.slow
def test_trained_verifier_lowers_its_loss_and_loads_in_a_tracker(dataset, tmp_path, images, clip):
    weights_path = train(make_recipe(steps=20), dataset, tmp_path, cache_gb=0.01)
    losses = torch.load(tmp_path / "checkpoint.pt")["history"]["losses"]
    assert sum(losses[-5:]) < sum(losses[:5])
    tracker = Tracker(verifier=weights_path)
    tracker.init(images[0], clip.get_ground_truth(0))
    assert not any(tracker.update(images[0]).lost for _ in range(10))


def test_batch_size_must_be_a_multiple_of_the_group_size():
    with pytest.raises(ValueError, match="multiples of 8"):
        make_recipe(batch_size=12)
