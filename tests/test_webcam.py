"""The Webcam tab, in the browser and at its socket."""

import asyncio
import base64
import io
import ssl
import threading
from contextlib import ExitStack, contextmanager

import pytest
import trustme
from browsing import CAMERA, choose, downloaded, eventually, serving, unfold, visit
from PIL import Image
from playwright.sync_api import expect
from samples import frames_of, pixels, psnr
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from aesfa.gallery import PAINTINGS
from aesfa.web.webcam import MAX_STREAMS, NUMBER, REPLY

REFLECTION = CAMERA.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
WATCH = """{
    const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices), send = WebSocket.prototype.send;
    navigator.mediaDevices.getUserMedia = async (wishes) => (window.opened++, window.camera = await open(wishes));
    WebSocket.prototype.send = function (data) { window.socket = this; send.call(this, data); };
    const use = mirror.use;
    Object.assign(window, { opened: 0 }).mirror.use = (ticket) => use((window.ticket = ticket));
}"""


def mirror(page):
    data = page.evaluate("document.querySelector('#mirror canvas').toDataURL()").split(",")[1]
    return Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB").reduce(8) if data else None


def open_tab(page):
    page.get_by_role("tab", name="Webcam").wait_for()
    page.evaluate(f"() => {WATCH}")
    page.get_by_role("tab", name="Webcam").click()
    page.wait_for_function("window.ticket")
    return page.get_by_role("button", name="Start the camera")


def jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=98)
    return file.getvalue()


def test_a_mirror_that_changes_while_it_runs(page, model, live, folder):
    start = open_tab(page)
    page.context.grant_permissions(["camera"])
    page.get_by_label("Camera size").select_option("240")
    start.click()
    eventually(page, mirror, live.stylize(REFLECTION, PAINTINGS[0].refined).reduce(8), 27)
    expect(page.locator("#mirror output")).to_contain_text("fps")
    expect(page.get_by_label("Which camera").locator("option")).to_have_count(2)

    page.get_by_role("button", name="Record").click()
    page.locator("#gallery").get_by_alt_text(PAINTINGS[1].credit).click()
    page.get_by_label("number input for Strength").fill("0.6")
    page.get_by_label("Mirror", exact=True).uncheck()
    eventually(page, mirror, live.stylize(CAMERA, PAINTINGS[1].refined, strength=0.6).reduce(8), 27)
    page.evaluate("window.socket.close()")
    unfold(page, "More settings")
    choose(page, "Model", "aesfa")
    wanted = model.stylize(CAMERA, PAINTINGS[1].path, strength=0.6)
    eventually(page, mirror, wanted.reduce(8), 30)
    assert frames_of(downloaded(page, "Save the recording"))[1][-1].shape == (240, 320, 3)
    assert psnr(pixels(downloaded(page, "Snapshot"))[..., :3], wanted) > 20
    assert page.evaluate("window.opened") == 1

    page.get_by_role("button", name="Stop the camera").click()
    assert not page.evaluate("window.camera.active")
    start.click()
    page.wait_for_function("window.camera.active")
    page.get_by_role("tab", name="Photo").click()
    page.wait_for_function("!window.camera.active")


def test_a_slow_model_lowers_the_automatic_size(page):
    start = open_tab(page)
    page.context.grant_permissions(["camera"])
    page.evaluate("""() => {
        const read = DataView.prototype.getFloat32;  // Replies claim that painting took a tenth of a second.
        DataView.prototype.getFloat32 = function (at, order) { return at === 8 ? 100 : read.call(this, at, order); };
        const canvas = Object.assign(document.createElement("canvas"), { width: 640, height: 480 });
        setInterval(() => canvas.getContext("2d").fillRect(0, 0, 640, 480), 30);
        navigator.mediaDevices.getUserMedia = async () => canvas.captureStream();
    }""")
    start.click()
    for height in (480, 360, 240):
        page.wait_for_function(f"document.querySelector('#mirror canvas').height === {height}")


def test_camera_trouble_gets_a_sentence(page):
    start = open_tab(page)
    start.click()
    expect(page.locator("#mirror")).to_contain_text("The camera is blocked. Allow it")
    page.evaluate("() => { navigator.mediaDevices.getUserMedia = () => Promise.reject({ name: 'NotFoundError' }) }")
    start.click()
    expect(page.locator("#mirror")).to_contain_text("No camera was found")
    page.evaluate("delete Navigator.prototype.mediaDevices")  # As over plain HTTP from another computer.
    start.click()
    expect(page.locator("#mirror")).to_contain_text("only on localhost or over HTTPS")


def test_the_socket(app, page, live):
    address = f"{app.replace('http', 'ws')}/webcam"
    open_tab(page)
    ticket = page.evaluate("window.ticket")

    @contextmanager
    def socket(ticket=ticket):
        with connect(address, origin=app, proxy=None) as connection:
            connection.send(ticket)
            yield connection

    with pytest.raises(InvalidStatus):
        connect(address, origin="http://localhost:1", proxy=None)
    with socket("a guess") as stranger, pytest.raises(ConnectionClosed, match="4001"):
        stranger.recv(10)
    bad = {
        "could not be read": jpeg(CAMERA)[:900],
        "1920×1080": jpeg(Image.new("RGB", (4000, 3000))),
        "2 MB": bytes(2**22),
    }
    for cause, frame in bad.items():
        with socket() as connection, pytest.raises(ConnectionClosed, match=cause):
            connection.send(NUMBER.pack(1) + frame)
            connection.recv(10)
    with ExitStack() as stack:
        views = [CAMERA.rotate(90 * turns, expand=True) for turns in range(MAX_STREAMS)]
        for view in views:
            served = stack.enter_context(socket())
            served.send(NUMBER.pack(1) + jpeg(view))
            painted = Image.open(io.BytesIO(served.recv(30)[REPLY.size :]))
            assert psnr(painted.reduce(4), live.stylize(view, PAINTINGS[0].refined).reduce(4)) > 28
        with socket() as extra, pytest.raises(ConnectionClosed, match="busy"):
            extra.recv(10)
        frame, answered = jpeg(CAMERA.resize((1280, 960))), [0]
        for number in range(1, 41):
            served.send(NUMBER.pack(number) + frame)
        while answered[-1] < 40:
            answered.append(REPLY.unpack_from(served.recv(30))[0])
        assert len(answered) < 30  # Frames that were overtaken were dropped.


@contextmanager
def proxy_under(prefix, port):
    """An HTTPS server that passes what is under `prefix` on to that port, without the prefix."""
    context, loop = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), asyncio.new_event_loop()
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)

    async def pipe(reader, writer, change):
        try:
            while data := await reader.read(2**16):
                writer.write(change(data))
        finally:
            writer.close()

    def request(data):
        if not data.startswith((b"GET /", b"POST /")):
            return data
        return data.replace(f" {prefix}/".encode(), b" /", 1).replace(b"\r\n", b"\r\nX-Forwarded-Proto: https\r\n", 1)

    async def serve(reader, writer):
        inner = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(reader, inner[1], request), pipe(inner[0], writer, bytes), return_exceptions=True)

    threading.Thread(target=loop.run_forever, daemon=True).start()
    server = asyncio.run_coroutine_threadsafe(asyncio.start_server(serve, "127.0.0.1", 0, ssl=context), loop).result()
    yield f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}{prefix}/"
    loop.call_soon_threadsafe(server.close)


def test_behind_a_login_https_and_a_path_prefix(installed, browser, live):
    options = {**installed, "env": installed["env"] | {"GRADIO_ROOT_PATH": "/studio", "AESFA_LOGIN": "me:secret"}}
    with (
        serving(["-m", "aesfa", "app", "--model", "live"], **options) as direct,
        proxy_under("/studio", int(direct.rsplit(":", 1)[1])) as url,
        visit(browser, url, ignore_https_errors=True, permissions=["camera"]) as page,
    ):
        with connect(f"{direct.replace('http', 'ws')}/webcam", origin=direct, proxy=None) as stranger:
            stranger.send("")
            with pytest.raises(ConnectionClosed, match="4001"):
                stranger.recv(10)
        page.get_by_label("username").fill("me")
        page.get_by_label("password").fill("secret")
        page.get_by_role("button", name="Login").click()
        open_tab(page).click()
        eventually(page, mirror, live.stylize(REFLECTION, PAINTINGS[0].refined).reduce(8), 27)
        assert page.evaluate("window.socket.url") == f"{url.replace('http', 'ws')}webcam"
