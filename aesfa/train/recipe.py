"""A training run's settings. `training/README.md` says what each one means."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from aesfa.errors import AesfaError, cause_of
from aesfa.files import bundled
from aesfa.networks.vgg import LAYERS, VGG16

Share = Annotated[float, Field(ge=0, le=1)]
Layer = Literal["relu1_1", "relu1_2", "relu2_1", "relu2_2", "relu3_1", "relu3_2", "relu3_3", "relu4_1"]
Loss = Literal[
    "content",
    "efdm",
    "contrastive",
    "adain_content",
    "adain_style",
    "shapes",
    "structure",
    "light",
    "regions",
    "moments",
    "strokes",
    "broad",
    "palette",
    "gamut",
    "grid",
    "calm",
    "patchy",
    "mottle",
    "glow",
    "halo",
    "tint",
    "stamps",
    "steady",
]
ONLY_FOR = {"contrastive": "aesfa", "adain_content": "grin"}


class Settings(BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    pass


class Phase(Settings, frozen=True):
    steps: NonNegativeInt
    crop: Annotated[int, Field(ge=32, multiple_of=8)]
    photo_side: tuple[PositiveInt, PositiveInt]
    painting_side: tuple[PositiveInt, PositiveInt]
    patches: PositiveInt = 1
    varied_share: Share = 0
    degraded_share: Share = 0
    grainy_share: Share = 0
    spliced_share: Share = 0
    turned_share: Share = 0
    widened_share: Share = 0
    extreme_share: Share = 0
    graph_share: Share = 0
    loss: dict[Loss, NonNegativeFloat]


class Recipe(Settings, frozen=True):
    network: Literal["aesfa", "live", "grin"]
    model: str = ""
    minutes: NonNegativeFloat = 0
    seed: NonNegativeInt = 0
    vgg: str = VGG16
    vgg_levels: Literal["rms", "mean"] = "rms"
    layers: tuple[Layer, Layer, Layer, Layer] = LAYERS  # type: ignore[assignment]
    painting_colours: bool = False
    photo_tones: bool = False
    batch: PositiveInt
    reuse: PositiveInt = 1
    blended_share: Share = 0
    muon_rate: NonNegativeFloat = 0
    adam_rate: PositiveFloat
    adam_betas: tuple[Annotated[float, Field(ge=0, lt=1)], Annotated[float, Field(ge=0, lt=1)]] = (0.9, 0.99)
    warmup_steps: NonNegativeInt = 0
    decay_share: Share = 0
    clip_norm: NonNegativeFloat = 0
    phases: Annotated[tuple[Phase, ...], Field(min_length=1)]

    @property
    def steps(self) -> int:
        return sum(phase.steps for phase in self.phases)

    def position(self, step: int, seconds: float) -> float:
        """How far along the schedule a run is, in steps. It skips ahead if it must, to end within `minutes`."""
        return max(step, self.steps * seconds / (60 * self.minutes)) if self.minutes else step

    def phase_at(self, position: float) -> int:
        """The index of the phase that is under way."""
        for index, phase in enumerate(self.phases):
            position -= phase.steps
            if position < 0:
                return index
        return len(self.phases) - 1

    def rate_at(self, step: int, position: float) -> float:
        """The share of the full learning rates: a linear rise, a plateau and a linear fall."""
        falling = (self.steps - position) / max(1, self.decay_share * self.steps)
        return min(1, (step + 1) / (self.warmup_steps + 1), falling)

    def lasting(self, steps: int) -> Self:
        """The same recipe with its phases stretched to that many steps in all."""
        phases, before = [], 0
        for phase in self.phases:
            start, end = (round(at * steps / self.steps) for at in (before, before + phase.steps))
            phases.append(phase.model_copy(update={"steps": end - start}))
            before += phase.steps
        return self.model_copy(update={"phases": tuple(phases)})


def load_recipe(name: str, changes: Sequence[str] = ()) -> Recipe:
    """A shipped recipe by name, or a TOML file, with `changes` of the form "key=value"."""
    shipped = {path.stem: path for path in sorted(bundled("training").glob("*.toml"))}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise AesfaError(f"{name}: no such recipe; give a TOML file or one of: {', '.join(shipped)}")
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
        settings["phases"] = list(inheriting(settings.get("phases", [])))
        for change in changes:
            override(settings, change)
        recipe = Recipe.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        raise AesfaError(f"{name}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except (OSError, ValueError, TypeError) as error:
        raise AesfaError(f"{name}: not a recipe ({cause_of(error)})") from error
    if not recipe.steps or not all(any(phase.loss.values()) for phase in recipe.phases):
        raise AesfaError(f"{name}: a recipe needs some steps, and a loss in every phase")
    for loss, network in ONLY_FOR.items():
        if recipe.network != network and any(phase.loss.get(loss) for phase in recipe.phases):  # type: ignore[call-overload]
            raise AesfaError(f"{name}: the {loss} loss is only for the {network} network")
    if (recipe.painting_colours or recipe.photo_tones) and recipe.network != "grin":
        raise AesfaError(f"{name}: painting_colours and photo_tones are only for the grin network")
    if any(phase.patches > 1 and (phase.loss.get("efdm") or phase.loss.get("contrastive")) for phase in recipe.phases):
        raise AesfaError(f"{name}: the efdm and contrastive losses need patches = 1")
    if recipe.batch == 1 and any(phase.loss.get("contrastive") for phase in recipe.phases):
        raise AesfaError(f"{name}: the contrastive loss needs a batch of 2 or more")
    return recipe


def inheriting(phases: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A phase keeps whatever the one before it set, loss weights too."""
    whole: list[dict[str, Any]] = [{"loss": {}}]
    for phase in phases:
        whole.append({**whole[-1], **phase, "loss": whole[-1]["loss"] | phase.get("loss", {})})
    return whole[1:]


def override(settings: dict[str, Any], change: str) -> None:
    """A phase's setting changes in all phases, unless the key starts with "phases.N."."""
    key, equals, text = change.partition("=")
    path, targets = key.strip().split("."), [settings]
    if not equals:
        raise AesfaError(f"{change}: a setting is changed with key=value")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    if path[0] == "phases":
        if len(path) < 3 or not path[1].isdecimal() or int(path[1]) >= len(settings["phases"]):
            raise AesfaError(f"{change}: give phases.N.key=value, with N below {len(settings['phases'])}")
        path, targets = path[2:], [settings["phases"][int(path[1])]]
    elif path[0] in Phase.model_fields:
        targets = settings["phases"]
    for target in targets:
        if path[0] == "loss" and path[1:]:
            target["loss"][".".join(path[1:])] = value
        else:
            target[".".join(path)] = value
