"""The Photo and Video tabs, and the named endpoints."""

import io
import re
import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from browsing import CAMERA, choose, downloaded, eventually, serving, unfold, visit
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image
from playwright.sync_api import expect
from samples import BEEP_AT, OTHER_PAINTING, PAINTING, beeps_of, frames_of, picture, pixels, psnr, write_clip

import aesfa
from aesfa.gallery import PAINTINGS

SEND_FILE = """([kind, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([new Uint8Array(bytes)], "given.png", { type: "image/png" }));
    const event = kind === "paste" ? new ClipboardEvent(kind, { clipboardData: data, bubbles: true })
        : new DragEvent(kind, { dataTransfer: data, bubbles: true });
    document.querySelector("#painted-photo img").dispatchEvent(event);
}"""


def upload(page, box, path):
    if box == "#video":
        page.locator(box).get_by_label("Clear").click()
    page.locator(f"{box} input[type=file]").set_input_files(path)


def painted_photo(page):
    url = page.evaluate("[...document.querySelectorAll('#painted-photo img')].pop()?.src")
    return url and Image.open(io.BytesIO(urllib.request.urlopen(url).read()))


@pytest.fixture
def small_page(page, model, folder):
    """With a small photo, which repaints at once."""
    upload(page, "#photo", "photo.png")
    eventually(page, painted_photo, model.stylize("photo.png", PAINTINGS[0].path), 33)
    return page


def test_the_wheel_paints_on_its_own(installed):
    origin = subprocess.check_output([sys.executable, "-c", "import aesfa; print(aesfa.__file__)"], **installed)
    assert origin.decode().startswith(str(installed["cwd"]))
    CAMERA.save(installed["cwd"] / "in.png")
    command = [sys.executable, "-m", "aesfa", "stylize", "in.png", "--style", PAINTING, "-o", "out.png"]
    subprocess.run([*command, "--model", "grin"], check=True, **installed)
    assert Image.open(installed["cwd"] / "out.png").size == CAMERA.size


def test_it_listens_on_this_computer_alone(app):
    assert app.startswith("http://127.0.0.1:")
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.2", int(app.rsplit(":", 1)[1]))) != 0


def test_paintings_and_controls(small_page, model, live):
    page = small_page
    page.locator("#gallery button").nth(2).press("Enter")
    expect(page.get_by_label("Painting", exact=True)).to_have_value(PAINTINGS[2].credit)
    choose(page, "Size (short side)", "256 px")
    eventually(page, painted_photo, model.stylize("photo.png", PAINTINGS[2].path, size=256), 33)

    unfold(page, "Use your own painting")
    upload(page, "#own-painting", "painting.png")
    unfold(page, "Combine paintings")
    upload(page, "#own-second-painting", OTHER_PAINTING)
    choose(page, "A painting to mix in", PAINTINGS[4].credit)
    page.get_by_label("number input for Colours from the second").fill("0.5")
    page.get_by_label("number input for Strength").fill("0.7")
    unfold(page, "More settings")
    choose(page, "Model", "live")
    choose(page, "Stroke size", "2×")
    first, extra, second = map(live.encode_style, ("painting.png", PAINTINGS[4].refined, OTHER_PAINTING))
    style, options = aesfa.blend(high=aesfa.mix([first, extra]), low=second, low_weight=0.5), {"strength": 0.7}
    eventually(page, painted_photo, live.stylize("photo.png", style, size=256, stroke_size=2, **options), 38)
    page.get_by_label("Keep the photo's colours").check()
    wanted = live.stylize("photo.png", style, size=256, stroke_size=2, keep_colours=True, **options)
    eventually(page, painted_photo, wanted, 38)


def test_the_download_is_full_size_and_a_style_can_be_saved_and_opened(small_page, model):
    page = small_page
    choose(page, "Size (short side)", "2048 px")
    full = downloaded(page, "Download")
    assert full.name == "photo-painted.jpg"
    assert psnr(pixels(full), model.stylize("photo.png", PAINTINGS[0].path, size=2048)) > 33

    choose(page, "Size (short side)", "Original")
    unfold(page, "Learn, save or open a style")
    saved = downloaded(page, "Download the current style")
    assert psnr(model.stylize("photo.png", saved), model.stylize("photo.png", PAINTINGS[0].path)) > 50
    model.encode_style(OTHER_PAINTING).save("other.style")
    upload(page, "#saved-style", "other.style")
    eventually(page, painted_photo, model.stylize("photo.png", OTHER_PAINTING), 33)


def test_paste_drop_and_the_folds(small_page, model, request):
    page = small_page
    for kind, size in (("paste", (80, 80)), ("drop", (120, 72))):
        picture(*size).save("given.png")
        page.evaluate(SEND_FILE, [kind, list(Path("given.png").read_bytes())])
        eventually(page, painted_photo, model.stylize("given.png", PAINTINGS[0].path), 33)
    unfold(page, "See how strokes and colours add up")
    expect(page.locator("#bands img")).to_have_count(2)
    unfold(page, "Try every painting")
    expect(page.locator("#every-painting img")).to_have_count(len(PAINTINGS))
    page.locator("#every-painting img").nth(3).click()
    eventually(page, painted_photo, model.stylize("given.png", PAINTINGS[3].path), 33)


def test_a_brushed_mask(page, model, folder):
    photo = picture(600, 400)
    photo.save("large.png")
    upload(page, "#photo", "large.png")
    whole = model.stylize(photo, PAINTINGS[0].path)
    eventually(page, painted_photo, whole, 33)
    unfold(page, "Paint only part of the photo")
    canvas = page.locator("#mask canvas").first
    page.locator("#mask").get_by_label("Brush", exact=True).click()
    canvas.scroll_into_view_if_needed()
    box = canvas.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x - 30, y)
    page.mouse.down()
    page.mouse.move(x + 30, y, steps=4)
    page.mouse.up()
    page.get_by_role("button", name="Use these regions").click()
    eventually(page, lambda page: painted_photo(page).crop((0, 0, 600, 100)), photo.crop((0, 0, 600, 100)), 35)
    middle = (290, 190, 310, 210)
    assert psnr(painted_photo(page).crop(middle), whole.crop(middle)) > 28
    page.get_by_role("button", name="Paint it all again").click()
    eventually(page, painted_photo, whole, 33)


def test_learning_a_painting(small_page, app, browser, live):
    page = small_page
    unfold(page, "Learn, save or open a style")
    page.get_by_label("number input for Seconds").fill("300")
    page.get_by_role("button", name="Learn this painting").click()
    expect(page.locator("#learning")).to_contain_text("seconds left")
    with visit(browser, app) as other:
        unfold(other, "Learn, save or open a style")
        other.get_by_role("button", name="Learn this painting").click()
        expect(other.locator(".toast-body").first).to_contain_text("busy")
    page.get_by_role("button", name="Stop learning").click()
    expect(page.get_by_label("Painting", exact=True)).to_have_value("Your saved style")
    urllib.request.urlretrieve(page.locator("#saved-style a").get_attribute("href"), "learned.style")
    eventually(page, painted_photo, live.stylize("photo.png", "learned.style"), 33)


def test_bad_pictures_get_a_notice_and_odd_ones_work(small_page, model, request):
    page = small_page
    Path("cut.png").write_bytes(Path("photo.png").read_bytes()[:3000])
    Path("<b>words.jpg").write_text("words")
    Path("empty.png").touch()
    for name in ("cut.png", "empty.png"):
        upload(page, "#photo", name)
        expect(page.locator(".toast-wrap")).to_contain_text(re.compile(rf"(?<!/){name}: .*(cut off|empty)"))
    heic = next((request.path.parent / "data").glob("*.heic"))
    upload(page, "#photo", heic)
    eventually(page, painted_photo, model.stylize(heic, PAINTINGS[0].path), 33)
    unfold(page, "Use your own painting")
    upload(page, "#own-painting", "<b>words.jpg")
    expect(page.locator(".toast-wrap")).to_contain_text("words.jpg: not an image")


def test_a_phone_sees_the_picture_the_paintings_and_strength_first(app, browser):
    with visit(browser, app, viewport={"width": 390, "height": 844}) as page:
        for part in (page.locator("#painted-photo img").first, page.locator("#gallery"), page.locator("#strength")):
            expect(part).to_be_in_viewport(ratio=0.95)
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        label, clear = (
            page.locator(f"#photo {part}").first.bounding_box() for part in ("label", "[aria-label^=Remove]")
        )
        assert label["x"] + label["width"] <= clear["x"]


def test_video_tab(small_page, live):
    page = small_page
    page.get_by_role("tab", name="Video").click()
    expect(page.locator("#painted-frame img")).to_be_visible()
    paint = page.get_by_role("button", name="Paint the video")
    paint.click()
    expect(page.locator("#painted-frame")).to_contain_text(re.compile(r"\d\d left"))
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.locator("#painted-frame").get_by_text("left")).to_be_hidden()
    expect(page.locator("#painted-video video")).to_have_count(0)

    Path("words.mp4").write_text("words")
    upload(page, "#video", "words.mp4")
    expect(page.locator(".toast-body").last).to_contain_text("words.mp4: not a video")

    upload(page, "#video", write_clip("clip.mp4", sounds=[("aac", 44100)]))
    expect(page.locator("#video video")).to_have_attribute("src", re.compile("clip"))
    unfold(page, "Trim")
    page.get_by_label("Start, in seconds").fill("0.2")
    paint.click()
    player = page.locator("#painted-video video")
    expect(player).to_have_js_property("videoWidth", 64)
    urllib.request.urlretrieve(player.get_attribute("src"), "out.mp4")
    assert beeps_of("out.mp4") == [("aac", pytest.approx(BEEP_AT - 0.2, abs=0.015))]
    assert psnr(frames_of("out.mp4")[1][-1], live.stylize(frames_of("clip.mp4")[1][0], PAINTINGS[0].refined)) > 23


def test_ten_callers_at_once_each_get_their_own_picture(app, model, folder):
    def call(index):
        picture(64 + index, 48).save(f"{index}.png")
        files = handle_file(f"{index}.png"), handle_file(PAINTINGS[index].path)
        return pixels(client.predict(*files, strength=0.9, api_name="/stylize"))

    client = Client(app, download_files=folder)
    assert set(client.view_api(return_format="dict")["named_endpoints"]) == {"/stylize", "/stylize_video"}
    with ThreadPoolExecutor(10) as pool:
        for index, result in enumerate(pool.map(call, range(10))):
            assert psnr(result, model.stylize(f"{index}.png", PAINTINGS[index].path, strength=0.9)) > 33


def test_the_video_endpoint_and_its_limits(app, folder):
    def call(path, **options):
        return client.predict(handle_file(path), handle_file("painting.png"), **options, api_name="/stylize_video")

    client = Client(app, download_files=folder)
    assert len(frames_of(call(write_clip("clip.mp4"), end=0.5))[0]) == 5
    with pytest.raises(AppError, match=r"^long\.mp4: is longer than the limit of 60 minutes"):
        call(write_clip("long.mp4", times=[0, 1_900_000, 3_800_000]))
    with pytest.raises(AppError, match="larger than the limit of 8192×4320"):
        call(write_clip("wide.mkv", [np.zeros((4400, 8200, 3), np.uint8)], times=[0], codec="mjpeg", setup=as_jpeg))
    Path("list.mp4").write_text(f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{folder}/clip.mp4\n#EXT-X-ENDLIST\n")
    with pytest.raises(AppError, match="not a video"):
        call("list.mp4")


def as_jpeg(video):
    video.codec_context.pix_fmt = "yuvj420p"


def test_a_visitor_who_leaves_during_an_upload_leaves_no_error_and_no_file(installed):
    start = b'--x\r\nContent-Disposition: form-data; name="files"; filename="a.png"\r\n\r\n' + b"private" * 10**6
    headers = {"Content-Type": "multipart/form-data; boundary=x", "Content-Length": 10**8}
    with serving(["-m", "aesfa", "app", "--model", "live"], **installed) as url:
        with closing(HTTPConnection(urlsplit(url).netloc)) as visitor:
            visitor.request("POST", "/gradio_api/upload", start, headers)
        assert urllib.request.urlopen(url).status == 200
    assert not [path for path in installed["cwd"].rglob("*") if path.is_file() and b"private" * 9 in path.read_bytes()]
