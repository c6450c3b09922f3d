from contextlib import closing

import av
import numpy as np
import pytest

from siamfc.errors import InputError
from siamfc.video import network
from siamfc.video.live_sources import StreamSource
from tests.helpers.media import write_video
from tests.video.stream_server import serve_stream, write_certificate

KEYFRAME_INTERVAL = 50
# Each frame's brightness identifies it.
IMAGES = [np.full((48, 64, 3), 40 + 2 * index, np.uint8) for index in range(KEYFRAME_INTERVAL + 30)]
ENCODER_OPTIONS = {
    "libx264": {"g": str(KEYFRAME_INTERVAL)},
    "libx265": {"x265-params": f"keyint={KEYFRAME_INTERVAL}:scenecut=0:log-level=none"},
    "mpeg4": {"g": str(KEYFRAME_INTERVAL), "sc_threshold": "1000000000"},
}


def write_stream(directory, codec="libx264"):
    return write_video(directory / "stream.ts", IMAGES, codec, encoder_options=ENCODER_OPTIONS[codec])


def read_first_image(url):
    """Return the first image, which a running source may already have replaced, and the frame rate."""
    source = StreamSource(url, max_reconnect_count=0)
    with closing(source._capture_images()) as images:
        return next(images).image, source.frame_rate


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    return write_stream(tmp_path_factory.mktemp("stream")).read_bytes()


@pytest.fixture(scope="module")
def certificate_path(tmp_path_factory):
    return write_certificate(tmp_path_factory.mktemp("tls") / "camera.pem")


@pytest.mark.parametrize("codec", ENCODER_OPTIONS)
def test_stream_joined_between_keyframes_starts_at_the_next(tmp_path, codec):
    path = write_stream(tmp_path, codec)
    with av.open(path) as container:
        offset = [packet.pos for packet in container.demux(video=0)][5]
    with serve_stream("http", path.read_bytes()[offset:]) as url:
        image, frame_rate = read_first_image(url)
    assert image.mean() == pytest.approx(IMAGES[KEYFRAME_INTERVAL].mean(), abs=5)
    assert frame_rate == 25


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_tls_stream_trusts_the_named_certificate(content, certificate_path, monkeypatch, scheme):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate_path))
    with serve_stream(scheme, content, certificate_path) as url:
        assert read_first_image(url)[0].shape == IMAGES[0].shape


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_tls_stream_trusts_the_system_certificates(content, certificate_path, monkeypatch, scheme):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setattr(network, "SYSTEM_CERTIFICATE_PATHS", ("missing.pem", str(certificate_path)))
    with serve_stream(scheme, content, certificate_path) as url:
        assert read_first_image(url)[0].shape == IMAGES[0].shape


@pytest.mark.parametrize("scheme", ["https", "rtsps"])
def test_tls_stream_rejects_an_untrusted_certificate(content, certificate_path, monkeypatch, scheme):
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    with serve_stream(scheme, content, certificate_path) as url, pytest.raises(InputError, match="SSL_CERT_FILE"):
        read_first_image(url)


def test_find_certificate_file_rejects_a_missing_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "missing.pem"))
    with pytest.raises(InputError, match=r"missing\.pem, which is not a file"):
        network.find_certificate_file()


def test_tls_stream_rejects_the_certificate_of_another_host(tmp_path, content, monkeypatch):
    certificate_path = write_certificate(tmp_path / "other.pem", "DNS:camera.invalid")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate_path))
    with serve_stream("https", content, certificate_path) as url, pytest.raises(InputError, match="cannot be opened"):
        read_first_image(url)


def build_playlists(segment_url):
    return {
        "/video.m3u8": "#EXTM3U\n#EXT-X-STREAM-INF:BANDWIDTH=1000\nvariant.m3u8\n",
        "/variant.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:3.2,\n{segment_url}\n#EXT-X-ENDLIST\n",
    }


@pytest.mark.parametrize("filename", ["video.m3u8", "variant.m3u8"])
def test_hls_segments_trust_the_named_certificate(content, certificate_path, monkeypatch, filename):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate_path))
    with serve_stream("https", content, certificate_path, build_playlists("0.ts")) as url:
        url = url.replace("video", filename)
        assert read_first_image(url.replace("//", "//admin:secret@"))[0].shape == IMAGES[0].shape


def test_hls_playlist_cannot_name_a_local_file(tmp_path, content, certificate_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate_path))
    playlists = build_playlists(write_stream(tmp_path).as_uri())
    with serve_stream("https", content, certificate_path, playlists) as url, pytest.raises(InputError, match="HTTP"):
        read_first_image(url + ".m3u8")
