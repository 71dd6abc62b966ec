"""Finding the files that ship with aesfa, and reading and writing the user's safely."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aesfa.errors import AesfaError, cause_of

PACKAGE = Path(__file__).parent

StrPath = str | os.PathLike[str]


def bundled(name: str) -> Path:
    """Something from the top level of the repository, which a wheel carries inside the package."""
    return PACKAGE / name if (PACKAGE / name).exists() else PACKAGE.parent / name


def require_file(path: Path) -> None:
    if not os.path.isfile(path):
        raise AesfaError(f"{path}: {'not a file' if os.path.exists(path) else 'no such file'}")
    if not path.stat().st_size:
        raise AesfaError(f"{path}: the file is empty")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A temporary name to write to. It becomes `path` if the block succeeds, and otherwise disappears."""
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise AesfaError(f"{path}: cannot be written ({cause_of(error)})") from error


def check_writable(path: Path) -> None:
    """For work whose result would otherwise be lost at the very end."""
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
    if os.path.isdir(path) or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise AesfaError(f"{path}: cannot be written")


def protect(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """Refuses an output that is one of the inputs, under any name."""

    def identities(paths: Iterable[Path]) -> dict[tuple[int, int], Path]:
        # Resolved first, since "new/../a.jpg" leads nowhere until writing creates "new".
        found = {path: os.stat(real) for path in paths if os.path.exists(real := os.path.realpath(path))}
        return {(stat.st_dev, stat.st_ino): path for path, stat in found.items()}

    taken = identities(inputs)
    for identity, path in identities(outputs).items():
        if identity in taken:
            raise AesfaError(f"{path}: is an input, and will not be overwritten; choose another output")
