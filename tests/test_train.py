import json
import signal
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import safetensors.torch
import torch
from samples import PAINTING, picture

import aesfa
from aesfa.files import bundled
from aesfa.gallery import ASSETS, PAINTINGS
from aesfa.networks.vgg import VGG
from aesfa.train import losses
from aesfa.train.augment import recolour
from aesfa.train.data import Folder
from aesfa.train.loop import Run
from aesfa.train.recipe import load_recipe


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Small folders, and the shipped recipe with small crops and a random VGG, so that nothing is downloaded."""
    root = tmp_path_factory.mktemp("data")
    for kind, paths in (("photos", (ASSETS / "photos").iterdir()), ("styles", [p.path for p in PAINTINGS[:4]])):
        (root / kind).mkdir()
        for path in paths:
            picture(64, 48, path).save(root / kind / path.name)
    (root / "photos" / "broken.jpg").write_text("words")
    picture(4, 4).save(root / "photos" / "tiny.png")
    torch.manual_seed(0)
    safetensors.torch.save_file(VGG().state_dict(), root / "vgg.safetensors")
    text = (bundled("training") / "aesfa.toml").read_text().replace("timm/vgg16.tv_in1k", f"{root}/vgg.safetensors")
    for crop in {phase.crop for phase in load_recipe("aesfa").phases}:
        text = text.replace(f"crop = {crop}\n", "crop = 32\n")
    (root / "recipe.toml").write_text(text.replace("warmup_steps = 50", "warmup_steps = 1"))
    return root


def start(data, out, steps):
    recipe = load_recipe(str(data / "recipe.toml")).lasting(steps)
    return Run(recipe, Folder(data / "photos"), Folder(data / "styles"), out, torch.device("cpu"))


def test_an_interrupted_command_resumes_to_the_same_weights(data, tmp_path):
    command = [sys.executable, "-m", "aesfa.train", data / "recipe.toml", "--steps", "36", "--device", "cpu"]
    command += ["--photos", data / "photos", "--styles", data / "styles", "--out", tmp_path / "broken"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("loss=" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        process.stderr.read()
    assert process.returncode == 130
    assert 0 < json.loads((tmp_path / "broken" / "metrics.jsonl").read_text())["step"] < 36
    assert "skipped 2 " in subprocess.run(command, check=True, capture_output=True, text=True).stdout

    whole = start(data, tmp_path / "whole", 36)
    curve = list(whole)
    whole.save()
    assert np.mean(curve[-8:]) < np.mean(curve[:8])
    trained = aesfa.load(tmp_path / "broken")
    assert trained.weights_id == aesfa.load(tmp_path / "whole").weights_id
    assert trained.stylize(picture(20, 30), PAINTING).size == (20, 30)


def test_a_checkpoint_is_not_resumed_under_another_recipe(data, tmp_path):
    start(data, tmp_path, 5).save()
    with pytest.raises(aesfa.AesfaError, match="another recipe"):
        start(data, tmp_path, 6)
    (tmp_path / "checkpoint.pt").unlink()
    with pytest.raises(aesfa.AesfaError, match="holds weights"):
        start(data, tmp_path, 5)


def test_a_loss_that_is_not_finite_never_reaches_the_weights(data, tmp_path):
    run = start(data, tmp_path, 5)
    before = [parameter.clone() for parameter in run.network.parameters()]
    objective = run.objective
    run.objective = lambda *step: {name: term * torch.nan for name, term in objective(*step).items()}
    assert np.isnan(list(islice(run, 2))).all()
    assert all(map(torch.equal, before, run.network.parameters()))


def test_bad_recipes_and_folders_are_named(data, tmp_path):
    (tmp_path / "typo.toml").write_text((data / "recipe.toml").read_text().replace("batch = 4", "batch = 0"))
    for call, message in (
        (lambda: load_recipe("absent"), "absent: no such recipe.*aesfa"),
        (lambda: load_recipe(str(tmp_path / "typo.toml")), "typo.toml: batch"),
        (lambda: Folder(tmp_path / "absent"), "absent: no such folder"),
        (lambda: Folder(tmp_path).pick(np.random.default_rng(0)), "no readable picture"),
    ):
        with pytest.raises(aesfa.AesfaError, match=message):
            call()


@pytest.mark.parametrize("steps", [1, 2, 7, 100_000])
def test_steps_stretch_the_recipe(steps):
    recipe = load_recipe("aesfa").lasting(steps)
    assert recipe.steps == steps
    assert all(0 < recipe.rate_at(step) <= 1 for step in (0, steps // 2, steps - 1))


@pytest.mark.parametrize(("positions", "channels"), [(20, 6), (3, 16)])
def test_the_strokes_distance_is_the_frechet_distance(positions, channels):
    a, b = torch.randn(2, 1, channels, positions, positions, generator=torch.manual_seed(0))
    b = b * torch.linspace(0.5, 3, channels).view(-1, 1, 1)
    first, second = (np.cov(x[0].flatten(1), bias=True) for x in (a, b))
    cross = np.sqrt(np.linalg.eigvals(first @ second).real.clip(0)).sum()
    expected = np.sqrt((first.trace() + second.trace() - 2 * cross) / channels)
    found = losses.bures(losses.texture(a).rows, losses.compact(losses.texture(b)).rows)
    assert found == pytest.approx(expected, rel=0.06)


def test_recolouring_takes_the_palettes_mean_and_covariance():
    source, palette = torch.rand(2, 1, 3, 32, 32, generator=torch.manual_seed(0))
    palette = 0.3 + 0.2 * palette + 0.2 * palette[:, :1]
    result, wanted = (x[0].flatten(1) for x in (recolour(source, palette), palette))
    assert torch.allclose(result.mean(1), wanted.mean(1), atol=1e-3)
    assert torch.allclose(result.cov(), wanted.cov(), atol=3e-4)
