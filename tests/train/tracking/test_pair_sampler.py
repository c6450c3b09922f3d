import copy

import cv2
import numpy as np
import pytest

from siamfc.geometry.boxes import Box, compute_iou
from siamfc.train.tracking.object_pool import ObjectPool
from siamfc.train.tracking.pair_sampler import PairSampler
from siamfc.train.tracking.pair_settings import ExemplarSettings, PairSettings
from tests.train import datasets

EXEMPLAR_SIZE = 112
SEARCH_SIZE = 176
POSITIVE_SETTINGS = PairSettings(negative_probability=0, global_search_probability=0)


def build_sampler(path, settings=POSITIVE_SETTINGS, cache_bytes=1e8):
    pool = ObjectPool([datasets.read_dataset(path)], cache_bytes)
    return PairSampler(pool, settings, EXEMPLAR_SIZE, SEARCH_SIZE, includes_recent_exemplar=True, seed=3)


def find_bright_boxes(image):
    gray = image.mean(2)
    is_bright = gray > (gray.max() + gray.min()) / 2
    return cv2.connectedComponentsWithStats(is_bright.view(np.uint8))[2][1:, :4]


def test_search_box_covers_the_object(tmp_path):
    sampler = build_sampler(datasets.write_got10k(tmp_path))
    ious = []
    for index in range(100):
        pair = sampler[index]
        box = Box.from_center(pair.search_box[:2] + SEARCH_SIZE / 2, *pair.search_box[2:])
        ious.append(compute_iou(find_bright_boxes(pair.search), box).max(initial=0))
    assert np.median(ious) > 0.85


@pytest.mark.slow
@pytest.mark.parametrize("write_dataset", [datasets.write_got10k, datasets.write_voc, datasets.write_masks])
def test_search_box_has_the_mean_size_of_the_exemplar_boxes(tmp_path, write_dataset):
    sampler = build_sampler(write_dataset(tmp_path))
    pairs = (sampler[index] for index in range(500))
    log_ratios = [np.log(pair.search_box[2:] / pair.exemplar_boxes[:, 2:]) for pair in pairs]
    assert np.abs(np.mean(log_ratios, (0, 2))).max() < 0.03


@pytest.mark.parametrize("preload", [False, True])
def test_pair_is_independent_of_the_cache_and_the_sampling_order(tmp_path, preload):
    cached_sampler = build_sampler(datasets.write_masks(tmp_path))
    if preload:
        cached_sampler.pool.preload_cache()
    uncached_sampler = build_sampler(tmp_path, cache_bytes=0)
    cached_pairs = {index: cached_sampler[index] for index in reversed(range(20))}
    for index in range(20):
        assert all(map(np.array_equal, uncached_sampler[index], cached_pairs[index], strict=True))


@pytest.mark.parametrize("probability", [0, 1])
def test_repeat_probability_controls_the_recent_exemplar(tmp_path, probability):
    settings = PairSettings(exemplars=ExemplarSettings(repeat_probability=probability, drift_probability=0))
    sampler = build_sampler(datasets.write_got10k(tmp_path), settings)
    assert {np.array_equal(*sampler[index].exemplars) for index in range(15)} == {bool(probability)}


def test_grayscale_probability_of_one_removes_all_color(sequence_directory):
    photometric = copy.replace(POSITIVE_SETTINGS.photometric, grayscale_probability=1)
    sampler = build_sampler(sequence_directory, PairSettings(photometric=photometric))
    assert all(np.ptp(sampler[index].search, axis=2).max() == 0 for index in range(5))
