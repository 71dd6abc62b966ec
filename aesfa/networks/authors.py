"""The names that the AesFA authors' `main.pth` gives to our parameters."""

import re
from collections.abc import Callable, Mapping

from torch import Tensor

PARTS = ("netE", "netS", "netG")
RENAMES: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"^netE": "content_encoder",
    r"^netS": "style_encoder",
    r"encoder\.conv\.": "encoder.0.conv.",
    r"encoder\.OctConv(\d)_(\d)": lambda m: f"encoder.{3 * int(m[1]) + int(m[2]) - 4}",
    r"^netG\.AdaOctConv(\d)_1": lambda m: f"stages.{int(m[1]) - 1}",
    r"^netG\.OctConv3_2": "joins.2",
    r"^netG\.conv4": "joins.2.rgb",
    r"^netG\.OctConv(\d)_2": lambda m: f"joins.{int(m[1]) - 1}.mix",
    r"^netG\.oct_conv_aftup_(\d)": lambda m: f"joins.{int(m[1]) - 1}.up",
    r"kernelPredictor_([hl])": r"predictor.conv\1",
    r"AdaConv_([hl])\.conv": r"dense.conv\1",
    r"\.OctConv\.": ".depthwise.",
    r"(pointwise|bias)\.1\.": r"\1.",
    r"H2H|conv_?h": "high",
    r"L2L|conv_?l": "low",
    r"L2H": "low_to_high",
    r"H2L": "high_to_low",
}


def from_authors(checkpoint: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    """The checkpoint's three networks as one state dict for `AesFA`."""
    return {our_name(f"{part}.{name}"): tensor for part in PARTS for name, tensor in checkpoint[part].items()}


def our_name(name: str) -> str:
    for pattern, replacement in RENAMES.items():
        name = re.sub(pattern, replacement, name)
    return name
