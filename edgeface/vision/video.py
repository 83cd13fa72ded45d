"""Frames from a video file."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from edgeface.errors import EdgefaceError
from edgeface.vision.face import Image
from edgeface.vision.images import VIDEO_SUFFIXES as VIDEO_SUFFIXES

USUAL_FPS = 25.0
MAX_FRAME_PIXELS = 4096 * 2304  # a decoder holds many frames at once
# FFmpeg decodes while it probes a file, so it has to know the limit before we know the size.
DECODER_LIMITS = {"max_pixels": str(MAX_FRAME_PIXELS)}


def is_video(path: Path) -> bool:
    if path.suffix.lower() == ".gif" and path.is_file():
        return len(list(islice(video_frames(path), 2))) > 1
    return path.suffix.lower() in VIDEO_SUFFIXES


def video_frames(path: Path) -> Iterator[tuple[float, Image]]:
    """Each frame, upright, with its time in seconds from the start. Damage ends them early."""
    import av

    seconds, start, rotation = None, None, 0
    try:
        with path.open("rb") as file:
            # Without its name, which could pass for a URL or not be UTF-8.
            content = SimpleNamespace(read=file.read, seek=file.seek, tell=file.tell)
            options = DECODER_LIMITS | {"protocol_whitelist": "none"}
            with av.open(content, "r", options=options) as container:
                for stream in container.streams.video[:1]:
                    if stream.codec_context is None:
                        break
                    stream.codec_context.thread_count = 2  # each holds frames of its own
                    stream.codec_context.options = {**DECODER_LIMITS}
                    for frame in container.decode(stream):
                        start = frame.time or 0 if start is None else start
                        stamped = (frame.time or 0) - start
                        if seconds is not None and stamped <= seconds:
                            stamped = seconds + 1 / USUAL_FPS
                        seconds, rotation = stamped, frame.rotation or rotation
                        image = np.rot90(frame.to_ndarray(format="bgr24"), round(rotation / 90))
                        yield seconds, np.ascontiguousarray(image)
    except av.FFmpegError:
        pass
    except OSError as error:
        raise EdgefaceError(f"Cannot read {path}: {error.strerror}.") from None
    if seconds is None:
        raise EdgefaceError(f"{path} cannot be read as a video of 4K or less. Convert it to MP4.")
