import os
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import torch

import aesfa
from aesfa.networks.locate import SHIPPED

FILES = {name: (SHIPPED / "aesfa" / name).read_bytes() for name in ("config.json", "model.safetensors")}


def test_the_shipped_weights_are_small_and_have_cards():
    assert sum(path.stat().st_size for path in SHIPPED.rglob("model.safetensors")) < 30e6
    assert all((folder / "README.md").exists() for folder in SHIPPED.iterdir() if folder.is_dir())


@pytest.fixture
def copy(folder):
    return shutil.copytree(SHIPPED / "aesfa", folder / "mine")


def test_a_folder_or_its_file(copy, model):
    assert aesfa.load("mine").weights_id == aesfa.load(copy / "model.safetensors").weights_id == model.weights_id


def with_tensors(change):
    return safetensors.torch.save(change(safetensors.torch.load(FILES["model.safetensors"])))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.json", None, "no such file"),
        ("config.json", b"[1]", "not the configuration"),
        ("config.json", b'{"format_version": 2, "network": "aesfa"}', "newer aesfa"),
        ("model.safetensors", b"", "empty"),
        ("model.safetensors", FILES["model.safetensors"][:-99], "cut off"),
        ("model.safetensors", with_tensors(lambda t: dict(list(t.items())[1:])), "do not fit"),
        ("model.safetensors", with_tensors(lambda t: {name: x / 0 for name, x in t.items()}), "not finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_folder_is_an_error(copy, name, content, cause):
    (copy / name).unlink()
    if content is not None:
        (copy / name).write_bytes(content)
    with pytest.raises(aesfa.AesfaError, match=f"^mine.*{cause}"):
        aesfa.load("mine")


def test_a_broken_file_is_an_error(folder, authors_file):
    Path("cut.pth").write_bytes(authors_file.read_bytes()[:100_000])
    torch.save({"state_dict": {}}, "other.pth")
    torch.save(torch.zeros(3), "tensor.pth")
    for name in ("cut.pth", "other.pth", "tensor.pth", "photo.png", "absent", "runs/absent.pth"):
        with pytest.raises(aesfa.AesfaError, match=f"^{name}: "):
            aesfa.load(name)


def test_weights_in_pytorchs_old_format_are_refused_by_name(folder):
    torch.save({"netE": torch.zeros(3)}, "main.pth", _use_new_zipfile_serialization=False)
    with pytest.raises(aesfa.AesfaError, match=r"^main\.pth: .*before PyTorch 1\.6"):
        aesfa.load("main.pth")


def test_opening_weights_runs_no_code(folder):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    torch.save({"netE": Trap()}, "main.pth")
    with pytest.raises(aesfa.AesfaError, match="only tensors"):
        aesfa.load("main.pth")
    assert not Path("sprung").exists()
