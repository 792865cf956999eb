import hashlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from fltui_core.data import fetch
from fltui_core.data.sources import Source


class Publisher(ThreadingHTTPServer):
    """Serves files on loopback, and stands in for every dataset's real sources."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.sources, self.requests = {}, [], []
        self.cut_after = None
        self.ranges = True
        self.gate = threading.Event()
        self.gate.set()

    def offer(self, name, content, provides, mirrors=("",)):
        self.files[f"/{name}"] = content
        addresses = tuple(f"http://127.0.0.1:{self.server_port}/{mirror}{name}" for mirror in mirrors)
        self.sources.append(Source(name, addresses, f"sha256:{hashlib.sha256(content).hexdigest()}", provides))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers.get("Range", "=0-").split("=")[1][:-1]) if server.ranges else 0
        server.requests.append((self.path, start))
        server.gate.wait(60)
        if self.path not in server.files or start >= len(server.files[self.path]):
            self.send_error(416 if self.path in server.files else 404)
            return
        content = server.files[self.path][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: server.cut_after])

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def publisher(monkeypatch):
    """In every test here, so that none can reach a real publisher."""
    with Publisher() as server:
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for variable in ("http_proxy", "https_proxy"):  # For the commands that tests start.
            monkeypatch.setenv(variable, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(fetch, "sources_of", lambda _: server.sources)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
