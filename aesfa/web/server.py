"""Puts the page together and serves it."""

import os
from pathlib import Path

# Set before Gradio is imported: several of its parts report home, and not all of them ask the page.
os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"

import gradio as gr
from starlette.middleware import Middleware

from aesfa import defaults
from aesfa.errors import AesfaError, cause_of
from aesfa.files import require_file
from aesfa.web.api import NAMES, add_api
from aesfa.web.jobs import MAX_UPLOAD_GB, Jobs
from aesfa.web.learn import add_learning
from aesfa.web.panel import Panel
from aesfa.web.photo import PhotoTab
from aesfa.web.uploads import discarding_broken_uploads
from aesfa.web.video import video_tab
from aesfa.web.webcam import Webcam

HERE = Path(__file__).parent
SWEEP_SECONDS, KEEP_HOURS = 600, 6
TITLE = "# aesfa\nPick a painting. It repaints your photo, video or webcam."
PRIVACY = f"Uploads and results are deleted after {KEEP_HOURS} hours. Webcam frames are never stored."


def build(jobs: Jobs, webcam: Webcam, model: str | None) -> gr.Blocks:
    with gr.Blocks(title="aesfa", delete_cache=(SWEEP_SECONDS, KEEP_HOURS * 3600)) as page:
        gr.Markdown(TITLE, elem_id="title")
        is_open = [gr.Checkbox(index == 0, visible=False) for index in range(3)]
        with gr.Row(elem_id="studio"):
            stage = gr.Column(scale=2, elem_id="stage")
            with gr.Column(scale=1, elem_id="panel"):
                panel = Panel(model)
            with stage, gr.Tabs():
                with gr.Tab("Photo") as first:
                    photo = PhotoTab(jobs, panel, lambda: webcam.streams)
                with gr.Tab("Video") as second:
                    video_tab(page, jobs, panel, is_open[1])
                with gr.Tab("Webcam") as third:
                    webcam.tab(page, panel, is_open[2])
            with gr.Column(elem_id="folds"):
                photo.add_folds()
        gr.Markdown(PRIVACY, elem_classes="aside")
        photo.wire(page, is_open[0])
        add_learning(page, panel, photo)
        add_api(jobs, model)
        for index, tab in enumerate((first, second, third)):
            tab.select(None, None, is_open, js=f"() => [0, 1, 2].map(index => index == {index})")
    for event in page.fns.values():
        if event.api_name not in NAMES:
            event.api_visibility = "private"  # These follow the page's layout, and are no interface to rely on.
    return page


def serve(
    model: str | None,
    published: str | None,
    device: str,
    precision: str,
    host: str | None,
    port: int | None,
    login: tuple[str, str] | None,
    https: tuple[Path, Path] | None,
) -> None:
    """Runs until interrupted. Without a `host`, Gradio takes GRADIO_SERVER_NAME, as on Spaces, or else 127.0.0.1."""
    for path in https or ():
        require_file(path)
    certificate, key = map(str, https) if https else (None, None)
    jobs = Jobs(device, precision, published)
    jobs.models[model or defaults.MODEL]  # Weights that cannot be loaded end the command, and not each visit.
    webcam = Webcam(jobs.models)
    scripts = "".join((HERE / name).read_text("utf-8") for name in ("page.js", "webcam.js"))
    try:
        build(jobs, webcam, model).launch(
            server_name=host,
            server_port=port,
            share=False,
            auth=login,
            ssl_certfile=certificate,
            ssl_keyfile=key,
            ssl_verify=False,  # Gradio calls itself once, and a certificate for a home network is self-signed.
            app_kwargs={"routes": [webcam.route], "middleware": [Middleware(discarding_broken_uploads)]},
            max_file_size=f"{MAX_UPLOAD_GB}gb",
            # Named as plain strings, fonts are the visitor's own and are not fetched from Google.
            theme=gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]),
            head=f"<style>{(HERE / 'page.css').read_text('utf-8')}</style><script>{scripts}</script>",
            footer_links=[],
            run_history=False,
            ssr_mode=False,
        )
    except (OSError, OverflowError) as error:
        raise AesfaError(f"cannot listen there; try another --port or --host ({cause_of(error)})") from error
