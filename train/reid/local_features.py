"""Trains the local feature extractor: python -m siamfc.train.reid.local_features IMAGES MASKS OUTPUT_PATH"""

from pathlib import Path

import numpy as np
import typer

from siamfc.io.images import read_image
from siamfc.networks.onnx_export import export_graphs
from siamfc.reid.discovery import find_photos
from siamfc.reid.keypoints import detect_keypoints
from siamfc.reid.local_features import serialize_extractor
from siamfc.reid.saliency import SaliencyModel
from siamfc.train.reid.saliency import train_saliency
from siamfc.train.reid.vocabulary import WORD_COUNT, fit_vocabulary

VOCABULARY_PHOTO_COUNT = 400


def train_extractor(
    images_directory: Path, masks_directory: Path, output_path: Path, word_count: int = WORD_COUNT
) -> None:
    """Train on photos that each have a PNG mask of the same stem, and write a safetensors file."""
    image_paths = [photo.path for photo in find_photos(images_directory)]
    network = train_saliency([(path, masks_directory / f"{path.stem}.png") for path in image_paths])
    saliency_graph = export_graphs(network)["segment"]
    output_path.write_bytes(build_extractor(image_paths, saliency_graph, word_count))


def build_extractor(image_paths: list[Path], saliency_graph: bytes, word_count: int) -> bytes:
    """Fit the vocabulary to the subjects of an evenly spaced sample of the photos."""
    saliency_model = SaliencyModel(saliency_graph)
    interval = max(len(image_paths) // VOCABULARY_PHOTO_COUNT, 1)
    images = map(read_image, image_paths[::interval])
    descriptors = [detect_keypoints(image, saliency_model.compute_map(image)).descriptors for image in images]
    return serialize_extractor(fit_vocabulary(np.concatenate(descriptors), word_count), saliency_graph)


if __name__ == "__main__":
    typer.run(train_extractor)
