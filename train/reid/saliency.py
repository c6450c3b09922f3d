"""Trains the saliency head on photos with masks of their main subjects."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from siamfc.inference.loader import load_weights
from siamfc.io.images import read_image
from siamfc.networks.backbones.mobilenet import MobileNetBackbone
from siamfc.networks.builder import load_network
from siamfc.networks.saliency import SaliencyNetwork
from siamfc.reid.resizing import resize_image
from siamfc.reid.saliency import INPUT_SIZE, STRIDE

EPOCH_COUNT = 8
BATCH_SIZE = 16
LEARNING_RATE = 1e-2
WEIGHT_DECAY = 0.05
# The range of a crop's margin on each side of the subject's box, as a fraction of that box. Users crop tightly.
MARGIN_RANGE = (-0.2, 0.25)
GRAYSCALE_PROBABILITY = 0.15


def train_saliency(samples: Sequence[tuple[Path, Path]], epoch_count: int = EPOCH_COUNT) -> SaliencyNetwork:
    """`samples` has the paths of each photo and its mask. The backbone's features are computed once."""
    torch.manual_seed(0)
    backbone = cast(MobileNetBackbone, load_network(load_weights("mobile")).embedding)
    network = SaliencyNetwork(backbone, INPUT_SIZE).eval()
    features: list[Tensor] = []
    targets: list[Tensor] = []
    for image, target in _make_views(samples):
        with torch.no_grad():
            features.append(backbone(torch.from_numpy(image[None]))[0].half())
        targets.append(torch.from_numpy(target))

    head = network.head.train()
    epochs = [torch.randperm(len(features)).split(BATCH_SIZE) for _ in range(epoch_count)]
    batches = [batch.tolist() for epoch in epochs for batch in epoch]
    optimizer = torch.optim.AdamW(head.parameters(), weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, total_steps=len(batches))
    for batch in batches:
        logits = head(torch.stack([features[index] for index in batch]).float())
        loss = functional.binary_cross_entropy_with_logits(logits, torch.stack([targets[index] for index in batch]))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
    return network.eval()


def _make_views(samples: Sequence[tuple[Path, Path]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each photo whole, and then flipped and cropped to its subject, with the fraction of each cell on that."""
    rng = np.random.default_rng(0)
    for image_path, mask_path in samples:
        image = read_image(image_path)
        mask = read_image(mask_path, cv2.IMREAD_GRAYSCALE)
        if rng.random() < GRAYSCALE_PROBABILITY:
            image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)
        yield _resize_view(image, mask)

        x, y, width, height = cv2.boundingRect(mask)
        left, top, right, bottom = rng.uniform(*MARGIN_RANGE, 4) * [width, height, width, height]
        rows = slice(max(round(y - top), 0), round(y + height + bottom))
        columns = slice(max(round(x - left), 0), round(x + width + right))
        if mask[rows, columns].size:
            yield _resize_view(cv2.flip(image[rows, columns], 1), cv2.flip(mask[rows, columns], 1))


def _resize_view(image: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    resized_mask = resize_image(mask, INPUT_SIZE, INPUT_SIZE).astype(np.float32) / 255
    target = cv2.blur(resized_mask, (STRIDE, STRIDE))[::STRIDE, ::STRIDE].clip(0, 1)
    return resize_image(image, INPUT_SIZE, INPUT_SIZE), target
