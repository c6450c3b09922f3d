"""Detects upright SIFT keypoints on a photo's subject, and describes them with RootSIFT."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from siamfc.reid.resizing import resize_image
from siamfc.reid.saliency import SaliencyMap

# The subject is resized to the area of a square with this side, and keeps its aspect ratio.
WORKING_SIZE = 560
MAX_UPSCALING = 4
MAX_KEYPOINT_COUNT = 700
# These are more permissive than SIFT's defaults, which reject faint spots and all stripes.
CONTRAST_THRESHOLD = 0.01
EDGE_THRESHOLD = 30
LAYERS_PER_OCTAVE = 3
INITIAL_SIGMA = 1.6
SIFT_DIMENSION = 128
# The fields of `cv2.KeyPoint.octave`.
OCTAVE_MASK = 0x00FF
LAYER_MASK = 0xFF00


class Keypoints(NamedTuple):
    """Each array has a row for each keypoint, in descending order of priority."""

    # x and y, as fractions of the image's width and height.
    positions: np.ndarray
    # Diameters, in units of the square root of the area of the subject's box.
    sizes: np.ndarray
    # From `SaliencyMap.sample_weights`.
    weights: np.ndarray
    descriptors: np.ndarray
    # The image's width and height, in the units of `sizes`.
    extent: tuple[float, float]


def detect_keypoints(image: np.ndarray, saliency: SaliencyMap) -> Keypoints:
    """Return up to `MAX_KEYPOINT_COUNT` keypoints of a BGR image. An image without texture has none."""
    image_size = np.array(image.shape[1::-1])
    top_left, bottom_right = saliency.find_subject_corners() * image_size
    left, top = np.floor(top_left).astype(int)
    right, bottom = np.ceil(bottom_right).astype(int)
    subject = cv2.cvtColor(image[top:bottom, left:right], cv2.COLOR_BGR2GRAY)
    extent = tuple((image_size / math.sqrt(subject.size)).tolist())
    gray = _resize_to_working_size(subject)

    sift = cv2.SIFT.create(0, LAYERS_PER_OCTAVE, CONTRAST_THRESHOLD, EDGE_THRESHOLD, INITIAL_SIGMA, cv2.CV_8U, True)
    # The detector doubles the size of its input, so a half-size image gives it the working size.
    half_size = (gray.shape[1] // 2, gray.shape[0] // 2)
    detections = sift.detect(cv2.resize(gray, half_size, interpolation=cv2.INTER_AREA), None)
    # The detector repeats a keypoint for each of its orientations.
    detections = list({keypoint.pt: keypoint for keypoint in detections}.values())
    if not detections:
        return Keypoints(np.empty((0, 2)), np.empty(0), np.empty(0), np.empty((0, SIFT_DIMENSION), np.float32), extent)

    subject_positions = (np.array([keypoint.pt for keypoint in detections]) + 0.5) / half_size
    positions = (subject_positions * subject.shape[::-1] + (left, top)) / image_size
    weights = saliency.sample_weights(positions)
    priorities = weights * [keypoint.response for keypoint in detections]
    selected_indices = np.argsort(-priorities, kind="stable")[:MAX_KEYPOINT_COUNT]
    keypoints = [_convert_to_upright_full_size(detections[index]) for index in selected_indices]
    histograms = sift.compute(gray, keypoints)[1].astype(np.float32)
    descriptors = np.sqrt(histograms / histograms.sum(1, keepdims=True).clip(min=1))
    sizes = np.array([keypoint.size for keypoint in keypoints]) / math.sqrt(gray.size)
    return Keypoints(positions[selected_indices], sizes, weights[selected_indices], descriptors, extent)


def _resize_to_working_size(gray: np.ndarray) -> np.ndarray:
    """Both sides of the result are even."""
    scale = min(WORKING_SIZE / math.sqrt(gray.size), MAX_UPSCALING)
    height, width = (2 * max(round(side * scale / 2), 1) for side in gray.shape)
    return resize_image(gray, width, height, cv2.INTER_CUBIC)


def _convert_to_upright_full_size(keypoint: cv2.KeyPoint) -> cv2.KeyPoint:
    x, y = keypoint.pt
    octave = (keypoint.octave & LAYER_MASK) | ((keypoint.octave + 1) & OCTAVE_MASK)
    return cv2.KeyPoint(2 * x + 0.5, 2 * y + 0.5, 2 * keypoint.size, angle=0, octave=octave)
