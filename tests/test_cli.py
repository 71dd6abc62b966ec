import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy
import torch
import torchvision
from PIL import Image
from samples import OTHER_PAINTING, PAINTING, frames_of, picture, pixels, psnr, write_clip

import aesfa
from aesfa.train.recipe import load_recipe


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
        (["photo.png", "-o", "link.png", "--mask", "photo.png"], "is an input"),
        (["photo.png", "-o", "out.jpg", "--mask", "absent.png"], "absent.png: no such file"),
        (["photo.png", "-o", "out.jpg", "--strength", "nan"], "strength"),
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


def test_every_control_has_its_library_meaning(cli, model):
    left = np.zeros((64, 96), np.uint8)
    left[:, :48] = 255
    Image.fromarray(left).save("left.png")
    Image.fromarray(left.T.copy()).resize((96, 64)).save("top.png")
    options = ["--style", OTHER_PAINTING, "--weights", "3,1", "--low-style", PAINTING, "--low-weight", 0.5]
    options += ["--strength", 0.8, "--keep-colours", "--mask", "left.png", "--region", "top.png", PAINTING]
    assert cli("photo.png", "-o", "out.png", *options) == (0, [])
    a, b, c = (model.encode_style(path, size=64) for path in ("painting.png", OTHER_PAINTING, PAINTING))
    style = aesfa.blend(high=aesfa.mix([a, b], [3, 1]), low=c, low_weight=0.5)
    wanted = model.stylize("photo.png", style, strength=0.8, keep_colours=True, mask=left, regions=[("top.png", c)])
    assert (pixels("out.png") == wanted).all()


def test_a_saved_style_brings_its_own_model(command, cli, live):
    assert command("save", "--style", "painting.png", "--model", "live", "-o", "mine.style") == (0, [])
    assert cli("photo.png", "-o", "out.png", style="mine.style") == (0, [])
    assert (pixels("out.png") == live.stylize("photo.png", "painting.png")).all()
    refusal = "aesfa: mine.style: the saved style was made for the 'live' model, not for 'aesfa'"
    assert cli("photo.png", "-o", "out.png", "--model", "aesfa", style="mine.style") == (1, [refusal])


def test_grin_says_that_it_mixes_whole_styles(cli):
    status, (line,) = cli("photo.png", "-o", "out.png", "--model", "grin", "--low-style", OTHER_PAINTING)
    assert (status, line) == (0, "aesfa: grin has no frequency bands, so it mixes the whole styles")


def test_benchmark(command):
    assert command("benchmark", "--frame", "160x128", "--runs", 1, "--json") == (0, [])
    rows = json.loads(command.out)["rows"]
    assert [row["model"] for row in rows] == ["aesfa", "live", "grin"]
    assert all(row[name]["median_ms"] > 0 for row in rows for name in ("ours", "eager_float32", "plain_export"))
    assert min(row["psnr_db"] for row in rows) >= 40


def test_the_training_benchmark(command, monkeypatch):
    monkeypatch.setattr("aesfa.benchmark.training.load_recipe", lambda name: load_recipe(name, ["crop=32", "batch=2"]))
    monkeypatch.setattr("aesfa.benchmark.training.PAINTING_PERIOD", 1)
    assert command("benchmark", "training", "--model", "live", "--json") == (0, [])
    report = json.loads(command.out)
    assert report["crop"] == 32 and min(report["samples_a_second"], report["plain_samples_a_second"]) > 0


def test_evaluate(command, live, monkeypatch):
    for name, source in (("photos", "photo.png"), ("styles", "painting.png")):
        Path(name).mkdir()
        shutil.copy(source, name)
    shutil.copy(OTHER_PAINTING, "styles")
    options = ["--photos", "photos", "--size", 64, "--model", "live", "--json"]
    assert command("evaluate", "--styles", "styles", *options) == (0, [])
    painted = json.loads(command.out)
    assert command("evaluate", "--styles", "photos", *options) == (0, [])
    itself = json.loads(command.out)
    assert (painted["pairs"], itself["pairs"], painted["lpips"]) == (2, 1, None)
    assert 0 < painted["ssim"] < itself["ssim"] < 1
    assert painted["content_loss"] > itself["content_loss"] > 0
    assert command("evaluate", "--styles", "absent", *options) == (1, ["aesfa: absent: no such folder"])

    torch.manual_seed(0)  # LPIPS brings its last layers, and random ones stand in for the VGG that it would download.
    vgg = SimpleNamespace(features=torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["D"]))
    monkeypatch.setattr(torchvision.models, "vgg16", lambda **_: vgg)
    distances = []
    for styles in ("styles", "photos"):
        assert command("evaluate", "--styles", styles, "--lpips", *options) == (0, [])
        distances.append(json.loads(command.out)["lpips"])
    assert distances[0] > distances[1] > 0
    monkeypatch.setitem(sys.modules, "lpips", None)
    status, (line,) = command("evaluate", "--styles", "styles", "--lpips", *options)
    assert status == 1 and "pip install lpips" in line


@pytest.mark.parametrize(("name", "built_in"), [("aesfa", True), ("live", False), ("grin", True)])
def test_export(command, name, built_in):
    assert command("export", "--model", name, "-o", "a.onnx", *["--style", "painting.png"] * built_in) == (0, [])
    model, session = aesfa.load(name, precision="float32"), onnxruntime.InferenceSession("a.onnx")
    model.encode_style("painting.png").save("a.style")
    given = {} if built_in else safetensors.numpy.load_file("a.style")
    for size in ((133, 70), (64, 200), (3, 2)):
        (painted,) = session.run(None, {"photo": np.array(picture(*size)), **given})
        assert psnr(painted, model.stylize(picture(*size), "a.style")) > 50
    assert str(Path(aesfa.__file__).parent).encode() not in Path("a.onnx").read_bytes()
