"""Puts the weights on the Hugging Face Hub, and a Space that pulls them from there at a pinned revision."""

import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import HfApi

from aesfa import defaults
from aesfa.errors import AesfaError, cause_of
from aesfa.files import PACKAGE, bundled
from aesfa.networks.locate import SHIPPED, hub_error

REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
APP = '''"""The studio, with weights from {source}."""

import os
import sys

from aesfa.cli import main

os.chdir(os.path.dirname(os.path.abspath(__file__)))
sys.exit(main(["app", "--published", "{source}", *sys.argv[1:]]))
'''
ZERO_GPU = "zero-a10g"  # The Hub's name for ZeroGPU, whatever its cards are.
ZERO_GPU_TORCH = "torch==2.11.*"


def publish(repository: str, hardware: str, private: bool) -> list[str]:
    """Returns the addresses of the weights and the Space."""
    check(repository)
    hub = HfApi()
    with TemporaryDirectory() as scratch:
        weights, space = Path(scratch, "model"), Path(scratch, "space")
        write_weights(weights)
        try:
            weights_url = hub.create_repo(repository, private=private, exist_ok=True)
            revision = hub.upload_folder(repo_id=repository, folder_path=weights).oid
            space_url = hub.create_repo(
                repository,
                repo_type="space",
                space_sdk="gradio",
                space_hardware=hardware,  # type: ignore[arg-type]
                private=private,
                exist_ok=True,
            )
            write_space(space, repository, f"{repository}@{revision}", hardware)
            hub.upload_folder(repo_id=repository, repo_type="space", folder_path=space)
        except Exception as error:  # The Hub client and its HTTP library share no narrower class.
            raise hub_error(repository, error) from error
    return [str(weights_url), str(space_url)]


def rehearse(repository: str, hardware: str, folder: Path) -> None:
    """Writes the same files. With no revision to pin, this Space reads the weights beside it."""
    check(repository)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise AesfaError(f"{folder}: is not empty; choose another folder")
        write_weights(folder / "model")
        write_space(folder / "space", repository, "../model", hardware)
    except OSError as error:
        raise AesfaError(f"{folder}: cannot be written ({cause_of(error)})") from error


def check(repository: str) -> None:
    if not REPOSITORY.fullmatch(repository):
        raise AesfaError(f"{repository}: not a Hub name; give OWNER/NAME")


def write_weights(folder: Path) -> None:
    shutil.copytree(SHIPPED, folder)


def write_space(folder: Path, repository: str, source: str, hardware: str) -> None:
    def left_out(parent: str, names: list[str]) -> list[str]:
        return [
            name for name in names if name == "__pycache__" or (Path(parent) == SHIPPED and name in defaults.MODELS)
        ]

    shutil.copytree(PACKAGE, folder / PACKAGE.name, ignore=left_out)
    for name in ("assets", "training"):
        shutil.copytree(bundled(name), folder / PACKAGE.name / name, dirs_exist_ok=True)
    shutil.copy(bundled("LICENSE"), folder)
    settings = "".join(line for line in bundled("Spacefile").read_text("utf-8").splitlines(True) if line[0] != "#")
    about = "Give it any painting, and it repaints a photo, a video or your webcam in that style."
    (folder / "README.md").write_text(f"---\n{settings}models:\n  - {repository}\n---\n\n{about}\n", "utf-8")
    (folder / "app.py").write_text(APP.format(source=source), "utf-8")
    requirements = bundled("requirements.txt").read_text("utf-8")
    if hardware == ZERO_GPU:
        requirements = re.sub(r"(?m)^torch\b.*", ZERO_GPU_TORCH, requirements)
    (folder / "requirements.txt").write_text(requirements, "utf-8")
