import cv2
import numpy as np
import pytest
import torch

from siamfc import InputError
from siamfc.reid.resizing import resize_image
from siamfc.reid.saliency import INPUT_SIZE
from siamfc.train.reid.saliency import train_saliency
from siamfc.train.reid.vocabulary import fit_vocabulary
from tests.reid.spotted import render_spotted_animal


def test_vocabulary_separates_clusters():
    rng = np.random.default_rng(0)
    descriptors = np.repeat(rng.random((2, 128)), 200, 0) + rng.normal(0, 0.005, (400, 128))
    vocabulary = fit_vocabulary(descriptors.astype(np.float32), word_count=8)
    first_words, second_words = vocabulary.find_nearest_words(vocabulary.project_descriptors(descriptors), 1).reshape(
        2, -1
    )
    assert set(first_words).isdisjoint(second_words)


def test_vocabulary_rejects_too_few_descriptors():
    with pytest.raises(InputError, match="word_count=8"):
        fit_vocabulary(np.zeros((3, 128), np.float32), word_count=8)


@pytest.mark.slow
def test_saliency_head_learns_subject(tmp_path):
    image = render_spotted_animal(0, 0)
    cv2.imwrite(str(tmp_path / "image.png"), image)
    cv2.imwrite(str(tmp_path / "mask.png"), 255 - cv2.inRange(image, (90, 130, 100), (90, 130, 100)))
    network = train_saliency([(tmp_path / "image.png", tmp_path / "mask.png")], epoch_count=25)
    [probabilities] = network.segment(torch.from_numpy(resize_image(image, INPUT_SIZE, INPUT_SIZE)[None]))
    assert probabilities[10, 10] > 0.5 > probabilities[1, 1]
