"""Times one frame three ways in one run, so that the ratios hold on a busy machine too."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image, ImageOps
from pydantic import BaseModel

from aesfa.engine.openvino_graph import ov, trace
from aesfa.errors import AesfaError
from aesfa.gallery import EXAMPLE_PHOTO, PAINTINGS
from aesfa.media.images import check_size, read_image
from aesfa.model import Model

WARM_UP = 2


class Timing(BaseModel):
    name: str
    median_ms: float
    fastest_ms: float
    slowest_ms: float


class Report(BaseModel):
    device: str
    precision: str
    width: int
    height: int
    warm_up: int
    runs: int
    psnr_db: float
    """Of our picture, against the float32 network's."""
    timings: list[Timing]

    def __str__(self) -> str:
        ours = self.timings[0].median_ms
        rows = (
            f"{t.name:<24}{t.median_ms:>10.1f}{t.fastest_ms:>10.1f}{t.slowest_ms:>10.1f}{t.median_ms / ours:>9.2f}×"
            for t in self.timings
        )
        return "\n".join(
            [
                f"{self.width}×{self.height} on {self.device} in {self.precision}: "
                f"{self.runs} runs after {self.warm_up} to warm up",
                f"{'ms a frame':<24}{'median':>10}{'fastest':>10}{'slowest':>10}{'to ours':>10}",
                *rows,
                f"Our picture is {self.psnr_db:.1f} dB PSNR from eager float32's.",
            ]
        )


@torch.inference_mode()
def measure(model: Model, width: int, height: int, runs: int) -> Report:
    """Ours is `model.stream`, uint8 in and out. The others run the published network, unfolded, on the CPU."""
    network = model.engine.network
    check_size(width, height, "the benchmark")
    if any(side % network.STEP or side == network.STEP for side in (width, height)):
        raise AesfaError(f"the published network needs sides that are multiples of {network.STEP}, from 16")
    photo = read_image(EXAMPLE_PHOTO)
    frame = np.array(ImageOps.fit(photo, (width, height), Image.Resampling.LANCZOS))
    style = model.encode_style(PAINTINGS[0].path)
    stream = model.stream(style, stroke_size=1)
    tensor = (torch.from_numpy(frame).permute(2, 0, 1)[None] / 255).contiguous()
    export = ov.compile_model(trace(lambda x: {"out": network(x["in"], style.kernels)}, {"in": tensor}), "CPU")
    contestants: dict[str, Callable[[], object]] = {
        "aesfa": lambda: stream(frame),
        "plain OpenVINO export": lambda: export(tensor.numpy()),
        "eager float32": lambda: network(tensor, style.kernels),
    }
    rounds = [[milliseconds(run) for run in contestants.values()] for _ in range(WARM_UP + runs)][WARM_UP:]
    exact = network(tensor, style.kernels)[0].permute(1, 2, 0).clamp(0, 1).numpy()
    return Report(
        device=str(model.engine.device),
        precision=str(model.engine.dtype_for(frame)).removeprefix("torch."),
        width=width,
        height=height,
        warm_up=WARM_UP,
        runs=runs,
        psnr_db=-10 * np.log10(np.mean((stream(frame) / 255 - exact) ** 2)),
        timings=[
            Timing(name=name, median_ms=statistics.median(times), fastest_ms=min(times), slowest_ms=max(times))
            for name, times in zip(contestants, zip(*rounds, strict=True), strict=True)
        ],
    )


def milliseconds(run: Callable[[], object]) -> float:
    time.sleep(0.05)  # The previous contestant's threads spin for a while, and would slow this one.
    started = time.perf_counter()
    run()
    return (time.perf_counter() - started) * 1000
