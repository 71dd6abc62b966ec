"""A training run's settings. The recipes in `training/` say what each one means."""

import tomllib
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from aesfa.errors import AesfaError, cause_of
from aesfa.files import bundled

Share = Annotated[float, Field(ge=0, le=1)]


class Settings(BaseModel, frozen=True, extra="forbid"):
    pass


class LossWeights(Settings, frozen=True):
    content: NonNegativeFloat
    shapes: NonNegativeFloat
    structure: NonNegativeFloat
    light: NonNegativeFloat
    regions: NonNegativeFloat
    moments: NonNegativeFloat
    strokes: NonNegativeFloat
    palette: NonNegativeFloat
    gamut: NonNegativeFloat
    grid: NonNegativeFloat
    calm: NonNegativeFloat


class Phase(Settings, frozen=True):
    steps: NonNegativeInt
    crop: Annotated[int, Field(ge=32, multiple_of=8)]
    photo_side: tuple[PositiveInt, PositiveInt]
    painting_side: tuple[PositiveInt, PositiveInt]
    degraded_share: Share = 0
    spliced_share: Share = 0
    widened_share: Share = 0
    extreme_share: Share = 0
    loss: LossWeights


class Recipe(Settings, frozen=True):
    seed: NonNegativeInt
    vgg: str
    batch: PositiveInt
    reuse: PositiveInt
    blended_share: Share
    muon_rate: PositiveFloat
    adam_rate: PositiveFloat
    warmup_steps: NonNegativeInt
    decay_share: Share
    clip_norm: PositiveFloat
    phases: Annotated[tuple[Phase, ...], Field(min_length=1)]

    @property
    def steps(self) -> int:
        return sum(phase.steps for phase in self.phases)

    def phase_at(self, step: int) -> Phase:
        for phase in self.phases:
            step -= phase.steps
            if step < 0:
                break
        return phase

    def rate_at(self, step: int) -> float:
        """The share of the full learning rates: a linear rise, a plateau and a linear fall."""
        return min(1, (step + 1) / (self.warmup_steps + 1), (self.steps - step) / max(1, self.decay_share * self.steps))

    def lasting(self, steps: int) -> Self:
        """The same recipe with its phases stretched to that many steps in all."""
        phases, before = [], 0
        for phase in self.phases:
            start, end = (round(at * steps / self.steps) for at in (before, before + phase.steps))
            phases.append(phase.model_copy(update={"steps": end - start}))
            before += phase.steps
        return self.model_copy(update={"phases": tuple(phases)})


def load_recipe(name: str) -> Recipe:
    """A shipped recipe by name, or a TOML file. A phase inherits the loss weights that it does not set."""
    shipped = {path.stem: path for path in bundled("training").glob("*.toml")}
    path = shipped.get(name, Path(name))
    if not path.is_file():
        raise AesfaError(f"{name}: no such recipe; give a TOML file or one of: {', '.join(shipped)}")
    try:
        settings = tomllib.loads(path.read_text("utf-8-sig"))
        loss = settings.pop("loss", {})
        phases = [{**phase, "loss": loss | phase.get("loss", {})} for phase in settings.get("phases", [])]
        recipe = Recipe.model_validate({**settings, "phases": phases})
    except ValidationError as error:
        first = error.errors()[0]
        raise AesfaError(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    except (OSError, ValueError, TypeError) as error:
        raise AesfaError(f"{path}: not a recipe ({cause_of(error)})") from error
    if not recipe.steps:
        raise AesfaError(f"{path}: its phases have no steps")
    return recipe
