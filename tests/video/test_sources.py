"""Variants of videos and image directories decode to the images that a player displays."""

from fractions import Fraction
from functools import partial

import av
import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from siamfc.geometry.boxes import compute_iou
from siamfc.video.sources import open_source
from tests.helpers.media import write_video
from tests.helpers.tracking import track_frames


def write_interlaced(path, images):
    return write_video(path.with_suffix(".ts"), images, encoder_options={"flags": "+ildct+ilme"})


def write_changing_size(path, images):
    segments = (images[:5], [cv2.resize(image, (960, 540)) for image in images[5:]])
    path = path.with_suffix(".h264")
    path.write_bytes(b"".join(write_video(path, segment).read_bytes() for segment in segments))
    return path


def write_gif(path, images):
    first, *others = (Image.fromarray(image[..., ::-1]) for image in images)
    first.save(path.with_suffix(".gif"), save_all=True, append_images=others, duration=40)
    return path.with_suffix(".gif")


def write_after_audio_and_cover_art(path, images):
    path = path.with_suffix(".mp4")
    with av.open(str(path), "w") as container:
        audio = container.add_stream("aac", 48000, layout="mono")
        cover = container.add_stream("png", width=32, height=32, pix_fmt="rgb24")
        cover.disposition = av.stream.Disposition.attached_pic
        video = container.add_stream("libx264", 25, {"crf": "16"}, width=640, height=360)
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 19200), np.float32), "flt", "mono")
        silence.sample_rate = 48000
        silence.pts = 0
        container.mux(audio.encode(silence) + audio.encode(None))
        container.mux(cover.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))) + cover.encode(None))
        for index, image in enumerate(images):
            video_frame = av.VideoFrame.from_ndarray(image, "bgr24")
            video_frame.pts = index
            video_frame.time_base = Fraction(1, 25)
            container.mux(video.encode(video_frame))
        container.mux(video.encode(None))
    return path


def write_flipped_display_matrix(path, images):
    def set_display_matrix(stream):
        stream.set_display_rotation(90, hflip=True)

    stored_images = [np.rot90(image[:, ::-1], -1) for image in images]
    return write_video(path.with_suffix(".mov"), stored_images, configure_stream=set_display_matrix)


def write_latin1_title(path, images):
    def set_title(stream):
        stream.metadata["title"] = "Cafe noir"

    path = write_video(path.with_suffix(".mkv"), images, configure_stream=set_title)
    assert b"Cafe noir" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Cafe noir", "Café noir".encode("latin-1")))
    return path


def write_image_directory(suffix, save_image, directory, images):
    directory.mkdir()
    for index, image in enumerate(images):
        save_image(str(directory / f"{index}{suffix}"), image)
    return directory


def save_16_bit(filename, image):
    cv2.imwrite(filename, image.astype(np.uint16) * 257)


def save_with_alpha(filename, image):
    cv2.imwrite(filename, cv2.cvtColor(image, cv2.COLOR_BGR2BGRA))


def save_cmyk(filename, image):
    Image.fromarray(image[..., ::-1]).convert("CMYK").save(filename, quality=95)


def save_with_exif_rotation(filename, image):
    rotated = Image.fromarray(np.rot90(image[..., ::-1]))
    exif = rotated.getexif()
    exif[ExifTags.Base.Orientation] = 6
    rotated.save(filename, exif=exif, quality=95)


VARIANT_WRITERS = {
    "interlaced": write_interlaced,
    "changing size": write_changing_size,
    "gif": write_gif,
    "audio and cover art": write_after_audio_and_cover_art,
    "flipped display matrix": write_flipped_display_matrix,
    "Latin-1 title": write_latin1_title,
    "16-bit": partial(write_image_directory, ".tif", save_16_bit),
    "alpha": partial(write_image_directory, ".png", save_with_alpha),
    "CMYK": partial(write_image_directory, ".jpg", save_cmyk),
    "EXIF rotation": partial(write_image_directory, ".jpg", save_with_exif_rotation),
}


@pytest.mark.parametrize("variant", VARIANT_WRITERS)
def test_source_variant_matches_the_original_images(variant, tmp_path, images, clip):
    originals = images[:10]
    source = open_source(VARIANT_WRITERS[variant](tmp_path / "clip", originals))
    decoded = [frame.image for frame in source.read_frames()]
    assert len(decoded) == len(originals)
    assert cv2.absdiff(np.vstack(decoded), np.vstack(originals)).mean() < 5
    boxes = [result.box for result in track_frames("mobile", decoded, clip.get_ground_truth(0))]
    expected_boxes = [result.box for result in track_frames("mobile", originals, clip.get_ground_truth(0))]
    assert compute_iou(boxes, expected_boxes).min() > 0.9
