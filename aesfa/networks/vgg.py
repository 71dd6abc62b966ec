"""VGG up to relu4_1, frozen: the eyes through which training compares pictures, and two networks read paintings."""

from collections.abc import Sequence

import safetensors
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from aesfa.errors import AesfaError, cause_of
from aesfa.networks.locate import SHIPPED, TENSORS, download

VGG16 = "vgg16"  # These layers ship in the package.
LAYERS = ("relu1_1", "relu2_1", "relu3_1", "relu4_1")
SMALLEST_PATCH, LARGEST_PATCH, MOST_PATCHES = 80, 112, 3  # Along each side.


class VGG(nn.Module):
    """`source` is "vgg16", or a Hub repository or safetensors file with torchvision's VGG-16 or VGG-19."""

    def __init__(self, source: str, padding_mode: str = "zeros") -> None:
        super().__init__()
        self.convs = nn.ModuleDict()
        for name, (weight, bias) in read_layers(source).items():
            conv = nn.Conv2d(weight.shape[1], len(weight), 3, padding=1, padding_mode=padding_mode, device="meta")  # type: ignore[arg-type]
            del conv.weight, conv.bias  # As buffers of this kind they are neither trained nor saved.
            conv.register_buffer("weight", weight.float(), persistent=False)
            conv.register_buffer("bias", bias.float(), persistent=False)
            self.convs[name] = conv

    def forward(self, x: Tensor, layers: Sequence[str] = LAYERS) -> list[Tensor]:
        """Those layers' view of pictures in ImageNet's colours."""
        seen = {}
        for name, conv in self.convs.items():
            seen[name] = x = F.relu(conv(F.max_pool2d(x, 2) if name in LAYERS[1:] else x), inplace=True)
        return [seen[name] for name in layers]

    def rescale(self, gains: dict[str, Tensor]) -> None:
        """Multiplies those layers' channels by positive gains, and leaves all other layers' results as they were."""
        before = None
        for name, conv in self.convs.items():
            weight, bias = conv.get_buffer("weight"), conv.get_buffer("bias")
            if before is not None:
                weight /= before[:, None, None]
            if (before := gains.get(name)) is not None:
                weight *= before[:, None, None, None]
                bias *= before


def read_layers(source: str) -> dict[str, tuple[Tensor, Tensor]]:
    if source == VGG16:
        path = SHIPPED / VGG16 / TENSORS
    else:
        path = source if source.endswith(".safetensors") else download(source) / TENSORS  # type: ignore[assignment]
    try:
        with safetensors.safe_open(path, "pt") as file:
            depths = (2, 2, 4 if "features.16.weight" in set(file.keys()) else 3, 1)
            names = [(block, index) for block, depth in enumerate(depths) for index in range(depth)]
            return {
                f"relu{block + 1}_{index + 1}": (
                    file.get_tensor(f"features.{2 * count + block}.weight"),
                    file.get_tensor(f"features.{2 * count + block}.bias"),
                )
                for count, (block, index) in enumerate(names)
            }
    except (OSError, safetensors.SafetensorError) as error:
        raise AesfaError(f"{source}: not the weights of a VGG ({cause_of(error)})") from error


def seen_in_patches(vgg: VGG, paintings: Tensor) -> list[Tensor]:
    """Each layer as (N, channels, positions), over a grid of patches that bounds the cost of a large painting."""

    def spans(side: int) -> list[slice]:
        count = min(max(1, side // SMALLEST_PATCH), MOST_PATCHES)
        length = min(side // count, LARGEST_PATCH)
        starts = (((2 * index + 1) * side // count - length) // 2 for index in range(count))
        return [slice(start, start + length) for start in starts]

    height, width = paintings.shape[2:]
    patches = torch.cat([paintings[:, :, rows, columns] for rows in spans(height) for columns in spans(width)])
    layers = vgg(patches.contiguous(memory_format=torch.channels_last))
    return [torch.cat(x.flatten(2).mT.split(len(paintings)), 1).mT for x in layers]


def gain_for(levels: Tensor) -> Tensor:
    """What brings each channel's level to 1, so that all of them count. The floor is for near-dead ones."""
    return 1 / levels.clamp(min=0.25 * levels.mean())
