"""The panel where a visitor chooses paintings and controls, for all three tabs."""

from pathlib import Path
from typing import Any

import gradio as gr
from gradio.components import Component

from aesfa import defaults
from aesfa.choice import Choice
from aesfa.errors import AesfaError
from aesfa.gallery import PAINTINGS
from aesfa.painter import Controls
from aesfa.web.widgets import image_upload

Values = dict[Component, Any]

NONE, OWN, SAVED = "None", "Your own painting", "Your saved style"
PATHS = {painting.credit: painting.path for painting in PAINTINGS}
BY_WORK = ""
MODELS = {
    BY_WORK: "Whichever suits the job",
    "aesfa": "aesfa: made for photos",
    "live": "live: the fastest",
    "grin": "grin: the GrIN paper's",
}
AUTOMATIC, STROKE_SIZES = 0, (1, 1.5, 2, 3, 4, 8)


def painting_list(label: str, *extra: str, value: str = NONE, info: str | None = None) -> gr.Dropdown:
    return gr.Dropdown(
        [*[NONE] * (value == NONE), *PATHS, *extra], value=value, label=label, info=info, filterable=False
    )


def share_slider(label: str, value: float, **options: Any) -> gr.Slider:
    return gr.Slider(0, 1, value, step=0.05, label=label, buttons=[], **options)


class Panel:
    """Tabs take `inputs`, turn their values into a `choice` and `controls`, and listen to `changed`."""

    def __init__(self, model: str | None) -> None:
        self.gallery = gr.Gallery(
            [(painting.path, painting.credit) for painting in PAINTINGS],
            label="Paintings",
            show_label=False,
            columns=4,
            object_fit="cover",
            allow_preview=False,
            interactive=False,
            buttons=[],
            elem_id="gallery",
        )
        self.strength = share_slider("Strength", defaults.STRENGTH, elem_id="strength")
        self.painting = painting_list("Painting", OWN, SAVED, value=PAINTINGS[0].credit)
        with gr.Accordion("Use your own painting", open=False):
            self.own = image_upload("Your own painting", "own-painting", 160)
        self.learning = gr.Accordion("Learn, save or open a style", open=False)
        with self.learning:
            self.saved = gr.File(label="Your saved style", height=130, elem_id="saved-style")
        self.add_blending()
        self.add_more(model)
        self.wire()

    def add_blending(self) -> None:
        with gr.Accordion("Combine paintings", open=False):
            self.second = painting_list("Take the colours from", OWN, info="The strokes still come from the first.")
            self.own_second = image_upload("Or from your own second painting", "own-second-painting", 130)
            self.high_weight = share_slider("Strokes from the first", defaults.BAND_WEIGHT)
            self.low_weight = share_slider("Colours from the second", defaults.BAND_WEIGHT)
            self.extras = [
                (painting_list(f"{order} to mix in"), share_slider("Its weight, if the first has 1", 1))
                for order in ("A painting", "Another painting")
            ]

    def add_more(self, model: str | None) -> None:
        with gr.Accordion("More settings", open=False):
            self.keep_colours = gr.Checkbox(defaults.KEEP_COLOURS, label="Keep the photo's colours")
            sizes = [("Automatic", AUTOMATIC), *((f"{size}×", size) for size in STROKE_SIZES)]
            self.stroke_size = gr.Dropdown(sizes, value=AUTOMATIC, label="Stroke size", filterable=False)
            # The name of a model that the host chose can be a path, which is not for visitors.
            names = MODELS | ({model: "This app's own"} if model and model not in MODELS else {})
            self.models = {label: name for name, label in names.items()}
            self.model = gr.Dropdown(list(self.models), value=names[model or BY_WORK], label="Model", filterable=False)

    def wire(self) -> None:
        self.gallery.select(self.picked, None, self.painting, show_progress="hidden")
        uploads = (
            (self.painting, self.own, OWN, PAINTINGS[0].credit),
            (self.painting, self.saved, SAVED, PAINTINGS[0].credit),
            (self.second, self.own_second, OWN, NONE),
        )
        for chosen, box, name, otherwise in uploads:
            box.upload(lambda name=name: name, None, chosen, show_progress="hidden")
            box.clear(lambda now, name=name, otherwise=otherwise: otherwise if now == name else now, chosen, chosen)
        lists: list[Any] = [
            self.painting,
            self.second,
            self.stroke_size,
            self.model,
            *(extra for extra, _ in self.extras),
        ]
        sliders: list[Any] = [self.strength, self.high_weight, self.low_weight, *(weight for _, weight in self.extras)]
        boxes = [box for _, box, _, _ in uploads]
        self.inputs: set[Any] = {*lists, *sliders, *boxes, self.keep_colours}
        self.changed = [
            *(part.change for part in (*lists, *sliders, self.keep_colours)),
            *(box.upload for box in boxes),
        ]

    @staticmethod
    def picked(event: gr.SelectData) -> str:
        return PAINTINGS[event.index].credit

    def choice(self, values: Values) -> Choice:
        def path(name: str, own: Component) -> Path:
            found = {**PATHS, OWN: values[own], SAVED: values[self.saved]}.get(name)
            if not found:
                raise AesfaError(f"Upload {name.lower()}, or choose a painting from the gallery.")
            return Path(found)

        mixed = [(values[self.painting], 1), *((values[a], values[b]) for a, b in self.extras if values[a] != NONE)]
        return Choice(
            paintings=tuple(path(name, self.own) for name, _ in mixed),
            weights=tuple(weight for _, weight in mixed),
            low_painting=None if values[self.second] == NONE else path(values[self.second], self.own_second),
            high_weight=values[self.high_weight],
            low_weight=values[self.low_weight],
            model=self.model_name(values),
        )

    def model_name(self, values: Values) -> str | None:
        return self.models[values[self.model]] or None

    def controls(self, values: Values) -> Controls:
        stroke_size = values[self.stroke_size] or None
        return Controls(strength=values[self.strength], keep_colours=values[self.keep_colours], stroke_size=stroke_size)
