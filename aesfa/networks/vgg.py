"""VGG-16 up to relu4_1: the eyes through which training compares pictures."""

import safetensors
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torchvision.models.vgg import cfgs, make_layers

from aesfa.errors import AesfaError, cause_of
from aesfa.files import StrPath
from aesfa.networks.imagenet import ImageNetColours

TAPS = (1, 6, 11, 18)  # relu1_1, relu2_1, relu3_1, relu4_1


class VGG(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.colours = ImageNetColours()
        self.features = make_layers(cfgs["D"][:11])
        self.requires_grad_(False)

    def forward(self, picture: Tensor) -> list[Tensor]:
        x, taps = self.colours(picture), []
        for index, layer in enumerate(self.features):
            x = layer(x)
            if index in TAPS:
                taps.append(x)
        return taps


def load_vgg(source: StrPath) -> VGG:
    """From a safetensors file with torchvision's names, or from a Hub repository that has one."""
    vgg = VGG()
    try:
        path = (
            str(source) if str(source).endswith(".safetensors") else hf_hub_download(str(source), "model.safetensors")
        )
        with safetensors.safe_open(path, "pt") as file:
            vgg.load_state_dict({name: file.get_tensor(name) for name in vgg.state_dict()})
    except Exception as error:  # The Hub client, its HTTP library and safetensors share no narrower class.
        raise AesfaError(f"{source}: cannot get the VGG-16 that training needs ({cause_of(error)})") from error
    return vgg
