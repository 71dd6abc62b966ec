"""Two ways to run a program on a network: PyTorch on any device, and OpenVINO on a CPU."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, lru_cache, partial
from threading import get_ident
from typing import Protocol

import torch
from torch import Tensor

from aesfa.engine.levels import folded_on_levels
from aesfa.engine.openvino_graph import TYPES, ov, trace
from aesfa.networks.network import Network

Tensors = dict[str, Tensor]
Program = Callable[[Network, Tensors], Tensors]

# Each compiled size keeps its working memory: for `aesfa` about 300 MB a megapixel, and for `live` a tenth of that.
COMPILED_LIMITS, COMPILED_LIMIT = {"live": 12}, 4
KEPT_STREAMS = 8
DTYPES = {kind: dtype for dtype, kind in TYPES.items()}


class Runtime(Protocol):
    def run(self, program: Program, inputs: Tensors, dtype: torch.dtype) -> Tensors:
        """Inputs and outputs are on the CPU. The arithmetic between them is in `dtype`."""


class TorchRuntime:
    def __init__(self, network: Network, device: torch.device) -> None:
        self.device = device
        self.network = cache(lambda dtype: folded_on_levels(network).to(device, dtype))
        # Each stream keeps working memory of its own, so a thread stays with one.
        self.stream = lru_cache(KEPT_STREAMS)(lambda thread: torch.cuda.Stream(device))

    @torch.inference_mode()
    def run(self, program: Program, inputs: Tensors, dtype: torch.dtype) -> Tensors:
        network, cuda = self.network(dtype), self.device.type == "cuda"
        # With pinned memory and a stream of its own, one call's transfers overlap another thread's arithmetic.
        stream = self.stream(get_ident()) if cuda else None
        if stream:
            stream.wait_stream(torch.cuda.current_stream(self.device))  # The weights are converted there.
        with torch.cuda.stream(stream) if stream else nullcontext():
            sent = {
                name: (x.contiguous().pin_memory() if cuda else x).to(
                    self.device, dtype if x.is_floating_point() else None, non_blocking=cuda
                )
                for name, x in inputs.items()
            }
            outputs = {name: x.to("cpu", non_blocking=cuda) for name, x in program(network, sent).items()}
        if stream:
            stream.synchronize()
        return outputs


class OpenVINORuntime:
    """Compiles once for each program and set of input shapes. Kernels are inputs, so a new painting costs nothing."""

    def __init__(self, network: Network) -> None:
        self.network = folded_on_levels(network)
        self.compiled = lru_cache(COMPILED_LIMITS.get(network.NAME, COMPILED_LIMIT))(
            partial(compile_program, self.network)
        )

    def run(self, program: Program, inputs: Tensors, dtype: torch.dtype) -> Tensors:
        compiled = self.compiled(program, tuple((name, x.shape, x.dtype) for name, x in inputs.items()), dtype)
        # NumPy has no bfloat16, so tensors cross as bytes.
        arrays = [x.flatten().contiguous().view(torch.uint8).numpy() for x in inputs.values()]
        given = [
            ov.Tensor(array, ov.Shape(x.shape), TYPES[x.dtype])
            for array, x in zip(arrays, inputs.values(), strict=True)
        ]
        # A request of its own makes each call safe beside other threads.
        outputs = compiled.create_infer_request().infer(given, share_inputs=True, share_outputs=True)
        return {port.any_name: torch.from_numpy(x).view(DTYPES[port.element_type]) for port, x in outputs.items()}


@torch.inference_mode()
def compile_program(
    network: Network, program: Program, inputs: tuple[tuple[str, torch.Size, torch.dtype], ...], dtype: torch.dtype
) -> ov.CompiledModel:
    examples = {name: torch.empty(shape, dtype=kind) for name, shape, kind in inputs}
    settings = {
        "INFERENCE_PRECISION_HINT": "bf16" if dtype == torch.bfloat16 else "f32",
        "ENABLE_CPU_PINNING": False,  # The video encoder and the web server need the same cores.
    }
    return ov.compile_model(trace(partial(program, network), examples), "CPU", settings)
