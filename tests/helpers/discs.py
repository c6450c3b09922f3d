"""A dataset in the masks layout, and recipes that train on it with the device sampler."""

import cv2
import numpy as np

from siamfc.train.recipe import parse_recipe

IMAGE_COUNT = 6
TINY_LARGE_SETTINGS = {"depth": 1, "exemplar_size": 42, "search_size": 70}


def write_disc_dataset(directory):
    """Write images that each show one ellipse of its own color and size on dark noise."""
    rng = np.random.default_rng(0)
    for name in ("images", "masks"):
        (directory / name).mkdir(parents=True)
    for index in range(IMAGE_COUNT):
        mask = cv2.ellipse(np.zeros((96, 128), np.uint8), (60 + index, 48), (14 + 2 * index, 18), 0, 0, 360, 255, -1)
        image = rng.integers(40, size=(96, 128, 3), dtype=np.uint8)
        image[mask > 0] = rng.integers(120, 256, 3)
        cv2.imwrite(str(directory / "images" / f"{index}.png"), image)
        cv2.imwrite(str(directory / "masks" / f"{index}.png"), mask)
    return directory


def make_device_recipe(**overrides):
    table = {
        "format": 2,
        "architecture": "large",
        "start_from": "random",
        "sampler": "device",
        "steps": 4,
        "batch_size": 4,
        "optimizer": "adamw",
        "warmup_steps": 0,
        "validation_pairs": 2,
        "model": TINY_LARGE_SETTINGS,
        "device_pairs": {"shift": 12},
        "data": [{"path": "."}],
    }
    return parse_recipe(table | overrides)
