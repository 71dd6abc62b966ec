"""Pictures and clips for the tests, and ways to compare them."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageOps

from aesfa.gallery import ASSETS

PHOTO = ASSETS / "photos" / "cincinnati_bridge.jpg"
PAINTING = ASSETS / "styles" / "van_gogh_starry_night.jpg"
OTHER_PAINTING = ASSETS / "styles" / "van_gogh_night_cafe.jpg"

MILLISECOND = Fraction(1, 1000)
BEEP_AT = 0.5


def picture(width, height, source=PHOTO):
    with Image.open(source) as image:
        return Image.fromarray(np.array(ImageOps.fit(image.convert("RGB"), (width, height), Image.LANCZOS)))


def pixels(path):
    with Image.open(path) as image:
        return np.array(image)


def psnr(a, b):
    a, b = np.asarray(a, float), np.asarray(b, float)
    assert a.shape == b.shape
    return 10 * np.log10(255**2 / max(np.mean((a - b) ** 2), 1e-10))


def write_clip(
    path, frames=None, *, times=None, codec="libx264", sounds=(), start=0, options=None, setup=None, convert=None
):
    """A second of video, with a beep at `BEEP_AT` in each of `sounds`: (codec, sample rate). Times are in ms."""
    times = range(0, 1000, 100) if times is None else times
    frames = [np.array(picture(64, 48))] * len(times) if frames is None else frames
    with av.open(str(path), "w", container_options=options) as output:
        video = output.add_stream(codec, 10, {"crf": "4"}, time_base=MILLISECOND)
        context = video.codec_context
        context.height, context.width = frames[0].shape[:2]
        context.pix_fmt, context.time_base, context.max_b_frames = "yuv444p", MILLISECOND, 0
        if setup:
            setup(video)
        tracks = [output.add_stream(name, rate, {"strict": "-2"}, layout="stereo") for name, rate in sounds]
        for rgb, time in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24").reformat(format=context.pix_fmt, **convert or {})
            frame.pts, frame.time_base = start + time, MILLISECOND
            output.mux(video.encode(frame))
        output.mux(video.encode())
        for track, (_, rate) in zip(tracks, sounds, strict=True):
            seconds = np.arange(rate) / rate
            wave = 0.5 * np.sin(2 * np.pi * 880 * seconds) * (seconds >= BEEP_AT)
            frame = av.AudioFrame.from_ndarray(np.float32([wave, wave]), "fltp", "stereo")
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), start * rate // 1000
            output.mux(track.encode(frame))
            output.mux(track.encode())
    return path


def frames_of(path):
    """Times in seconds, and RGB arrays."""
    with av.open(str(path)) as clip:
        frames = list(clip.decode(video=0))
    return [frame.time for frame in frames], [frame.to_ndarray(format="rgb24") for frame in frames]


def beeps_of(path):
    """For each sound track: its codec, and when it first gets loud."""

    def beep(index):
        with av.open(str(path)) as clip:
            for frame in clip.decode(audio=index):
                loud = np.flatnonzero(np.abs(frame.to_ndarray()[0]) > 0.2)
                if len(loud):
                    name = clip.streams.audio[index].codec_context.codec.canonical_name
                    return name, frame.time + loud[0] / frame.sample_rate
        return None

    with av.open(str(path)) as clip:
        return [beep(index) for index in range(len(clip.streams.audio))]
