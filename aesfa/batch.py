"""Which file becomes which, for any mix of pictures, videos and folders."""

import os
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from aesfa.errors import AesfaError
from aesfa.files import protect
from aesfa.media import images, video_in, video_out

MEDIA_SUFFIXES = images.SUFFIXES | video_in.SUFFIXES


def plan(inputs: Sequence[Path], out: str, keep: Sequence[Path] = ()) -> list[tuple[Path, Path]]:
    """Pairs of source and target. No two share a target, and none overwrites an input or a file in `keep`.

    `out` is a file if it has a suffix and is not a folder. Otherwise each source keeps its name inside it.
    """
    target = Path(out)
    single = len(inputs) == 1 and not os.path.isdir(inputs[0])
    named_file = bool(target.suffix) and not out.endswith(("/", os.sep)) and not os.path.isdir(out)
    if single and named_file:
        video_out.check_target(target)
        jobs = [(inputs[0], target)]
    elif os.path.isfile(out) or (named_file and target.suffix.lower() in MEDIA_SUFFIXES):
        raise AesfaError(f"{out}: names a file, but these inputs need a folder")
    else:
        taken: set[str] = set()
        jobs = [(source, unused(target / name, taken)) for source, name in sources(inputs)]
    protect([*keep, *(source for source, _ in jobs)], (target for _, target in jobs))
    return jobs


def sources(inputs: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    for path in inputs:
        if os.path.isdir(path):
            found = images.files_under(path, MEDIA_SUFFIXES)
            if not found:
                raise AesfaError(f"{path}: holds no pictures or videos")
            yield from ((file, file.relative_to(path).with_name(output_name(file))) for file in found)
        else:
            yield path, Path(output_name(path))


def output_name(source: Path) -> str:
    """The source's own name, with a suffix added if we do not write its kind."""
    suffix = source.suffix.lower()
    if suffix == ".gif":  # Its 256 colours do paint no justice.
        return f"{source.name}{'.mp4' if images.is_animated(source) else '.png'}"
    if suffix in images.WRITE_OPTIONS or suffix in video_out.FORMATS:
        return source.name
    if suffix in video_in.SUFFIXES:
        return f"{source.name}.mp4"
    return f"{source.name}{'.jpg' if suffix in ('.heic', '.heif', '.jfif') else '.png'}"


def unused(path: Path, taken: set[str]) -> Path:
    """Many disks ignore case, so names that differ only by it count as the same."""
    candidates = (path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in count(1))
    chosen = next(candidate for candidate in candidates if str(candidate).casefold() not in taken)
    taken.add(str(chosen).casefold())
    return chosen
