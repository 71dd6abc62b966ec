"""A model as one ONNX file, for any size of picture."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from aesfa.engine.levels import folded_on_levels
from aesfa.engine.programs import as_pixels
from aesfa.files import replacing
from aesfa.gallery import PAINTINGS
from aesfa.model import Model
from aesfa.networks.network import Kernels, Network, instance_norm
from aesfa.style import KERNELS, Style


class Exported(nn.Module):
    """uint8 RGB (H, W, 3) in, and the same out."""

    def __init__(self, network: Network, kernels: Kernels) -> None:
        super().__init__()
        self.network, self.kernels = folded_on_levels(network), kernels

    def forward(self, photo: Tensor, given: list[Tensor]) -> Tensor:
        kernels = dict(zip(self.kernels, given, strict=True)) if given else self.kernels
        height, width = photo.shape[:2]
        pixels = photo.index_select(0, mirrored(height)).index_select(1, mirrored(width)).float()
        varies = (pixels - pixels[:1, :1]).abs().max().clamp(max=1)  # A flat colour has only noise to normalise.
        painted = self.network(pixels.permute(2, 0, 1)[None], kernels, lambda name, x: instance_norm(name, x) * varies)
        own = as_pixels(painted)["painted"][0]
        return own.index_select(0, torch.arange(height)).index_select(1, torch.arange(width))


def mirrored(side: int) -> Tensor:
    """The positions that pad a side as the engine does."""
    steps = torch.sym_max(2, (side + Network.STEP - 1) // Network.STEP)
    period = torch.arange(steps * Network.STEP) % torch.full((), 2 * side)
    return torch.minimum(period, 2 * side - 1 - period)


def export(model: Model, target: Path, style: Style | None) -> None:
    """Without a `style`, the file takes one as further inputs, named as the tensors of a saved style are."""
    engine, kernels = model.prepare(style or PAINTINGS[0].path)
    given = {} if style else {KERNELS + name: kernel for name, kernel in kernels.items()}
    free = torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), replacing(target) as partial:
        program = torch.onnx.export(
            Exported(engine.network, kernels).eval(),
            (torch.zeros(75, 99, 3, dtype=torch.uint8), list(given.values())),
            input_names=["photo", *given],
            output_names=["painted"],
            dynamic_shapes=({0: free, 1: free}, [None] * len(given)),
            dynamo=True,
            verbose=False,
        )
        assert program is not None
        for node in program.model.graph.all_nodes():
            node.metadata_props.clear()  # Stack traces, with this computer's paths in them.
        partial.write_bytes(program.model_proto.SerializeToString())
