import cv2
import numpy as np
import pytest
import torch

from siamfc import InputError
from siamfc.geometry.crops import extract_crop
from siamfc.train.engine.batches import DataOptions, Shard
from siamfc.train.run import build_task
from siamfc.train.tracking.device_pair_settings import DevicePairSettings
from siamfc.train.tracking.device_pairs.frames import FrameBuffer
from tests.helpers.discs import make_device_recipe, write_disc_dataset

CPU = torch.device("cpu")
NO_RANDOM_EVENTS = {name: 0 for name in DevicePairSettings.__struct_fields__ if name.endswith("_probability")}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return write_disc_dataset(tmp_path_factory.mktemp("discs"))


def build_source(directory, cache_bytes=1e7, **pair_settings):
    recipe = make_device_recipe(device_pairs={"shift": 12} | pair_settings)
    return build_task(recipe, DataOptions(directory, cache_bytes)).pair_source


def sample_batch(directory, pair_count=32, **pair_settings):
    return build_source(directory, **NO_RANDOM_EVENTS | pair_settings).training_sampler.sample_batch(0, pair_count)


def test_frame_buffer_samples_like_the_tracking_crop():
    image = np.random.default_rng(0).integers(256, size=(30, 40, 4), dtype=np.uint8)
    frames = FrameBuffer(1e5, CPU)
    frames.extend([np.zeros((5, 7, 4), np.uint8), image])
    axis = (torch.arange(16) - 7.5) * 1.5
    points = torch.stack(torch.meshgrid(axis + 4, axis + 20.25, indexing="xy"), -1)
    pixels = frames.sample_pixels(torch.tensor([1]), points[None], torch.tensor([0], dtype=torch.int32))
    padding_color = tuple(image[::16, ::16, :3].mean((0, 1)))
    expected = extract_crop(image[..., :3].astype(np.float32), (4, 20.25), 24, 16, padding_color)
    np.testing.assert_allclose(pixels.colors[0], expected, atol=0.01)


def test_batch_depends_only_on_the_step_and_the_rank(dataset):
    sampler = build_source(dataset).training_sampler
    sampler.sample_batch(0, 4)
    batch = sampler.sample_batch(3, 4)
    assert all(map(torch.equal, batch, build_source(dataset).training_sampler.sample_batch(3, 4), strict=True))
    assert not torch.equal(batch.search, sampler.sample_batch(4, 4).search)
    assert not torch.equal(batch.search, sampler.sample_batch(3, 4, rank=1).search)


def test_search_box_bounds_the_mask(dataset):
    batch = sample_batch(dataset, shift=4, still_paste_probability=0.5, rotation_probability=0.5)
    assert batch.is_present.all()
    assert batch.has_mask.all()
    for mask, box in zip(batch.mask, batch.search_box, strict=True):
        x, y, w, h = cv2.boundingRect((mask > 0.5).numpy().view(np.uint8))
        crop_center = len(mask) / 2
        assert [x + w / 2 - crop_center, y + h / 2 - crop_center, w, h] == pytest.approx(box.tolist(), abs=1.5)


def test_search_boxes_are_no_larger_than_exemplar_boxes_on_average(dataset):
    batch = sample_batch(dataset, 128, annotation_bias_probability=0.5, still_paste_probability=0.5)
    log_ratios = (batch.search_box[:, None, 2:] / batch.exemplar_boxes[:, :, 2:]).log()
    assert log_ratios.mean().abs() < 0.03


@pytest.mark.parametrize("key", ["replacement", "recolor", "outside"])
def test_negative_pairs_are_labeled_absent(dataset, key):
    batch = sample_batch(dataset, 8, still_paste_probability=1, **{f"{key}_probability": 1})
    assert not batch.is_present.any()
    assert not batch.has_mask.any()


def test_only_object_of_a_dataset_is_never_replaced(tmp_path):
    write_disc_dataset(tmp_path)
    for path in tmp_path.glob("images/[1-9].png"):
        path.unlink()
    assert sample_batch(tmp_path, 8, replacement_probability=1, cover_probability=1).is_present.all()


def test_images_beyond_the_cache_raise_input_error(dataset):
    with pytest.raises(InputError, match="exceed --cache-gb"):
        build_source(dataset, cache_bytes=1e5)


@pytest.mark.parametrize("architecture", ["mobile", "alexnet"])
def test_device_sampler_serves_the_other_trackers(dataset, architecture):
    recipe = make_device_recipe(architecture=architecture, model={}, batch_size=2)
    task = build_task(recipe, DataOptions(dataset, 1e7))
    [batch] = task.get_batches(range(1, 2), Shard(CPU))
    with torch.no_grad():
        assert task.module.compute_total_loss(task.module(batch).losses).isfinite()


@pytest.mark.parametrize(
    ("overrides", "expected_text"),
    [
        ({"sampler": "cpu"}, "sampler"),
        ({"pairs": {"shift": 3}}, r"use \[device_pairs\]"),
        ({"architecture": "mobile", "sampler": "cpu"}, 'require sampler = "device"'),
    ],
)
def test_recipe_rejects_the_keys_of_the_other_sampler(overrides, expected_text):
    with pytest.raises(ValueError, match=expected_text):
        make_device_recipe(**overrides)
