"""From whatever names a model to its weights on disk."""

import os
import re
from pathlib import Path

from aesfa.errors import AesfaError, cause_of
from aesfa.files import PACKAGE, StrPath
from aesfa.networks.weights import CONFIG, TENSORS

SHIPPED = PACKAGE / "weights"
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*(?<!\.pth)(?<!\.pt)(?<!\.safetensors)")


def locate_weights(model: StrPath) -> Path:
    shipped = [config.parent.name for config in SHIPPED.glob(f"*/{CONFIG}")]
    if isinstance(model, str) and model in shipped:
        return SHIPPED / model
    if os.path.exists(model):
        return Path(model)
    if isinstance(model, str) and HUB_ID.fullmatch(model):
        return download(model)
    raise AesfaError(f"{model}: no such model; give {', '.join(shipped)}, a folder, a .pth file or a Hub id 'org/name'")


def download(repository: str) -> Path:
    from huggingface_hub import snapshot_download  # Slow to import, and shipped weights never need it.

    try:
        return Path(snapshot_download(repository, allow_patterns=[CONFIG, TENSORS]))
    except Exception as error:  # The Hub client and its HTTP library share no narrower class.
        raise AesfaError(f"{repository}: no such folder, and the Hub did not supply it ({cause_of(error)})") from error
