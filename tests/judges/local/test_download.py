"""Fetching a model from a hub on loopback. The hub's client reads its address at import, hence the subprocesses."""

import json
import os
import socket
import subprocess
import sys
import threading
from hashlib import sha1, sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

COMMIT = "c" * 40
WEIGHTS = bytes(range(256)) * 100_000
FILES = {"config.json": b"{}", "tokenizer.json": b"{ }", "model.safetensors": WEIGHTS}
FETCH = """
from evalkit.judges.local.repository import Repository
print((Repository.of("shop/model").fetch()[0] / "model.safetensors").stat().st_size)
"""
WATCH = f"{FETCH}from evalkit.judges import Local; print(Local().preparing)"


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        name, start, status = self.path.rpartition("/")[2], 0, 200
        if "/tree/" in self.path:
            entries = [
                {"type": "file", "path": n, "size": len(b), "oid": sha1(b).hexdigest()} for n, b in FILES.items()
            ]
            body = json.dumps(entries).encode()
        elif self.path.startswith("/api/"):
            body = json.dumps(
                {"id": "shop/model", "sha": COMMIT, "siblings": [{"rfilename": n} for n in FILES]}
            ).encode()
        else:
            body = FILES[name]
        weights = body is WEIGHTS and self.command == "GET"
        if weights:
            start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
            self.server.starts.append(start)
            status = 200 if not start else 403 if self.server.fault == "drop" else 206
        self.send_response(status)
        self.send_header("Content-Length", str(0 if status == 403 else len(body) - start))
        self.send_header("ETag", f'"{(sha256 if body is WEIGHTS else sha1)(body).hexdigest()}"')
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        if weights and self.server.fault:
            body = body[: len(body) * 3 // 4] if self.server.fault == "drop" else body[::-1]
        if self.command == "GET" and status != 403:
            self.wfile.write(body[start:])

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.starts, server.fault = [], None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def fetch(port, home, code=FETCH):
    env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    env |= {"HF_ENDPOINT": f"http://127.0.0.1:{port}", "HF_HOME": str(home), "NO_PROXY": "127.0.0.1"}
    return subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True, check=False)


def test_an_interrupted_download_resumes_and_then_needs_no_network(hub, tmp_path):
    hub.fault = "drop"
    first = fetch(hub.server_port, tmp_path)
    assert "Downloading shop/model (0.0 GB)" in first.stderr
    assert "JudgeError: shop/model could not be downloaded" in first.stderr

    hub.fault, hub.starts = None, []
    assert fetch(hub.server_port, tmp_path).stdout.strip() == str(len(WEIGHTS))
    assert len(hub.starts) == 1
    assert hub.starts[0] > 0

    hub.RequestHandlerClass = None  # Any further request would fail.
    assert fetch(hub.server_port, tmp_path).stdout.strip() == str(len(WEIGHTS))


def test_a_download_tells_the_progress_display_how_far_it_is(hub, tmp_path):
    assert "downloading shop/model, 0.0 of 0.0 GB" in fetch(hub.server_port, tmp_path, WATCH).stdout


def test_damaged_weights_are_never_kept(hub, tmp_path):
    hub.fault = "damage"
    assert "arrived damaged" in fetch(hub.server_port, tmp_path).stderr
    assert not [*tmp_path.rglob("*.safetensors"), *tmp_path.rglob("*.part")]


def test_a_missing_network_is_named(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        said = fetch(closed.getsockname()[1], tmp_path).stderr
    assert "JudgeError: shop/model could not be downloaded: the Hugging Face hub cannot be reached" in said
