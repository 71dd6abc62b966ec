import threading
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageSequence
from samples import BEEP_AT, beeps_of, frames_of, picture, pixels, psnr, write_clip

from aesfa.media.video_in import Clip
from aesfa.media.video_out import rewrite

SCENE = np.array(picture(64, 48))
TENTHS = pytest.approx(np.arange(10) / 10, abs=0.002)


def unpainted(source, size=None, suffix=".mp4", **part):
    """Through the reader and the writer alone, so that colours and shapes can be compared."""
    target = Path(source).with_name(f"through{suffix}")
    rewrite(Clip(Path(source), size, **part), target, lambda frames: frames, lambda *_: None)
    return frames_of(target)


def test_a_clip_is_painted_and_plays_everywhere(cli, live):
    write_clip("Été: 100% 1.MP4", [np.array(picture(160, 120))] * 10)
    assert cli("Été: 100% 1.MP4", "-o", "a:b.mp4") == (0, [])
    times, frames = frames_of("./a:b.mp4")
    expected = live.stylize(frames_of("./Été: 100% 1.MP4")[1][0], live.encode_style("painting.png", size=64))
    assert times == TENTHS
    assert psnr(frames[-1], expected) > 26
    with av.open("./a:b.mp4") as clip:
        codec = clip.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.colorspace, clip.duration) == ("h264", "yuv420p", 1, 1_000_000)
        assert not clip.streams.audio
    data = Path("a:b.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


@pytest.mark.parametrize(
    ("source", "sounds", "target"),
    [
        ("in.mp4", [("aac", 44100)], "out.mp4"),
        ("in.mp4", [("aac", 44100)], "out.webm"),
        ("in.mp4", [("libmp3lame", 16000)], "out.mov"),
        ("in.mkv", [("libopus", 48000)], "out.mp4"),
        ("in.mkv", [("libopus", 48000)], "out.webm"),
        ("in.mkv", [("vorbis", 44100)], "out.mp4"),
        ("in.mov", [("pcm_s16le", 37123)], "out.mp4"),
        ("in.mts", [("aac", 48000)], "out.mp4"),
        ("in.mp4", [("aac", 48000), ("libmp3lame", 44100)], "out.mkv"),
    ],
)
@pytest.mark.parametrize("start", [0, 5000])
def test_sound_is_kept_in_step(model, style, tmp_path, source, sounds, target, start):
    model.stylize_file(write_clip(tmp_path / source, sounds=sounds, start=start), tmp_path / target, style)
    times, _ = frames_of(tmp_path / target)
    assert times[0] < 0.08
    assert np.subtract(times, times[0]) == TENTHS
    expected = "opus" if target.endswith("webm") else "aac", pytest.approx(times[0] + BEEP_AT, abs=0.015)
    assert beeps_of(tmp_path / target) == [expected] * len(sounds)


@pytest.mark.parametrize(
    ("source", "sound", "suffix"),
    [
        ("in.mp4", ("aac", 44100), ".mp4"),
        ("in.mp4", ("aac", 44100), ".mkv"),
        ("in.mp4", ("libmp3lame", 16000), ".mp4"),
        ("in.mkv", ("libopus", 48000), ".mp4"),
        ("in.mkv", ("libopus", 48000), ".webm"),
        ("in.mkv", ("vorbis", 44100), ".mp4"),
        ("in.mov", ("pcm_s16le", 37123), ".mp4"),
    ],
)
def test_sound_is_in_step_after_trimming(tmp_path, source, sound, suffix):
    times, _ = unpainted(write_clip(tmp_path / source, sounds=[sound]), suffix=suffix, start=0.3, end=0.8)
    assert len(times) == 5 and times[0] < 0.11
    ((_, beep),) = beeps_of(tmp_path / f"through{suffix}")
    assert beep - times[0] == pytest.approx(BEEP_AT - 0.3, abs=0.015)
    with av.open(tmp_path / f"through{suffix}") as clip:
        assert clip.duration / 1e6 - times[0] == pytest.approx(0.5, abs=0.08)


@given(start=st.integers(0, 7999), length=st.integers(1, 3000), suffix=st.sampled_from(["mp4", "mkv", "mts"]))
def test_a_trimmed_clip_shows_what_a_player_would(tmp_path_factory, start, length, suffix):
    times = range(0, 8000, 500)
    frames = [np.full((16, 16, 3), 15 * index, np.uint8) for index in range(16)]
    source = write_clip(tmp_path_factory.mktemp("v") / f"in.{suffix}", frames, times=times, setup=short_groups)
    start = min(start, 7500)
    part = {"start": start / 1000, "end": (start + length) / 1000}
    wanted = [(index, max(0, t - start)) for index, t in enumerate(times) if start - 500 < t < start + length]
    found, shown = unpainted(source, **part)
    assert [(round(frame.mean() / 15), round(1000 * t)) for frame, t in zip(shown, found, strict=True)] == wanted
    assert Clip(source, **part).frame_count == len(wanted)


def short_groups(video):
    video.codec_context.gop_size = 3


def test_one_frame_as_a_preview_and_a_start_past_the_end(cli, live):
    write_clip("in.mp4", [np.roll(SCENE, 6 * index, 1) for index in range(10)])
    assert cli("in.mp4", "-o", "frame.png", "--start", 0.55) == (0, [])
    wanted = live.stylize(Clip(Path("in.mp4"), start=0.5).first_frame(), live.encode_style("painting.png", size=64))
    assert np.array_equal(pixels("frame.png"), wanted)
    assert cli("in.mp4", "-o", "a.mp4", "--start", 3) == (
        1,
        ["aesfa: in.mp4: lasts 1.0 seconds, so it cannot start at 3"],
    )


def test_gif_output(tmp_path):
    frames = [SCENE, 255 - SCENE, SCENE[::-1].copy(), SCENE]
    unpainted(write_clip(tmp_path / "in.mp4", frames, times=[0, 100, 105, 400], sounds=[("aac", 44100)]), suffix=".gif")
    with Image.open(tmp_path / "through.gif") as gif:
        shown = [(frame.info["duration"], frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]
    assert [duration for duration, _ in shown[:2]] == [100, 300]
    assert min(psnr(a, frames[index]) for (_, a), index in zip(shown, (0, 1, 3), strict=True)) > 28


def test_cover_art_is_not_the_video(tmp_path):
    with av.open(write_clip(tmp_path / "plain.mp4")) as plain, av.open(tmp_path / "in.mp4", "w") as output:
        cover = output.add_stream("mjpeg", width=32, height=32, pix_fmt="yuvj420p")
        cover.disposition = av.stream.Disposition.attached_pic.value
        video = output.add_stream_from_template(plain.streams.video[0])
        output.mux(cover.encode(av.VideoFrame.from_image(picture(32, 32))) + cover.encode())
        for packet in plain.demux():
            if packet.size:
                packet.stream = video
                output.mux(packet)
    with av.open(tmp_path / "in.mp4") as clip:
        assert len(clip.streams.video) == 2
    assert [frame.shape for frame in unpainted(tmp_path / "in.mp4")[1]] == [SCENE.shape] * 10


def test_cancelling_leaves_no_file_and_no_thread(model, style, tmp_path):
    source, threads = write_clip(tmp_path / "in.mp4"), threading.active_count()
    with pytest.raises(ZeroDivisionError):
        model.stylize_file(source, tmp_path / "out.mp4", style, progress=lambda done, _: 1 / (3 - done))
    assert (list(tmp_path.iterdir()), threading.active_count()) == ([source], threads)


def test_aac_is_copied(model, style, tmp_path):
    model.stylize_file(write_clip(tmp_path / "in.mp4", sounds=[("aac", 44100)]), tmp_path / "out.mp4", style)
    with av.open(tmp_path / "in.mp4") as before, av.open(tmp_path / "out.mp4") as after:
        assert list(map(bytes, before.demux(audio=0))) == list(map(bytes, after.demux(audio=0)))


@given(
    gaps=st.lists(st.integers(1, 900), max_size=8), start=st.integers(0, 9000), suffix=st.sampled_from(["mp4", "mkv"])
)
def test_every_frame_once_at_its_own_time(tmp_path_factory, gaps, start, suffix):
    times = np.cumsum([0, *gaps]).tolist()
    frames = [np.full((16, 16, 3), 25 * index, np.uint8) for index in range(len(times))]
    found, shown = unpainted(
        write_clip(tmp_path_factory.mktemp("v") / f"in.{suffix}", frames, times=times, start=start)
    )
    assert found == pytest.approx(np.divide(times, 1000), abs=0.001)
    assert [round(frame.mean() / 25) for frame in shown] == list(range(len(times)))


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_phones_rotation(tmp_path, turns, mirrored):
    source = write_clip(tmp_path / "in.mp4", setup=lambda video: video.set_display_rotation(90 * turns, hflip=mirrored))
    shown = np.rot90(SCENE, turns)
    assert psnr(unpainted(source)[1][0], shown[:, ::-1] if mirrored else shown) > 27


def test_pixels_that_are_not_square(tmp_path):
    source = write_clip(
        tmp_path / "in.mp4", setup=lambda v: setattr(v.codec_context, "sample_aspect_ratio", Fraction(3, 2))
    )
    assert unpainted(source)[1][0].shape == (48, 96, 3)


@pytest.mark.parametrize(("size", "out"), [((1058, 793), (1058, 794)), ((640, 338), (640, 338)), ((1, 1), (2, 2))])
def test_odd_sizes_are_not_sheared(tmp_path, size, out):
    source = write_clip(tmp_path / "in.mkv", [np.array(picture(*size))], times=[0])
    (frame,) = unpainted(source)[1]
    assert psnr(frame, picture(*size).resize(out)) > 28


@pytest.mark.parametrize(
    ("matrix", "tag", "span", "pix_fmt"),
    [
        (Colorspace.ITU601, 6, ColorRange.MPEG, "yuv420p"),
        (Colorspace.ITU709, 1, ColorRange.MPEG, "yuv420p10le"),
        (Colorspace.ITU709, 1, ColorRange.JPEG, "yuv420p"),
        (Colorspace.ITU709, 2, ColorRange.MPEG, "yuv420p"),  # Untagged, which in HD means BT.709.
    ],
)
def test_colours_are_a_players(tmp_path, matrix, tag, span, pix_fmt):
    def setup(video):
        context = video.codec_context
        context.pix_fmt, context.colorspace, context.color_range = pix_fmt, tag, span

    green = np.full((16, 1280, 3), (30, 200, 60), np.uint8)
    convert = {"dst_colorspace": matrix, "dst_color_range": span}
    (frame,) = unpainted(write_clip(tmp_path / "in.mp4", [green], times=[0], setup=setup, convert=convert))[1]
    assert np.abs(frame.astype(int) - green).max() <= 4


@pytest.mark.parametrize(("curve", "white"), [(ColorTrc.SMPTE2084, 0.58), (ColorTrc.ARIB_STD_B67, 0.75)])
def test_hdr_is_not_washed_out(tmp_path, curve, white):
    def setup(video):
        context = video.codec_context
        context.pix_fmt, context.colorspace = "yuv420p10le", Colorspace.BT2020
        context.color_trc, context.color_primaries = curve, ColorPrimaries.BT2020

    # Paper white as BT.2408 puts it on each curve, beside a red that is dull if its numbers are taken as they are.
    scene = np.full((32, 64, 3), white * 255)
    scene[:, 32:] *= (0.85, 0.6, 0.5)
    convert = {"dst_colorspace": Colorspace.BT2020}
    source = write_clip(tmp_path / "in.mp4", [scene.astype(np.uint8)], times=[0], setup=setup, convert=convert)
    (frame,) = unpainted(source)[1]
    assert 140 < frame[16, 8].min() <= frame[16, 8].max() < 250  # Tone mapping leaves room for highlights.
    assert frame[16, 56, 0] / frame[16, 56, 2] > 1.1 * scene[16, 56, 0] / scene[16, 56, 2]


def test_a_browser_recording_has_progress(model, style, tmp_path):
    source, heard = write_clip(tmp_path / "in.webm", codec="libvpx-vp9", options={"live": "1"}), []
    model.stylize_file(source, tmp_path / "out.mp4", style, progress=lambda *step: heard.append(step))
    assert heard == [(done, 10) for done in range(1, 11)]
    assert frames_of(tmp_path / "out.mp4")[0] == TENTHS


def test_an_animated_gif(cli):
    picture(32, 24).save("in.gif", append_images=[picture(32, 24).rotate(9), picture(32, 24)], duration=[100, 300, 100])
    assert cli("in.gif", "-o", "out") == (0, [])
    assert frames_of("out/in.gif.mp4")[0] == pytest.approx([0, 0.1, 0.4])
    Path("cut.gif").write_bytes(Path("in.gif").read_bytes()[:-200])
    status, (line,) = cli("cut.gif", "-o", "cut.mp4")
    assert status == 1 and "cut.gif: the video is cut off" in line


def test_a_size_change_on_the_way(tmp_path):
    first = write_clip(tmp_path / "a.mts", start=1000)
    second = write_clip(tmp_path / "b.mts", [np.array(picture(128, 96))] * 10, start=2000)
    (tmp_path / "in.mts").write_bytes(first.read_bytes() + second.read_bytes())
    frames = unpainted(tmp_path / "in.mts")[1]
    assert len(frames) == 20
    assert psnr(frames[-1], SCENE) > 25


@pytest.mark.parametrize(
    "name", ["cut.mp4", "cut-index-first.mp4", "cut.mkv", "sound.mp4", "words.mp4", "empty.mp4", "playlist.mp4"]
)
def test_bad_video_gives_one_line_and_no_output(cli, folder, name):
    noise = list(np.random.default_rng(0).integers(0, 255, (10, 48, 64, 3), np.uint8))
    for whole, options in (("cut.mp4", None), ("cut-index-first.mp4", {"movflags": "faststart"}), ("cut.mkv", None)):
        data = Path(write_clip(whole, noise, options=options)).read_bytes()
        Path(whole).write_bytes(data[: len(data) // 2])
    write_clip("real.mp4", sounds=[("aac", 44100)])
    with av.open("real.mp4") as real, av.open("sound.mp4", "w") as sound:
        track = sound.add_stream_from_template(real.streams.audio[0])
        for packet in real.demux(audio=0):
            if packet.size:
                packet.stream = track
                sound.mux(packet)
    Path("words.mp4").write_text("words")
    Path("empty.mp4").touch()
    Path("playlist.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    before = set(folder.iterdir())
    status, (line,) = cli(name, "-o", "out.mp4")
    assert status == 1
    assert line.startswith(f"aesfa: {name}: ")
    assert set(folder.iterdir()) == before
