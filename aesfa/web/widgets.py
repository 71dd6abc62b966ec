"""Small pieces that the tabs share."""

import html
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import gradio as gr

from aesfa.errors import AesfaError

ORIGINAL = 0
SIZES = (256, 512, 1024, 2048, 4096)


def image_upload(label: str, elem_id: str, height: int, example: str | None = None) -> gr.Image:
    """Gives the path of the untouched upload. Gradio would open it first, and fail without naming the cause."""
    box = gr.Image(
        example, label=label, type="filepath", sources=["upload"], height=height, buttons=[], elem_id=elem_id
    )
    # Not a subclass, for which Gradio writes a stub file into the installed package.
    box.preprocess = lambda payload: payload.path if payload else None  # type: ignore[method-assign]
    return box


def size_picker(sizes: tuple[int, ...], default: int, *, original: bool = True) -> gr.Radio:
    choices = [(str(size), size) for size in sizes] + [("Original", ORIGINAL)] * original
    return gr.Radio(choices, value=default, label="Size (short side, in pixels)")


@contextmanager
def notices(*paths: str | Path | None) -> Iterator[None]:
    """Shows the library's errors in the page, as text, with files by their own names and not the server's."""
    try:
        yield
    except AesfaError as error:
        message = str(error)
        for path in filter(None, paths):
            message = message.replace(str(path), Path(path).name)
        raise gr.Error(html.escape(message), title="That did not work", print_exception=False) from None


@contextmanager
def scratch_for(source: str, suffix: str) -> Iterator[Path]:
    """A name for a result. Yield it to Gradio inside the block: Gradio takes a copy, and this one is removed."""
    with TemporaryDirectory(prefix="aesfa-") as folder:
        target = Path(folder, f"{Path(source).stem[:50]}-painted{suffix}")
        with notices(source, target):
            yield target
