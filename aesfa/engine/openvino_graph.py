"""Derives an OpenVINO graph from a PyTorch function, by calling it on stand-ins for its inputs.

Whatever does not depend on an input, such as a folded weight, is computed by PyTorch and becomes a constant.
It takes milliseconds. OpenVINO's own converter needs `torch.export`, which would add seconds to every start.
"""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

# Importing OpenVINO reports home unless this package is missing, and None makes it look missing.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino as ov
import openvino.opset13 as ops
from openvino import opset1

from aesfa.networks.network import EPSILON, instance_norm

__all__ = ["TYPES", "ov", "trace"]

PICTURE_AXES = np.array([2, 3], np.int64)
TYPES = {torch.uint8: ov.Type.u8, torch.bfloat16: ov.Type.bf16, torch.float32: ov.Type.f32}


class Symbol:
    """The part of `Tensor` that the networks use, recording each operation instead of doing it."""

    dtype, device = torch.float32, torch.device("cpu")

    def __init__(self, node: ov.Node) -> None:
        self.node = node
        self.shape = tuple(node.get_output_shape(0))

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], _: object, args: Sequence[Any], kwargs: Mapping[str, Any] | None = None
    ) -> "Symbol":
        return cls(FUNCTIONS[function](*args, **kwargs or {}))

    def __add__(self, other: "Operand") -> "Symbol":
        return Symbol(ops.add(self.node, node(other)))

    def __sub__(self, other: "Operand") -> "Symbol":
        return Symbol(ops.subtract(self.node, node(other)))

    def __mul__(self, other: "Operand") -> "Symbol":
        return Symbol(ops.multiply(self.node, node(other)))

    def __truediv__(self, other: Tensor | float) -> "Symbol":
        return self * (1 / other)

    def __matmul__(self, other: "Operand") -> "Symbol":
        return Symbol(ops.matmul(self.node, node(other), False, False))

    def __getitem__(self, index: tuple[slice, ...]) -> "Symbol":
        starts, stops, steps = zip(*(s.indices(size) for s, size in zip(index, self.shape, strict=False)), strict=True)
        return Symbol(ops.slice(self.node, list(starts), list(stops), list(steps)))

    def split(self, size: int) -> list["Symbol"]:
        return [self[(slice(start, start + size),)] for start in range(0, self.shape[0], size)]

    def unbind(self) -> list["Symbol"]:
        return [part.reshape(*self.shape[1:]) for part in self.split(1)]

    def reshape(self, *shape: int) -> "Symbol":
        return Symbol(ops.reshape(self.node, list(shape), False))

    def permute(self, *axes: int) -> "Symbol":
        return Symbol(ops.transpose(self.node, list(axes)))

    def mean(self, axes: Sequence[int], keepdim: bool) -> "Symbol":
        return Symbol(ops.reduce_mean(self.node, list(axes), keepdim))

    def clamp(self, low: float, high: float) -> "Symbol":
        return Symbol(ops.clamp(self.node, low, high))

    def round(self) -> "Symbol":
        return Symbol(ops.round(self.node))

    def to(self, dtype: torch.dtype) -> "Symbol":
        return Symbol(ops.convert(self.node, TYPES[dtype]))


Operand = Symbol | Tensor | float


def node(value: Operand) -> ov.Node:
    if isinstance(value, Symbol):
        return value.node
    return ops.constant(np.ascontiguousarray(torch.as_tensor(value).detach(), np.float32))


def pair(value: int | Sequence[int]) -> list[int]:
    return [value, value] if isinstance(value, int) else list(value)


def with_bias(x: ov.Node, bias: Symbol | Tensor | None) -> ov.Node:
    return x if bias is None else ops.add(x, node(bias.reshape(1, -1, 1, 1)))


def conv2d(
    x: Symbol,
    weight: Symbol | Tensor,
    bias: Symbol | Tensor | None = None,
    stride: int | Sequence[int] = 1,
    padding: int | Sequence[int] = 0,
    dilation: int | Sequence[int] = 1,
    groups: int = 1,
) -> ov.Node:
    geometry = pair(stride), pair(padding), pair(padding), pair(dilation)
    if groups == 1:
        return with_bias(ops.convolution(x.node, node(weight), *geometry), bias)
    return with_bias(
        ops.group_convolution(x.node, node(weight.reshape(groups, -1, *weight.shape[1:])), *geometry), bias
    )


def conv_transpose2d(x: Symbol, weight: Tensor, bias: Tensor | None, stride: int, padding: int) -> ov.Node:
    crop = pair(padding)
    return with_bias(ops.convolution_backprop_data(x.node, node(weight), pair(stride), None, crop, crop), bias)


def avg_pool2d(x: Symbol, size: int, stride: int | None = None) -> ov.Node:
    return ops.avg_pool(x.node, pair(stride or size), [0, 0], [0, 0], pair(size), True)


def pad(x: Symbol, sides: Sequence[int], mode: str, value: None = None) -> ov.Node:
    left, right, top, bottom = sides
    return ops.pad(x.node, [0, 0, top, left], [0, 0, bottom, right], {"reflect": "reflect", "replicate": "edge"}[mode])


def nearest(x: Symbol, scale_factor: float, **_: object) -> ov.Node:
    scales, axes = np.full(2, scale_factor, np.float32), PICTURE_AXES
    return ops.interpolate(
        x.node,
        scales,
        "nearest",
        "scales",
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
        axes=axes,
    )


FUNCTIONS: dict[Callable[..., Any], Callable[..., ov.Node]] = {
    F.conv2d: conv2d,
    F.conv_transpose2d: conv_transpose2d,
    F.pad: pad,
    F.interpolate: nearest,
    F.avg_pool2d: avg_pool2d,
    F.leaky_relu: lambda x, negative_slope, inplace: ops.prelu(x.node, node(negative_slope)),
    F.relu: lambda x, inplace: ops.relu(x.node),
    F.max_pool2d: lambda x, size, **_: opset1.max_pool(x.node, pair(size), [0, 0], [0, 0], pair(size)),
    F.pixel_shuffle: lambda x, factor: ops.depth_to_space(x.node, "depth_first", factor),
    torch.cat: lambda parts, dim=0: ops.concat([node(part) for part in parts], dim),
    instance_norm: lambda _, x: ops.mvn(x.node, PICTURE_AXES, True, EPSILON, "inside_sqrt"),
}


def trace(function: Callable[[Any], Mapping[str, Any]], examples: Mapping[str, Tensor]) -> ov.Model:
    """A model with `function`'s named inputs and outputs, for inputs of the examples' shapes and types."""
    inputs = {name: ops.parameter(list(x.shape), TYPES[x.dtype]) for name, x in examples.items()}
    outputs = {name: x.node for name, x in function({name: Symbol(x) for name, x in inputs.items()}).items()}
    for name, value in (inputs | outputs).items():
        value.output(0).set_names({name})
    return ov.Model(list(outputs.values()), list(inputs.values()))
