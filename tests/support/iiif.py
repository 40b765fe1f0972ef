"""A IIIF server on loopback, which can be slow, fail and redirect; and documents to put on it."""

import hashlib
import io
import itertools
import json
import math
import re
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from PIL import Image

from tgir.sources.remote import web


class Request(NamedTuple):
    path: str
    headers: dict
    status: int


@dataclass
class Service:
    """An image service, which refuses whatever its version, level and limit do not offer."""

    picture: Image.Image
    version: int
    level: int
    widths: tuple = ()
    max_width: int | None = None

    def sizes(self):
        return [(w, round(w * self.picture.height / self.picture.width)) for w in self.widths]

    def info(self):
        limit = {"maxWidth": self.max_width} if self.max_width else {}
        info = dict(zip(("width", "height"), self.picture.size, strict=True))
        info["sizes"] = [{"width": w, "height": h} for w, h in self.sizes()]
        if self.version == 3:
            return info | limit | {"type": "ImageService3", "profile": f"level{self.level}"}
        return info | {"profile": [profile(self.version, self.level), limit]}

    def image(self, region, size, rotation, name):
        picture = self.picture
        if rotation != "0" or name != ("native.jpg" if self.version == 1 else "default.jpg"):
            return None
        if region != "full":
            if not self.level:
                return None
            x, y, w, h = map(int, region.split(","))
            picture = picture.crop((x, y, x + w, y + h))
        if size != ("max" if self.version == 3 else "full"):
            listed = [f"{w},{h if self.version == 3 else ''}" for w, h in self.sizes()]
            if not (re.fullmatch(r"\d+,\d*", size) if self.level else size in listed):
                return None
            if (width := int(size.partition(",")[0])) > picture.width:
                return None
            picture = picture.resize((width, round(width * picture.height / picture.width)))
        return None if max(picture.size) > (self.max_width or 1e9) else jpeg(picture)


@dataclass
class Site:
    """A web site. `faults` maps a part of a path to the (status, headers) to answer with first."""

    url: str = ""
    files: dict = field(default_factory=dict)
    services: dict = field(default_factory=dict)
    faults: dict = field(default_factory=dict)
    requests: list = field(default_factory=list)
    headers: dict = field(default_factory=dict)
    has_tags: bool = True
    delay: float = 0
    busy: int = 0
    busiest: int = 0

    def put(self, path, content):
        """Serve bytes, a document or a function that writes the answer, and return the URL."""
        self.files[path] = json.dumps(content).encode() if isinstance(content, dict) else content
        return self.url + path

    def plain(self, name, picture):
        return {"id": self.put(f"/plain/{name}", jpeg(picture)), "type": "Image"}

    def served(self, name, picture, version=3, level=1, **offer):
        """Serve a picture through an image service, and return its annotation body."""
        self.services[name] = Service(picture, version, level, **offer)
        base = f"{self.url}/image/{name}"
        service = {"@id": base, "profile": profile(version, level)}
        if version == 3:
            service = {"id": base, "type": "ImageService3", "profile": f"level{level}"}
        whole = ("full/0/native", "full/0/default", "max/0/default")[version - 1]
        return {"id": f"{base}/full/{whole}.jpg", "type": "Image", "service": [service]}

    def pictures_sent(self):
        """Return the paths that were asked for since `requests` was last cleared."""
        sent = [each.path for each in self.requests if each.status == 200]
        return sorted(path for path in sent if re.search(r"^/plain/|\.jpg$", path))

    def answer(self, path):
        for part, faults in self.faults.items():
            if part in path and (fault := next(faults, None)):
                return (*fault, b"")
        content = self.files.get(path, self.files.get(path.partition("?")[0]))
        if content is None and (found := re.fullmatch("/image/([^/]+)/(.*)", path)):
            service, rest = self.services.get(found[1]), found[2].split("/")
            if service:
                is_info = rest == ["info.json"]
                content = json.dumps(service.info()).encode() if is_info else service.image(*rest)
        return 404 if content is None else 200, dict(self.headers), content or b""


def rate_limit(clock, requests, seconds, counts_refusals=False, penalty=0):
    """Return faults for a `Site` that answers 429, with no Retry-After, over this rate.

    Args:
        clock: Gives the time in seconds.
        requests: How many are allowed in any window.
        seconds: The window's length.
        counts_refusals: Whether refused requests also count against the limit.
        penalty: For how many seconds everything is refused once the limit is passed.
    """
    counted, turn, blocked_until = [], threading.Lock(), 0

    def verdict():
        nonlocal blocked_until
        with turn:
            now = clock()
            is_over = sum(then > now - seconds for then in counted) >= requests
            if is_over and now >= blocked_until:
                blocked_until = now + penalty
            is_refused = is_over or now < blocked_until
            if counts_refusals or not is_refused:
                counted.append(now)
            return (429, {}) if is_refused else None

    return iter(verdict, "never")


@contextmanager
def running(tls=None):
    site, counting = Site(), threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_GET(self):
            with counting:
                site.busy += 1
                site.busiest = max(site.busiest, site.busy)
            time.sleep(site.delay)
            status, headers, content = site.answer(self.path)
            with counting:
                site.busy -= 1
            if status == 200 and site.has_tags and not callable(content):
                headers["ETag"] = f'"{hashlib.sha256(content).hexdigest()}"'
                if self.headers["If-None-Match"] == headers["ETag"]:
                    status, content = 304, b""
            site.requests.append(Request(self.path, dict(self.headers), status))
            with suppress(ConnectionError):
                if callable(content):
                    self.close_connection = True
                    return content(self.wfile)
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(content)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)
            return None

        def do_HEAD(self):
            status, _, content = site.answer(self.path)
            self.send_response(status)
            self.send_header("Content-Length", len(content))
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        site.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()


def keep_to_loopback(monkeypatch, cache):
    """Let no other host be resolved, shorten the back-off, and forget caches and logins."""
    resolve = socket.getaddrinfo
    web._host.cache_clear()  # An earlier test's server may have had the same port.

    def only_loopback(host, *arguments, **keywords):
        assert host == "127.0.0.1", f"a test tried to reach {host}"
        return resolve(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr("tgir.sources.remote.web.FIRST_BACK_OFF", 0.001)
    monkeypatch.setattr("tgir.sources.remote.credentials.given", {})
    monkeypatch.setattr("urllib.request.getproxies", dict)
    monkeypatch.setenv("TGIR_REMOTE_CACHE", str(cache))
    monkeypatch.setenv("NETRC", str(cache / "netrc"))


def profile(version, level):
    if version == 1:
        return f"http://library.stanford.edu/iiif/image-api/1.1/compliance.html#level{level}"
    return f"http://iiif.io/api/image/2/level{level}.json"


def jpeg(picture):
    picture.save(file := io.BytesIO(), "JPEG", quality=92)
    return file.getvalue()


def canvas(name, body, label=None, **more):
    name = name if ":" in name else f"urn:canvas:{name}"
    painting = {"type": "Annotation", "motivation": "painting", "body": body, "target": name}
    page = {"type": "AnnotationPage", "items": [painting]}
    return {
        "id": name,
        "type": "Canvas",
        "label": label and {"en": [label]},
        "items": [page],
    } | more


def manifest(*canvases, label=None, **more):
    return {"type": "Manifest", "label": label and {"en": [label]}, "items": list(canvases)} | more


def collection(*members, **more):
    return {"type": "Collection", "items": [{"id": member} for member in members]} | more


def static(site, picture, version=2, tile=256, factors=(1, 2, 4, 8), rounded=math.ceil, **info):
    """Publish a service of level 0 that has only tiles, and return the address of its manifest.

    The manifest's plain image is a thumbnail.
    """
    width, height = picture.size
    for factor in factors:
        span = tile * factor
        for x, y in itertools.product(range(0, width, span), range(0, height, span)):
            part = picture.crop((x, y, min(width, x + span), min(height, y + span)))
            w, h = (rounded(side / factor) for side in part.size)
            region = "full" if part.size == picture.size else f"{x},{y},{part.width},{part.height}"
            size = f"{w},{h if version == 3 else ''}"
            site.put(f"/s/{region}/{size}/0/default.jpg", jpeg(part.resize((w, h))))
    service = {"id": f"{site.url}/s", "type": f"ImageService{version}", "profile": "level0"}
    tiles = [{"width": tile, "scaleFactors": list(factors)}]
    site.put("/s/info.json", service | {"width": width, "height": height, "tiles": tiles} | info)
    body = site.plain("a", picture.resize((50, 33))) | {"service": [service]}
    return site.put("/m", manifest(canvas("a", body)))
