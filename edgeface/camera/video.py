"""Video streams and files, through FFmpeg, without any frame that a loss has touched.

A decoder hides a loss with parts of older pictures, and builds each later frame on the result.
So after a loss there is no frame until the next key frame.
"""

import logging
import re
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeAlias

import av
import av.logging
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType, VideoFrame

from edgeface.camera.frame import (
    MAX_PIXELS,
    CameraError,
    Dropped,
    Feed,
    Frame,
    Shot,
    Size,
    reduction,
)
from edgeface.camera.jpeg import jpeg_shot
from edgeface.camera.options import CameraOptions
from edgeface.camera.timing import StreamClock, dated

LEAP_S, LEAP_FRAMES = 0.4, 5  # stamps that leap by both have passed over frames
STEADY_FRAMES = 5

# FFmpeg tells of some losses in its log alone. Its lines can hold passwords: never show them.
logging.getLogger("libav").setLevel(logging.CRITICAL + 1)
av.logging.set_level(av.logging.DEBUG + 8)  # 'trace', which has a camera's RTSP headers
av.logging.set_skip_repeated(False)
_LOST_PACKETS = re.compile(r"RTP: missed|bad cseq|Continuity check failed|Packet corrupt")
_LOST_FRAMES = re.compile(r"Frame num gap|Could not find ref")
# Not every complaint is a loss: many cameras send malformed notes beside whole pictures.
_LOST_DATA = re.compile(
    r"CABAC_MAX_BIN|outside the valid range|slice_header error|undecodable NALU: [12]?\d\b"
)
# The H.265 decoder reads past the end of a slice that was cut short. These bytes make it object.
_TRIPWIRE = b"\xff" * 2048
_NAL_START = b"\0\0\1"

Packet: TypeAlias = "av.Packet[Any]"
Log = list[tuple[int, str, str]]  # level, part of FFmpeg, text
Stamped = Iterator[tuple[float | None, Shot | Dropped]]  # with the stream's stamp, in seconds


def live_feed(container: InputContainer, options: CameraOptions) -> Feed:
    """Ends when the stream does, or fails."""
    clock = StreamClock()
    for stamp, shot in _shots(container, options, is_live=True):
        if isinstance(shot, Dropped):
            yield shot
        elif (captured := clock.captured(stamp or 0, time.monotonic())) is None:
            yield None
        else:
            yield replace(shot, captured=captured)


def http_feed(body: Any, options: CameraOptions) -> Feed:
    """Video in an HTTP response, which may not send FFmpeg anywhere else."""
    stream = SimpleNamespace(read=body.read1)
    try:
        with av.logging.Capture():
            container = av.open(
                stream, "r", options={"format_whitelist": "flv,mpegts,mp4,matroska"}
            )
    except av.FFmpegError:
        raise CameraError(
            "The camera's video is of a kind that edgeface lacks. Use RTSP."
        ) from None
    with container:
        yield from live_feed(container, options)


def file_shots(path: Path, options: CameraOptions) -> Stamped:
    try:
        with av.logging.Capture():  # an absolute path cannot be taken for a URL
            container = av.open(str(path.absolute()), options={"max_pixels": str(MAX_PIXELS)})
    except av.FFmpegError:
        raise CameraError(f"{path} cannot be read as a video.") from None
    with container:
        yield from _shots(container, options, is_live=False)


def uncompressed_feed(device: str, layout: str, size: Size) -> Feed:
    """A USB camera without MJPG. FFmpeg empties a frame that is short, or that the driver marks."""
    settings = {"input_format": layout, "video_size": f"{size[0]}x{size[1]}"}
    with suppress(av.FFmpegError), av.open(device, format="v4l2", options=settings) as container:
        stream = container.streams.video[0]
        for packet in container.demux(stream):
            if not packet.size:
                yield Dropped.DAMAGED
                continue
            now = time.monotonic()
            captured = dated(now, now - (packet.pts or 0) / 1e6)
            for picture in stream.decode(packet):
                yield Shot(captured, partial(_converted, picture), bytes(packet))


def _shots(container: InputContainer, options: CameraOptions, is_live: bool) -> Stamped:
    if not container.streams.video:
        raise CameraError("The stream has no video that edgeface can read. Choose H.264 or MJPEG.")
    stream = container.streams.video[0]
    if stream.codec_context is None:
        raise CameraError("The stream's codec is one that edgeface lacks. Choose H.264 or MJPEG.")
    if stream.codec_context.width:  # refused before it is decoded, where the header tells
        reduction((stream.codec_context.width, stream.codec_context.height), options)
    decoder, suspects = _Decoder(stream.codec_context, is_live), 0
    packets = container.demux(stream)
    while True:
        packet = None
        with av.logging.Capture() as log, suppress(av.FFmpegError):
            packet = next(packets, None)
        if packet is None:
            return
        # A frame comes out once the next one has begun, so a loss may belong to either.
        suspects = 2 if _tells(log, _LOST_PACKETS) else max(suspects - 1, packet.is_corrupt)
        if suspects:
            yield None, decoder.lose()
        elif stream.codec_context.name != "mjpeg":
            for picture in decoder.decode(packet):
                if isinstance(picture, Dropped):
                    yield None, picture
                else:
                    reduction((picture.width, picture.height), options)
                    yield picture.time, decoder.shot(picture)
        elif packet.size:
            stamp = None if packet.pts is None else float(packet.pts * packet.time_base)
            yield stamp, jpeg_shot(bytes(packet), 0, options)


class _Decoder:
    def __init__(self, codec: Any, is_live: bool) -> None:
        self._is_live = is_live  # a file's frames may last as long as they like
        self._codec = _on_one_thread(codec)
        self._rotation = 0  # as a phone notes it in a file
        self._waiting: Dropped | None = Dropped.BEFORE_KEY_FRAME
        self._stamps: deque[float] = deque(maxlen=3)
        self._slices: deque[int] = deque(maxlen=STEADY_FRAMES)
        self._follows_predicted = False

    def lose(self) -> Dropped:
        if self._waiting is None:
            self._codec.flush_buffers()
            if self._codec.name == "h264":  # even flushed, it spoils the next key frame
                used, self._codec = self._codec, _on_one_thread(av.CodecContext.create("h264", "r"))
                self._codec.extradata = used.extradata
        self._waiting = Dropped.DAMAGED
        return self._waiting

    def decode(self, packet: Packet) -> list[VideoFrame] | list[Dropped]:
        if self._is_live and self._leaps(packet) and not packet.is_keyframe:
            return [self.lose()]
        if self._waiting and not packet.is_keyframe:
            return [self._waiting] if packet.size else []
        joins, self._waiting = self._waiting, None
        # A file whose settings begin with 1 gives each slice's length, which shows a cut.
        if self._codec.name == "hevc" and (self._codec.extradata or b"")[:1] != b"\1":
            packet, slices = _with_tripwires(packet)
            if self._lacks_slices(slices):
                return [self.lose()]
        with av.logging.Capture() as log:
            try:
                pictures = self._codec.decode(packet)
            except av.FFmpegError:
                return [self.lose()]
        is_corrupt = _tells(log, _LOST_DATA) or any(each.is_corrupt for each in pictures)
        if is_corrupt or (not joins and _tells(log, _LOST_FRAMES)):
            return [self.lose()]
        return pictures

    def shot(self, picture: VideoFrame) -> Shot:
        predicted = picture.pict_type in (PictureType.P, PictureType.B)
        is_key = self._follows_predicted and not predicted
        self._follows_predicted = predicted
        self._rotation = picture.rotation or self._rotation
        return Shot(0, partial(_converted, picture, predicted, self._rotation), is_key=is_key)

    def _leaps(self, packet: Packet) -> bool:
        """A relay numbers its packets afresh, and frame numbers come round every 16 frames."""
        if packet.dts is not None:
            self._stamps.append(float(packet.dts * packet.time_base))
            if len(self._stamps) == self._stamps.maxlen:
                first, second, third = self._stamps
                usual, last = second - first, third - second
                return usual > 0 and last > max(LEAP_S, LEAP_FRAMES * usual)
        return False

    def _lacks_slices(self, slices: int) -> bool:
        """Where an H.265 slice is missing, the decoder leaves an old picture without a word."""
        usual = max(self._slices, default=0)
        if self._slices.count(usual) == STEADY_FRAMES and 0 < slices < usual:
            return True
        self._slices.append(slices)
        return False


def _on_one_thread(codec: Any) -> Any:
    codec.thread_count = 1  # each further thread holds one more frame back
    return codec


def _with_tripwires(packet: Packet) -> tuple[Packet, int]:
    """Also the number of slices."""
    units = [unit.rstrip(b"\0") for unit in bytes(packet).split(_NAL_START)]
    is_slice = [bool(unit) and unit[0] >> 1 < 32 for unit in units]
    wired: Packet = av.Packet(
        _NAL_START.join(u + _TRIPWIRE * s for u, s in zip(units, is_slice, strict=True))
    )
    wired.pts, wired.dts, wired.time_base = packet.pts, packet.dts, packet.time_base
    return wired, sum(is_slice)


def _converted(picture: VideoFrame, predicted: bool = False, rotation: int = 0) -> Frame:
    with av.logging.Capture():
        image = picture.to_ndarray(format="bgr24", threads=1)
    return Frame(
        np.ascontiguousarray(np.rot90(image, round(rotation / 90))), 0, predicted=predicted
    )


def _tells(log: Log, what: re.Pattern[str]) -> bool:
    return any(what.search(text) for _, _, text in log)
