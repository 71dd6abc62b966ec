"""Writes a clip again with new pictures, keeping its sound and each frame's time."""

import math
from collections.abc import Callable, Generator, Iterable
from contextlib import ExitStack, closing
from fractions import Fraction
from itertools import tee
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc
from PIL import Image

from aesfa.errors import AesfaError, cause_of
from aesfa.files import replacing
from aesfa.media.filters import Filters
from aesfa.media.images import WRITE_OPTIONS, Pixels, is_animated
from aesfa.media.video_in import Clip, Frame, is_video
from aesfa.pipeline import ahead


class Format(NamedTuple):
    container: str
    options: dict[str, str]
    video: str
    video_options: dict[str, str]
    sound: str
    sound_encoder: str


H264 = "libx264", {"crf": "20", "preset": "superfast"}, "aac", "aac"
INDEX_FIRST = {"movflags": "+faststart"}
FORMATS = {
    ".mp4": Format("mp4", INDEX_FIRST, *H264),
    ".mov": Format("mov", INDEX_FIRST, *H264),
    ".mkv": Format("matroska", {}, *H264),
    ".webm": Format(
        "webm", {}, "libvpx-vp9", {"crf": "30", "b": "0", "cpu-used": "5", "row-mt": "1"}, "opus", "libopus"
    ),
    ".gif": Format("gif", {}, "gif", {}, "", ""),
}
TICK = Fraction(1, 120_000)  # Every common frame rate is a whole number of these.
SAMPLE_RATE = 48_000
LEAD_IN = 0.08  # Seconds of sound that a decoder needs, unheard, before the start of a trimmed clip.


def check_target(path: Path) -> None:
    suffixes = {**WRITE_OPTIONS, **FORMATS}
    if path.suffix.lower() not in suffixes:
        raise AesfaError(f"{path}: an output's name must end in one of {', '.join(suffixes)}")


def makes_video(source: Path, target: Path) -> bool:
    """The target's suffix decides, but for GIF, which can be either."""
    check_target(target)
    suffix = target.suffix.lower()
    return suffix in FORMATS and (suffix not in WRITE_OPTIONS or is_video(source) or is_animated(source))


def rewrite(
    clip: Clip,
    target: Path,
    repaint: Callable[[Iterable[Pixels]], Generator[Pixels]],
    progress: Callable[[int, int], object],
) -> None:
    """Decoding, painting and encoding overlap, a few frames at a time, so memory does not grow with length."""
    form = FORMATS[target.suffix.lower()]
    with clip.open() as source, replacing(target) as partial:
        try:
            with av.open(f"file:{partial}", "w", form.container, container_options=form.options) as output:
                pictures = (GifTrack if form.video == "gif" else PictureTrack)(output, form, clip)
                # Phones add spatial sound that only they can decode, beside an ordinary track.
                heard = [stream for stream in source.streams.audio if stream.codec_context and form.sound]
                sounds = {stream.index: SoundTrack(output, form, clip, stream) for stream in heard}
                with ExitStack() as stack:
                    items, again = tee(stack.enter_context(closing(ahead(clip.read(source, heard)))))
                    painted, done = repaint(item.pixels for item in again if isinstance(item, Frame)), 0
                    stack.callback(painted.close)
                    for item in items:
                        if isinstance(item, Frame):
                            pictures.write(item._replace(pixels=next(painted)))
                            done += 1
                            progress(done, max(done, clip.frame_count))
                        else:
                            sounds[item.stream_index].write(item)
                pictures.encode(None)
                for sound in sounds.values():
                    sound.finish()
        except av.FFmpegError as error:
            raise AesfaError(f"{target}: cannot be made from {clip.path} ({cause_of(error)})") from error


class PictureTrack:
    def __init__(self, output: OutputContainer, form: Format, clip: Clip) -> None:
        self.output, self.latest = output, -1
        self.durations: dict[int | None, int] = {}
        self.stream = cast(av.VideoStream, output.add_stream(form.video, clip.rate, form.video_options, time_base=TICK))
        codec = self.stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.time_base = clip.width, clip.height, "yuv420p", TICK
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        codec.max_b_frames = 0  # Reordered frames make MP4 misstate the length when the frame rate varies.
        self.to_yuv = Filters[av.VideoFrame](
            lambda _: [
                ("scale", "out_color_matrix=bt709:out_range=tv:flags=accurate_rnd+bicubic"),
                ("format", "yuv420p"),
            ]
        )

    def write(self, frame: Frame) -> None:
        rgb = av.VideoFrame.from_ndarray(frame.pixels, "rgb24")
        rgb.pts = self.latest = max(round(frame.time / TICK), self.latest + 1)
        rgb.time_base = TICK
        self.durations[rgb.pts] = round(frame.duration / TICK)
        for yuv in self.to_yuv(rgb):
            self.encode(yuv)

    def encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            packet.duration = self.durations.pop(packet.pts, 0)
            self.output.mux(packet)


class GifTrack:
    """Each frame has its own palette. Browsers slow a GIF of over 50 frames a second, so such a clip is thinned."""

    TICK = Fraction(1, 100)

    def __init__(self, output: OutputContainer, form: Format, clip: Clip) -> None:
        self.output, self.latest, self.duration = output, -2, 0
        self.stream = cast(av.VideoStream, output.add_stream(form.video, time_base=self.TICK))
        codec = self.stream.codec_context
        codec.width, codec.height, codec.pix_fmt, codec.time_base = clip.width, clip.height, "pal8", self.TICK

    def write(self, frame: Frame) -> None:
        time = round(frame.time / self.TICK)
        if time < self.latest + 2:
            return
        image = Image.fromarray(frame.pixels).quantize(256, Image.Quantize.MEDIANCUT)
        palette = np.full((256, 4), 255, np.uint8)  # Alpha first.
        colours = np.reshape(image.getpalette() or [], (-1, 3))
        palette[: len(colours), 1:] = colours
        indexed = av.VideoFrame.from_ndarray((np.asarray(image), palette), "pal8")  # type: ignore[arg-type]
        indexed.pts, indexed.time_base = time, self.TICK
        self.latest, self.duration = time, max(2, round(frame.duration / self.TICK))
        self.encode(indexed)

    def encode(self, frame: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(frame):
            packet.duration = self.duration
            self.output.mux(packet)


class SoundTrack:
    """Copied if it is already in the container's own codec, and otherwise converted to that."""

    def __init__(self, output: OutputContainer, form: Format, clip: Clip, source: av.AudioStream) -> None:
        self.output, self.source, self.start = output, source, round(clip.start / source.time_base)
        self.earliest, self.length = -LEAD_IN if clip.skipped else -math.inf, clip.length
        self.copied = source.codec_context.codec.canonical_name == form.sound
        if self.copied:
            self.stream = output.add_stream_from_template(source)
        else:
            layout = {1: "mono", 6: "5.1"}.get(source.codec_context.channels, "stereo")
            self.stream = cast(av.AudioStream, output.add_stream(form.sound_encoder, SAMPLE_RATE, layout=layout))
            codec = self.stream.codec_context
            codec.bit_rate = 96_000 * codec.channels
            # `async` fills gaps in the timestamps with silence, which keeps the sound in step.
            chain = [("aresample", f"{SAMPLE_RATE}:async=1"), ("aformat", f"channel_layouts={layout}")]
            if clip.skipped:
                chain.append(("atrim", "start=0"))
            if clip.length < math.inf:
                chain.append(("atrim", f"end={float(clip.length):f}"))
            self.convert = Filters[av.AudioFrame](lambda _: chain)
        if source.language:
            self.stream.metadata["language"] = source.language

    def write(self, packet: av.Packet) -> None:
        if packet.pts is not None:
            packet.pts = packet.dts = packet.pts - self.start
            if (
                not self.earliest - (packet.duration or 0) * packet.time_base
                < packet.pts * packet.time_base
                < self.length
            ):
                return
        if not self.copied:
            for frame in self.source.decode(packet):
                self.encode(frame)
        elif packet.size:
            packet.stream = self.stream
            self.output.mux(packet)

    def encode(self, frame: av.AudioFrame | None) -> None:
        for converted in self.convert(frame):
            self.output.mux(self.stream.encode(converted))

    def finish(self) -> None:
        if not self.copied:
            self.encode(None)
            self.output.mux(self.stream.encode(None))
