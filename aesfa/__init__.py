"""Repaint a photo, a video or a webcam in the style of any painting.

model = aesfa.load()
style = model.encode_style("painting.jpg")
model.stylize("photo.jpg", style).save("painted.jpg")
"""

from importlib import import_module
from typing import TYPE_CHECKING

from aesfa.errors import AesfaError, AesfaWarning

if TYPE_CHECKING:
    from aesfa.model import Model, load
    from aesfa.style import Style, blend, mix

__all__ = ["AesfaError", "AesfaWarning", "Model", "Style", "blend", "load", "mix"]

_MODULES = {"Model": "model", "load": "model", "Style": "style", "blend": "style", "mix": "style"}


def __getattr__(name: str) -> object:
    """PyTorch takes a second or two to import, which `aesfa --help` should not wait for."""
    if name not in _MODULES:
        raise AttributeError(f"module 'aesfa' has no attribute {name!r}")
    return getattr(import_module(f"aesfa.{_MODULES[name]}"), name)
