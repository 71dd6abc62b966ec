"""Weights on disk: a folder in the Hub's layout, or the authors' `main.pth`. Neither can run code."""

import json
import pickle
import warnings
import zipfile
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from aesfa.errors import AesfaError, cause_of
from aesfa.files import StrPath, replacing, require_file
from aesfa.networks.aesfa import AesFA
from aesfa.networks.authors import PARTS, from_authors
from aesfa.networks.grin import GrIN
from aesfa.networks.live import Live
from aesfa.networks.locate import CONFIG, TENSORS, locate_weights
from aesfa.networks.network import Network

FORMAT_VERSION = 1
NETWORKS: dict[str, type[Network]] = {network.NAME: network for network in (AesFA, Live, GrIN)}


def build_network(name: str, settings: dict[str, str]) -> Network:
    return NETWORKS[name](**settings)


def save_network(network: Network, folder: Path) -> None:
    tensors = {name: tensor.cpu().half().contiguous() for name, tensor in network.state_dict().items()}
    config = {"format_version": FORMAT_VERSION, "network": network.NAME, **network.settings}
    with replacing(folder / TENSORS) as partial:
        partial.write_bytes(safetensors.torch.save(tensors))
    with replacing(folder / CONFIG) as partial:
        partial.write_text(json.dumps(config, indent=2) + "\n")


def load_network(model: StrPath) -> Network:
    path = locate_weights(model)
    path = path.parent if path.name == TENSORS else path
    network, tensors = read_folder(path) if path.is_dir() else (AesFA(), read_authors_file(path))
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise AesfaError(f"{path}: the weights do not fit the {network.NAME} network") from error
    if not all(tensor.isfinite().all() for tensor in network.state_dict().values()):
        raise AesfaError(f"{path}: the weights are damaged (some are not finite)")
    return network


def read_folder(folder: Path) -> tuple[Network, dict[str, Tensor]]:
    for name in (CONFIG, TENSORS):
        require_file(folder / name)
    try:
        config = json.loads((folder / CONFIG).read_bytes())
        version, name = config["format_version"], config["network"]
        if version != FORMAT_VERSION or name not in NETWORKS:
            raise AesfaError(f"{folder}: network {name!r} in format {version!r} needs a newer aesfa")
        network = build_network(name, {key: str(config[key]) for key in ("vgg", "colours", "tones") if key in config})
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise AesfaError(f"{folder / CONFIG}: not the configuration of an aesfa model") from error
    try:
        return network, safetensors.torch.load_file(folder / TENSORS)
    except (OSError, safetensors.SafetensorError) as error:
        raise AesfaError(f"{folder / TENSORS}: cut off or damaged ({cause_of(error)})") from error


def read_authors_file(path: Path) -> dict[str, Tensor]:
    checkpoint = read_tensors(path)
    if not isinstance(checkpoint, dict) or not all(isinstance(checkpoint.get(part), dict) for part in PARTS):
        raise AesfaError(f"{path}: not the AesFA authors' checkpoint, which holds {', '.join(PARTS)}")
    return from_authors(checkpoint)


def read_tensors(path: Path) -> Any:
    """What `torch.save` wrote, provided that it is only tensors, numbers, text and containers of those."""
    require_file(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        if not zipfile.is_zipfile(path):
            old = "one in the format from before PyTorch 1.6, which is unsafe to open"
            raise AesfaError(f"{path}: not a weights file, or {old}; if you trust it, save it again") from error
        raise AesfaError(f"{path}: not a weights file that holds only tensors") from error
    except Exception as error:  # Arbitrary bytes can make the unpickler raise nearly anything.
        raise AesfaError(f"{path}: not a weights file, or one that is cut off") from error
