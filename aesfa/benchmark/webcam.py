"""Times the Webcam tab in a real browser, with a fake camera that gives 30 frames a second."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from pydantic import BaseModel

from aesfa.errors import AesfaError
from aesfa.gallery import EXAMPLE_CLIP

WIDTH, HEIGHT, RATE = 640, 480, 30
WARM_UP_MS, MEASURED_MS = 4000, 10_000
ADDED_MS = (0, 100)
DELAY_SENDING = """{
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (data) { setTimeout(() => send.call(this, data), %d); };
}"""


class Row(BaseModel):
    added_round_trip_ms: int
    frames_a_second: float
    median_ms: float
    p95_ms: float


class Report(BaseModel):
    rows: list[Row]

    def __str__(self) -> str:
        return "\n".join(
            f"{WIDTH}×{HEIGHT}, {row.added_round_trip_ms} ms added: {row.frames_a_second:.1f} frames a second shown; "
            f"capture to display {row.median_ms:.0f} ms median, {row.p95_ms:.0f} ms at p95"
            for row in self.rows
        )


def measure(app_options: Sequence[str]) -> Report:
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        chromium = None
    if not chromium:
        raise AesfaError("this needs `pip install playwright`, and Chromium on the PATH or its path in CHROMIUM")
    rows = []
    with TemporaryDirectory() as folder, running_app(app_options) as url, sync_playwright() as playwright:
        camera = write_camera(Path(folder, "camera.y4m"))
        flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera}"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        for added in ADDED_MS:
            with browser.new_context(permissions=["camera"]) as context:
                page = context.new_page()
                if added:
                    page.add_init_script(DELAY_SENDING % added)
                page.goto(url)
                page.get_by_role("tab", name="Webcam").click()
                page.get_by_label("Camera size").select_option(str(HEIGHT))
                page.get_by_role("button", name="Start the camera").click()
                page.wait_for_timeout(WARM_UP_MS)
                page.evaluate("window.delays = [], addEventListener('painted', (event) => delays.push(event.detail))")
                page.wait_for_timeout(MEASURED_MS)
                delays = page.evaluate("delays")
            if not delays:
                raise AesfaError("the page showed no painted frames")
            median, p95 = np.percentile(delays, [50, 95])
            rate = 1000 * len(delays) / MEASURED_MS
            rows.append(Row(added_round_trip_ms=added, frames_a_second=rate, median_ms=median, p95_ms=p95))
    return Report(rows=rows)


@contextmanager
def running_app(options: Sequence[str]) -> Iterator[str]:
    command = [sys.executable, "-u", "-m", "aesfa", "app", "--host", "127.0.0.1", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next((found[0] for line in server.stdout or () if (found := re.search(r"http://\S+", line))), None)
            if not url:
                raise AesfaError("the app did not start")
            yield url
        finally:
            server.terminate()
            server.communicate()


def write_camera(path: Path) -> Path:
    with av.open(EXAMPLE_CLIP) as clip, path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F{RATE}:1 Ip C420jpeg\n".encode())
        for frame in clip.decode(video=0):
            file.write(b"FRAME\n" + frame.to_ndarray(width=WIDTH, height=HEIGHT, format="yuv420p").tobytes())
    return path
