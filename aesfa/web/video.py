"""The Video tab. It shows one painted frame until the whole video is asked for."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr

from aesfa.errors import AesfaError
from aesfa.gallery import EXAMPLE_CLIP
from aesfa.media.images import Pixels, write_image
from aesfa.media.video_in import Clip
from aesfa.web.jobs import MAX_FRAME, MAX_MINUTES, MAX_UPLOAD_GB, Job, Jobs, check_video
from aesfa.web.panel import Panel, Values
from aesfa.web.widgets import ORIGINAL, notices, scratch_for, size_picker

SIZES, CPU_SIZE = (256, 512, 720, 1024, 2048), 720
LIMITS = f"Up to {MAX_UPLOAD_GB} GB, {MAX_MINUTES} minutes and {MAX_FRAME[0]}×{MAX_FRAME[1]}. The sound is kept."


@lru_cache(4)
def frame_at(source: Path, size: int | None, start: float) -> Pixels:
    return Clip(source, size, start).first_frame()


def video_tab(page: gr.Blocks, jobs: Jobs, panel: Panel, is_open: gr.Checkbox) -> None:
    still = gr.Image(label="One frame, as a preview", interactive=False, buttons=[], elem_id="painted-frame")
    result = gr.Video(label="Painted", interactive=False, buttons=["download"], visible=False, elem_id="painted-video")
    with gr.Row(elem_classes="under-stage"):
        video = gr.Video(EXAMPLE_CLIP, label="Your video", sources=["upload"], height=140, buttons=[], elem_id="video")
        with gr.Column(min_width=160):
            size = size_picker("Size limit", SIZES, ORIGINAL if jobs.has_gpu else CPU_SIZE)
            with gr.Row():
                paint = gr.Button("Paint the video", variant="primary", min_width=140, scale=2)
                stop = gr.Button("Stop", min_width=60)
    with gr.Accordion("Trim", open=False), gr.Row():
        start = gr.Number(0, label="Start, in seconds", minimum=0, min_width=120)
        end = gr.Number(0, label="End, in seconds (0 for none)", minimum=0, min_width=120)
    gr.Markdown(LIMITS, elem_classes="aside")
    inputs: set[Any] = {video, size, start, end, *panel.inputs}

    def job_for(values: Values) -> Job:
        if not values[video]:
            raise AesfaError("Upload a video first.")
        source = Path(values[video])
        clip = check_video(source)
        side = values[size] if 0 < values[size] < min(clip.width, clip.height) else None
        return Job(
            source, panel.choice(values), panel.controls(values), side, True, values[start] or 0, values[end] or None
        )

    def preview(values: Values) -> Iterator[object]:
        if not values[is_open]:
            yield gr.skip()
        elif not values[video]:
            yield None
        else:
            with scratch_for("preview", ".jpg") as file:
                job = job_for(values)
                model, style = jobs.models.resolve(job.choice, moving=not jobs.has_gpu)
                frame = frame_at(job.source, job.size, job.start)
                write_image(model.stylize(frame, style, **job.controls), file)
                yield gr.Image(str(file), visible=True)

    def whole(values: Values, request: gr.Request, _: gr.Progress = gr.Progress()) -> Iterator[object]:
        with notices():
            job = job_for(values)
        with jobs.result(job, request.session_hash) as painted:
            yield (gr.Image(visible=False), gr.Video(painted, visible=True)) if painted else gr.skip()

    # A finished video stays below a newer preview, so that a stray click cannot lose it.
    changed = [is_open.change, video.change, size.change, start.change, *panel.changed]
    gr.on(changed, preview, {is_open, *inputs}, still, trigger_mode="always_last", show_progress="minimal")
    running = paint.click(whole, inputs, [still, result])
    stop.click(jobs.give_up, cancels=running)
    page.unload(jobs.give_up)
