import http.client
import json
import shutil
import socket
import subprocess
import tarfile
import threading
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest
import uvicorn
from playwright.sync_api import sync_playwright

import tgir
from support.pictures import noise
from tgir.server import Settings, create_app

QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


class Client:
    def __init__(self, port, stop):
        self.port, self.address, self.stop = port, f"http://127.0.0.1:{port}/", stop

    def __call__(self, route, body=None, headers=None, method=None, **query):
        """A route under /api, or a path from the root."""
        path = route if route.startswith("/") else f"/api/{route}"
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as link:
            method = method or ("GET" if body is None else "POST")
            link.request(method, f"{path}?{urlencode(query, doseq=True)}", body, headers or {})
            content = (response := link.getresponse()).read()
        is_json = "json" in response.headers.get("content-type", "")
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

        def serve(index, port=0, **settings):
            settings = Settings(cache=tmp_path / "thumbnails", **settings)
            app = create_app(index if index.restriction else tgir.Index.open(index.path), settings)
            server = uvicorn.Server(uvicorn.Config(app, log_config=None))
            listener = (own := running.enter_context(ExitStack())).enter_context(
                socket.create_server(("127.0.0.1", port))
            )
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            (thread := threading.Thread(target=server.run, args=[[listener]])).start()
            own.callback(thread.join)
            own.callback(setattr, server, "should_exit", True)
            return Client(listener.getsockname()[1], own.close)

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


@pytest.fixture
def crowded(index):
    """With two pages of records."""
    index.add(tgir.Record(f"z{n:02}", noise(n), "", {"year": 1900 + n}) for n in range(65))
    return index


@pytest.fixture
def locating(monkeypatch):
    """Sets whether a phrase is found, on which the tiny models have no sound opinion."""
    locate = tgir.Index.locate

    def locating(is_found):
        def decided(*arguments, **keywords):
            place = locate(*arguments, **keywords)
            return replace(place, heatmap=replace(place.heatmap, found=is_found))

        monkeypatch.setattr(tgir.Index, "locate", decided)

    return locating


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def visit(browser, serve):
    """Opens a page, which must throw nothing and load nothing from elsewhere."""
    pages, faults = [], []

    def visit(api, query="", before=lambda page: None, **device):
        pages.append(page := browser.new_page(**device))
        ours = api.address, f"blob:http://127.0.0.1:{api.port}/"
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(ours) or faults.append(sent.url))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        before(page)
        page.goto(api.address + query)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults


@pytest.fixture
def npm(tmp_path):
    """Unpacks a package from npm's registry, and runs none of its scripts."""

    def npm(package):
        if not shutil.which("npm"):
            pytest.skip(f"needs npm on the PATH, to fetch {package}")
        command = ["npm", "pack", "--silent", "--prefer-offline", "--no-update-notifier", package]
        packed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        if packed.returncode:
            pytest.skip(f"npm cannot fetch {package}")
        with tarfile.open(tmp_path / packed.stdout.strip()) as archive:
            archive.extractall(tmp_path / package, filter="data")
        return tmp_path / package / "package"

    return npm
