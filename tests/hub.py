"""A stand-in for the Hugging Face Hub, on loopback, that keeps its repositories in memory."""

import base64
import hashlib
import json
import os
import re
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

TOKEN = "hf_standin"


def digest(data):
    return hashlib.sha1(data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def answer(self, body=b"", status=200, **headers):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(body), "ETag": digest(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def do_GET(self):
        route = unquote(self.path.split("?")[0])
        if self.headers.get("Authorization", f"Bearer {TOKEN}") != f"Bearer {TOKEN}":
            return self.answer(status=401, X_Error_Message="Invalid credentials in Authorization header")
        found = re.match(r"(/api)?/(?:(model|space|dataset)s/)?([^/]+/[^/]+)(?:/(\w+)/([^/]+)(?:/(.*))?)?", route)
        _, kind, name, verb, revision, path = found.groups() if found else [None] * 6
        commits = self.server.repositories.get((kind or "model", name))
        if not commits:
            return self.answer(status=404, X_Error_Code="RepoNotFound")
        revision = list(commits)[-1] if revision in (None, "main") else revision
        if revision not in commits:
            return self.answer(status=404, X_Error_Code="RevisionNotFound")
        files = commits[revision]
        if verb == "resolve":
            return self.answer(files[path], X_Repo_Commit=revision)
        if verb == "tree":
            return self.answer(
                [{"type": "file", "path": p, "size": len(x), "oid": digest(x)} for p, x in files.items()]
            )
        return self.answer({"id": name, "sha": revision, "siblings": [{"rfilename": path} for path in files]})

    do_HEAD = do_GET

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/validate-yaml":
            return self.answer({})
        if self.headers.get("Authorization") != f"Bearer {TOKEN}":
            return self.answer(status=401, X_Error_Message="Invalid credentials in Authorization header")
        if self.path == "/api/repos/create":
            wish = json.loads(body)
            self.server.created.append(wish)
            prefix = "spaces/" if wish.get("type") == "space" else ""
            return self.answer({"url": f"{self.server.url}/{prefix}{wish['organization']}/{wish['name']}"})
        kind, name, verb = re.match(r"/api/(\w+)s/([^/]+/[^/]+)/(\w+)", self.path).groups()
        if verb == "preupload":
            files = json.loads(body)["files"]
            return self.answer(
                {"files": [{"path": x["path"], "uploadMode": "regular", "shouldIgnore": False} for x in files]}
            )
        lines = (line["value"] for line in map(json.loads, body.splitlines()) if line["key"] == "file")
        revision = self.server.commit(kind, name, {line["path"]: base64.b64decode(line["content"]) for line in lines})
        return self.answer({"commitOid": revision, "commitUrl": f"{self.server.url}/{name}/commit/{revision}"})

    def log_message(self, *_):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.created = defaultdict(dict), []
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        self.env |= {"HF_ENDPOINT": self.url, "HF_HOME": str(home), "HF_TOKEN": TOKEN, "HF_HUB_DISABLE_XET": "1"}
        self.env["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"

    def commit(self, kind, name, files):
        commits = self.repositories[kind, name]
        revision = digest(f"{kind}{name}{len(commits)}".encode())
        commits[revision] = files
        return revision

    def stop(self):
        self.shutdown()
        self.server_close()


@pytest.fixture
def hub(tmp_path):
    server = Hub(tmp_path / "hub-home")
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    yield server
    server.stop()
