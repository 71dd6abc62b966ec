"""Small pieces that the tabs share."""

import html
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import gradio as gr
from gradio.utils import get_upload_folder

from aesfa.errors import AesfaError

ORIGINAL = 0
SIZES = (256, 512, 1024, 2048, 4096)
SAVE_FILE = """file => {
    if (file) Object.assign(document.createElement("a"), { href: file.url, download: file.orig_name }).click();
}"""


def image_upload(label: str, elem_id: str, height: int, example: str | None = None) -> gr.Image:
    """Gives the path of the untouched upload. Gradio would open it first, and fail without naming the cause."""
    box = gr.Image(
        example,
        label=label,
        type="filepath",
        sources=["upload"],
        placeholder="Drop or choose a picture",
        height=height,
        buttons=[],
        elem_id=elem_id,
    )
    # Not a subclass, for which Gradio writes a stub file into the installed package.
    box.preprocess = lambda payload: payload.path if payload else None  # type: ignore[method-assign]
    return box


def size_picker(label: str, sizes: tuple[int, ...], default: int) -> gr.Dropdown:
    choices = [("Original", ORIGINAL), *((f"{size} px", size) for size in sizes)]
    return gr.Dropdown(choices, value=default, label=f"{label} (short side)", filterable=False)


def for_visitors(message: object) -> str:
    """With files by their own names, and not the server's."""
    folders = (re.escape(folder) for folder in (get_upload_folder(), gettempdir()))
    return re.sub(rf"(?:{'|'.join(folders)})[/\\][\w-]+[/\\]", "", str(message))


@contextmanager
def notices() -> Iterator[None]:
    """Shows the library's errors in the page, as text."""
    try:
        yield
    except AesfaError as error:
        raise gr.Error(html.escape(for_visitors(error)), title="That did not work", print_exception=False) from None


@contextmanager
def scratch_for(source: str | Path, ending: str) -> Iterator[Path]:
    """A name for a result. Yield it to Gradio inside the block: Gradio takes a copy, and this one is removed."""
    with TemporaryDirectory(prefix="aesfa-") as folder, notices():
        yield Path(folder, f"{Path(source).stem[:50]}{ending}")
