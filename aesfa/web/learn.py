"""Learning a painting while the visitor watches, and saving a style."""

import threading
import time
from collections.abc import Iterator

import gradio as gr

from aesfa import defaults
from aesfa.errors import AesfaError
from aesfa.web.panel import SAVED, Panel, Values
from aesfa.web.photo import PhotoTab, preview_of
from aesfa.web.widgets import ORIGINAL, SAVE_FILE, notices, scratch_for

LONGEST_SECONDS, AT_ONCE = 300, 1
SHOW_EVERY_SECONDS = 3
ABOUT = "A minute of practice brings out a painting's own marks. The result is a saved style, for every tab."


def add_learning(page: gr.Blocks, panel: Panel, tab: PhotoTab) -> None:
    with panel.learning:
        gr.Markdown(ABOUT)
        seconds = gr.Slider(5, LONGEST_SECONDS, defaults.REFINING_SECONDS, step=5, label="Seconds", buttons=[])
        with gr.Row():
            learn = gr.Button("Learn this painting", variant="primary", min_width=170)
            stop = gr.Button("Stop learning", min_width=130)
        status = gr.Markdown(elem_id="learning")
        save = gr.Button("Download the current style")
    models, places, learners = tab.jobs.models, threading.BoundedSemaphore(AT_ONCE), set[str | None]()

    def practise(values: Values, request: gr.Request) -> Iterator[dict[object, object]]:
        with notices():
            choice, source = panel.choice(values), values[tab.photo]
            if len(choice.files) > 1 or values[panel.painting] == SAVED:
                raise AesfaError("Learning takes one painting, so choose one and combine it with nothing.")
            if not places.acquire(blocking=False):
                raise AesfaError("The app is busy learning another painting. Try again in a minute.")
        try:
            with scratch_for(choice.paintings[0], ".style") as file:
                learners.add(request.session_hash)
                model, shown = models[models.name_for(choice, moving=True)], time.monotonic()
                photos = [preview_of(source, ORIGINAL).photo] if source else []
                practice = model.practise(choice.paintings[0], seconds=values[seconds], photos=photos)
                for left in practice:
                    if request.session_hash not in learners:
                        break
                    if time.monotonic() > shown + SHOW_EVERY_SECONDS:
                        yield {status: f"Learning: {left:.0f} seconds left."}
                        if source:
                            with tab.before_and_after(values, model, practice.so_far()) as pair:
                                yield {tab.result: pair}
                        shown = time.monotonic()
                style = practice.result()
                style.save(file)
                verdict = (
                    "Practice brought no gain, so this is the plain style." if style is practice.plain else "Learned."
                )
                yield {status: verdict, panel.saved: str(file), panel.painting: SAVED}
        finally:
            learners.discard(request.session_hash)
            places.release()

    def enough(request: gr.Request) -> None:
        learners.discard(request.session_hash)

    def saved(values: Values) -> Iterator[str]:
        with notices():
            choice = panel.choice(values)
        with scratch_for(choice.paintings[0], ".style") as file:
            models.resolve(choice)[1].save(file)
            yield str(file)

    outputs = [status, tab.result, panel.saved, panel.painting]
    learn.click(practise, {seconds, *tab.inputs}, outputs, show_progress="hidden", concurrency_limit=None)
    stop.click(enough)
    page.unload(enough)
    download = gr.File(visible="hidden")
    save.click(saved, panel.inputs, download).success(None, download, js=SAVE_FILE)
