"""The Webcam tab. Frames travel as JPEG over a WebSocket, since Gradio's own streaming is too slow for a mirror.

The page (webcam.js) sends a text message to choose a style, then frames, each of which gets one back.
"""

import io
import secrets
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import gradio as gr
import numpy as np
from PIL import Image
from starlette.concurrency import run_in_threadpool
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from aesfa.errors import AesfaError
from aesfa.media.images import Pixels
from aesfa.model import Model
from aesfa.style import Style
from aesfa.web.paintings import PaintingPanel
from aesfa.web.widgets import size_picker

SIZES, DEFAULT_SIZE = (240, 360, 480, 720), 360
MAX_STREAMS = 4
MAX_FRAME_PIXELS = 1920 * 1080
REFUSED = 1008  # The WebSocket close code whose reason the page shows.

MIRROR = """
<div id="mirror"><canvas></canvas><p role="status">Press Start to see yourself painted.</p><output></output></div>
"""


class Webcam:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.streams = 0
        self.tickets: dict[str | None, tuple[str, Style]] = {}
        """By visitor: their style, and the secret with which their socket claims it."""
        self.route = WebSocketRoute("/webcam", self.connect)

    def tab(self, page: gr.Blocks, paintings: PaintingPanel, is_open: gr.Checkbox) -> None:
        gr.HTML(MIRROR, apply_default_css=False)
        with gr.Row():
            size = size_picker(SIZES, DEFAULT_SIZE, original=False)
            with gr.Row():
                start = gr.Button("Start the camera", variant="primary")
                stop = gr.Button("Stop")
        ticket = gr.Textbox(visible=False)

        def issue(request: gr.Request, shown: bool, *choices: Any) -> str:
            if not shown:
                return ""
            secret = secrets.token_hex(16)
            self.tickets[request.session_hash] = secret, paintings.style(*choices)
            return secret

        def forget(request: gr.Request) -> None:
            self.tickets.pop(request.session_hash, None)

        triggers = [is_open.change, start.click, *paintings.changed]
        issued = gr.on(triggers, issue, [is_open, *paintings.inputs], ticket, trigger_mode="always_last")
        issued.success(None, ticket, js="ticket => mirror.use(ticket)")
        start.click(None, size, js="size => mirror.start(size)")
        size.change(None, size, js="size => mirror.resize(size)")
        gr.on([stop.click, is_open.change], None, js="() => mirror.stop()")
        page.unload(forget)

    async def connect(self, socket: WebSocket) -> None:
        # Browsers let any site open a socket to any other, so this one checks who asks.
        origin = urlsplit(socket.headers.get("origin", "")).netloc
        if origin not in (socket.headers.get("host"), socket.headers.get("x-forwarded-host")):
            await socket.close(REFUSED)
            return
        await socket.accept()
        self.streams += 1
        with suppress(WebSocketDisconnect):
            try:
                if self.streams > MAX_STREAMS:
                    raise AesfaError("The webcam is busy with other visitors. Try again in a while.")
                await self.serve(socket)
            except AesfaError as error:
                await socket.close(REFUSED, str(error))
            finally:
                self.streams -= 1

    async def serve(self, socket: WebSocket) -> None:
        stream = None
        while (message := await socket.receive())["type"] == "websocket.receive":
            if message.get("text") is not None:
                # A ticket that a newer one has just replaced changes nothing: the newer one is on its way.
                for secret, style in list(self.tickets.values()):
                    if secret == message["text"]:
                        stream = self.model.stream(style)
            else:
                await socket.send_bytes(await run_in_threadpool(repaint, stream, message["bytes"]) if stream else b"")


def repaint(stream: Callable[[Pixels], Pixels], jpeg: bytes) -> bytes:
    try:
        image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        if image.width * image.height > MAX_FRAME_PIXELS:
            raise AesfaError("The camera's frames are larger than the limit of 1920×1080.")
        frame = np.asarray(image.convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise AesfaError("A frame from the camera could not be read.") from error
    painted = io.BytesIO()
    Image.fromarray(stream(frame)).save(painted, "JPEG", quality=90)
    return painted.getvalue()
