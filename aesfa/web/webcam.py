"""The Webcam tab. Frames travel as JPEG over a WebSocket, since Gradio's own streaming is too slow for a mirror.

The page (webcam.js) first sends its ticket, which only Gradio hands out, and so only after any login. Then it sends
numbered frames. The newest one is painted and comes back with its number; any that it overtook are dropped.
"""

import asyncio
import io
import secrets
import struct
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import cv2
import gradio as gr
import numpy as np
from PIL import Image
from starlette.concurrency import run_in_threadpool
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from aesfa.choice import Models
from aesfa.errors import AesfaError
from aesfa.media.images import Pixels
from aesfa.web.panel import Panel, Values
from aesfa.web.widgets import notices

MAX_STREAMS, MAX_VIEWERS = 4, 256
MAX_FRAME_PIXELS, MAX_MESSAGE_BYTES = 1920 * 1080, 2 * 2**20
TICKET_SECONDS, SILENT_SECONDS = 5, 60
NUMBER, REPLY = struct.Struct("<I"), struct.Struct("<Iff")  # A reply adds the ms spent waiting and painting.
REFUSED, UNKNOWN_TICKET = 1008, 4001  # Close codes. The page shows the first one's reason, and renews on the second.

Paint = Callable[[Pixels], Pixels]


@dataclass
class Viewer:
    new_stream: Callable[[], Paint]
    ticket: str = field(default_factory=lambda: secrets.token_hex(16))


class Webcam:
    def __init__(self, models: Models) -> None:
        self.models, self.streams = models, 0
        self.viewers: OrderedDict[str | None, Viewer] = OrderedDict()
        self.route = WebSocketRoute("/webcam", self.connect)

    def tab(self, page: gr.Blocks, panel: Panel, is_open: gr.Checkbox) -> None:
        gr.HTML(Path(__file__).with_name("webcam.html").read_text("utf-8"), apply_default_css=False, padding=False)
        renew, ticket = gr.Button(visible="hidden", elem_id="renew-ticket"), gr.Textbox(visible=False)

        def issue(values: Values, request: gr.Request) -> str:
            if not values[is_open]:
                return ""
            with notices():
                model, style = self.models.resolve(panel.choice(values), moving=True)
                new_stream = partial(model.stream, style, **panel.controls(values))
                new_stream()  # Any fault in the controls shows now.
            viewer = self.viewers.pop(request.session_hash, None) or Viewer(new_stream)
            viewer.new_stream, self.viewers[request.session_hash] = new_stream, viewer
            if len(self.viewers) > MAX_VIEWERS:
                self.viewers.popitem(last=False)
            return viewer.ticket

        def forget(request: gr.Request) -> None:
            self.viewers.pop(request.session_hash, None)

        triggers, inputs = [is_open.change, renew.click, *panel.changed], {is_open, *panel.inputs}
        issued = gr.on(triggers, issue, inputs, ticket, trigger_mode="always_last", concurrency_limit=MAX_STREAMS)
        issued.success(None, ticket, js="ticket => mirror.use(ticket)")
        is_open.change(None, is_open, js="open => void (open || mirror.stop())")
        page.unload(forget)

    async def connect(self, socket: WebSocket) -> None:
        # Browsers let any site open a socket to any other, so this one checks who asks.
        origin = urlsplit(socket.headers.get("origin", "")).netloc
        if origin not in (socket.headers.get("host"), socket.headers.get("x-forwarded-host")):
            await socket.close(REFUSED)
            return
        await socket.accept()
        with suppress(WebSocketDisconnect):
            try:
                await self.admit(socket)
            except AesfaError as error:
                await socket.close(REFUSED, str(error))
            except TimeoutError:
                await socket.close(REFUSED, "The camera sent nothing for too long. Press Start to try again.")

    async def admit(self, socket: WebSocket) -> None:
        ticket = (await next_message(socket, TICKET_SECONDS)).get("text")
        viewer = next((viewer for viewer in list(self.viewers.values()) if viewer.ticket == ticket), None)
        if not viewer:
            await socket.close(UNKNOWN_TICKET)
            return
        if self.streams >= MAX_STREAMS:
            raise AesfaError(f"The webcam is busy: it serves {MAX_STREAMS} visitors at once. Try again in a while.")
        self.streams += 1
        newest: asyncio.Queue[tuple[bytes, float]] = asyncio.Queue()
        tasks = [asyncio.create_task(work) for work in (receive(socket, newest), answer(socket, newest, viewer))]
        try:
            await next(asyncio.as_completed(tasks))
        finally:
            self.streams -= 1
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


async def next_message(socket: WebSocket, seconds: float) -> Mapping[str, Any]:
    message = await asyncio.wait_for(socket.receive(), seconds)
    if message["type"] != "websocket.receive":
        raise WebSocketDisconnect
    return message


async def receive(socket: WebSocket, newest: asyncio.Queue[tuple[bytes, float]]) -> None:
    while True:
        frame = (await next_message(socket, SILENT_SECONDS)).get("bytes") or b""
        if not NUMBER.size < len(frame) <= MAX_MESSAGE_BYTES:
            raise AesfaError(f"A frame from the camera was empty, or over the limit of {MAX_MESSAGE_BYTES >> 20} MB.")
        if not newest.empty():
            newest.get_nowait()
        newest.put_nowait((frame, time.perf_counter()))


async def answer(socket: WebSocket, newest: asyncio.Queue[tuple[bytes, float]], viewer: Viewer) -> None:
    stream_for = lru_cache(1)(lambda new_stream: new_stream())
    while True:
        frame, arrived = await newest.get()
        started = time.perf_counter()
        painted = await run_in_threadpool(
            lambda jpeg: repaint(stream_for(viewer.new_stream), jpeg), frame[NUMBER.size :]
        )
        times = 1000 * (started - arrived), 1000 * (time.perf_counter() - started)
        await socket.send_bytes(REPLY.pack(*NUMBER.unpack_from(frame), *times) + painted)


def repaint(stream: Paint, jpeg: bytes) -> bytes:
    try:
        image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
        if image.width * image.height > MAX_FRAME_PIXELS:
            raise AesfaError("The camera's frames are larger than the limit of 1920×1080.")
        frame = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    except (OSError, Image.DecompressionBombError) as error:
        raise AesfaError("A frame from the camera could not be read.") from error
    painted = cv2.cvtColor(stream(frame), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", painted, [cv2.IMWRITE_JPEG_QUALITY, 88])[1].tobytes()
