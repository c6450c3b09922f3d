"""Computes the golden outputs through the public interfaces. Run this file to record them after an intended change.

`data/format1.tar.xz` holds a project, a gallery, recipes, checkpoints and weights that version 0.1.0 wrote, with their
rendered inputs. It is never regenerated. Its networks' kernels are periodic, so that they compress.
"""

import json
import os
import platform
import shutil
import tempfile
import zipfile
from contextlib import chdir
from importlib.metadata import version
from pathlib import Path

import cv2
import numpy as np

from siamfc import MultiTracker
from siamfc.annotation import Project
from siamfc.datasets.sequences import REVIEWED_FILENAME, SOURCE_FILENAME
from siamfc.formats.export import export
from siamfc.reid import Gallery, Matcher

DATA_DIRECTORY = Path(__file__).parent / "data"
TRACKER_OPTIONS = {
    "mobile": {"model": "mobile"},
    "mobile-every-frame": {"model": "mobile", "every_frame": True},
    "mobile-no-recovery": {"model": "mobile", "recover": False},
    "alexnet": {"model": "alexnet"},
    "alexnet-3-scales": {"model": "alexnet", "scales": 3},
}
EXPORT_FILENAMES = {
    "csv": "a.csv",
    "jsonl": "a.jsonl",
    "mot": "a.txt",
    "mot zip": "a.zip",
    "cvat": "a.xml",
    "coco": "a.json",
    "label-studio": "a.json",
    "yolo": "a",
    "got10k": "a",
    "otb": "a",
    "frames": "a",
    "crops": "a",
    "video": "a.mp4",
    "blurred": "a.mp4",
}
ARCHITECTURES = ("mobile", "alexnet", "matcher")
INITIAL_BOXES = ((145, 42, 41, 27), (200, 155, 30, 20))
NUMERIC_LIBRARIES = ("av", "numpy", "onnxruntime", "opencv-python", "torch")
CPU_FEATURES = ("avx2", "avx512f", "avx_vnni")


def describe_platform():
    """Everything that selects the numeric kernels. Outputs are bit-identical only where this is equal."""
    cpu_info = Path("/proc/cpuinfo")
    cpu_words = cpu_info.read_text().split() if cpu_info.exists() else []
    return {
        "machine": platform.machine(),
        "cpu": [word for word in ("AuthenticAMD", *CPU_FEATURES) if word in cpu_words],
        "libraries": {name: version(name) for name in NUMERIC_LIBRARIES},
    }


def extract_format1_files(directory):
    shutil.unpack_archive(DATA_DIRECTORY / "format1.tar.xz", directory)
    return directory


def read_video_frames(path):
    capture = cv2.VideoCapture(str(path))
    frames = []
    while (frame := capture.read()[1]) is not None:
        frames.append(frame)
    return frames


def compute_tracks(directory, frame_count=None, **options):
    """Rows of x, y, w, h, score and lost, for two targets in a clip that has eight black frames."""
    first_frame, *frames = read_video_frames(directory / "clip.mp4")[:frame_count]
    tracker = MultiTracker(threads=1, **options)
    for box in INITIAL_BOXES:
        tracker.add(first_frame, box)
    return [[*box, score, lost] for frame in frames for box, score, lost in tracker.update(frame).values()]


def summarize_images(images):
    """The count, the first shape and the mean of each quadrant, which tolerate another encoder version."""
    quadrants = [cv2.resize(image.astype(np.float32), (2, 2), interpolation=cv2.INTER_AREA) for image in images]
    return [len(images), *images[0].shape, *np.mean(quadrants, (0, 3), float).round(2).ravel().tolist()]


def summarize_file(path):
    if path.suffix == ".jpg":
        return summarize_images([cv2.imread(str(path))])
    if path.suffix == ".mp4":
        return summarize_images(read_video_frames(path))
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as archive:
            return "".join(f"{name}\n{archive.read(name).decode()}" for name in archive.namelist())
    return path.read_text("utf-8")


def compute_export(directory, name):
    """Each file of the format-1 project's export: its text, or a summary of its images."""
    output_directory = directory / "exports" / name
    with Project(directory / "clip.mp4.siamfc") as project:
        export(project.labels(), name.split()[0], output_directory / EXPORT_FILENAMES[name], every=3)
    # Version 0.1.0 did not write these. The tests of their formats and readers check them.
    added_filenames = (REVIEWED_FILENAME, SOURCE_FILENAME, "train.txt", "val.txt")
    paths = sorted(path for path in output_directory.rglob("*") if path.is_file() and path.name not in added_filenames)
    return {path.relative_to(output_directory).as_posix(): summarize_file(path) for path in paths}


def compute_matches(directory):
    query_path = directory / "data/photos/c/3.png"
    with Gallery(directory / "photos.gallery", create=False) as gallery:
        matches = gallery.identify(query_path, top=9)
    scores = {f"gallery {match.identity} {match.photo}": match.score for match in matches}
    for model in ("general", "whale"):
        scores[model] = Matcher(model, threads=1).compare(query_path, directory / "data/photos/d/0.png")
    return scores


def compute_training_losses(directory, architecture):
    """The losses of a new two-step run, then of two more steps from the format-1 checkpoint. Nothing is exported."""
    import torch

    from siamfc.train.engine.batches import DataOptions, Shard
    from siamfc.train.engine.trainer import Trainer
    from siamfc.train.recipe import read_recipe
    from siamfc.train.run import build_task

    torch.set_num_threads(1)
    losses = {}
    with chdir(directory):
        shutil.copytree(f"{architecture}/run", f"{architecture}/resumed")
        for name, step_count in (("new", 2), ("resumed", 4)):
            recipe = read_recipe(Path(architecture, "recipe.toml"), steps=step_count)
            task = build_task(recipe, DataOptions(Path("data")))
            trainer = Trainer(task, Shard(torch.device("cpu")), Path(architecture, name, "checkpoint.pt"))
            trainer.run()
            losses[name] = trainer.history.losses
    return losses


def record_golden_outputs():
    os.environ["OMP_NUM_THREADS"] = "1"
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = extract_format1_files(Path(temporary_directory))
        outputs = {
            "platform": describe_platform(),
            "tracks": {name: compute_tracks(directory, **options) for name, options in TRACKER_OPTIONS.items()},
            "format1_tracks": {
                name: compute_tracks(directory, 6, model=directory / name / "run/model.safetensors")
                for name in ("mobile", "alexnet")
            },
            "exports": {name: compute_export(directory, name) for name in EXPORT_FILENAMES},
            "matches": compute_matches(directory),
            "losses": {name: compute_training_losses(directory, name) for name in ARCHITECTURES},
        }
    (DATA_DIRECTORY / "golden.json").write_text(json.dumps(outputs, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    record_golden_outputs()
