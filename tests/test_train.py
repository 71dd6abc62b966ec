import json
import signal
import subprocess
import sys
from itertools import islice

import numpy as np
import pytest
import safetensors.torch
import torch
import torch.nn.functional as F
import torchvision
from samples import PAINTING, picture

import aesfa
from aesfa.gallery import ASSETS, PAINTINGS
from aesfa.networks.colours import ImageNetColours
from aesfa.networks.grin import GrIN
from aesfa.networks.vgg import VGG
from aesfa.networks.weights import load_network, save_network
from aesfa.train import initial
from aesfa.train.data import Folder
from aesfa.train.objective import Attempt
from aesfa.train.recipe import load_recipe
from aesfa.train.refine import judged
from aesfa.train.run import Run
from aesfa.train.task import draw_task

SMALL = ["crop=32", "batch=2", "warmup_steps=1"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for kind, paths in (("photos", (ASSETS / "photos").iterdir()), ("styles", [p.path for p in PAINTINGS[:4]])):
        (root / kind).mkdir()
        for path in paths:
            picture(64, 48, path).save(root / kind / path.name)
    (root / "photos" / "broken.jpg").write_text("words")
    picture(4, 4).save(root / "photos" / "tiny.png")
    return root


@pytest.fixture(scope="module")
def vgg19(tmp_path_factory):
    """Random weights under torchvision's names, so that nothing is downloaded."""
    torch.manual_seed(0)
    layers = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["E"][:12])
    path = tmp_path_factory.mktemp("vgg") / "vgg19.safetensors"
    safetensors.torch.save_file({f"features.{name}": x for name, x in layers.state_dict().items()}, path)
    return layers, path


def start(data, out, steps, name="aesfa", *changes):
    recipe = load_recipe(name, [*SMALL, *changes]).lasting(steps)
    return Run(recipe, Folder(data / "photos"), Folder(data / "styles"), out, torch.device("cpu"))


def arguments(data, out, name, steps):
    options = ["--photos", data / "photos", "--styles", data / "styles", "--out", out, "--device", "cpu"]
    return ["-m", "aesfa.train", name, "--steps", str(steps), *options, *(f"--set={change}" for change in SMALL)]


def test_an_interrupted_command_resumes_to_the_same_weights(data, tmp_path):
    command = [sys.executable, *arguments(data, tmp_path / "broken", "aesfa", 48)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any("loss=" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        process.stderr.read()
    assert process.returncode == 130
    assert 0 < json.loads((tmp_path / "broken" / "metrics.jsonl").read_text())["step"] < 48
    assert "skipped 2 " in subprocess.run(command, check=True, capture_output=True, text=True).stdout

    whole = start(data, tmp_path / "whole", 48)
    before = judged(whole.loop)
    list(whole)
    assert judged(whole.loop) < before
    trained = aesfa.load(tmp_path / "broken")
    assert trained.weights_id == aesfa.load(tmp_path / "whole").weights_id
    assert trained.stylize(picture(20, 30), PAINTING).size == (20, 30)
    assert (tmp_path / "whole" / "samples.jpg").exists()
    assert b"loss/total" in next((tmp_path / "whole" / "tensorboard").iterdir()).read_bytes()


@pytest.mark.parametrize("name", ["live", "live-even", "grin", "grin-tones", "grin-even", "aesfa-paper", "grin-paper"])
def test_every_recipe_trains_and_resumes(data, tmp_path, vgg19, name, monkeypatch):
    monkeypatch.setattr(initial, "CALIBRATION_PAINTINGS", 16)
    recipe = (name, f"vgg={vgg19[1]}") if "paper" in name else (name,)
    whole, broken = (start(data, tmp_path / out, 4, *recipe) for out in ("whole", "broken"))
    before = [parameter.clone() for parameter in whole.loop.network.parameters()]
    assert np.isfinite(list(whole)).all()
    assert not any(map(torch.equal, before[1:], list(whole.loop.network.parameters())[1:]))
    list(islice(broken, 2))
    broken.save()
    list(start(data, tmp_path / "broken", 4, *recipe))
    trained = aesfa.load(tmp_path / "broken")
    assert trained.weights_id == aesfa.load(tmp_path / "whole").weights_id
    assert trained.stylize(picture(20, 30), picture(40, 40)).size == (20, 30)
    assert ("colours.weight" in trained.encode_style(picture(40, 40), size=32).kernels) == (name == "grin-tones")


def test_grain_reaches_the_network_and_not_the_losses(data, tmp_path):
    def attempt(share):
        objective = start(data, tmp_path, 1, "live-polish", "model=live", f"grainy_share={share}").loop.objective
        seen = []
        objective.network.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].float()))
        clean = Attempt(objective.network, objective.batches, draw_task(objective.batches, 0, 0)).shifted
        return (seen[0] - objective.batches.cast(clean).float()).std((1, 2, 3)) * 255

    assert not attempt(0).any()
    assert all(0.3 < levels < 3.2 for levels in attempt(1))


def test_a_grin_without_a_thumbnail_gains_one_and_keeps_its_decoder(tmp_path):
    old = GrIN()
    save_network(old, tmp_path)
    (tmp_path / "config.json").write_text('{"format_version": 1, "network": "grin", "vgg": "vgg16"}')
    assert load_network(tmp_path).tones is None
    grown = initial.initial_network(load_recipe("grin-tones", [f"model={tmp_path}"]), None)
    assert grown.tones.broad.weight.any()
    assert torch.equal(grown.decoder[0].weight, old.decoder[0].weight.half().float())


def test_fine_tuning_grin_keeps_its_thumbnail(grin):
    tuned = initial.initial_network(load_recipe("grin-tones", ["model=grin"]), None)
    assert torch.equal(tuned.tones.broad.weight, grin.engine.network.tones.broad.weight)


def test_two_processes_under_torchrun_fine_tune_shipped_weights(data, tmp_path, live):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
    command += ["--local-addr=127.0.0.1", *arguments(data, tmp_path / "two", "live", 3), "--model", "live"]
    assert subprocess.run(command, check=True, capture_output=True, text=True).stdout.count("Saved step 3") == 1
    alone = start(data, tmp_path / "one", 3, "live", "model=live", "phases.0.steps=0")
    list(alone)
    shipped, one, two = (m.engine.network.head for m in (live, *map(aesfa.load, (tmp_path / "one", tmp_path / "two"))))
    assert 0 < (two - shipped).abs().max() < 0.01
    assert (two - one).abs().mean() > 0.1 * (one - shipped).abs().mean()  # The second process's batch counted.


def test_a_time_budget_ends_the_schedule(data, tmp_path):
    run = start(data, tmp_path, 10**6, "aesfa", "minutes=0.005")
    assert 0 < len(list(run)) < 1000
    assert run.loop.position == 10**6


def test_vgg_is_torchvisions(vgg19):
    layers, path = vgg19
    x = torch.rand(1, 3, 16, 16, generator=torch.manual_seed(0))
    found = VGG(str(path))(x, ["relu2_2", "relu3_1", "relu4_1"])
    assert all(torch.allclose(a, layers[:end](x), atol=1e-6) for a, end in zip(found, (9, 12, 21), strict=True))


def test_the_content_loss_is_at_relu3_1_against_the_photo(data, tmp_path, monkeypatch):
    monkeypatch.setattr("aesfa.train.loop.fastest_dtype", lambda device: torch.float32)
    objective = start(data, tmp_path, 5).loop.objective
    attempt = Attempt(objective.network, objective.batches, draw_task(objective.batches, 0, 0))
    a, b = (VGG("vgg16")(ImageNetColours()(x), ["relu3_1"])[0] for x in (attempt.painted, attempt.photos.pixels))
    gain = objective.batches.gains[2][:, None, None]
    assert attempt.content().item() == pytest.approx(F.mse_loss(a * gain, b * gain).item(), rel=1e-3)


def test_a_checkpoint_is_not_resumed_under_another_recipe(data, tmp_path):
    start(data, tmp_path, 5).save()
    with pytest.raises(aesfa.AesfaError, match="another recipe"):
        start(data, tmp_path, 6)
    (tmp_path / "checkpoint.pt").unlink()
    with pytest.raises(aesfa.AesfaError, match="holds weights"):
        start(data, tmp_path, 5)


def test_a_loss_that_is_not_finite_never_reaches_the_weights(data, tmp_path):
    loop = start(data, tmp_path, 5).loop
    before = [parameter.clone() for parameter in loop.network.parameters()]
    loop.losses = lambda *step: {name: term * torch.nan for name, term in loop.objective(*step).items()}
    assert list(islice(loop, 2)) == [{}, {}]
    assert all(map(torch.equal, before, loop.network.parameters()))


def test_any_setting_can_be_changed():
    recipe = load_recipe("aesfa", ["batch=9", "loss.steady=2", "photo_side=[64, 64]", "phases.1.crop=200", "vgg=a/b"])
    assert (recipe.batch, recipe.vgg, [phase.crop for phase in recipe.phases[:3]]) == (9, "a/b", [64, 200, 96])
    assert {(phase.loss["steady"], phase.photo_side) for phase in recipe.phases} == {(2, (64, 64))}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: load_recipe("absent"), "absent: no such recipe.*aesfa"),
        (lambda _: load_recipe("aesfa", ["batch=0"]), "aesfa: batch"),
        (lambda _: load_recipe("aesfa", ["bacth=2"]), "aesfa: bacth"),
        (lambda _: load_recipe("aesfa", ["loss.beauty=1"]), "loss.beauty"),
        (lambda _: load_recipe("aesfa", ["phases.9.crop=64"]), "N below 6"),
        (lambda _: load_recipe("live", ["loss.contrastive=1"]), "only for the aesfa network"),
        (lambda _: initial.initial_network(load_recipe("live", ["model=grin"]), None), "holds the grin network"),
        (lambda empty: Folder(empty / "absent"), "absent: no such folder"),
        (lambda empty: Folder(empty).pick(np.random.default_rng(0)), "no readable picture"),
    ],
)
def test_bad_recipes_and_folders_are_named(tmp_path, call, message):
    with pytest.raises(aesfa.AesfaError, match=message):
        call(tmp_path)


@pytest.mark.parametrize("steps", [1, 2, 7, 100_000])
def test_steps_stretch_the_recipe(steps):
    recipe = load_recipe("aesfa").lasting(steps)
    assert recipe.steps == steps
    assert all(0 < recipe.rate_at(step, step) <= 1 for step in (0, steps // 2, steps - 1))
