"""The panel where a visitor chooses paintings, for all three tabs."""

from functools import lru_cache
from pathlib import Path

import gradio as gr

from aesfa.errors import AesfaError
from aesfa.gallery import PAINTINGS
from aesfa.model import Model
from aesfa.style import Style, blend
from aesfa.web.widgets import image_upload, notices

SAME = "The same painting"
OWN = "Your own painting"


class PaintingPanel:
    """Tabs pass the values of `inputs` to `style`, and listen to `changed`."""

    def __init__(self, model: Model) -> None:
        # Gradio names an upload by its content, so a path always means the same picture.
        self.encode = lru_cache(256)(model.encode_style)
        self.paths = {painting.credit: painting.path for painting in PAINTINGS}
        gallery = gr.Gallery(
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
        first = gr.Dropdown([*self.paths, OWN], value=PAINTINGS[0].credit, label="Painting", filterable=False)
        own = image_upload("Or use your own painting", "own-painting", 150)
        with gr.Accordion("Take the colours from a second painting", open=False):
            second = gr.Dropdown(
                [SAME, *self.paths, OWN],
                value=SAME,
                label="Colours and tones from",
                info="The strokes still come from the first painting.",
                filterable=False,
            )
            own_second = image_upload("Or use your own second painting", "own-second-painting", 150)

        def pick(event: gr.SelectData) -> str:
            return PAINTINGS[event.index].credit

        gallery.select(pick, None, first, show_progress="hidden")
        for choice, file, otherwise in ((first, own, PAINTINGS[0].credit), (second, own_second, SAME)):
            file.upload(lambda: OWN, None, choice, show_progress="hidden")
            file.clear(lambda now, default=otherwise: default if now == OWN else now, choice, choice)
        self.inputs = [first, own, second, own_second]
        self.changed = [first.change, second.change, own.upload, own_second.upload]

    def style(self, first: str, own: str | None, second: str, own_second: str | None) -> Style:
        high = self.encoded(first, own)
        return high if second == SAME else blend(high=high, low=self.encoded(second, own_second))

    def encoded(self, choice: str, own: str | None) -> Style:
        path = own if choice == OWN else self.paths.get(choice)
        with notices(path):
            if not path:
                raise AesfaError("Upload your painting, or choose one from the gallery.")
            return self.encode(Path(path))
