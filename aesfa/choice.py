"""What the command line and the app let a person choose, and the model and style that follow from it."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from aesfa import defaults
from aesfa.model import Model, load
from aesfa.networks.hardware import pick_device
from aesfa.style import Style, blend, mix, read_style

STYLES_KEPT = 64


@dataclass(frozen=True)
class Choice:
    """Plain values, so that a job can be handed to another process."""

    paintings: tuple[Path, ...]
    weights: tuple[float, ...] | None = None
    low_painting: Path | None = None
    high_weight: float = defaults.BAND_WEIGHT
    low_weight: float = defaults.BAND_WEIGHT
    style_size: int = defaults.STYLE_SIZE
    model: str | None = None
    """None takes the model that a saved style was made for, or else the one that suits the work."""

    @property
    def files(self) -> list[Path]:
        return [*self.paintings, *filter(None, [self.low_painting])]


class Models:
    """Loads each model once, when it is first wanted. `source` is a folder or Hub id from `aesfa publish`.

    `refined` names saved styles that stand in for paintings, with the weights that they were made for.
    """

    def __init__(
        self, device: str, precision: str, source: str | None = None, refined: Mapping[Path, Path] | None = None
    ) -> None:
        self.device, self.precision, self.source, self.refined = device, precision, source, refined or {}
        self.on_cpu = pick_device(device).type == "cpu"
        self.loaded: dict[str, Model] = {}
        self.loading = threading.Lock()
        self.encoded = lru_cache(STYLES_KEPT)(self.encode)

    def encode(self, model: Model, painting: Path, size: int) -> Style:
        ready = read_style(self.refined[painting]) if painting in self.refined else None
        return model.encode_style(ready if ready and ready.weights_id == model.weights_id else painting, size=size)

    def __getitem__(self, name: str) -> Model:
        with self.loading:
            if name not in self.loaded:
                self.loaded[name] = load(self.address(name), device=self.device, precision=self.precision)
            return self.loaded[name]

    def address(self, name: str) -> str:
        if not self.source or name not in defaults.MODELS:
            return name
        if os.path.isdir(self.source):
            return os.path.join(self.source, name)
        repository, at, revision = self.source.partition("@")
        return f"{repository}/{name}{at}{revision}"

    def name_for(self, choice: Choice, *, moving: bool) -> str:
        saved = (style.network for style in map(read_style, choice.files) if style and style.network in defaults.MODELS)
        return choice.model or next(saved, defaults.CPU_VIDEO_MODEL if moving and self.on_cpu else defaults.MODEL)

    def resolve(self, choice: Choice, *, moving: bool = False) -> tuple[Model, Style]:
        """`moving` is for video and the webcam."""
        model = self[self.name_for(choice, moving=moving)]
        style = mix([self.encoded(model, path, choice.style_size) for path in choice.paintings], choice.weights)
        if choice.low_painting:
            low = self.encoded(model, choice.low_painting, choice.style_size)
            style = blend(high=style, low=low, high_weight=choice.high_weight, low_weight=choice.low_weight)
        return model, style
