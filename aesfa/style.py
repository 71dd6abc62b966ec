"""A painting as a value: the kernels that a model predicted from it."""

from dataclasses import dataclass, field

from aesfa.errors import AesfaError
from aesfa.networks.aesfa import Kernels


@dataclass(frozen=True, eq=False)
class Style:
    """Made by `Model.encode_style` or `blend`, and good for any number of pictures."""

    kernels: Kernels = field(repr=False)
    weights_id: str


def blend(*, high: Style, low: Style) -> Style:
    """The strokes of `high` with the tones and colours of `low` (Figure 9 of the AesFA paper)."""
    if not isinstance(high, Style) or not isinstance(low, Style):
        raise AesfaError("blend takes two styles; make each with model.encode_style(painting)")
    if high.weights_id != low.weights_id:
        raise AesfaError("these styles were made by models with different weights, and cannot be blended")
    kernels = {name: (low if name.startswith("low.") else high).kernels[name] for name in high.kernels}
    return Style(kernels, high.weights_id)
