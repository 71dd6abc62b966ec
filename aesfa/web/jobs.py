"""Whole photos and videos. On ZeroGPU these alone get the GPU, in a forked worker; all else stays on the CPU."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

import gradio as gr
from tqdm import tqdm

from aesfa.choice import Choice, Models
from aesfa.errors import AesfaError
from aesfa.gallery import PAINTINGS
from aesfa.media.images import write_image
from aesfa.media.video_in import Clip
from aesfa.painter import Controls
from aesfa.web.widgets import notices, scratch_for

ZERO_GPU = os.environ.get("SPACES_ZERO_GPU", "").lower() in ("1", "t", "true")
GPU_SECONDS = {False: 20, True: 120}  # For a photo, and for a video.
MAX_UPLOAD_GB, MAX_MINUTES, MAX_FRAME = 8, 60, (8192, 4320)


class Stopped(Exception):
    pass


@dataclass(frozen=True)
class Job:
    """It can be pickled. A region's style is the path of its painting."""

    source: Path
    choice: Choice
    controls: Controls = field(default_factory=Controls)
    size: int | None = None
    video: bool = False
    start: float = 0
    end: float | None = None


class Jobs:
    def __init__(self, device: str, precision: str, source: str | None) -> None:
        refined = {painting.path: painting.refined for painting in PAINTINGS}
        self.models = Models("cpu" if ZERO_GPU else device, precision, source, refined)
        self.has_gpu = ZERO_GPU or not self.models.on_cpu
        self.flags: dict[str | None, Path] = {}
        """By visitor: a file that exists while their video is wanted, which a forked worker can see too."""
        heavy = cache(lambda: Models(device, precision, source, refined) if ZERO_GPU else self.models)

        def work(job: Job, target: Path, flag: Path) -> Path | None:
            with notices(), suppress(Stopped):
                return paint(heavy(), job, target, flag)
            return None

        self.work = work
        if ZERO_GPU:
            import spaces

            self.work = spaces.GPU(work, duration=lambda job, *_: GPU_SECONDS[job.video])

    @contextmanager
    def result(self, job: Job, visitor: str | None = None) -> Iterator[Path | None]:
        """The painted file, which lasts as long as the block, or None if the visitor gave up."""
        with scratch_for(job.source, "-painted.mp4" if job.video else "-painted.jpg") as target:
            flag = target.with_name("wanted")
            flag.touch()
            if job.video:
                check_video(job.source)
                self.flags[visitor] = flag
            try:
                yield self.work(job, target, flag)
            finally:
                if self.flags.get(visitor) == flag:
                    del self.flags[visitor]

    def give_up(self, request: gr.Request) -> None:
        if request.session_hash and (flag := self.flags.get(request.session_hash)):
            flag.unlink(missing_ok=True)


def paint(models: Models, job: Job, target: Path, flag: Path) -> Path:
    model, style = models.resolve(job.choice, moving=job.video)
    if not job.video:
        painted = model.stylize(job.source, style, size=job.size, **job.controls)
        target = target.with_suffix(".png") if painted.mode == "RGBA" else target
        write_image(painted, target)
        return target
    bar = gr.Progress()
    started = time.monotonic()

    def progress(done: int, total: int) -> None:
        if not flag.exists():
            raise Stopped
        left = (time.monotonic() - started) * (total - done) / done
        bar((done, total), f"Painting, {tqdm.format_interval(left)} left", unit="frames")

    model.stylize_file(
        job.source, target, style, size=job.size, start=job.start, end=job.end, progress=progress, **job.controls
    )
    return target


@lru_cache(16)  # It reads the whole file, and every change in the page asks again.
def check_video(path: Path) -> Clip:
    clip = Clip(path)
    if clip.seconds > 60 * MAX_MINUTES:
        raise AesfaError(f"{path}: is longer than the limit of {MAX_MINUTES} minutes")
    if clip.width * clip.height > MAX_FRAME[0] * MAX_FRAME[1]:
        raise AesfaError(f"{path}: its frames are larger than the limit of {MAX_FRAME[0]}×{MAX_FRAME[1]}")
    return clip
