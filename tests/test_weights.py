import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import safetensors.torch
import torch
from aesfa.locate import SHIPPED
from samples import pixels

import aesfa

FILES = {name: (SHIPPED / "aesfa" / name).read_bytes() for name in ("config.json", "model.safetensors")}
COMMIT = "c0ffee" + "0" * 34


class Hub(BaseHTTPRequestHandler):
    """A stand-in that has one repository, studio/paint."""

    def do_HEAD(self):
        route = self.path.split("?")[0]
        body = FILES.get(route.rsplit("/", 1)[-1], b"")
        self.send_response(200 if "/studio/paint" in route else 404)
        if "/studio/paint" not in route:
            self.send_header("X-Error-Code", "RepoNotFound")
        elif "/tree/" in route:
            tree = [
                {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
                for name, data in FILES.items()
            ]
            body = json.dumps(tree).encode()
        elif route.startswith("/api/"):
            siblings = [{"rfilename": name} for name in FILES]
            body = json.dumps({"id": "studio/paint", "sha": COMMIT, "siblings": siblings}).encode()
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha1(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def test_a_hub_id(cli, folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HUB_CACHE": str(folder / "hub")}
        command = [sys.executable, "-m", "aesfa", "stylize", "photo.png", "--style", "painting.png", "-o", "hub.png"]
        missing, found = (
            subprocess.run([*command, "--style-size", "64", "--model", name], env=env, capture_output=True, text=True)
            for name in ("studio/nothing", "studio/paint")
        )
        hub.shutdown()
    assert missing.returncode == 1
    assert len(missing.stderr.splitlines()) == 1 and "studio/nothing" in missing.stderr
    assert found.returncode == 0, found.stderr
    cli("photo.png", "-o", "shipped.png")
    assert (pixels("hub.png") == pixels("shipped.png")).all()


@pytest.fixture
def copy(folder):
    return shutil.copytree(SHIPPED / "aesfa", folder / "mine")


def test_a_folder_or_its_file(copy, model):
    assert aesfa.load("mine").weights_id == aesfa.load(copy / "model.safetensors").weights_id == model.weights_id


def with_tensors(change):
    return safetensors.torch.save(change(safetensors.torch.load(FILES["model.safetensors"])))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("config.json", None, "no such file"),
        ("config.json", b"[1]", "not the configuration"),
        ("config.json", b'{"format_version": 2, "network": "aesfa"}', "newer aesfa"),
        ("model.safetensors", b"", "empty"),
        ("model.safetensors", FILES["model.safetensors"][:-99], "cut off"),
        ("model.safetensors", with_tensors(lambda t: dict(list(t.items())[1:])), "do not fit"),
        ("model.safetensors", with_tensors(lambda t: {name: x / 0 for name, x in t.items()}), "not finite"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_folder_is_an_error(copy, name, content, cause):
    (copy / name).unlink()
    if content is not None:
        (copy / name).write_bytes(content)
    with pytest.raises(aesfa.AesfaError, match=f"^mine.*{cause}"):
        aesfa.load("mine")


def test_a_broken_file_is_an_error(folder, authors_file):
    Path("cut.pth").write_bytes(authors_file.read_bytes()[:100_000])
    torch.save({"state_dict": {}}, "other.pth")
    torch.save(torch.zeros(3), "tensor.pth")
    for name in ("cut.pth", "other.pth", "tensor.pth", "photo.png", "absent", "runs/absent.pth"):
        with pytest.raises(aesfa.AesfaError, match=f"^{name}: "):
            aesfa.load(name)


def test_opening_weights_runs_no_code(folder):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    torch.save({"netE": Trap()}, "main.pth")
    with pytest.raises(aesfa.AesfaError, match="only tensors"):
        aesfa.load("main.pth")
    assert not Path("sprung").exists()
