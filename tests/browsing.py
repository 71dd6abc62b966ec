"""The app as a visitor meets it: installed from a wheel, cut off from the network, in a real browser."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import pytest
from hatchling.builders.wheel import WheelBuilder
from playwright.sync_api import expect, sync_playwright
from samples import picture, psnr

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


@pytest.fixture(scope="session")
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
        "PATH": "",
    }
    yield {"cwd": home, "env": env}
    assert not (home / "calls").exists(), (home / "calls").read_text()
    assert not (home / "intel").exists()  # Where OpenVINO's telemetry keeps its identity.


@contextmanager
def serving(arguments, **options):
    """Runs Python with those arguments, and gives the address that it prints."""
    with (
        TemporaryFile("w+") as log,
        subprocess.Popen(
            [sys.executable, "-u", *arguments], stdout=subprocess.PIPE, stderr=log, text=True, **options
        ) as server,
    ):
        try:
            url = next((found[0] for line in server.stdout if (found := re.search(r"https?://\S+", line))), None)
            assert url, (log.seek(0), log.read())
            yield url
        finally:
            server.terminate()
            server.communicate()
        log.seek(0)
        complaints = log.read()
    assert "Traceback" not in complaints and server.returncode in (0, 130), complaints


@pytest.fixture(scope="session")
def app(installed):
    with serving(["-m", "aesfa", "app"], **installed) as url:
        yield url


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    chromium = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert chromium, "These tests need Chromium on the PATH, or its path in CHROMIUM."
    camera = tmp_path_factory.mktemp("camera") / "camera.mjpeg"
    CAMERA.save(camera, "JPEG", quality=98)
    camera.write_bytes(camera.read_bytes() * 2)
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={camera}"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@contextmanager
def visit(browser, url, **options):
    with browser.new_context(**{"viewport": {"width": 1440, "height": 900}, **options}) as context:
        page, problems = context.new_page(), []
        context.route(re.compile(r"^https?://(?!127\.0\.0\.1)"), lambda r: (problems.append(r.request.url), r.abort()))
        page.on("pageerror", problems.append)
        page.goto(url)
        yield page
    assert not problems


@pytest.fixture
def page(app, browser):
    with visit(browser, app) as page:
        expect(page.locator("#painted-photo img").first).to_be_visible()
        yield page


def unfold(page, title):
    page.get_by_role("button", name=title).click()


def choose(page, label, option):
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option).click()


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    download.value.save_as(download.value.suggested_filename)
    return Path(download.value.suggested_filename)


def eventually(page, look, wanted, decibels):
    for _ in range(150):
        seen = look(page)
        if seen is not None and seen.size == wanted.size and psnr(seen, wanted) > decibels:
            return
        page.wait_for_timeout(200)
    pytest.fail(f"The page shows {seen}, which is not the picture expected.")
