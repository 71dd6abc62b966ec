"""Times a frame of each model beside its eager float32 form, and a plain export of the published network."""

import copy
import statistics
import time
from collections.abc import Callable, Sequence

import numpy as np
import torch
from PIL import Image, ImageOps
from pydantic import BaseModel
from torch import Tensor

from aesfa import defaults
from aesfa.engine.openvino_graph import ov, trace
from aesfa.errors import AesfaError
from aesfa.gallery import EXAMPLE_PHOTO, PAINTINGS
from aesfa.media.images import Pixels, check_size, read_image
from aesfa.model import Model, load
from aesfa.networks.network import Network
from aesfa.train.augment import to_batch

WARM_UP = 2
PAN = 3  # Pixels a frame. A stream has more to do when the scene moves.


class Timing(BaseModel):
    median_ms: float
    fastest_ms: float
    slowest_ms: float

    def __str__(self) -> str:
        return f"{self.median_ms:.1f} ({self.fastest_ms:.1f}–{self.slowest_ms:.1f})"


class Row(BaseModel):
    model: str
    width: int
    height: int
    device: str
    precision: str
    ours: Timing
    eager_float32: Timing
    plain_export: Timing
    psnr_db: float
    """Of our picture, against the float32 network's."""

    def cells(self) -> list[str]:
        others = (self.eager_float32, self.plain_export)
        return [
            self.model,
            f"{self.width}×{self.height}",
            f"{self.device} {self.precision}",
            str(self.ours),
            *(f"{other}, {other.median_ms / self.ours.median_ms:.1f}×" for other in others),
            f"{self.psnr_db:.1f}",
        ]


class Report(BaseModel):
    warm_up: int
    runs: int
    rows: list[Row]

    def __str__(self) -> str:
        table = [
            ["model", "frame", "device", "model.stream", "eager float32", "plain export of aesfa", "dB from float32"],
            *(row.cells() for row in self.rows),
        ]
        widths = [max(map(len, column)) + 2 for column in zip(*table, strict=True)]
        lines = ("".join(map(str.ljust, cells, widths)).rstrip() for cells in table)
        heading = f"Milliseconds a frame: median (fastest–slowest) of {self.runs} runs after {self.warm_up} to warm up"
        return "\n".join([heading, *lines])


def measure(models: dict[str, Model], sizes: Sequence[tuple[int, int]], runs: int) -> Report:
    for width, height in sizes:
        check_size(width, height, "the benchmark")
        if any(side % Network.STEP or side == Network.STEP for side in (width, height)):
            raise AesfaError(f"the published network needs sides that are multiples of {Network.STEP}, from 16")
    return Report(warm_up=WARM_UP, runs=runs, rows=[row for size in sizes for row in at_size(models, *size, runs)])


@torch.no_grad()
def at_size(models: dict[str, Model], width: int, height: int, runs: int) -> list[Row]:
    """Ours is uint8 in and out. The others are the bare, unfolded network, and the export is always on the CPU."""
    rounds, painting = WARM_UP + runs, PAINTINGS[0].path
    scene = np.asarray(
        ImageOps.fit(read_image(EXAMPLE_PHOTO), (width + PAN * rounds, height), Image.Resampling.LANCZOS)
    )
    published = load(defaults.MODEL, device="cpu")
    kernels, example = published.encode_style(painting).kernels, as_tensor(scene[:, :width])
    export = ov.compile_model(
        trace(lambda x: {"out": published.engine.network(x["in"], kernels)}, {"in": example}), "CPU"
    )

    def row(name: str, model: Model) -> Row:
        engine, style = model.engine, model.encode_style(painting)
        stream, plain = model.stream(style, stroke_size=1), eager_form(model, style.kernels)
        times = []
        for index in range(rounds):
            frame = scene[:, PAN * index :][:, :width].copy()
            tensor = as_tensor(frame)
            times.append([milliseconds(*job) for job in ((stream, frame), (plain, tensor), (export, tensor.numpy()))])
        ours, eager, exported = (
            Timing(median_ms=statistics.median(ms), fastest_ms=min(ms), slowest_ms=max(ms))
            for ms in zip(*times[WARM_UP:], strict=True)
        )
        error = as_tensor(model.stream(style, stroke_size=1)(frame)) - plain(tensor).clamp(0, 1)
        return Row(
            model=name,
            width=width,
            height=height,
            device=str(engine.device),
            precision=str(engine.dtype).removeprefix("torch."),
            ours=ours,
            eager_float32=eager,
            plain_export=exported,
            psnr_db=-10 * error.square().mean().log10().item(),
        )

    return [row(name, model) for name, model in models.items()]


def eager_form(model: Model, kernels: dict[str, Tensor]) -> Callable[[Tensor], Tensor]:
    device = model.engine.device
    network, kernels = (
        copy.deepcopy(model.engine.network).to(device),
        {name: x.to(device) for name, x in kernels.items()},
    )
    return lambda tensor: network(tensor.to(device), kernels).cpu()


def as_tensor(frame: Pixels) -> Tensor:
    return to_batch([frame]).contiguous()


def milliseconds(run: Callable, given: object) -> float:
    time.sleep(0.03)  # The previous contestant's threads spin for a while, and would slow this one.
    started = time.perf_counter()
    run(given)
    return (time.perf_counter() - started) * 1000
