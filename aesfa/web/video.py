"""The Video tab."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from aesfa.errors import AesfaError
from aesfa.gallery import EXAMPLE_CLIP
from aesfa.model import Model
from aesfa.web.paintings import PaintingPanel
from aesfa.web.widgets import ORIGINAL, SIZES, notices, scratch_for, size_picker

CPU_SIZE = 512  # A phone's 1080p would take a CPU a quarter of a minute for each second.


class Stopped(Exception):
    pass


def video_tab(page: gr.Blocks, model: Model, paintings: PaintingPanel) -> None:
    result = gr.Video(label="Painted", interactive=False, buttons=["download"], elem_id="painted-video")
    with gr.Row():
        video = gr.Video(EXAMPLE_CLIP, label="Your video", sources=["upload"], height=200, buttons=[], elem_id="video")
        with gr.Column():
            size = size_picker(SIZES[:3], CPU_SIZE if model.engine.device.type == "cpu" else ORIGINAL)
            with gr.Row():
                start = gr.Button("Paint the video", variant="primary")
                stop = gr.Button("Stop")
    wanted: set[str | None] = set()  # The visitors who are still waiting for their video.

    def paint(
        request: gr.Request,
        source: str | None,
        short_side: int,
        bar: gr.Progress = gr.Progress(),
        *choices: Any,
    ) -> Iterator[Path | None]:
        def progress(done: int, total: int) -> None:
            if request.session_hash not in wanted:
                raise Stopped
            bar((done, total), "Painting", unit="frames")

        with notices():
            if not source:
                raise AesfaError("Upload a video first.")
        wanted.add(request.session_hash)
        with scratch_for(source, ".mp4") as target:
            with suppress(Stopped):
                model.stylize_file(
                    source, target, paintings.style(*choices), size=short_side or None, progress=progress
                )
            yield target if target.exists() else None

    def give_up(request: gr.Request) -> None:
        wanted.discard(request.session_hash)

    job = start.click(paint, [video, size, *paintings.inputs], result)
    stop.click(give_up, cancels=job)
    page.unload(give_up)
