"""Which device to run on, and in what precision."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from aesfa.errors import AesfaError


def pick_device(name: str) -> torch.device:
    """CUDA, then Apple's MPS, then the CPU, unless `name` says which."""
    present = ["cpu"]
    if torch.backends.mps.is_available():
        present.insert(0, "mps")
    if name != "cpu" and torch.cuda.is_available():
        present[:0] = ["cuda", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    if name not in ("auto", *present):
        raise AesfaError(f"device {name!r} is not available here; choose from auto, {', '.join(present)}")
    return torch.device(present[0] if name == "auto" else name)


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware computes in it. Emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


@contextmanager
def default_modes() -> Iterator[None]:
    """Undoes a caller's `no_grad`, `inference_mode` and `autocast`, since we choose our own gradients and precision."""
    cpu, cuda, mps = (torch.autocast(kind, enabled=False) for kind in ("cpu", "cuda", "mps"))
    with torch.inference_mode(False), cpu, cuda, mps:
        yield


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, and faulting them in again is a quarter of a CPU training step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
        ctypes.CDLL(None).mallopt(mmap_max, 0)
