import http.client
import json
import socket
import threading
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
import uvicorn

import tgir
from tgir.server import Settings, create_app


class Client:
    def __init__(self, port):
        self.port, self.address = port, f"http://127.0.0.1:{port}/"

    def __call__(self, route, body=None, headers=None, method=None, **query):
        """A route under /api, or a path from the root."""
        path = route if route.startswith("/") else f"/api/{route}"
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as link:
            method = method or ("GET" if body is None else "POST")
            link.request(method, f"{path}?{urlencode(query, doseq=True)}", body, headers or {})
            content = (response := link.getresponse()).read()
        is_json = response.headers["content-type"] == "application/json"
        return SimpleNamespace(
            status=response.status,
            headers=response.headers,
            content=content,
            json=json.loads(content) if is_json else None,
        )


@pytest.fixture
def serve(tmp_path):
    """Serves an index on loopback, from an Index of its own."""
    with ExitStack() as running:

        def serve(index, **settings):
            settings = Settings(cache=tmp_path / "thumbnails", **settings)
            app = create_app(index if index.restriction else tgir.Index.open(index.path), settings)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None))
            listener = running.enter_context(socket.create_server(("127.0.0.1", 0)))
            (thread := threading.Thread(target=server.run, args=[[listener]])).start()
            running.callback(thread.join)
            running.callback(setattr, server, "should_exit", True)
            return Client(listener.getsockname()[1])

        yield serve


@pytest.fixture
def api(serve, index):
    return serve(index)


@pytest.fixture
def eventually():
    def eventually(condition):
        """The time limit only turns a hang into a failure."""
        deadline = time.monotonic() + 120
        while not (result := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return result

    return eventually
