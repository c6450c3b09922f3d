"""Copies a source's audio into an output video."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import chain

import av
import numpy as np
from av.container import InputContainer, OutputContainer

AAC_SAMPLE_RATE = 48000
AAC_SAMPLE_FORMAT = "fltp"
AAC_LAYOUT = "stereo"
AAC_CHANNEL_COUNT = 2
# An unclosed MP4 plays only once each stream has a packet, so audio that starts later than this follows silence.
MAX_START_DELAY_SECONDS = Fraction(1, 4)


def create_audio_copier(container: InputContainer, output: OutputContainer, start_time: Fraction) -> AudioCopier | None:
    """Add an audio stream to `output`, or return None if `container` has no audio from `start_time` on.

    `start_time` is the time on the input container's clock, in seconds, that becomes 0 in the output.
    """
    stream = container.streams.best("audio")
    if not isinstance(stream, av.AudioStream) or stream.cctx is None:
        return None
    packets = _read_shifted_packets(container, stream, start_time)
    first_packet = next(packets, None)
    if first_packet is None:
        return None
    return AudioCopier(stream, chain([first_packet], packets), output, _get_time(first_packet))


def _read_shifted_packets(
    container: InputContainer, stream: av.AudioStream, start_time: Fraction
) -> Iterator[av.Packet]:
    """Yield the packets that reach `start_time`, with increasing timestamps that are relative to it."""
    last_pts = None
    for packet in container.demux(stream):
        if packet.pts is None or not packet.time_base:
            continue
        pts = packet.pts - round(start_time / packet.time_base)
        if pts + (packet.duration or 0) < 0 or (last_pts is not None and pts <= last_pts):
            continue
        last_pts = packet.pts = packet.dts = pts
        yield packet


def _get_time(packet: av.Packet, offset_ticks: int = 0) -> Fraction:
    assert packet.pts is not None
    assert packet.time_base
    return (packet.pts + offset_ticks) * packet.time_base


class AudioCopier:
    """Remuxes AAC, which every browser plays. Transcodes other codecs, and audio that needs leading silence, to AAC."""

    def __init__(
        self, stream: av.AudioStream, packets: Iterator[av.Packet], output: OutputContainer, start_delay: Fraction
    ) -> None:
        self._input_stream = stream
        self._packets = packets
        self._output = output
        self._silence_end_time = start_delay if start_delay > MAX_START_DELAY_SECONDS else Fraction(0)
        self._silent_sample_count = 0
        self._is_remuxed = stream.cctx.name == "aac" and not self._silence_end_time
        if self._is_remuxed:
            self._output_stream = output.add_stream_from_template(stream)
            # Removes MPEG-TS's packet headers, which the MP4 muxer does by itself only if it does not fragment.
            self._bitstream_filter = av.BitStreamFilterContext("aac_adtstoasc", stream)
        else:
            self._output_stream = output.add_stream("aac", AAC_SAMPLE_RATE, layout=AAC_LAYOUT)
            self._resampler = av.AudioResampler(AAC_SAMPLE_FORMAT, AAC_LAYOUT, AAC_SAMPLE_RATE)
        self._end_time = self._silence_end_time or Fraction(-1)

    def copy_until(self, time: Fraction) -> None:
        """Copy packets until the audio reaches `time` seconds in the output."""
        self._write_silence(min(time, self._silence_end_time))
        write_packet = self._remux_packet if self._is_remuxed else self._transcode_packet
        while self._end_time < time and (packet := next(self._packets, None)) is not None:
            self._end_time = _get_time(packet, packet.duration or 0)
            # Players also skip a damaged audio packet.
            with suppress(av.InvalidDataError):
                write_packet(packet)

    def flush(self) -> None:
        if not self._is_remuxed:
            self._encode_frames(self._resampler.resample(None))
            self._output.mux(self._output_stream.encode(None))

    def _write_silence(self, end_time: Fraction) -> None:
        sample_count = int(end_time * AAC_SAMPLE_RATE) - self._silent_sample_count
        if sample_count <= 0:
            return
        samples = np.zeros((AAC_CHANNEL_COUNT, sample_count), np.float32)
        audio_frame = av.AudioFrame.from_ndarray(samples, AAC_SAMPLE_FORMAT, AAC_LAYOUT)
        audio_frame.sample_rate = AAC_SAMPLE_RATE
        audio_frame.time_base = Fraction(1, AAC_SAMPLE_RATE)
        audio_frame.pts = self._silent_sample_count
        self._silent_sample_count += sample_count
        self._encode_frames([audio_frame])

    def _remux_packet(self, packet: av.Packet) -> None:
        for filtered_packet in self._bitstream_filter.filter(packet):
            filtered_packet.stream = self._output_stream
            self._output.mux(filtered_packet)

    def _transcode_packet(self, packet: av.Packet) -> None:
        for audio_frame in self._input_stream.decode(packet):
            self._encode_frames(self._resampler.resample(audio_frame))

    def _encode_frames(self, audio_frames: list[av.AudioFrame]) -> None:
        for audio_frame in audio_frames:
            self._output.mux(self._output_stream.encode(audio_frame))
