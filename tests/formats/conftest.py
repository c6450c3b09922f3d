import json
import os
import subprocess
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from siamfc.formats.annotations import FrameState, TrackAnnotation, VideoAnnotations
from siamfc.formats.export import export
from siamfc.formats.import_context import ImportOptions
from siamfc.formats.importing import read_annotations
from siamfc.formats.registry import get_default_filename
from siamfc.video.index import IndexedSource
from siamfc.video.sources import open_source
from tests.formats.example import EXPECTED_BOXES, FRAME_COUNT, KEYFRAMES, LABEL, NAME
from tests.helpers.media import write_video


@pytest.fixture(scope="session")
def annotations(tmp_path_factory, images):
    source = open_source(write_video(tmp_path_factory.mktemp("video") / "my clip.mp4", images[:FRAME_COUNT]))
    tracks = {
        0: TrackAnnotation.create_empty(0, NAME, LABEL, FRAME_COUNT),
        4: TrackAnnotation.create_empty(4, "Dory", "other", FRAME_COUNT),
    }
    tracks[0].states[:] = FrameState.ABSENT
    tracks[0].states[5] = FrameState.LOST
    tracks[0].boxes[5] = (1, 1, 9, 9)
    for (frame_index, track_id), box in EXPECTED_BOXES.items():
        track = tracks[track_id]
        track.boxes[frame_index] = box
        track.scores[frame_index] = 0.75
        track.states[frame_index] = FrameState.KEYFRAME if frame_index in KEYFRAMES else FrameState.TRACKED
    return VideoAnnotations(source, 640, 360, np.arange(FRAME_COUNT) / 25, list(tracks.values()))


@pytest.fixture
def export_example(annotations, tmp_path):
    """A function that exports `annotations`, and returns the output's path."""

    def write_export(format_name, filename=None, every=1):
        path = tmp_path / (filename or get_default_filename("out", format_name))
        export(annotations, format_name, path, every)
        return path

    return write_export


@pytest.fixture(scope="session")
def indexed_source(annotations):
    return IndexedSource(annotations.source)


@pytest.fixture
def import_file(indexed_source, tmp_path):
    """A function that reads a file for the 640x360 video of 10 frames. It first writes `content`, if there is any."""

    def read_file(filename, content=None, **options):
        path = tmp_path / filename
        if content is not None:
            path.write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        return read_annotations(path, indexed_source, ImportOptions(**options))

    return read_file


@pytest.fixture(scope="session")
def anamorphic_annotations(annotations, tmp_path_factory):
    """`annotations` of a source that stores 480x360 pixels, and displays 640x360."""

    def set_aspect_ratio(stream):
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)

    images = [np.zeros((360, 480, 3), np.uint8)] * FRAME_COUNT
    path = write_video(tmp_path_factory.mktemp("video") / "wide.mp4", images, configure_stream=set_aspect_ratio)
    return replace(annotations, source=open_source(path))


@pytest.fixture
def run_external_reader():
    """A function that runs a program in the environment of a library that conflicts with ours, and parses its JSON."""
    environments_directory = os.environ.get("SIAMFC_READERS")
    if not environments_directory:
        pytest.skip("./run pytest creates the environments of these readers")

    def run_program(library, program, path):
        output = subprocess.check_output([f"{environments_directory}/{library}/bin/python", "-c", program, path])
        return json.loads(output.splitlines()[-1])

    return run_program
