"""The Photo tab: while it is open, it repaints a preview whenever anything changes."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr
from PIL import Image

from aesfa import defaults
from aesfa.choice import Choice
from aesfa.errors import AesfaError
from aesfa.gallery import EXAMPLE_PHOTO, PAINTINGS
from aesfa.media import images
from aesfa.model import Model
from aesfa.painter import Controls
from aesfa.style import Style
from aesfa.web.jobs import Job, Jobs
from aesfa.web.masks import MaskFold
from aesfa.web.panel import NONE, Panel, Values
from aesfa.web.widgets import ORIGINAL, SAVE_FILE, SIZES, image_upload, notices, scratch_for, size_picker

PREVIEWS_KEPT = 16
THUMBNAIL_SIDE = 320
AT_ONCE = 4
LOOK_SECONDS = 1.5


class Preview(NamedTuple):
    photo: Image.Image
    shrink: float
    """How many times larger the download is."""


@lru_cache(PREVIEWS_KEPT)  # Gradio names an upload by its content, so a path always means the same picture.
def preview_of(source: str, size: int) -> Preview:
    """No larger than what the network sees by default, so the download has the same paint."""
    image = images.read_image(source)
    side = min(images.output_size(*image.size, size or None))
    shown = min(side, defaults.NATIVE_SIDE)
    return Preview(images.resized(image, images.size_for(*image.size, shown)), side / shown)


class PhotoTab:
    def __init__(self, jobs: Jobs, panel: Panel, cores_wanted: Callable[[], object]) -> None:
        self.jobs, self.panel, self.cores_wanted = jobs, panel, cores_wanted
        self.latest_request = 0.0
        self.result = gr.ImageSlider(
            label="Before and after",
            show_label=False,
            slider_position=25,
            interactive=False,
            buttons=["fullscreen"],
            max_height=2000,
            elem_id="painted-photo",
        )
        with gr.Row(elem_classes="under-stage"):
            self.photo = image_upload("Drop or paste", "photo", 140, str(EXAMPLE_PHOTO))
            with gr.Column(min_width=160):
                self.size = size_picker("Size", SIZES, ORIGINAL)
                self.download = gr.Button("Download", variant="primary")

    def add_folds(self) -> None:
        self.every = gr.Accordion("Try every painting", open=False)
        with self.every:
            self.grid = gr.Gallery(
                show_label=False, columns=4, allow_preview=False, buttons=[], format="jpeg", elem_id="every-painting"
            )
        self.masks = MaskFold()
        self.explained = gr.Accordion("See how strokes and colours add up", open=False)
        with self.explained, gr.Row(elem_id="bands"):
            self.bands = [
                gr.Image(label=label, interactive=False, buttons=[], format="jpeg")
                for label in ("Fine layer: the strokes", "Broad layer: tones and colours")
            ]

    def wire(self, page: gr.Blocks, is_open: gr.Checkbox) -> None:
        self.inputs: set[Any] = {self.photo, self.size, *self.panel.inputs, *self.masks.inputs}
        changed = [page.load, is_open.change, self.size.change, *self.panel.changed, *self.masks.changed]

        def paint(values: Values) -> Iterator[object]:
            if not values[is_open]:  # Behind another tab, it would only take the cores from the webcam.
                yield gr.skip()
            elif not values[self.photo]:
                yield None
            else:
                self.latest_request = time.monotonic()
                with notices():
                    model, style = self.jobs.models.resolve(self.panel.choice(values))
                    if values[self.panel.second] != NONE and not model.engine.network.HAS_BANDS:
                        gr.Info("This model cannot tell strokes from colours, so it mixes the whole paintings.")
                    with self.before_and_after(values, model, style) as pair:
                        yield pair

        options = {"trigger_mode": "always_last", "show_progress": "minimal", "concurrency_limit": AT_ONCE}
        gr.on([*changed, self.photo.change], paint, {is_open, *self.inputs}, self.result, **options)
        page.load(self.study_gallery, self.panel.inputs, show_progress="hidden")
        file = gr.File(visible="hidden")
        made = self.download.click(self.full_size, self.inputs, file, show_progress_on=self.result, concurrency_limit=2)
        made.success(None, file, js=SAVE_FILE)
        for fold, fill, outputs in (
            (self.every, self.every_painting, self.grid),
            (self.explained, self.layers, self.bands),
        ):
            self.while_open(fold, fill, outputs, [self.photo.change, *self.panel.changed])
        self.grid.select(self.panel.picked, None, self.panel.painting, show_progress="hidden")
        self.masks.wire(self.photo, lambda source: images.on_white(preview_of(source, ORIGINAL).photo))

    def study_gallery(self, values: Values) -> None:
        """While the first visitor looks at the first picture, so that their clicks need not wait for it."""
        time.sleep(LOOK_SECONDS)
        for choice in self.each_painting(values):
            time.sleep(max(0, self.latest_request + LOOK_SECONDS - time.monotonic()))
            if not self.cores_wanted():
                self.jobs.models.resolve(choice)

    def each_painting(self, values: Values) -> list[Choice]:
        return [Choice((painting.path,), model=self.panel.model_name(values)) for painting in PAINTINGS]

    def while_open(
        self, fold: gr.Accordion, fill: Callable[[Values], object], outputs: Any, changes: list[Any]
    ) -> None:
        is_open = gr.Checkbox(False, visible=False)
        fold.expand(None, None, is_open, js="() => true")
        fold.collapse(None, None, is_open, js="() => false")

        def filled(values: Values) -> object:
            with notices():
                return fill(values) if values[is_open] and values[self.photo] else gr.skip()

        inputs = {is_open, *self.inputs}
        gr.on([is_open.change, *changes], filled, inputs, outputs, trigger_mode="always_last", show_progress="minimal")

    def controls(self, values: Values) -> Controls:
        return self.panel.controls(values) | self.masks.controls(values, values[self.photo])

    @contextmanager
    def before_and_after(self, values: Values, model: Model, style: Style) -> Iterator[tuple[Path, Path]]:
        preview, controls = preview_of(values[self.photo], values[self.size]), self.controls(values)
        if stroke_size := controls["stroke_size"]:
            controls["stroke_size"] = max(1, stroke_size / preview.shrink)
        with scratch_for("preview", ".png" if preview.photo.mode == "RGBA" else ".jpg") as after:
            images.write_image(model.stylize(preview.photo, style, **controls), after)
            images.write_image(preview.photo, before := after.with_stem("before"))
            yield before, after

    def full_size(self, values: Values) -> Iterator[str]:
        with notices():
            if not values[self.photo]:
                raise AesfaError("Upload a photo first.")
            job = Job(
                Path(values[self.photo]), self.panel.choice(values), self.controls(values), values[self.size] or None
            )
        with self.jobs.result(job) as painted:
            yield str(painted)

    def every_painting(self, values: Values) -> list[tuple[Image.Image, str]]:
        photo = images.on_white(preview_of(values[self.photo], THUMBNAIL_SIDE).photo)
        each, controls = self.each_painting(values), self.panel.controls(values)
        painted = (model.stylize(photo, style, **controls) for model, style in map(self.jobs.models.resolve, each))
        return [(image, painting.title) for image, painting in zip(painted, PAINTINGS, strict=True)]

    def layers(self, values: Values) -> tuple[Image.Image, Image.Image]:
        model, style = self.jobs.models.resolve(self.panel.choice(values))
        return model.bands(preview_of(values[self.photo], 512).photo, style)
