"""A painting as a value: the kernels that a model predicted from it, which can be mixed, blended and saved."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from pathlib import Path

import safetensors.torch
from torch import Tensor

from aesfa import defaults
from aesfa.errors import AesfaError, AesfaWarning, cause_of, check_range
from aesfa.files import StrPath, replacing
from aesfa.networks.network import Kernels

FORMAT, FORMAT_VERSION = "aesfa style", "1"
KERNELS, CHANGES = "kernels/", "changes/"


@dataclass(frozen=True, eq=False)
class Style:
    """Made by `Model.encode_style`, `Model.refine`, `mix` or `blend`, and good for any number of pictures."""

    kernels: Kernels = field(repr=False)
    network: str
    weights_id: str
    changes: dict[str, Tensor] = field(default_factory=dict, repr=False)
    """What refining added to the model's own weights."""

    def save(self, path: StrPath) -> None:
        """Writes a file that is accepted wherever a painting is."""
        parts = ((KERNELS, self.kernels), (CHANGES, self.changes))
        tensors = {prefix + name: stored(x) for prefix, part in parts for name, x in part.items()}
        facts = {"format": FORMAT, "version": FORMAT_VERSION, "network": self.network, "weights": self.weights_id}
        with replacing(Path(path)) as partial:
            partial.write_bytes(safetensors.torch.save(tensors, facts))


def stored(x: Tensor) -> Tensor:
    """In half precision if that loses nothing, as with a refined style."""
    return (x.half() if x.half().to(x.dtype).equal(x) else x).contiguous().clone()


def read_style(path: StrPath) -> Style | None:
    """The saved style in that file, or None if it is some other kind of file. The kind is told by content."""
    try:
        with open(path, "rb") as file:
            if file.read(23)[8:] != b'{"__metadata__"':
                return None
    except (OSError, ValueError):
        return None  # Reading it as a picture will say what is wrong.
    try:
        with safetensors.safe_open(path, "pt") as saved:
            facts, tensors = saved.metadata(), {name: saved.get_tensor(name).clone() for name in list(saved.keys())}
    except (OSError, safetensors.SafetensorError) as error:
        raise AesfaError(f"{path}: the saved style is cut off or damaged ({cause_of(error)})") from error
    if facts.get("format") != FORMAT or not {"network", "weights"} <= facts.keys():
        raise AesfaError(f"{path}: neither a picture nor a saved style")
    if facts.get("version") != FORMAT_VERSION:
        raise AesfaError(f"{path}: this saved style needs a newer aesfa")
    if not all(x.float().isfinite().all() for x in tensors.values()):
        raise AesfaError(f"{path}: the saved style is damaged (some values are not finite)")

    def part(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): x for name, x in tensors.items() if name.startswith(prefix)}

    return Style(
        {name: x.float() for name, x in part(KERNELS).items()}, facts["network"], facts["weights"], part(CHANGES)
    )


def mix(styles: Sequence[Style], weights: Sequence[float] | None = None) -> Style:
    """A weighted mean of several styles. Only the weights' proportions count, and by default they are equal."""
    if not isinstance(styles, Sequence) or not styles or not all(isinstance(style, Style) for style in styles):
        raise AesfaError("only styles can be mixed or blended; make each with model.encode_style(painting)")
    if len({style.weights_id for style in styles}) > 1:
        raise AesfaError("these styles were made by models with different weights, and cannot be blended")
    weights = [1.0] * len(styles) if weights is None else weights
    if len(weights) != len(styles):
        raise AesfaError(f"a mix needs one weight for each painting: {len(styles)}, not {len(weights)}")
    if not all(isinstance(weight, Real) and weight >= 0 for weight in weights) or not 0 < sum(weights) < math.inf:
        raise AesfaError("a mix's weights must be 0 or more, and not all 0")
    shares = [(style, float(weight / sum(weights))) for style, weight in zip(styles, weights, strict=True) if weight]
    first = shares[0][0]
    if all(style is first for style, _ in shares):
        return first
    if any(style.changes for style, _ in shares):
        raise AesfaError(f"a refined {first.network} style has weights of its own, so it cannot be mixed or blended")
    kernels = {name: sum(share * style.kernels[name] for style, share in shares) for name in first.kernels}
    return replace(first, kernels=kernels)  # type: ignore[arg-type]


def blend(
    *, high: Style, low: Style, high_weight: float = defaults.BAND_WEIGHT, low_weight: float = defaults.BAND_WEIGHT
) -> Style:
    """The strokes of `high` with the tones and colours of `low` (Figure 9 of the AesFA paper).

    A weight below 1 takes the rest of that band from the other style.
    """
    check_range("the high weight", high_weight, 0, 1)
    check_range("the low weight", low_weight, 0, 1)
    strokes, colours = mix([high, low], [high_weight, 1 - high_weight]), mix([high, low], [1 - low_weight, low_weight])
    if strokes is colours:
        return strokes
    if not any(name.startswith("low.") for name in high.kernels):
        warnings.warn(f"{high.network} has no frequency bands, so it mixes the whole styles", AesfaWarning, 2)
        return mix([strokes, colours])
    kernels = {name: (colours if name.startswith("low.") else strokes).kernels[name] for name in high.kernels}
    return replace(mix([strokes, colours]), kernels=kernels)
