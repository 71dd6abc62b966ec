"""The fold where a visitor brushes the parts of a photo to paint."""

from collections.abc import Callable
from typing import Any, NamedTuple

import gradio as gr
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from aesfa.gallery import PAINTINGS
from aesfa.painter import Controls
from aesfa.web.panel import PATHS, Values, painting_list
from aesfa.web.widgets import notices

RED, BLUE = "rgb(230, 40, 40)", "rgb(40, 90, 230)"
HOW = "Brush **red** to paint only there, or **blue** to use another painting there."


class Brushed(NamedTuple):
    photo: str
    red: NDArray[np.bool_]
    blue: NDArray[np.bool_]


class MaskFold:
    def __init__(self) -> None:
        self.fold = gr.Accordion("Paint only part of the photo", open=False)
        with self.fold:
            gr.Markdown(HOW)
            self.editor = gr.ImageEditor(
                show_label=False,
                sources=(),
                transforms=(),
                layers=False,
                brush=gr.Brush(colors=[RED, BLUE], color_mode="fixed", default_size=40),
                buttons=[],
                format="png",
                height=480,
                elem_id="mask",
            )
            with gr.Row(elem_classes="under-stage"):
                self.other = painting_list("Painting for the blue parts", value=PAINTINGS[1].credit)
                self.apply = gr.Button("Use these regions", variant="primary")
                self.clear = gr.Button("Paint it all again")
        self.brushed = gr.State()
        self.applied = gr.Number(0, visible=False)
        self.inputs = {self.brushed, self.other}
        self.changed = [self.applied.change, self.other.change]

    def wire(self, photo: gr.Image, background_for: Callable[[str], Image.Image]) -> None:
        def blank(source: str | None) -> object:
            with notices():
                return background_for(source) if source else None

        def read(source: str, drawing: dict[str, Any] | None, count: int) -> tuple[Brushed | None, int]:
            if not drawing or not drawing["layers"]:
                return None, count + 1
            red, _, blue, alpha = drawing["layers"][0].transpose(2, 0, 1)
            return Brushed(source, (alpha > 127) & (red > blue), (alpha > 127) & (red <= blue)), count + 1

        is_open = gr.Checkbox(False, visible=False)
        self.fold.expand(None, None, is_open, js="() => true")  # It stays so, or brushwork would be lost.
        gr.on(
            [is_open.change, photo.change, self.clear.click],
            lambda source, shown: blank(source) if shown else gr.skip(),
            [photo, is_open],
            self.editor,
            show_progress="hidden",
        )
        self.apply.click(read, [photo, self.editor, self.applied], [self.brushed, self.applied])
        self.clear.click(lambda count: (None, count + 1), self.applied, [self.brushed, self.applied])

    def controls(self, values: Values, photo: str) -> Controls:
        brushed: Brushed | None = values[self.brushed]
        if not brushed or brushed.photo != photo:
            return Controls()
        regions = [(brushed.blue, PATHS[values[self.other]])] if brushed.blue.any() else []
        return Controls(mask=brushed.red if brushed.red.any() else None, regions=regions)  # type: ignore[typeddict-item]
