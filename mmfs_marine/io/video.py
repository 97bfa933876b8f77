"""Read video as a player shows it, and write it, through PyAV."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from mmfs_marine.io.durable import replacing
from mmfs_marine.structures import InputError, Pixels

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mts", ".m2ts", ".avi", ".mkv", ".webm", ".mpg", ".mpeg"}
)

# FFmpeg goes by content, so a playlist named .mp4 could otherwise open other files and hosts.
_OPTIONS = {"protocol_whitelist": "file", "format_whitelist": "mov,mpegts,avi,matroska,mpeg"}


@dataclass(frozen=True, eq=False)
class Frame:
    """`number` counts every decoded frame from 0; `time_s` runs from the start of the video."""

    number: int
    time_s: float
    pixels: Pixels


def sample_number(time_s: float, fps: float) -> int:
    """Return which interval of 1/fps seconds holds a time, allowing for its rounding."""
    return math.floor((time_s + 1e-6) * fps)


def duration_s(path: Path) -> float:
    """Return the length that a video declares, or 0 if it declares none or cannot be opened."""
    try:
        with _open(path) as container:
            return _declared_length(container) or (container.duration or 0) / av.time_base
    except InputError:
        return 0.0


def read_frames(path: Path, fps: float, after: int = -1) -> Iterator[Frame]:
    """Yield the first frame of each 1/fps seconds, leaving out frame numbers up to `after`.

    A damaged video yields all that can be decoded and then raises `InputError`.
    """
    with _open(path) as container:
        aspect = container.streams.video[0].sample_aspect_ratio or 1
        last_sample = -1
        for number, (time_s, frame) in enumerate(_timed_frames(container, path)):
            if number == 0:
                width, height, turns = round(frame.width * aspect), frame.height, frame.rotation
            if sample_number(time_s, fps) > last_sample:
                last_sample = sample_number(time_s, fps)
                if number > after:
                    pixels = frame.to_ndarray(width=width, height=height, format="rgb24")
                    upright = np.rot90(pixels, round(turns / 90))
                    yield Frame(number, time_s, np.ascontiguousarray(upright, np.uint8))


def write_video(path: Path, frames: Iterable[Frame]) -> None:
    """Write frames of one size as H.264 in MP4, each at its own time."""
    tick = Fraction(1, 90_000)
    with replacing(path) as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", options={"preset": "veryfast", "bf": "0"})
        encoder = stream.codec_context
        encoder.time_base = tick
        for index, frame in enumerate(frames):
            if index == 0:  # H.264 needs even sides.
                encoder.height, encoder.width = (n + n % 2 for n in frame.pixels.shape[:2])
            picture = av.VideoFrame.from_ndarray(frame.pixels, format="rgb24")
            picture.pts, picture.time_base = round(frame.time_s / tick), tick
            container.mux(stream.encode(picture))
        container.mux(stream.encode())


def _open(path: Path) -> InputContainer:
    try:
        container = av.open(str(path.absolute()), container_options=_OPTIONS)
    except av.FFmpegError as error:
        raise InputError(
            f"{path}: cannot be read as a video ({error.strerror}). Copy it again from the camera."
        ) from error
    if not container.streams.video or container.streams.video[0].codec_context is None:
        container.close()
        raise InputError(f"{path}: holds no video that can be decoded. Convert it to H.264.")
    return container


def _declared_length(container: InputContainer) -> float:
    stream = container.streams.video[0]
    # An AVI's duration is worked out from the size of the file; its frame count is in the header.
    ticks = stream.frames if container.format.name == "avi" else stream.duration
    return float((ticks or 0) * (stream.time_base or 0))


def _timed_frames(container: InputContainer, path: Path) -> Iterator[tuple[float, av.VideoFrame]]:
    """Yield every frame with a time that starts at 0 and always rises."""
    stream = container.streams.video[0]
    tick = stream.time_base or Fraction(1)
    step = 1 / (stream.guessed_rate or Fraction(25))
    # AVI stores no presentation times: the order of decoding gives them, after a fixed delay.
    is_avi = container.format.name == "avi"
    origin = None if is_avi or stream.start_time is None else stream.start_time * tick
    faults: list[Exception | str] = []
    time = end = None
    for frame in _decoded(container, faults):
        stamp = frame.dts if is_avi else frame.pts
        expected = Fraction(0) if time is None else time + step
        if stamp is None:
            time = expected
        else:
            # Recordings that were joined end to end start their clocks again.
            if origin is None or (time is not None and stamp * tick - origin <= time):
                origin = stamp * tick - expected
            time = max(stamp * tick - origin, Fraction(0))
        end = time + max(step, (frame.duration or 0) * tick)
        yield round(float(time), 6), frame
    if end is None:
        raise InputError(f"{path}: holds no frame that can be decoded. Copy it again.")
    length = _declared_length(container)
    if end < length - 1:
        faults.append(f"it should last {length:.1f} s")
    if faults:
        cause = faults[0]
        raise InputError(
            f"{path}: damaged ({getattr(cause, 'strerror', cause)}). What could be read, up to "
            f"{float(end):.1f} s, is kept. Copy it again from the camera."
        ) from (cause if isinstance(cause, Exception) else None)


def _decoded(container: InputContainer, faults: list[Exception | str]) -> Iterator[av.VideoFrame]:
    """Decode past broken packets, noting each kind of fault in `faults`."""
    stream = container.streams.video[0]
    stream.codec_context.thread_type = "AUTO"
    corrupt = False
    try:
        for packet in container.demux(stream):
            corrupt |= packet.is_corrupt
            try:
                frames = packet.decode()
            except av.FFmpegError:
                corrupt = True
                continue
            corrupt |= any(frame.is_corrupt for frame in frames)
            yield from frames
    except av.FFmpegError as error:
        faults.append(error)
    if corrupt:
        faults.append("some frames are broken")
