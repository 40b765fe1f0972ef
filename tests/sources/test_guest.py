"""Manners towards a server, and distrust of what it says."""

import base64
import gzip
import itertools
import json
import logging
import shutil
import socket
import ssl
import subprocess
import threading
from types import SimpleNamespace

import httpx
import pytest

import tgir
from support import iiif, pictures
from support.iiif import canvas, collection, manifest
from tgir.sources.remote.session import GIVEN_UP_AFTER

PICTURE = {"id": "https://example.org/a.jpg", "type": "Image"}
ALBUM = manifest(canvas("a", PICTURE))
PUBLIC = "93.184.216.34"


@pytest.fixture
def world(monkeypatch):
    """A stubbed resolver and transport: no socket is opened. `pages` is by host and path."""
    names = {"archive.example": [PUBLIC], "other.example": [PUBLIC], "intranet": ["10.1.2.3"]}
    world = SimpleNamespace(names=names, pages={}, requests=[])

    def resolve(host, port, **_):
        found = next(names[host]) if isinstance(names.get(host), itertools.chain) else None
        return [(0, 0, 0, "", (ip, port)) for ip in found or names.get(host, [host])]

    def send(_, request):
        world.requests.append(request)
        page = world.pages[request.headers["Host"] + request.url.path]
        if isinstance(page, str):
            return httpx.Response(302, headers={"Location": page})
        content = page if isinstance(page, bytes) else json.dumps(page).encode()
        return httpx.Response(200, stream=httpx.ByteStream(content))

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", send)
    return world


def test_a_host_gets_few_requests_at_once_from_a_named_guest(site, empty):
    photo = pictures.photo("coins.png").reduce(4)
    albums = (manifest(canvas(f"{n}", site.plain(n, photo))) for n in range(12))
    url = site.put("/c", collection(*(site.put(f"/{n}", each) for n, each in enumerate(albums))))
    site.delay = 0.03
    assert empty.add(tgir.read_iiif(url)).added == 12
    assert 1 < site.busiest <= 4
    assert all(each.headers["User-Agent"].startswith("tgir/") for each in site.requests)


def test_retries_back_off(site, waits):
    site.faults["/m"] = iter([(status, {}) for status in (500, 502, 503, 504)])
    assert len(tgir.read_iiif(site.put("/m", ALBUM))) == 1
    assert (len(waits), waits) == (4, sorted(waits))


@pytest.mark.parametrize("when", ["90", "Thu, 01 Jan 1970 00:01:30 GMT"])
def test_retry_after_is_obeyed(site, waits, when):
    site.faults["/m"] = iter([(429, {"Retry-After": when})])
    assert len(tgir.read_iiif(site.put("/m", ALBUM))) == 1
    assert sum(waits) == pytest.approx(90)


def test_a_server_that_wants_a_long_rest_gets_it(site):
    site.faults["/m"] = iter([(503, {"Retry-After": "7200"})])
    with pytest.raises(tgir.InputError, match="left alone"):
        tgir.read_iiif(site.put("/m", ALBUM))
    assert len(site.requests) == 1


def test_a_server_that_is_down_is_given_up_until_the_next_run(site):
    url = site.put("/c", collection(*(site.put(f"/m{n}", ALBUM) for n in range(100))))
    site.faults["/m"] = itertools.repeat((503, {}))
    assert len(tgir.read_iiif(url).unread) == 100
    assert len(site.requests) < 3 * GIVEN_UP_AFTER
    site.faults.clear()
    assert not tgir.read_iiif(url).unread


def test_silent_and_trickling_servers(site):
    done = threading.Event()

    def trickle(file):
        file.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while not done.wait(0.005):
            file.write(b" ")

    with tgir.Settings(timeout_seconds=0.1).applied():
        with pytest.raises(tgir.InputError, match="silent"):
            tgir.read_iiif(site.put("/m", lambda _: done.wait()))
        with pytest.raises(tgir.InputError, match=r"too slowly|silent"):
            tgir.read_iiif(site.put("/m", trickle))
    done.set()


def test_oversized_answers_and_endless_redirects(site):
    def flood(file):
        file.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            file.write(b" " * (1 << 20))

    with pytest.raises(tgir.InputError, match="over the limit"):
        tgir.read_iiif(site.put("/m", flood))
    site.headers = {"Content-Encoding": "gzip"}
    assert len(tgir.read_iiif(site.put("/m", gzip.compress(json.dumps(ALBUM).encode())))) == 1
    with pytest.raises(tgir.InputError, match="over the limit"):
        tgir.read_iiif(site.put("/m", gzip.compress(b" " * (65 << 20), 1)))
    site.faults["/m"] = itertools.repeat((302, {"Location": "/m"}))
    with pytest.raises(tgir.InputError, match="redirects"):
        tgir.read_iiif(f"{site.url}/m")


def test_only_http_is_followed(site, tmp_path):
    (file := tmp_path / "m.json").write_text(json.dumps(ALBUM))
    site.faults["/moved"] = iter([(302, {"Location": file.as_uri()})])
    local = site.put("/m", manifest(canvas("a", {"id": file.as_uri(), "type": "Image"})))
    found = tgir.read_iiif(site.put("/c", collection(file.as_uri(), "/moved", "s3://b/m", local)))
    assert not found
    assert ["not an http" in reason for reason in found.unread.values()] == [True] * 3
    assert "only http" in found.skipped[0].reason
    with pytest.raises(tgir.InputError, match="http"):
        tgir.read_iiif(file.as_uri())


@pytest.mark.parametrize(
    "ip",
    [
        *("127.0.0.1", "10.0.0.1", "192.168.1.1", "100.64.0.1", "169.254.7.7", "0.0.0.0", "::1"),
        *("fd12::1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::", "224.0.0.9"),
    ],
)
def test_a_public_manifest_cannot_name_a_private_address(world, ip):
    world.names["inner.example"] = [ip]
    literal = f"[{ip}]" if ":" in ip else ip
    links = ["http://inner.example/m", f"http://{literal}/m", "/moved", "/m"]
    world.pages = {
        "archive.example/c": collection(*links),
        "archive.example/moved": links[0],
        "archive.example/m": manifest(canvas("a", {"id": "http://inner.example/a.jpg"})),
    }
    found = tgir.read_iiif("https://archive.example/c")
    assert len(found.unread) == 3
    with pytest.raises(tgir.ImageError, match=r"private|link-local"):
        tgir.read_picture(found[0].image)
    assert {request.url.host for request in world.requests} == {PUBLIC}


def test_the_address_that_was_checked_is_the_one_that_is_used(world):
    world.names["archive.example"] = itertools.chain([[PUBLIC]], itertools.repeat(["10.0.0.1"]))
    world.pages = {"archive.example/c": collection("/m")}
    assert "private" in str(tgir.read_iiif("https://archive.example/c").unread)
    (request,) = world.requests
    assert (request.url.host, request.extensions["sni_hostname"]) == (PUBLIC, "archive.example")


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_certificate_is_checked_against_the_name(tmp_path, monkeypatch):
    making = "openssl req -x509 -newkey ed25519 -nodes -keyout key -out own -subj /CN=archive"
    names = ["-addext", "subjectAltName=DNS:archive.example"]
    subprocess.run([*making.split(), *names], cwd=tmp_path, check=True, capture_output=True)
    (tls := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(
        tmp_path / "own", tmp_path / "key"
    )
    trusting, resolve = ssl.create_default_context(cafile=tmp_path / "own"), socket.getaddrinfo
    monkeypatch.setattr("tgir.sources.remote.web._tls", lambda: trusting)
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))
    with iiif.running(tls) as site:
        url = site.put("/m", ALBUM).replace("http://127.0.0.1", "https://archive.example")
        assert len(tgir.read_iiif(url)) == 1
        with pytest.raises(tgir.InputError, match="certificate"):
            tgir.read_iiif(url.replace("archive", "other"))


def test_a_proxy_is_asked_by_name_and_only_for_public_hosts(world, monkeypatch):
    monkeypatch.setattr("urllib.request.getproxies", lambda: {"http": "http://127.0.0.1:9"})
    monkeypatch.setattr("urllib.request.proxy_bypass", lambda _: False)
    world.pages = {
        "intranet/c": collection("http://archive.example/c"),
        "archive.example/c": collection("http://intranet/m"),
    }
    assert "private" in str(tgir.read_iiif("http://intranet/c").unread)
    assert [request.url.host for request in world.requests] == ["10.1.2.3", "archive.example"]


def test_trust_ends_at_the_first_public_document(world, empty):
    def album(name):
        return manifest(canvas(name, {"id": "http://intranet/a.jpg"}))

    world.pages = {
        "intranet/c": collection("/m", "https://archive.example/m", "http://169.254.7.7/m"),
        "intranet/m": album("ours"),
        "archive.example/m": album("theirs"),
        "intranet/a.jpg": iiif.jpeg(pictures.photo("coins.png")),
    }
    report = empty.add(tgir.read_iiif("http://intranet/c"))
    assert empty.ids() == ["urn:canvas:ours"]
    assert [each.id for each in report.failed] == ["urn:canvas:theirs", "http://169.254.7.7/m"]
    assert empty.picture("urn:canvas:ours").size == (384, 303)
    with tgir.Settings(private_hosts="a, intranet").applied():
        assert tgir.read_picture(tgir.read_iiif("https://archive.example/m")[0].image)


def test_netrc_is_for_its_own_host_and_https(world, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("machine archive.example login a password b\ndefault login c")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    world.pages = {f"{host}.example/m": ALBUM for host in ("archive", "other")}
    world.pages["archive.example/c"] = collection(
        "https://other.example/m", "http://archive.example/m"
    )
    tgir.read_iiif("https://archive.example/c")
    assert [r.headers.get("Authorization") for r in world.requests] == ["Basic YTpi", None, None]


def test_credentials_go_only_to_their_host_and_are_kept_nowhere(
    site, presets, command, tmp_path, caplog
):
    caplog.set_level(logging.DEBUG)
    photo, secret = pictures.photo("coins.png"), "?api_key=sesame"
    with iiif.running() as stranger:
        theirs = stranger.plain("b", photo)
        site.faults["/moved"] = iter([(302, {"Location": theirs["id"]})])
        bodies = [site.plain("a", photo)["id"] + secret, theirs["id"] + "?api_key=***"]
        bodies += [f"{site.url}/moved", f"{site.url}/lost{secret}"]
        canvases = [canvas(f"{site.url}/{n}{secret}", {"id": b}) for n, b in enumerate(bodies)]
        url = site.put("/m", manifest(*canvases)).replace("//", "//anna:hunter%402@") + secret
        result = command("index", url, tmp_path / "i", "--preset", presets.default, "--json")
    assert (result.status, json.loads(result.out)["added"]) == (3, 3)
    login = f"Basic {base64.b64encode(b'anna:hunter@2').decode()}"
    assert {request.headers["Authorization"] for request in site.requests} == {login}
    assert {f"/m{secret}", f"/plain/a{secret}"} < {request.path for request in site.requests}
    assert len(stranger.requests) == 2
    kept = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    for text in (str(stranger.requests), result.out, result.err, caplog.text, str(kept)):
        assert not any(word in text for word in ("sesame", "hunter", login))


def test_no_query_is_fetched(site, index):
    url = site.plain("a", pictures.photo("coins.png"))["id"]
    with pytest.raises(tgir.ImageError):
        index.search(image=url)
    with pytest.raises(tgir.InputError, match="read_iiif"):
        tgir.Record("a", url)
    assert not site.requests


def test_a_services_id_is_a_link_like_any_other(world):
    """A private manifest names a public service, whose id may not lead back in or get a login."""
    photo = pictures.photo("coins.png")
    service = {"id": "https://archive.example/s", "type": "ImageService3", "profile": "level0"}
    body = {"id": "https://archive.example/small", "type": "Image", "service": [service]}
    world.pages = {
        "intranet/m": manifest(canvas("a", body)),
        "archive.example/small": iiif.jpeg(photo.reduce(8)),
        "archive.example/s/full/max/0/default.jpg": b"<html>",
        "intranet/s/full/max/0/default.jpg": iiif.jpeg(photo),
        "other.example/s/full/max/0/default.jpg": iiif.jpeg(photo),
    }
    (record,) = tgir.read_iiif("https://anna:secret@intranet/m")
    for host, width in (("intranet", 48), ("other.example", 384)):
        info = {"id": f"https://{host}/s", "width": 384, "height": 303}
        world.pages["archive.example/s/info.json"] = info
        world.requests.clear()
        assert tgir.read_picture(record.image).image.width == width
        assert not any(r.headers["Host"] == "intranet" for r in world.requests)
        assert not any("Authorization" in r.headers for r in world.requests)
