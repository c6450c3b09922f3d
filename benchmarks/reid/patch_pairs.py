"""Extracts matching patches from Oxford affine sequences, by homography, and Middlebury stereo pairs, by disparity."""

import math
import string
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from siamfc.errors import InputError
from siamfc.geometry.crops import extract_crop
from siamfc.io.images import read_image
from siamfc.io.paths import list_files

PATCH_SIZE = 32
PADDING_COLOR = (128,)
# The side of a patch's region in the first image. Oxford's images are about twice as large as Middlebury's.
OXFORD_REGION_SIZE = 64
MIDDLEBURY_REGION_SIZE = 32
# The files that identify a scene's directory.
OXFORD_MARKER_FILE = "H1to2p"
MIDDLEBURY_MARKER_FILE = "disp1.png"
# The pixel values of Middlebury's third-size disparity maps are this many times the disparity.
DISPARITY_SCALE = 3
# One in this many scenes is a test scene.
TEST_SCENE_INTERVAL = 4
# Relative to the strongest corner.
MIN_CORNER_QUALITY = 0.002
# As fractions of the region's side. The margin leaves room for any rotation.
MIN_CORNER_DISTANCE = 0.25
BORDER_MARGIN = 0.7
# The standard deviations of a simulated keypoint detector's errors: as a fraction of the region's side, in radians,
# and in log scale.
POSITION_NOISE = 0.03
ROTATION_NOISE = 0.08
LOG_SCALE_NOISE = 0.06
# A point, and the points one pixel to its right and one pixel below it.
UNIT_OFFSETS = np.array([[0.0, 0.0], [1.0, 0.0], [0.0, 1.0]])

type PatchPair = tuple[np.ndarray, np.ndarray]


class SceneSplit(NamedTuple):
    training_directories: list[Path]
    test_directories: list[Path]


class ScenePatches(NamedTuple):
    name: str
    # Grayscale, with the shape (pair count, 2, PATCH_SIZE, PATCH_SIZE).
    pairs: np.ndarray


def split_scenes(roots: list[Path]) -> SceneSplit:
    """Find the scenes below `roots`. Those whose names differ only in a number, as Baby1 and Baby2, stay together."""
    split = SceneSplit([], [])
    for marker_file in (OXFORD_MARKER_FILE, MIDDLEBURY_MARKER_FILE):
        directories = sorted(path.parent for root in roots for path in root.rglob(marker_file))
        group_names = [directory.name.rstrip(string.digits) for directory in directories]
        test_group_names = sorted(set(group_names))[1::TEST_SCENE_INTERVAL]
        for directory, group_name in zip(directories, group_names, strict=True):
            if group_name in test_group_names:
                split.test_directories.append(directory)
            else:
                split.training_directories.append(directory)
    if not split.training_directories or not split.test_directories:
        raise InputError("Expected two or more scenes: directories with img1 and H1to2p, or view1.png and disp1.png.")
    return split


def extract_patch_pairs(scene_directories: list[Path], pair_count: int) -> list[ScenePatches]:
    """Extract an equal part of `pair_count` from each scene, or fewer if it has too few corners."""
    pairs_per_scene = math.ceil(pair_count / len(scene_directories))
    scenes = []
    for directory in scene_directories:
        rng = np.random.default_rng(0)
        if (directory / OXFORD_MARKER_FILE).exists():
            pairs = _match_by_homography(rng, directory)
        else:
            pairs = _match_by_disparity(rng, directory)
        scenes.append(ScenePatches(directory.name, np.array(list(islice(pairs, pairs_per_scene)))))
    return scenes


def _match_by_homography(rng: Generator, directory: Path) -> Iterator[PatchPair]:
    """The second patch follows the homography's local scale and rotation, as a detector would, but not its shear."""
    first_image, *other_images = (read_image(path, cv2.IMREAD_GRAYSCALE) for path in list_files(directory))
    homographies = [np.loadtxt(directory / f"H1to{index + 2}p") for index in range(len(other_images))]
    for point in _detect_corners(rng, first_image, OXFORD_REGION_SIZE):
        image_index = rng.integers(len(other_images))
        second_image = other_images[image_index]
        projected = cv2.perspectiveTransform((point + UNIT_OFFSETS)[None], homographies[image_index])[0]
        second_point = projected[0]
        jacobian = np.transpose(projected[1:] - second_point)
        left_vectors, singular_values, right_vectors = np.linalg.svd(jacobian)
        rotation = left_vectors @ right_vectors
        region_size = OXFORD_REGION_SIZE * math.sqrt(singular_values.prod())
        if _is_region_inside(second_point, second_image, region_size):
            first_patch = _extract_patch(first_image, point, OXFORD_REGION_SIZE)
            yield first_patch, _extract_noisy_patch(rng, second_image, second_point, region_size, rotation)


def _match_by_disparity(rng: Generator, directory: Path) -> Iterator[PatchPair]:
    left_image = read_image(directory / "view1.png", cv2.IMREAD_GRAYSCALE)
    right_image = read_image(directory / "view5.png", cv2.IMREAD_GRAYSCALE)
    left_disparities = read_image(directory / "disp1.png", cv2.IMREAD_GRAYSCALE)
    right_disparities = read_image(directory / "disp5.png", cv2.IMREAD_GRAYSCALE)
    for point in _detect_corners(rng, left_image, MIDDLEBURY_REGION_SIZE):
        x, y = point.astype(int)
        # A value of 0 means that the disparity is unknown.
        scaled_disparity = int(left_disparities[y, x])
        right_point = point - (scaled_disparity / DISPARITY_SCALE, 0)
        if not scaled_disparity or not _is_region_inside(right_point, right_image, MIDDLEBURY_REGION_SIZE):
            continue
        # Where the two maps differ by more than a pixel, the point is occluded in the right image.
        if abs(int(right_disparities[y, round(right_point[0])]) - scaled_disparity) > DISPARITY_SCALE:
            continue
        left_patch = _extract_patch(left_image, point, MIDDLEBURY_REGION_SIZE)
        yield left_patch, _extract_noisy_patch(rng, right_image, right_point, MIDDLEBURY_REGION_SIZE, np.eye(2))


def _detect_corners(rng: Generator, image: np.ndarray, region_size: float) -> list[np.ndarray]:
    """Return, in random order, the Shi-Tomasi corners whose regions are inside `image`."""
    corners = cv2.goodFeaturesToTrack(image, 0, MIN_CORNER_QUALITY, MIN_CORNER_DISTANCE * region_size)
    points = rng.permutation(corners[:, 0].astype(float))
    return [point for point in points if _is_region_inside(point, image, region_size)]


def _is_region_inside(center: np.ndarray, image: np.ndarray, region_size: float) -> bool:
    x, y = center
    height, width = image.shape
    margin = BORDER_MARGIN * region_size
    return margin < x < width - margin and margin < y < height - margin


def _extract_noisy_patch(
    rng: Generator, image: np.ndarray, center: np.ndarray, region_size: float, axes: np.ndarray
) -> np.ndarray:
    angle_degrees = math.degrees(rng.normal(0, ROTATION_NOISE))
    scale = math.exp(rng.normal(0, LOG_SCALE_NOISE))
    noise_axes = cv2.getRotationMatrix2D((0, 0), angle_degrees, scale)[:, :2]
    noisy_center = center + rng.normal(0, POSITION_NOISE * region_size, 2)
    return _extract_patch(image, noisy_center, region_size, axes @ noise_axes)


def _extract_patch(
    image: np.ndarray, center: np.ndarray, region_size: float, axes: np.ndarray | None = None
) -> np.ndarray:
    # In OpenCV's coordinates, a pixel's center is an integer. `extract_crop` does not anti-alias, so the patch is
    # sampled at twice its size and then averaged.
    x, y = center + 0.5
    supersampled = extract_crop(image, (x, y), region_size, 2 * PATCH_SIZE, PADDING_COLOR, axes)
    return cv2.resize(supersampled, (PATCH_SIZE, PATCH_SIZE), interpolation=cv2.INTER_AREA)
