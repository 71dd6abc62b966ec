import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from samples import OTHER_PAINTING, frames_of, picture, pixels, write_clip

import aesfa
from aesfa.cli import main


def tree(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_it_paints_what_the_library_paints(cli, model):
    assert cli("photo.png", "-o", "new/out.png", "--low-style", OTHER_PAINTING, "--size", 48, "--stroke-size", 2) == (
        0,
        [],
    )
    high, low = (model.encode_style(path, size=64) for path in ("painting.png", OTHER_PAINTING))
    expected = model.stylize("photo.png", aesfa.blend(high=high, low=low), size=48, stroke_size=2)
    assert (pixels("new/out.png") == expected).all()


def test_a_folder_goes_on_past_a_bad_file(cli, folder):
    Path("in/deep").mkdir(parents=True)
    for name in ("a.jpg", "a.png", "a.gif", "deep/Été 1.JPG"):
        picture(24, 16).save(f"in/{name}")
    write_clip("in/a.mp4")
    for name in ("0.jpg", "notes.txt", "._a.jpg"):
        Path("in", name).write_text("words")
    status, lines = cli("in", "-o", "out")
    assert status == 1
    assert lines == [
        "aesfa: in/0.jpg: not an image, or one that is cut off",
        "aesfa: 1 of 6 files could not be painted",
    ]
    assert set(tree(folder / "out")) == {"a.jpg", "a.png", "a.gif.png", "a.mp4", "deep/Été 1.JPG"}
    assert len(frames_of("out/a.mp4")[0]) == 10


def test_inputs_with_one_name_do_not_collide(cli):
    Path("other").mkdir()
    picture(24, 16).save("other/photo.png")
    assert cli("photo.png", "other/photo.png", "-o", "out") == (0, [])
    assert [pixels(f"out/{name}.png").shape for name in ("photo", "photo-2")] == [(64, 96, 3), (16, 24, 3)]


@pytest.mark.parametrize("role", ["photo", "style"])
@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent.jpg", "no such file"), ("empty.jpg", "empty"), ("cut.png", "cut off"), ("words.jpg", "not an image")],
)
def test_bad_input_gives_one_line_and_changes_nothing(cli, folder, role, name, cause):
    Path("empty.jpg").touch()
    Path("cut.png").write_bytes(Path("photo.png").read_bytes()[:3000])
    Path("words.jpg").write_text("words")
    Path("out.jpg").write_text("precious")
    before = tree(folder)
    status, (line,) = cli(name, "-o", "out.jpg") if role == "photo" else cli("photo.png", "-o", "out.jpg", style=name)
    assert status == 1
    assert name in line and cause in line
    assert tree(folder) == before


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["photo.png", "-o", "photo.png"], "is an input"),
        (["photo.png", "-o", "."], "is an input"),
        (["photo.png", "-o", "painting.png"], "is an input"),
        (["photo.png", "-o", "link.png"], "is an input"),
        (["photo.png", "-o", "new/../photo.png"], "is an input"),
        ([".", "-o", "."], "is an input"),
        (["photo.png", "-o", "out.xyz"], "must end in"),
        (["photo.png", "-o", "out.mp4"], "not a video"),
        (["photo.png", "-o", "painting.png/out.jpg"], "cannot be written"),
        (["photo.png", "painting.png", "-o", "out.jpg"], "need a folder"),
        (["photo.png", "-o", "out.jpg", "--model", "absent"], "no such model"),
        (["photo.png", "-o", "out.jpg", "--stroke-size", "0"], "stroke size"),
        (["line\nbreak.png", "-o", "out.jpg"], r"line\nbreak.png"),
    ],
)
def test_refusals(cli, folder, arguments, cause):
    os.symlink("photo.png", "link.png")
    before = tree(folder)
    status, (line,) = cli(*arguments)
    assert status == 1
    assert cause in line
    assert tree(folder) == before


def test_long_work_shows_progress_and_an_interrupt_keeps_the_old_output(folder):
    write_clip("long.mp4", times=range(0, 60_000, 100))
    shutil.copy("long.mp4", "out.mp4")
    before = tree(folder)
    command = [sys.executable, "-m", "aesfa", "stylize", "long.mp4", "--style", "painting.png", "-o", "out.mp4"]
    with subprocess.Popen([*command, "--size", "720"], stderr=subprocess.PIPE, text=True) as process:
        assert any("/600" in line for line in process.stderr)
        process.send_signal(signal.SIGTERM)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert tree(folder) == before


def test_benchmark(cli, capfd):
    assert main(["benchmark", "--width", "160", "--height", "128", "--runs", "1", "--json"]) == 0
    report = json.loads(capfd.readouterr().out)
    assert [timing["name"] for timing in report["timings"]] == ["aesfa", "plain OpenVINO export", "eager float32"]
    assert all(timing["median_ms"] > 0 for timing in report["timings"])
    assert report["psnr_db"] >= 40
