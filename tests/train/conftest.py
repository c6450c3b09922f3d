import logging

import pytest
import torch  # noqa: F401

from tests.helpers.media import write_ground_truth, write_images

# pytest attaches its handlers to each logger that does not propagate. A handler on this one, which importing torch
# configures, enables PyTorch's structured tracing throughout every ONNX export.
logging.getLogger("torch.__trace").propagate = True


@pytest.fixture(scope="session")
def sequence_directory(tmp_path_factory, images, clip):
    """The synthetic clip, as one sequence in GOT-10k's layout."""
    directory = write_images(tmp_path_factory.mktemp("data") / "fish", images)
    write_ground_truth(directory / "groundtruth.txt", map(clip.get_ground_truth, range(len(images))))
    return directory
