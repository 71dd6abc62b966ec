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
def cli(folder, capfd):
    """Runs `aesfa stylize` in this process, and returns its exit status and the lines of its complaints."""

    def run(*arguments, style="painting.png"):
        status = main(["stylize", "--style", str(style), "--style-size", "64", *map(str, arguments)])
        lines = capfd.readouterr().err.replace("\r", "\n").splitlines()
        return status, [line for line in lines if line.strip() and "%|" not in line]

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)
