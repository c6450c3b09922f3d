import numpy as np
import pytest

from tests.helpers.media import write_ground_truth, write_images

# The frames of the synthetic video that make up each sequence.
FRAME_INDICES = {"Bolt": range(0, 12), "Jogging": range(8, 28), "Deer": range(29, 13, -1)}


def make_noisy_ground_truth(clip, frame_indices):
    """The noise spreads the IoUs, and one box is partly outside the frame."""
    boxes = np.array([clip.get_ground_truth(index) for index in frame_indices])
    boxes[1:] += np.random.default_rng(len(frame_indices)).normal(0, 9, boxes[1:].shape).clip(-20, 20)
    boxes[5] += (0, -200, 400, 200)
    return boxes


@pytest.fixture(scope="session")
def otb_root(tmp_path_factory, images, clip):
    """Bolt, Deer, Jogging.1 and Jogging.2."""
    root = tmp_path_factory.mktemp("otb")
    for name, frame_indices in FRAME_INDICES.items():
        write_images(root / name / "img", [images[index] for index in frame_indices], "{:04d}.jpg")
        boxes = make_noisy_ground_truth(clip, frame_indices)
        if name == "Jogging":
            write_ground_truth(root / name / "groundtruth_rect.1.txt", boxes, "\t")
            write_ground_truth(root / name / "groundtruth_rect.2.txt", boxes + 1, "\t")
        else:
            write_ground_truth(root / name / "groundtruth_rect.txt", boxes, "\t")
    return root


@pytest.fixture(scope="session")
def got10k_root(tmp_path_factory, images, clip):
    """Three sequences in each of the val and test splits."""
    root = tmp_path_factory.mktemp("got10k")
    for split in ("val", "test"):
        names = [f"GOT-10k_{split.title()}_{number:06d}" for number in (1, 2, 3)]
        for name, frame_indices in zip(names, FRAME_INDICES.values(), strict=True):
            directory = write_images(root / split / name, [images[index] for index in frame_indices])
            (directory / "meta_info.ini").write_text("[METAINFO]\nresolution: (640, 360)")
            boxes = make_noisy_ground_truth(clip, frame_indices)
            write_ground_truth(directory / "groundtruth.txt", boxes if split == "val" else boxes[:1])
            if split == "val":
                for label in ("cover", "absence", "cut_by_image"):
                    (directory / f"{label}.label").write_text("8\n8\n0\n0\n" + "8\n" * (len(boxes) - 4))
        (root / split / "list.txt").write_text("\n".join(names))
    return root


@pytest.fixture
def make_otb_experiment(otb_root, monkeypatch, tmp_path):
    """Return a factory for the toolkit's experiment, which does not download the missing sequences."""
    from got10k.datasets import OTB
    from got10k.experiments import ExperimentOTB

    monkeypatch.setattr(OTB, "_download", lambda *arguments: None)
    return lambda results_root: ExperimentOTB(str(otb_root), 2015, str(results_root), str(tmp_path / "reports"))


@pytest.fixture(scope="session")
def baseline_directory(tmp_path_factory):
    """Graphs with NanoTrack v3's file names and interface. They predict an unchanged size at the brightest cell.

    Both graphs have a node named "first" and a value named "hidden", which must not collide when they are connected.
    """
    import onnx.parser

    header = '<ir_version: 7, opset_import: ["" : 14]>'
    backbone = """
        backbone (float[1, 3, 255, 255] input) => (float[1, 3, 15, 15] output) {
            [first] hidden = AveragePool <kernel_shape = [31, 31], strides = [16, 16]> (input)
            output = Relu(hidden)
        }"""
    head = """
        head (float[1, 3, 7, 7] input1, float[1, 3, 15, 15] input2)
            => (float[1, 2, 15, 15] output1, float[1, 4, 15, 15] output2)
        <
            float[2, 3, 1, 1] class_weights = {0, 0, 0, 0.02, 0.02, 0.02},
            float[2] class_biases = {8, 0},
            float[4, 3, 1, 1] edge_weights = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0},
            float[4] edge_biases = {31.75, 31.75, 31.75, 31.75}
        > {
            [first] hidden = GlobalAveragePool(input1)
            centered = Sub(input2, hidden)
            output1 = Conv(centered, class_weights, class_biases)
            output2 = Conv(input2, edge_weights, edge_biases)
        }"""
    directory = tmp_path_factory.mktemp("baselines")
    for name, text in (("backbone", backbone), ("head", head)):
        onnx.save(onnx.parser.parse_model(header + text), directory / f"nanotrack_{name}.onnx")
    return directory
