"""Object and face detectors for one frame."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnx
import torch

from siamfc.errors import InputError
from siamfc.geometry.boxes import Box
from siamfc.inference.torch_devices import has_bfloat16
from siamfc.io.paths import check_file_size
from siamfc.train.pretrained import download_state_dict
from siamfc.train.pseudo_labels.detr import DETR_REPOSITORY, Detr

# The smallest input that DETR was trained on. On a smaller one, its boxes are too low and too short.
DETR_PIXEL_COUNT = 480 * 640
DETR_STRIDE = 32
MIN_DETR_SCORE = 0.8
# COCO's bench, tie, chair, couch, plant, bed, table, TV and sink, which are static or have ambiguous boxes.
EXCLUDED_CLASS_IDS = (15, 32, 62, 63, 64, 65, 67, 72, 81)

MIN_FACE_SCORE = 0.7
FACE_CLASS_ID = -1
YUNET_PROBE_SIZE = (64, 64)


class Detection(NamedTuple):
    class_id: int
    box: Box


# Takes a BGR image.
type Detector = Callable[[np.ndarray], list[Detection]]


class DetrDetector:
    """Detects COCO's people, animals, vehicles and small objects. The constructor downloads the weights."""

    def __init__(self) -> None:
        self._network = Detr().eval()
        self._network.load_published_state(download_state_dict(DETR_REPOSITORY))
        self._network.backbone.to(memory_format=torch.channels_last)

    def __call__(self, image: np.ndarray) -> list[Detection]:
        height, width = image.shape[:2]
        scale = math.sqrt(DETR_PIXEL_COUNT / (width * height))
        input_size = [max(round(side * scale / DETR_STRIDE), 1) * DETR_STRIDE for side in (width, height)]
        images = torch.from_numpy(cv2.resize(image, input_size))[None]
        with torch.inference_mode(), torch.autocast("cpu", torch.bfloat16, enabled=has_bfloat16(images.device)):
            output = self._network(images)

        # The last class is "no object".
        scores, class_ids = output.class_probabilities[0, :, :-1].max(1)
        detections = []
        for score, class_id, box in zip(scores.tolist(), class_ids.tolist(), output.boxes[0].tolist(), strict=True):
            if score > MIN_DETR_SCORE and class_id not in EXCLUDED_CLASS_IDS:
                x, y, w, h = box
                detections.append(Detection(class_id, Box.from_center((x * width, y * height), w * width, h * height)))
        return detections


class YuNetDetector:
    """Detects faces with YuNet (Wu et al., 2023). The constructor raises `InputError` for any other file."""

    def __init__(self, onnx_path: Path) -> None:
        content = check_file_size(onnx_path).read_bytes()
        try:
            # OpenCV would read external data from the working directory. No path exists below a regular file.
            onnx.load_external_data_for_model(onnx.load_from_string(content), __file__)
        except Exception:  # The exception types of protobuf and onnx have no narrower common base class.
            raise InputError(
                f"{onnx_path} is damaged or refers to external data; expected YuNet's ONNX file."
            ) from None
        model = np.frombuffer(content, np.uint8)
        empty_config = np.empty(0, np.uint8)
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        try:
            self._network = cv2.FaceDetectorYN.create("onnx", model, empty_config, YUNET_PROBE_SIZE, MIN_FACE_SCORE)
            # Another network's ONNX file fails only when it runs.
            self(np.zeros((*YUNET_PROBE_SIZE, 3), np.uint8))
        except cv2.error:
            raise InputError(f"{onnx_path} is damaged, or is not YuNet's ONNX file.") from None

    def __call__(self, image: np.ndarray) -> list[Detection]:
        height, width = image.shape[:2]
        self._network.setInputSize((width, height))
        _, faces = self._network.detect(image)
        if faces is None:
            return []
        return [Detection(FACE_CLASS_ID, Box(*face[:4])) for face in faces.tolist()]
