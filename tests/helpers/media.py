"""Writes the videos, images and ground truth that the tests use as input."""

import os
from fractions import Fraction

import av
import cv2
import numpy as np

SAMPLE_RATE = 48000
FRAME_DURATION_MS = 40


def write_video(
    path,
    images,
    codec="libx264",
    pix_fmt="yuv420p",
    times_ms=None,
    audio_codec=None,
    configure_stream=None,
    muxer_options=None,
    encoder_options=None,
):
    """With an `audio_codec`, the audio is silent for half a second and then has a tone."""
    times_ms = times_ms or [FRAME_DURATION_MS * index for index in range(len(images))]
    default_options = {"crf": "16", "preset": "ultrafast"} if codec.startswith("libx26") else {}
    with av.open(f"file:{path}", "w", container_options=muxer_options) as container:
        stream = container.add_stream(codec, 25, default_options | (encoder_options or {}), time_base=Fraction(1, 1000))
        stream.cctx.height, stream.cctx.width = images[0].shape[:2]
        stream.cctx.pix_fmt = pix_fmt
        if configure_stream:
            configure_stream(stream)
        if audio_codec:
            _write_tone(container, audio_codec, times_ms[-1] + FRAME_DURATION_MS)
        for image, time_ms in zip(images, times_ms, strict=True):
            video_frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "bgr24")
            video_frame.pts = time_ms
            video_frame.time_base = Fraction(1, 1000)
            container.mux(stream.encode(video_frame))
        container.mux(stream.encode(None))
    return path


def _write_tone(container, codec, duration_ms):
    stream = container.add_stream(codec, SAMPLE_RATE, layout="mono")
    times = np.arange(SAMPLE_RATE // 1000 * duration_ms) / SAMPLE_RATE
    samples = np.where(times > 0.5, np.sin(2 * np.pi * 440 * times) / 2, 0).astype(np.float32)
    audio_frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    audio_frame.sample_rate = SAMPLE_RATE
    audio_frame.pts = 0
    container.mux(stream.encode(audio_frame) + stream.encode(None))


def write_images(directory, images, name_format="{:08d}.jpg", first_number=1):
    directory.mkdir(parents=True, exist_ok=True)
    for number, image in enumerate(images, first_number):
        cv2.imwrite(str(directory / name_format.format(number)), image)
    return directory


def write_repeated_frames(directory, image, frame_count):
    write_images(directory, [image])
    for number in range(2, frame_count + 1):
        os.link(directory / "00000001.jpg", directory / f"{number:08d}.jpg")
    return directory


def write_ground_truth(path, boxes, separator=","):
    """Write boxes that count pixels from 0 as OTB and GOT-10k do, from 1."""
    rows = [(x + 1, y + 1, w, h) for x, y, w, h in boxes]
    path.write_text("".join(separator.join(f"{value:.2f}" for value in row) + "\n" for row in rows))


def render_identity_image(identity_index, view_index, size=128):
    """An identity is a pattern of ellipses, and each view has another pose and brightness."""
    rng = np.random.default_rng(identity_index)
    image = np.full((128, 128, 3), rng.integers(30, 226, 3), np.uint8)
    for _ in range(rng.integers(4, 14)):
        ellipse = (rng.uniform(15, 113, 2).tolist(), rng.uniform(8, 70, 2).tolist(), rng.uniform(0, 180))
        cv2.ellipse(image, ellipse, rng.integers(0, 256, 3).tolist(), -1, cv2.LINE_AA)
    rng = np.random.default_rng([identity_index, view_index])
    transform = cv2.getRotationMatrix2D(rng.uniform(54, 74, 2).tolist(), rng.normal(0, 4), rng.uniform(0.95, 1.08))
    image = cv2.warpAffine(image, transform, (128, 128), borderMode=cv2.BORDER_REPLICATE)
    image = cv2.convertScaleAbs(image, alpha=rng.uniform(0.9, 1.1))
    return cv2.resize(image, (size, size), interpolation=cv2.INTER_AREA)


def write_identities(directory, names, view_indices, size=128):
    for identity_index, name in enumerate(names):
        views = [render_identity_image(identity_index, view_index, size) for view_index in view_indices]
        write_images(directory / name, views, "{}.png", view_indices[0])
    return directory
