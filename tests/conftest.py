import json
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import settings
from samples import PAINTING, picture

import aesfa
from aesfa.cli import main

DATA = Path(__file__).parent / "data"

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=12, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def model():
    return aesfa.load("aesfa")


@pytest.fixture(scope="session")
def live():
    return aesfa.load("live")


@pytest.fixture(scope="session")
def grin():
    return aesfa.load("grin")


@pytest.fixture(scope="session", params=["aesfa", "live", "grin"])
def each_model(request):
    return request.getfixturevalue("model" if request.param == "aesfa" else request.param)


@pytest.fixture(scope="session")
def style(model):
    return model.encode_style(PAINTING, size=256)


@pytest.fixture(scope="session")
def golden():
    """Inputs, and what the authors' code made of them with the weights of `authors_file`."""
    return np.load(DATA / "golden.npz")


@pytest.fixture(scope="session")
def authors_file(tmp_path_factory):
    """A `main.pth` laid out as the authors' is, with synthetic weights."""
    checkpoint = {"optim_E": {"state": {}, "param_groups": [{"lr": 1e-4, "betas": (0, 0.99)}]}}
    for index, (part, name, shape) in enumerate(json.loads((DATA / "keys.json").read_text())):
        scale = np.sqrt(3 / np.prod(shape[1:])) if len(shape) > 1 else 0.1
        values = np.random.RandomState(index).uniform(-1, 1, shape) * scale / (16 if name == "conv4.weight" else 1)
        checkpoint.setdefault(part, {})[name] = torch.from_numpy(values).float()
    path = tmp_path_factory.mktemp("authors") / "main.pth"
    torch.save(checkpoint, path)
    return path


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, holding a photo and a painting."""
    monkeypatch.chdir(tmp_path)
    picture(96, 64).save("photo.png")
    picture(64, 64, PAINTING).save("painting.png")
    return tmp_path


@pytest.fixture
def command(folder, capfd):
    """Runs `aesfa` in this process, and returns its exit status and the lines of its complaints. It keeps `out`."""

    def run(*arguments):
        status = main(list(map(str, arguments)))
        run.out, errors = capfd.readouterr()
        return status, [line for line in errors.replace("\r", "\n").splitlines() if line.strip() and "%|" not in line]

    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    yield run
    for number, handler in handlers.items():
        signal.signal(number, handler)


@pytest.fixture
def cli(command):
    """The same for `aesfa stylize`."""
    return lambda *arguments, style="painting.png": command("stylize", "--style", style, "--style-size", 64, *arguments)
