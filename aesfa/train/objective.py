"""One training step: what the network paints, and the losses that it is judged by."""

from functools import cached_property
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aesfa.networks.aesfa import AesFA
from aesfa.networks.grin import GrIN, seen_in
from aesfa.networks.network import Kernels, Network, instance_norm
from aesfa.train import blemishes, losses, paper_losses
from aesfa.train.augment import recolour
from aesfa.train.batches import Batches
from aesfa.train.paper_losses import ranked
from aesfa.train.task import Task, View, draw_task


class Objective(nn.Module):
    """A module, so that DistributedDataParallel sees every use of the network."""

    def __init__(self, network: Network, batches: Batches) -> None:
        super().__init__()
        self.network, self.batches = network, batches
        self.sample: Tensor | None = None
        """The latest photos, paintings and results, one above the other."""

    def forward(self, step: int, phase_index: int) -> dict[str, Tensor]:
        """Each of the phase's losses, times its weight."""
        task = draw_task(self.batches, step, phase_index)
        attempt, weights = Attempt(self.network, self.batches, task), self.batches.recipe.phases[phase_index].loss
        self.sample = torch.cat([task.photos.pixels, task.paintings.target, attempt.painted.detach()], 2)
        return {name: weight * getattr(attempt, name)() for name, weight in weights.items() if weight}


class Attempt:
    """Paints one batch. Its public methods are the losses that a recipe can name."""

    def __init__(self, network: Network, batches: Batches, task: Task) -> None:
        self.network, self.batches, self.task = network, batches, task
        self.photos, self.paintings, self.shifted = task.photos, task.paintings, task.view.clean
        self.kernels = self._kernels()
        self.whole, self.painted = self._paint(task.view)
        self.features = batches.features(self.painted)
        self.textures = self._textures_in(self.features) if self.paintings.textures else []

    def _kernels(self) -> Kernels:
        description, low_from = self.paintings.description, self.paintings.low_from
        kernels = self.network.predict(description)
        if isinstance(self.network, GrIN):
            smoothed = self.network.graph(seen_in(description), kernels["mean"])
            kernels["mean"] = kernels["mean"].lerp(smoothed, self.task.through_graph)
        if self.batches.recipe.blended_share:
            kernels = {name: x[low_from] if name.startswith("low") else x for name, x in kernels.items()}
        return kernels

    def _paint(self, view: View) -> tuple[Tensor, Tensor]:
        whole = self.network(view.noisy, self.kernels).float().contiguous()
        return whole, view.unshifted(whole)

    def _textures_in(self, features: list[Tensor]) -> list[losses.Texture]:
        """Crops that share one painting count together. Each made to hold all its marks would stamp them on faces."""
        return losses.textures(features, len(self.paintings.description))

    @cached_property
    def _ranked(self) -> tuple[list[Tensor], list[Tensor]]:
        return list(map(ranked, self.features)), list(map(ranked, self.paintings.features))

    def content(self) -> Tensor:
        return F.mse_loss(self.features[2].float(), self.photos.relu3.float())

    def efdm(self) -> Tensor:
        return paper_losses.efdm_loss(*self._ranked)

    def contrastive(self) -> Tensor:
        def seen(pictures: Tensor) -> list[Tensor]:
            layers = cast(AesFA, self.network).aesthetic_features(self.batches.cast(pictures))
            return [ranked(band) for layer in layers for band in layer]

        negatives = paper_losses.nearest_negatives(*self._ranked)
        return paper_losses.contrastive_loss(seen(self.painted), seen(self.paintings.target), negatives)

    def adain_content(self) -> Tensor:
        """GrIN's Eq. 13, in the scale of the network's own encoder."""
        network = cast(GrIN, self.network)
        target = network.restyle([self.photos.relu4], self.kernels, instance_norm).detach()
        return F.mse_loss(self.features[3] * (network.gain / self.batches.gains[3][:, None])[..., None], target.float())

    def adain_style(self) -> Tensor:
        return paper_losses.adain_style_loss(self.features, self.paintings.features)

    def shapes(self) -> Tensor:
        return losses.shapes_loss(self.features[3], self.photos.relu4)

    def structure(self) -> Tensor:
        return losses.structure_loss(self.painted, self.photos.pixels)

    def light(self) -> Tensor:
        return losses.light_loss(self.whole, self.shifted)

    def regions(self) -> Tensor:
        return losses.regions_loss(self.painted, recolour(self.photos.pixels, self.paintings.target))

    def moments(self) -> Tensor:
        return losses.moments_loss(self.textures, self.paintings.textures)

    def strokes(self) -> Tensor:
        return losses.strokes_loss(self.textures, self.paintings.textures)

    def broad(self) -> Tensor:
        """At half size, VGG sees marks twice as large."""
        both = self._textures_in(self.batches.features(F.avg_pool2d(self.painted, 2))), self.paintings.broad
        return losses.strokes_loss(*both) + losses.moments_loss(*both) / 3

    def palette(self) -> Tensor:
        return losses.palette_loss(self.painted, self.paintings.target, self.task.directions)

    def gamut(self) -> Tensor:
        return blemishes.gamut_loss(self.whole)

    def grid(self) -> Tensor:
        return blemishes.grid_loss(self.whole)

    def calm(self) -> Tensor:
        return blemishes.calm_loss(self.whole, self.shifted)

    def patchy(self) -> Tensor:
        return blemishes.patchy_loss(self.whole, self.shifted)

    def mottle(self) -> Tensor:
        return blemishes.mottle_loss(self.whole, self.shifted)

    def glow(self) -> Tensor:
        return blemishes.glow_loss(self.whole, self.shifted)

    def halo(self) -> Tensor:
        return blemishes.halo_loss(self.whole, self.shifted)

    def tint(self) -> Tensor:
        return blemishes.tint_loss(self.whole, self.shifted)

    def stamps(self) -> Tensor:
        return blemishes.stamps_loss(self.whole, self.shifted)

    def steady(self) -> Tensor:
        """The same scene, moved a little and with a camera's noise, gets the same paint."""
        with torch.no_grad():  # By symmetry, one side's gradient stands for both.
            _, again = self._paint(self.task.another_view())
        return losses.rms(self.painted - again)
