"""The named endpoints, for `gradio_client`. Their options have the library's names and defaults."""

from collections.abc import Callable, Iterator
from pathlib import Path

import gradio as gr

from aesfa import defaults
from aesfa.choice import Choice
from aesfa.painter import Controls
from aesfa.web.jobs import Job, Jobs

NAMES = {"stylize": False, "stylize_video": True}


def add_api(jobs: Jobs, own_model: str | None) -> None:
    def endpoint(video: bool) -> Callable[..., Iterator[str]]:
        def run(
            source: str,
            style: str,
            low_style: str | None = None,
            model: str | None = None,
            size: int | None = None,
            strength: float = defaults.STRENGTH,
            keep_colours: bool = defaults.KEEP_COLOURS,
            stroke_size: float | None = None,
            mask: str | None = None,
            start: float = 0,
            end: float | None = None,
        ) -> Iterator[str]:
            """Paints `source` after `style`, which is a painting or a saved style."""
            if not (source and style):
                raise gr.Error("Give a source and a style.", print_exception=False)
            choice = Choice(
                (Path(style),), low_painting=Path(low_style) if low_style else None, model=model or own_model
            )
            controls = Controls(strength=strength, keep_colours=keep_colours, stroke_size=stroke_size, mask=mask)
            with jobs.result(Job(Path(source), choice, controls, size, video, start, end)) as painted:
                yield str(painted)

        return run

    with gr.Column(visible=False):
        inputs = [
            *(gr.File() for _ in range(3)),
            gr.Radio(list(defaults.MODELS)),
            gr.Number(None, precision=0),
            gr.Number(defaults.STRENGTH),
            gr.Checkbox(defaults.KEEP_COLOURS),
            gr.Number(None),
            gr.File(),
            gr.Number(0),
            gr.Number(None),
        ]
        for name, video in NAMES.items():
            gr.Button().click(endpoint(video), inputs, gr.File(), api_name=name, concurrency_limit=1 if video else 2)
