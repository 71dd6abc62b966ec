"""Video as people record it comes in; upright RGB frames, each at its own time, go out."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorTrc

from aesfa.errors import AesfaError, cause_of
from aesfa.files import require_file
from aesfa.media.filters import Filters
from aesfa.media.images import Pixels, check_size, output_size

SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".3gp", ".wmv", ".ogv"}
# Self-contained formats only: a playlist could make FFmpeg read other files, or fetch URLs.
OPEN_OPTIONS = {"format_whitelist": "mov,matroska,avi,gif,mpeg,mpegts,asf,flv,ogg", "protocol_whitelist": "file"}
MISSING_SECONDS = 0.3  # A file that ends earlier than its header says, by more than this, is cut off.
UNTAGGED = 2


class Frame(NamedTuple):
    pixels: Pixels
    time: Fraction
    duration: Fraction


class Clip:
    """A video file that has been checked from end to end. `size` is the short side of the frames that it gives."""

    def __init__(self, path: Path, size: int | None = None) -> None:
        require_file(path)
        self.path = path
        with self.open() as container:
            stream = self.video_of(container)
            self.rate = stream.guessed_rate or Fraction(25)
            self.frame_count, self.start = self.survey(container, stream)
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

    def survey(self, container: InputContainer, stream: av.VideoStream) -> tuple[int, Fraction]:
        """The number of frames and the starting time. Headers lie or are silent, and reading packets is quick."""
        count, end, torn = 0, Fraction(0), False
        start: Fraction | None = None
        for packet in container.demux():
            if packet.size:
                count += packet.stream is stream and not packet.is_discard
                duration = packet.duration * packet.time_base if packet.duration else 1 / self.rate
                end = max(end, (packet.pts or packet.dts or 0) * packet.time_base + duration)
                if packet.pts is not None and isinstance(packet.stream, av.VideoStream | av.AudioStream):
                    time = packet.pts * packet.time_base
                    start = time if start is None else min(start, time)
                torn = packet.is_corrupt
        if container.format.name == "gif":  # It states no length, but has a closing mark.
            torn = not self.path.read_bytes().rstrip(b"\0\r\n").endswith(b";")
        promised = (container.duration or 0) / av.time_base
        if torn or end < promised - MISSING_SECONDS:
            raise AesfaError(f"{self.path}: the video is cut off after {float(end):.1f} seconds")
        return count, max(start or Fraction(0), Fraction(0))  # What lies before zero is not meant to be played.

    def read(self, container: InputContainer, sound: list[av.AudioStream]) -> Iterator[Frame | av.Packet]:
        """Frames in order, among the packets of the `sound` streams as the file interleaves them."""
        stream = self.video_of(container)
        stream.codec_context.thread_type = "AUTO"
        size = (self.height, self.width) if self.transposed else (self.width, self.height)
        to_rgb = Filters(lambda frame: rgb_filters(frame, *size))
        due = Fraction(0)
        try:
            for packet in container.demux(stream, *sound):
                if packet.stream is not stream:
                    yield packet
                    continue
                for decoded in stream.decode(packet):
                    time = due if decoded.pts is None else decoded.pts * decoded.time_base - self.start
                    duration = decoded.duration * decoded.time_base or 1 / self.rate
                    due = time + duration
                    for frame in to_rgb(decoded):
                        pixels = frame.to_ndarray()
                        yield Frame(np.flip(pixels.swapaxes(0, self.transposed), self.flips), time, duration)
        except av.FFmpegError as error:
            raise self.unreadable(error) from error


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
