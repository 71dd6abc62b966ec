"""Two ways to run a program on the network: PyTorch on any device, and OpenVINO on a CPU."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Protocol

import torch
from torch import Tensor

from aesfa.engine.openvino_graph import ov, trace
from aesfa.networks.aesfa import AesFA

Tensors = dict[str, Tensor]
Program = Callable[[AesFA, Tensors], Tensors]

COMPILED_LIMIT = 4  # Each compiled size keeps its working memory: about 300 MB a megapixel.


class Runtime(Protocol):
    def run(self, program: Program, inputs: Tensors, dtype: torch.dtype) -> Tensors:
        """Inputs and outputs are on the CPU. The arithmetic between them is in `dtype`."""


class TorchRuntime:
    def __init__(self, network: Callable[[], AesFA], device: torch.device) -> None:
        self.device = device
        self.network = cache(lambda dtype: network().to(device, dtype))

    @torch.inference_mode()
    def run(self, program: Program, inputs: Tensors, dtype: torch.dtype) -> Tensors:
        inputs = {name: x.to(self.device, dtype if x.is_floating_point() else None) for name, x in inputs.items()}
        return {name: x.cpu() for name, x in program(self.network(dtype), inputs).items()}


class OpenVINORuntime:
    """Compiles once for each program and set of input shapes. Kernels are inputs, so a new painting costs nothing."""

    def __init__(self, network: AesFA) -> None:
        self.network = network
        self.compiled = lru_cache(COMPILED_LIMIT)(self.compile)

    @torch.inference_mode()
    def compile(
        self, program: Program, inputs: tuple[tuple[str, torch.Size, torch.dtype], ...], dtype: torch.dtype
    ) -> ov.CompiledModel:
        examples = {name: torch.empty(shape, dtype=kind) for name, shape, kind in inputs}
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if dtype == torch.bfloat16 else "f32",
            "ENABLE_CPU_PINNING": False,  # The video encoder and the web server need the same cores.
        }
        return ov.compile_model(trace(partial(program, self.network), examples), "CPU", settings)

    def run(self, program: Program, inputs: Tensors, dtype: torch.dtype) -> Tensors:
        compiled = self.compiled(program, tuple((name, x.shape, x.dtype) for name, x in inputs.items()), dtype)
        # A request of its own makes each call safe beside other threads.
        outputs = compiled.create_infer_request().infer({name: x.contiguous().numpy() for name, x in inputs.items()})
        return {port.any_name: torch.from_numpy(x) for port, x in outputs.items()}
