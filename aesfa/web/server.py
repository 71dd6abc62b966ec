"""Puts the page together and serves it."""

import os
from pathlib import Path

# Set before Gradio is imported: several of its parts report home, and not all of them ask the page.
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"

import gradio as gr

from aesfa.errors import AesfaError, cause_of
from aesfa.model import Model
from aesfa.web.paintings import PaintingPanel
from aesfa.web.photo import photo_tab
from aesfa.web.video import video_tab
from aesfa.web.webcam import Webcam

HERE = Path(__file__).parent
MAX_UPLOAD = "4gb"
SWEEP_SECONDS, KEEP_SECONDS = 600, 6 * 3600


def build(model: Model, webcam: Webcam) -> gr.Blocks:
    with gr.Blocks(title="aesfa", delete_cache=(SWEEP_SECONDS, KEEP_SECONDS)) as page:
        gr.Markdown("# aesfa\nPick a painting. It repaints your photo, your video or your webcam.", elem_id="title")
        on_photo, on_webcam = gr.Checkbox(True, visible=False), gr.Checkbox(False, visible=False)
        with gr.Row():
            stage = gr.Column(scale=2)
            with gr.Column(scale=1):
                paintings = PaintingPanel(model)
            with stage, gr.Tabs():
                with gr.Tab("Photo") as photo:
                    photo_tab(page, model, paintings, on_photo)
                with gr.Tab("Video") as video:
                    video_tab(page, model, paintings)
                with gr.Tab("Webcam") as camera:
                    webcam.tab(page, paintings, on_webcam)
        for tab, which in ((photo, "[true, false]"), (video, "[false, false]"), (camera, "[false, true]")):
            tab.select(None, None, [on_photo, on_webcam], js=f"() => {which}")
    for event in page.fns.values():
        event.api_visibility = "private"  # These follow the page's layout, and are no interface to rely on.
    return page


def serve(model: Model, host: str | None, port: int | None) -> None:
    """Runs until interrupted. Without a `host`, Gradio takes GRADIO_SERVER_NAME, as on Spaces, or else 127.0.0.1."""
    webcam = Webcam(model)
    try:
        build(model, webcam).launch(
            server_name=host,
            server_port=port,
            share=False,
            app_kwargs={"routes": [webcam.route]},
            max_file_size=MAX_UPLOAD,
            # Named as plain strings, fonts are the visitor's own and are not fetched from Google.
            theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]),
            css_paths=HERE / "page.css",
            head=f"<script>{(HERE / 'webcam.js').read_text('utf-8')}</script>",
            footer_links=[],
            run_history=False,
            ssr_mode=False,
        )
    except (OSError, OverflowError) as error:
        raise AesfaError(f"cannot listen there; try another --port or --host ({cause_of(error)})") from error
