"""Publishing, downloading weights and fetching data, against stand-in servers."""

import io
import subprocess
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from browsing import serving
from gradio_client import Client, handle_file
from PIL import Image
from samples import picture, pixels, psnr

from aesfa.networks.locate import SHIPPED

LOAD = """
import sys, aesfa
for name in sys.argv[1:]:
    try:
        print(aesfa.load(name).weights_id)
    except aesfa.AesfaError as error:
        print(error)
"""


def run(env, *arguments):
    return subprocess.run([sys.executable, *arguments], env=env, capture_output=True, text=True)


def paints(url, live):
    result = Client(url).predict(
        handle_file("photo.png"), handle_file("painting.png"), model="live", api_name="/stylize"
    )
    return psnr(pixels(result), live.stylize("photo.png", "painting.png")) > 33


def test_publishing_makes_a_space_that_pulls_pinned_weights(hub, folder, live):
    refused = run(hub.env | {"HF_TOKEN": "hf_wrong"}, "-m", "aesfa", "publish", "studio/paint")
    assert refused.returncode == 1 and "refused your token" in refused.stderr and not hub.created
    published = run(hub.env, "-m", "aesfa", "publish", "studio/paint")
    assert published.stdout.split() == [f"{hub.url}/studio/paint", f"{hub.url}/spaces/studio/paint"], published.stderr
    assert (hub.created[1]["sdk"], hub.created[1]["hardware"]) == ("gradio", "zero-a10g")
    ((revision, weights),), (space,) = (
        hub.repositories["model", "studio/paint"].items(),
        hub.repositories["space", "studio/paint"].values(),
    )
    assert {"README.md", "live/README.md", "grin/model.safetensors", "aesfa/config.json"} <= weights.keys()
    assert "aesfa/weights/live/model.safetensors" not in space
    assert f"studio/paint@{revision}" in space["app.py"].decode()
    assert [line for line in space["requirements.txt"].decode().split() if "torch" in line] == ["torch==2.11.*"]
    settings = yaml.safe_load(space["README.md"].decode().split("---")[1])
    assert (settings["sdk"], settings["app_file"], settings["models"]) == ("gradio", "app.py", ["studio/paint"])
    assert len(settings["short_description"]) <= 60

    hub.commit("model", "studio/paint", {})
    for name, data in space.items():
        Path("space", name).parent.mkdir(parents=True, exist_ok=True)
        Path("space", name).write_bytes(data)
    with serving(["space/app.py"], env=hub.env) as url:
        assert paints(url, live)


def test_a_dry_run_starts_as_it_is_and_on_zero_gpu(command, folder, live, hub):
    """The stand-in `spaces` does what matters of the real one: it forks, and pickles arguments and results."""
    assert command("publish", "studio/paint", "--dry-run", "out") == (0, [])
    assert command("publish", "studio/paint", "--dry-run", "out") == (
        1,
        ["aesfa: out: is not empty; choose another folder"],
    )
    Path("out/space/spaces.py").write_text(Path(__file__).with_name("stand_in_spaces.py").read_text())
    with serving(["out/space/app.py"], env=hub.env | {"SPACES_ZERO_GPU": "true"}) as url:
        assert paints(url, live)
    assert Path("out/space/gpu-calls").read_text() == "20\n"


def test_weights_from_the_hub_work_offline_and_failures_are_told_apart(hub, live, model):
    hub.commit("model", "studio/one", {path.name: path.read_bytes() for path in (SHIPPED / "live").iterdir()})
    files = {path.relative_to(SHIPPED).as_posix(): path.read_bytes() for path in SHIPPED.glob("*/*")}
    hub.commit("model", "studio/all", files)
    names, ids = ["studio/one", "studio/all", "studio/all/live"], [live.weights_id, model.weights_id, live.weights_id]
    *found, missing = run(hub.env, "-c", LOAD, *names, "studio/nothing").stdout.splitlines()
    assert found == ids and missing.startswith("studio/nothing: no such folder or Hub repository")
    assert "refused your token" in run(hub.env | {"HF_TOKEN": "hf_wrong"}, "-c", LOAD, "studio/other").stdout
    hub.stop()
    *found, unreachable = run(hub.env, "-c", LOAD, *names, "studio/other").stdout.splitlines()
    assert found == ids and unreachable.startswith("studio/other: the Hub cannot be reached")


def jpeg(width, height):
    picture(width, height).save(file := io.BytesIO(), "JPEG")
    return file.getvalue()


def test_fetching_data_resumes(hub, folder):
    table = pa.table({"image": [{"bytes": data, "path": ""} for data in (jpeg(1200, 600), b"words", jpeg(64, 64))]})
    pq.write_table(table, shard := io.BytesIO())
    hub.commit("dataset", "huggan/wikiart", {"README.md": b"", "data/train-0.parquet": shard.getvalue()})
    with zipfile.ZipFile(file := io.BytesIO(), "w") as pictures:
        for name in ("train2014/a.jpg", "train2014/b.jpg"):
            pictures.writestr(name, jpeg(96, 64))
    archive, starts = file.getvalue(), []

    class BreaksOffOnce(BaseHTTPRequestHandler):
        def do_GET(self):
            starts.append(int(self.headers["Range"].removeprefix("bytes=").rstrip("-")))
            self.send_response(206)
            self.send_header("Content-Length", len(archive) - starts[-1])
            self.end_headers()
            self.wfile.write(archive[starts[-1] :] if starts[-1] else archive[:1000])

    with HTTPServer(("127.0.0.1", 0), BreaksOffOnce) as coco:
        threading.Thread(target=coco.serve_forever, daemon=True).start()
        command = ["-m", "aesfa.train.fetch", "data", "--coco", f"http://127.0.0.1:{coco.server_port}/coco.zip"]
        first, second = (run(hub.env, *command) for _ in range(2))
        coco.shutdown()
    assert (first.returncode, second.returncode, starts) == (1, 0, [0, 1000]), second.stderr
    assert "run this again to resume" in first.stderr
    sizes = {path.relative_to("data").as_posix(): Image.open(path).size for path in Path("data").rglob("*.jpg")}
    assert sizes == {
        "photos/a.jpg": (96, 64),
        "photos/b.jpg": (96, 64),
        "styles/train-0-0.jpg": (1024, 512),
        "styles/train-0-2.jpg": (64, 64),
    }
