"""The Photo tab: while it is open, it repaints whenever anything changes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr

from aesfa.gallery import EXAMPLE_PHOTO
from aesfa.media.images import write_image
from aesfa.model import Model
from aesfa.web.paintings import PaintingPanel
from aesfa.web.widgets import ORIGINAL, SIZES, image_upload, scratch_for, size_picker


def photo_tab(page: gr.Blocks, model: Model, paintings: PaintingPanel, is_open: gr.Checkbox) -> None:
    result = gr.Image(label="Painted", interactive=False, buttons=["download", "fullscreen"], elem_id="painted-photo")
    with gr.Row():
        photo = image_upload("Your photo", "photo", 200, str(EXAMPLE_PHOTO))
        size = size_picker(SIZES, ORIGINAL)

    def paint(shown: bool, source: str | None, short_side: int, *choices: Any) -> Iterator[Path | None]:
        if not shown or not source:  # Behind another tab, it would only take the cores from the webcam.
            yield None
            return
        with scratch_for(source, ".jpg") as target:
            painted = model.stylize(source, paintings.style(*choices), size=short_side or None)
            target = target.with_suffix(".png") if painted.mode == "RGBA" else target
            write_image(painted, target)
            yield target

    gr.on(
        [page.load, is_open.change, photo.change, size.change, *paintings.changed],
        paint,
        [is_open, photo, size, *paintings.inputs],
        result,
        trigger_mode="always_last",
        show_progress="minimal",
        concurrency_limit=2,
    )
