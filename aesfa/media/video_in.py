"""Video as people record it comes in; upright RGB frames, each at its own time, go out."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from numbers import Real
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorTrc

from aesfa.errors import AesfaError, cause_of
from aesfa.files import require_file
from aesfa.media.filters import Filters
from aesfa.media.images import Pixels, check_size, is_image, output_size

SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".3gp", ".wmv", ".ogv"}
# Self-contained formats only: a playlist could make FFmpeg read other files, or fetch URLs.
OPEN_OPTIONS = {"format_whitelist": "mov,matroska,avi,gif,mpeg,mpegts,asf,flv,ogg", "protocol_whitelist": "file"}
MISSING_SECONDS = 0.3  # A file that ends earlier than its header says, by more than this, is cut off.
UNTAGGED = 2
INDEXED = ("mov", "matroska")  # Only these can be relied on to seek to a key frame.
INTERLEAVING = 3  # Sound lies within this many seconds of its pictures in a file.


class Frame(NamedTuple):
    pixels: Pixels
    time: Fraction
    duration: Fraction


def is_video(path: Path) -> bool:
    """Whether a file is meant as a video. A picture is one by its content, whatever its name."""
    return path.suffix.lower() in SUFFIXES and not is_image(path)


class Clip:
    """A video file that has been checked from end to end, or the part of it from `start` to `end` in seconds.

    `size` is the short side of the frames that it gives. Their times count from the start of the part.
    """

    width: int
    height: int
    frame_count: int
    start: Fraction
    """The file's own time at which the part starts."""
    skipped: Fraction
    length: Fraction | float
    """Infinite, unless the part ends before the file does."""
    transposed: int
    flips: tuple[int, ...]

    def __init__(self, path: Path, size: int | None = None, start: float = 0, end: float | None = None) -> None:
        require_file(path)
        self.path = path
        with self.open() as container:
            stream = self.video_of(container)
            self.rate = stream.guessed_rate or Fraction(25)
            stated_size = stream.codec_context.width, stream.codec_context.height
            if all(stated_size):  # Before decoding a frame of that size.
                check_size(*stated_size, path)
            times, origin, last = self.survey(container, stream)
        self.seconds = float(last - origin)
        if not (isinstance(start, Real) and start >= 0 and (end is None or (isinstance(end, Real) and end > start))):
            raise AesfaError(f"the start must be 0 or more seconds, and before the end, not {start} to {end}")
        if start and start >= self.seconds:
            raise AesfaError(f"{path}: lasts {self.seconds:.1f} seconds, so it cannot start at {start:g}")
        self.skipped = exactly(start)
        self.start = origin + self.skipped
        self.length = exactly(end) - self.skipped if end is not None and end < self.seconds else math.inf
        begun = np.sort(times) - float(self.start)
        self.frame_count = int((begun < self.length - 1e-6).sum() - max(0, (begun < 1e-6).sum() - 1))
        with self.open() as container:
            stream = self.video_of(container)
            first = next(container.decode(stream), None)
            if first is None:
                raise AesfaError(f"{path}: the video has no frames")
            check_size(first.width, first.height, path)
            self.transposed, self.flips = orientation(first)
            width, height = max(1, round(first.width * (stream.sample_aspect_ratio or 1))), first.height
        shown = (height, width) if self.transposed else (width, height)
        # 4:2:0 video, the only kind that plays everywhere, has even sides.
        self.width, self.height = (side + side % 2 for side in output_size(*shown, size))

    @contextmanager
    def open(self) -> Iterator[InputContainer]:
        try:
            with av.open(f"file:{self.path}", options=OPEN_OPTIONS) as container:
                yield container
        except av.FFmpegError as error:
            raise self.unreadable(error) from error

    def unreadable(self, error: av.FFmpegError) -> AesfaError:
        return AesfaError(f"{self.path}: not a video, or one that is cut off or damaged ({cause_of(error)})")

    def video_of(self, container: InputContainer) -> av.VideoStream:
        for stream in container.streams.video:
            if not stream.disposition & av.stream.Disposition.attached_pic and stream.codec_context:
                return stream
        raise AesfaError(f"{self.path}: holds no video that can be decoded")

    def survey(self, container: InputContainer, stream: av.VideoStream) -> tuple[list[float], Fraction, Fraction]:
        """Each frame's time, and when the file starts and ends. Headers lie or are silent, and packets read quickly."""
        times: list[float] = []
        end, torn = Fraction(0), False
        start: Fraction | None = None
        for packet in container.demux():
            if packet.size:
                time = (packet.pts or packet.dts or 0) * packet.time_base
                if packet.stream is stream and not packet.is_discard:
                    times.append(float(time if packet.pts is None else packet.pts * packet.time_base))
                end = max(end, time + (packet.duration * packet.time_base if packet.duration else 1 / self.rate))
                if packet.pts is not None and isinstance(packet.stream, av.VideoStream | av.AudioStream):
                    time = packet.pts * packet.time_base
                    start = time if start is None else min(start, time)
                torn = packet.is_corrupt
        if container.format.name == "gif":  # It states no length, but has a closing mark.
            torn = not self.path.read_bytes().rstrip(b"\0\r\n").endswith(b";")
        promised = (container.duration or 0) / av.time_base
        if torn or end < promised - MISSING_SECONDS:
            raise AesfaError(f"{self.path}: the video is cut off after {float(end):.1f} seconds")
        return times, max(start or Fraction(0), Fraction(0)), end  # What lies before zero is not meant to be played.

    def first_frame(self) -> Pixels:
        with self.open() as container:
            return next(item.pixels for item in self.read(container, []) if isinstance(item, Frame))

    def read(self, container: InputContainer, sound: list[av.AudioStream]) -> Iterator[Frame | av.Packet]:
        """Frames in order, among the packets of the `sound` streams as the file interleaves them."""
        size = (self.height, self.width) if self.transposed else (self.width, self.height)
        to_rgb, shown = Filters(lambda frame: rgb_filters(frame, *size)), 0
        try:
            for item in self.decoded(container, sound):
                if isinstance(item, av.Packet):
                    yield item
                    continue
                decoded, time, duration = item
                for frame in to_rgb(decoded):
                    pixels = np.flip(frame.to_ndarray().swapaxes(0, self.transposed), self.flips)
                    shown += 1
                    yield Frame(pixels, time, min(duration, self.length - time))  # type: ignore[arg-type]
        except av.FFmpegError as error:
            raise self.unreadable(error) from error
        if not shown:
            raise AesfaError(f"{self.path}: has no frames in that part")

    def decoded(
        self, container: InputContainer, sound: list[av.AudioStream]
    ) -> Iterator[tuple[av.VideoFrame, Fraction, Fraction] | av.Packet]:
        stream = self.video_of(container)
        stream.codec_context.thread_type = "AUTO"
        if self.skipped > INTERLEAVING and container.format.name.startswith(INDEXED):
            container.seek(round((self.start - INTERLEAVING) * av.time_base))
        due, opening = -self.skipped, None
        for packet in container.demux(stream, *sound):
            if packet.stream is not stream:
                yield packet
                continue
            for frame in stream.decode(packet):
                time = due if frame.pts is None else frame.pts * frame.time_base - self.start
                duration = frame.duration * frame.time_base or 1 / self.rate
                due = time + duration
                if self.skipped and time <= 0:  # The last of these is on the screen when the part starts.
                    opening = frame
                    continue
                if opening is not None:
                    yield opening, Fraction(0), time
                    opening = None
                if time > self.length + INTERLEAVING * bool(sound):
                    return
                if time < self.length:
                    yield frame, time, duration
        if opening is not None:
            yield opening, Fraction(0), max(due, 1 / self.rate)


def exactly(seconds: float) -> Fraction:
    """0.3 as three tenths, which a frame's time can equal."""
    return Fraction(round(seconds * 10**6), 10**6)


def orientation(frame: av.VideoFrame) -> tuple[int, tuple[int, ...]]:
    """What a phone's display matrix asks for: whether to swap the axes, and which to flip after that."""
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return 0, ()
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5]
    transposed = abs(b) > abs(a)
    signs = (b, c) if transposed else (d, a)
    return int(transposed), tuple(axis for axis, sign in enumerate(signs) if sign < 0)


def rgb_filters(frame: av.VideoFrame, width: int, height: int) -> list[tuple[str, str]]:
    scale = f"{width}:{height}:flags=bicubic+accurate_rnd+full_chroma_int"
    if frame.colorspace == UNTAGGED:  # Players guess by size.
        scale += f":in_color_matrix={'bt709' if frame.width >= 1280 or frame.height > 576 else 'bt601'}"
    if frame.color_trc in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67):
        scale += ":out_transfer=bt709:out_primaries=bt709:intent=perceptual"
    return [("scale", scale), ("format", "rgb24")]
