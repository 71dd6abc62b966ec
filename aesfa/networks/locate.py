"""From whatever names a model to its weights on disk."""

import os
import re
from pathlib import Path

from aesfa import defaults
from aesfa.errors import AesfaError, cause_of
from aesfa.files import PACKAGE, StrPath

SHIPPED = PACKAGE / "weights"
CONFIG, TENSORS = "config.json", "model.safetensors"
HUB_ID = re.compile(
    r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(?<!\.pth)(?<!\.pt)(?<!\.safetensors)"
    rf"(/(?P<folder>{'|'.join(defaults.MODELS)}))?(@(?P<revision>[\w./-]+))?"
)


def locate_weights(model: StrPath) -> Path:
    if isinstance(model, str) and model in defaults.MODELS:
        return SHIPPED / model
    if os.path.exists(model):
        return Path(model)
    if isinstance(model, str) and (found := HUB_ID.fullmatch(model)):
        return download(**found.groupdict())
    raise AesfaError(
        f"{model}: no such model; give {', '.join(defaults.MODELS)}, a folder, a .pth file or a Hub id 'org/name'"
    )


def download(repository: str, folder: str | None = None, revision: str | None = None) -> Path:
    """Without a `folder`, a repository that `aesfa publish` made gives its default model."""
    from huggingface_hub import snapshot_download  # Slow to import, and shipped weights never need it.

    folders = [folder] if folder else ["", defaults.MODEL]
    patterns = [f"{name}/{file}".lstrip("/") for name in folders for file in (CONFIG, TENSORS)]
    try:
        root = Path(snapshot_download(repository, revision=revision, allow_patterns=patterns))
    except Exception as error:  # The Hub client and its HTTP library share no narrower class.
        raise hub_error(repository, error) from error
    for name in folders:
        if (root / name / TENSORS).exists():
            return root / name
    raise AesfaError(f"{repository}: holds no {patterns[1]}, or it was not downloaded while there was a network")


def hub_error(repository: str, error: BaseException) -> AesfaError:
    from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError, RevisionNotFoundError

    # When it finds nothing in its cache either, the client reports that, with the first failure as the cause.
    failure = next((e for e in (error, error.__cause__) if getattr(e, "response", None) is not None), None)
    status = failure.response.status_code if failure else None  # type: ignore[attr-defined]
    if isinstance(failure, RevisionNotFoundError):
        problem = "has no such revision on the Hub"
    elif isinstance(failure, RepositoryNotFoundError) and not isinstance(failure, GatedRepoError):
        problem = "no such folder or Hub repository; for a private one, run `hf auth login`"
    elif status in (401, 403):
        problem = "the Hub refused your token; run `hf auth login`, or set HF_TOKEN"
    elif status:
        reason = getattr(failure, "server_message", None) or "no reason given"
        problem = f"the Hub answered {status}: {reason.splitlines()[0]}"
    else:
        problem = f"the Hub cannot be reached; check the network ({cause_of(error.__cause__ or error)})"
    return AesfaError(f"{repository}: {problem}")
