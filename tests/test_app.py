"""The app as a visitor meets it: installed from a wheel, cut off from the network, in a real browser."""

import base64
import io
import os
import re
import shutil
import socket
import subprocess
import sys
import urllib.request
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hatchling.builders.wheel import WheelBuilder
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from samples import BEEP_AT, OTHER_PAINTING, PAINTING, beeps_of, frames_of, picture, psnr, write_clip
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import aesfa
from aesfa.gallery import PAINTINGS

ROOT = Path(__file__).parents[1]
CAMERA = picture(320, 240)

# Python runs this at the start of every process of the installed app.
WATCHDOG = """
import os, sys
def watch(event, arguments):
    if event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", "localhost", "::1", None):
        with open(os.path.expanduser("~/calls"), "a") as calls:
            print(host, file=calls)
        raise OSError("no network")
sys.addaudithook(watch)
"""

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """How to run the wheel's aesfa from a new home folder, with no ffmpeg on the path."""
    home = tmp_path_factory.mktemp("home")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(home), versions=["standard"])
    shutil.unpack_archive(wheel, home / "site", "zip")
    (home / "site" / "sitecustomize.py").write_text(WATCHDOG)
    env = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "PYTHONPATH": str(home / "site"),
        "PYTHONUNBUFFERED": "1",
        "PATH": "",
    }
    yield {"cwd": home, "env": env, "text": True}
    assert not (home / "calls").exists(), (home / "calls").read_text()
    assert not (home / "intel").exists()  # Where OpenVINO's telemetry keeps its identity.


@pytest.fixture(scope="module")
def app(installed):
    log = installed["cwd"] / "errors"
    command = [sys.executable, "-m", "aesfa", "app"]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, **installed) as server,
    ):
        try:
            url = next((found[0] for line in server.stdout if (found := re.search(r"http://\S+", line))), None)
            assert url, log.read_text()
            yield SimpleNamespace(url=url, port=int(url.rsplit(":", 1)[1]))
        finally:
            server.terminate()
    assert "Traceback" not in log.read_text()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert chromium, "These tests need Chromium on the PATH, or its path in CHROMIUM."
    camera = tmp_path_factory.mktemp("camera") / "camera.mjpeg"
    CAMERA.save(camera, "JPEG", quality=98)
    camera.write_bytes(camera.read_bytes() * 2)
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def page(app, browser):
    with browser.new_context(viewport={"width": 1440, "height": 900}) as context:
        page, problems = context.new_page(), []
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda r: (problems.append(r.request.url), r.abort()))
        page.on("pageerror", problems.append)
        page.goto(app.url)
        expect(page.locator("#painted-photo img")).to_be_visible()
        yield page
    assert not problems


def upload(page, box, path):
    clear = page.locator(box).get_by_label(re.compile("Remove Image|Clear"))
    if box in ("#photo", "#video"):
        clear.click()
    page.locator(f"{box} input[type=file]").set_input_files(path)


def eventually(page, look, wanted, decibels):
    for _ in range(150):
        seen = look(page)
        if seen is not None and seen.size == wanted.size and psnr(seen, wanted) > decibels:
            return
        page.wait_for_timeout(200)
    pytest.fail(f"The page shows {seen}, which is not the picture expected.")


def painted_photo(page):
    url = page.evaluate("document.querySelector('#painted-photo img')?.src")
    return url and Image.open(io.BytesIO(urllib.request.urlopen(url).read()))


def mirror(page):
    data = page.evaluate("document.querySelector('#mirror canvas').toDataURL()").split(",")[1]
    return Image.open(io.BytesIO(base64.b64decode(data))).convert("RGB").reduce(8) if data else None


def test_the_wheel_paints_on_its_own(installed):
    origin = subprocess.check_output([sys.executable, "-c", "import aesfa; print(aesfa.__file__)"], **installed)
    assert origin.startswith(str(installed["cwd"]))
    CAMERA.save(installed["cwd"] / "in.png")
    command = [sys.executable, "-m", "aesfa", "stylize", "in.png", "--style", PAINTING, "-o", "out.png"]
    subprocess.run(command, check=True, **installed)
    assert Image.open(installed["cwd"] / "out.png").size == CAMERA.size


def test_it_listens_on_this_computer_alone(app):
    assert app.url.startswith("http://127.0.0.1:")
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.2", app.port)) != 0


def test_photo_tab(page, model, folder):
    upload(page, "#photo", "photo.png")
    eventually(page, painted_photo, model.stylize("photo.png", PAINTINGS[0].path), 33)

    page.locator("#gallery").get_by_alt_text(PAINTINGS[2].credit).click()
    expect(page.get_by_label("Painting", exact=True)).to_have_value(PAINTINGS[2].credit)
    page.get_by_label("256").first.check()
    eventually(page, painted_photo, model.stylize("photo.png", PAINTINGS[2].path, size=256), 33)

    upload(page, "#own-painting", "painting.png")
    eventually(page, painted_photo, model.stylize("photo.png", "painting.png", size=256), 33)

    page.get_by_text("Take the colours from a second painting").click()
    upload(page, "#own-second-painting", OTHER_PAINTING)
    both = aesfa.blend(high=model.encode_style("painting.png"), low=model.encode_style(OTHER_PAINTING))
    eventually(page, painted_photo, model.stylize("photo.png", both, size=256), 33)


@pytest.mark.parametrize(
    ("box", "name"), [("#photo", "cut.png"), ("#own-painting", "words.jpg"), ("#photo", "empty.png")]
)
def test_a_bad_picture_gets_a_notice(page, folder, box, name):
    Path("cut.png").write_bytes(Path("photo.png").read_bytes()[:3000])
    Path("words.jpg").write_text("words")
    Path("empty.png").touch()
    upload(page, box, name)
    expect(page.locator(".toast-body").first).to_contain_text(re.compile(rf"(?<!/){name}: .*(cut off|empty)"))


def test_video_tab(page, model, folder):
    page.get_by_role("tab", name="Video").click()
    paint = page.get_by_role("button", name="Paint the video")
    paint.click()
    expect(page.locator("#painted-video")).to_contain_text("frames")
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#painted-video").get_by_text("frames")).to_be_hidden()
    expect(page.locator("#painted-video video")).to_have_count(0)

    Path("words.mp4").write_text("words")
    upload(page, "#video", "words.mp4")
    expect(page.locator("#video video")).to_have_attribute("src", re.compile("words"))
    paint.click()
    expect(page.locator(".toast-body").last).to_contain_text("words.mp4: not a video")

    upload(page, "#video", write_clip("clip.mp4", sounds=[("aac", 44100)]))
    expect(page.locator("#video video")).to_have_attribute("src", re.compile("clip"))
    page.get_by_role("tabpanel").get_by_label("Original").locator("visible=true").check()
    paint.click()
    player = page.locator("#painted-video video")
    expect(player).to_have_js_property("videoWidth", 64)
    urllib.request.urlretrieve(player.get_attribute("src"), "out.mp4")
    assert beeps_of("out.mp4") == [("aac", pytest.approx(BEEP_AT, abs=0.015))]
    assert psnr(frames_of("out.mp4")[1][-1], model.stylize(frames_of("clip.mp4")[1][0], PAINTINGS[0].path)) > 24


def test_webcam_tab(page, model):
    page.get_by_role("tab", name="Webcam").click()
    start = page.get_by_role("button", name="Start the camera")
    start.click()
    expect(page.locator("#mirror")).to_contain_text("The camera is blocked")

    page.context.grant_permissions(["camera"])
    page.evaluate("""() => {
        const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
        navigator.mediaDevices.getUserMedia = async (wishes) => (window.camera = await open(wishes));
    }""")
    page.get_by_label("240").check()
    start.click()
    reflection = CAMERA.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    for painting in PAINTINGS[:2]:
        page.locator("#gallery").get_by_alt_text(painting.credit).click()
        eventually(page, mirror, model.stylize(reflection, painting.path).reduce(8), 27)
    expect(page.locator("#mirror output")).to_contain_text("fps")

    page.get_by_role("tab", name="Photo").click()
    page.wait_for_function("!window.camera.active")
    expect(page.locator("#painted-photo img")).to_be_visible()


def test_the_socket_serves_only_its_own_page(app):
    address = f"ws://127.0.0.1:{app.port}/webcam"
    with pytest.raises(InvalidStatus):
        connect(address, origin="http://localhost:1", proxy=None)
    with ExitStack() as sockets:
        *served, extra = (sockets.enter_context(connect(address, origin=app.url, proxy=None)) for _ in range(5))
        with pytest.raises(ConnectionClosed, match="busy"):
            extra.recv(10)
        served[0].send("a guess at somebody's ticket")
        served[0].send(b"frame")
        assert served[0].recv(10) == b""


@pytest.mark.parametrize(
    ("size", "length", "cause"), [((64, 48), 700, "could not be read"), ((4000, 3000), None, "limit")]
)
def test_bad_frames_are_refused(size, length, cause):
    from aesfa.web.webcam import repaint

    frame = io.BytesIO()
    CAMERA.resize(size).save(frame, "JPEG")
    with pytest.raises(aesfa.AesfaError, match=cause):
        repaint(np.copy, frame.getvalue()[:length])
