"""Renders animals of one species, which differ only in their spots."""

import cv2
import numpy as np

SIZE = 160


def render_spotted_animal(identity_index, view_index, background_index=None):
    """Each view has another pose. The ground is plain, or has the gravel that `background_index` selects."""
    coat = np.full((SIZE, SIZE, 3), (60, 140, 220), np.uint8)
    rng = np.random.default_rng(identity_index)
    for _ in range(110):
        spot = (rng.uniform(0, SIZE, 2).tolist(), rng.uniform(3, 10, 2).tolist(), rng.uniform(0, 180))
        cv2.ellipse(coat, spot, (20, 30, 50), -1, cv2.LINE_AA)
    body = cv2.ellipse(np.zeros((SIZE, SIZE), np.uint8), ((80, 80), (125, 85), 0), 255, -1)

    rng = np.random.default_rng([identity_index, view_index])
    pose = cv2.getRotationMatrix2D(rng.uniform(60, 100, 2).tolist(), rng.uniform(-4, 4), rng.uniform(0.85, 1.1))
    image = np.full((SIZE, SIZE, 3), (90, 130, 100), np.uint8)
    if background_index is not None:
        gravel = np.random.default_rng(background_index).integers(0, 40, (SIZE // 3, SIZE // 3), np.uint8)
        image += cv2.resize(gravel, (SIZE, SIZE))[..., None]
    return cv2.copyTo(cv2.warpAffine(coat, pose, (SIZE, SIZE)), cv2.warpAffine(body, pose, (SIZE, SIZE)), image)
