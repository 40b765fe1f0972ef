"""What the server refuses."""

import http.client
import itertools
import os
import re
import signal
import socket
import subprocess
import sys
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing

import pytest

import tgir
from support.pictures import encoded, photo

TOKEN = "0123456789abcdef"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


def test_only_loopbacks_names_are_answered(api):
    for host in ("localhost", "LOCALHOST:80", "127.0.0.1:8000", "[::1]:8000"):
        assert api("health", None, {"Host": host}).status == 200
    for host in ("archive.example", "localhost.example", "127.0.0.1.example:80", ""):
        for route in ("health", "/", "/openapi.json"):
            assert api(route, None, {"Host": host}).status == 400


def test_another_sites_page_gets_nothing(api):
    refused = api("thumbnail", None, {"Sec-Fetch-Site": "cross-site"}, id="coins.png")
    assert refused.status == 403
    assert "access-control-allow-origin" not in api("health", None, {"Origin": "null"}).headers
    assert "default-src 'self'" in api("/").headers["content-security-policy"]


def test_a_token_guards_every_route(serve, index):
    api = serve(index, token=TOKEN, hosts=("Archive.example",))
    wrong = [{}, {"Authorization": f"Bearer {TOKEN[:-1]}é"}, {"Authorization": f"Basic {TOKEN}"}]
    for path, methods in api("/openapi.json").json["paths"].items():
        for method in methods:
            assert {api(path, b"", h, method.upper(), token=TOKEN).status for h in wrong} == {401}
    assert api("health", None, BEARER | {"Host": "archive.example:443"}).status == 200
    assert api("health", None, BEARER | {"Host": "other.example"}).status == 400


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", "::"], "needs a token"),
        (["--allow-host", "archive.example"], "needs a token"),
        (["--token", "short"], "at least 16"),
        (["--max-k", "0"], "over 0"),
        (["--public"], "needs --fields"),
        (["--public", "--where", "access=open"], "needs --fields"),
    ],
)
def test_unsafe_settings_never_listen(command, empty, monkeypatch, options, message):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("it listened"))
    result = command("serve", empty.path, *options)
    assert (result.status, message in result.err) == (1, True)


def test_a_port_in_use_is_named(command, api, index):
    result = command("serve", index.path, "--port", api.port)
    assert (result.status, "already in use" in result.err) == (1, True)


def test_the_command_listens_on_loopback_until_ctrl_c(index, tmp_path):
    with subprocess.Popen(
        [sys.executable, "-m", "tgir", "serve", index.path, "--port", "0"],
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "TGIR_TOKEN": TOKEN},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as server:
        try:
            (address,) = re.findall(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())
            asked = urllib.request.Request(f"{address}api/thumbnail?id=coins.png", headers=BEARER)
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert direct.open(asked).headers["content-type"] == "image/jpeg"
            server.send_signal(signal.SIGINT)
            assert server.wait(120) in (0, 130)
        finally:
            server.kill()
    assert (tmp_path / "cache/tgir/thumbnails").stat().st_mode & 0o077 == 0


def test_pictures_come_by_id_alone(api, archive):
    for name in (archive.images / "coins.png", "../images/coins.png", f"{api.address}icon.svg"):
        assert {api(route, id=name).status for route in ("thumbnail", "record", "search")} == {404}
    for path in ("/../app.py", "/%2e%2e/app.py", f"/{archive.captions}"):
        assert api(path).status == 404
    for body in (str(archive.images / "coins.png"), f"{api.address}api/thumbnail?id=coins.png"):
        assert "not a readable" in api("search", body.encode()).json["error"]


def test_bad_requests_are_explained(api):
    for route, query, message in [
        ("search", {}, "nothing to search"),
        ("search", {"text": "cat", "k": 0}, "k: .* 1"),
        ("search", {"text": "cat", "k": 201}, "k: .* 200"),
        ("search", {"text": "x" * 10_001}, "10000"),
        ("search", {"text": "cat", "where": "year"}, "FIELD=VALUE"),
        ("search", {"text": "cat", "where": "yaer=1"}, "fields are: year"),
        ("search", {"id": "coins.png", "box": "1,2,3"}, "four numbers"),
        ("search", {"id": "coins.png", "box": "0,0,nan,9"}, "four numbers"),
        ("search", {"id": "coins.png", "box": "0,0,9999,9"}, "leaves the picture"),
        ("locate", {"id": "coins.png", "text": " "}, "one word"),
        ("thumbnail", {"id": "coins.png", "size": "huge"}, "small"),
        ("search", {"text": "cat", "start": 10_001}, "start: .* 10000"),
        ("search.csv", {"text": "cat", "k": 10_001}, "k: .* 10000"),
        ("search", {"unlike": "coins.png"}, "(?i)like"),
        ("search", {"like": "gone"}, "gone"),
        ("search", {"text": "cat", "sort": "yaer"}, "fields are: year"),
        ("records", {"where": "year=1950..1940"}, "ends before it starts"),
        ("records", {"start": 10**30}, "start"),
    ]:
        answer = api(route, **query)
        assert answer.status == 400, query
        assert re.search(message, answer.json["error"]), answer.json
    assert api("search", b"").json["error"].endswith("the file is empty.")
    assert api("search", b"--x", {"Content-Type": "multipart/form-data"}).status == 415


def test_large_uploads_are_refused_unread(serve, index):
    api = serve(index, max_upload_mb=0.1, max_upload_megapixels=0.2)
    answer = api("search", encoded(photo("coffee.png"), "JPEG")[:2000])  # a header is enough
    assert (answer.status, "0.2 megapixels" in answer.json["error"]) == (413, True)
    for header, start in [
        (("Content-Length", 10**12), b""),
        (("Transfer-Encoding", "chunked"), b"fffffff\r\n" + bytes(100_001)),
    ]:
        with closing(http.client.HTTPConnection("127.0.0.1", api.port, timeout=60)) as link:
            link.putrequest("POST", "/api/search")
            link.putheader(*header)
            link.endheaders(start)
            assert link.getresponse().status == 413


def test_a_burst_queues_up_to_the_bound(serve, index, monkeypatch):
    api, finish, search = serve(index, workers=1, queue=2), threading.Event(), tgir.Index.search
    monkeypatch.setattr(tgir.Index, "search", lambda *a, **k: finish.wait() and search(*a, **k))
    with ThreadPoolExecutor(8) as pool:
        answers = as_completed([pool.submit(api, "search", text="cat") for _ in range(8)], 120)
        try:
            for _ in range(5):
                refused = next(answers).result()
                assert (refused.status, refused.headers["retry-after"]) == (503, "1")
            assert api("health").status == api("thumbnail", id="coins.png").status == 200
        finally:
            finish.set()
        assert [answer.result().status for answer in answers] == [200] * 3
    assert api("search", text="cat").status == 200


def test_an_unknown_or_repeated_parameter_is_refused(api):
    for path, methods in api("/openapi.json").json["paths"].items():
        for method, name in itertools.product(methods, ("where[]", "wher", "Where")):
            answer = api(path, b"", method=method.upper(), **{name: "year=1938"})
            assert (answer.status, name in answer.json["error"]) == (400, True), path
    assert api("search", text="cat", offset=2).status == 400
    assert "twice" in api("record", id=["coins.png", "brick.png"]).json["error"]


def test_every_route_that_shows_records_takes_a_filter(serve, index, archive, eventually):
    index.add([tgir.Record("twin", archive.images / "coins.png", "", {"year": 2011})])
    api = serve(index)
    for route in ("record", "thumbnail"):
        statuses = [api(route, id="coins.png", where=f"year={y}").status for y in (1938, 2011)]
        assert statuses == [200, 404]
    assert api("values", field="year", where="year=2015").json == [{"value": "2015", "count": 1}]
    for where, groups in (([], 1), (["year=1938"], 0)):
        eventually(lambda where=where: api("duplicates", where=where).json["ready"])
        assert len(api("duplicates", where=where).json["groups"]) == groups


def test_a_public_server_needs_no_token(serve, index):
    api = serve(index.restricted({"year": 1938}, []), public=True, hosts=("*",))
    answer = api("records", None, {"Host": "photos.example"})
    assert [record["metadata"] for record in answer.json["records"]] == [{}] * 3


def test_stalled_uploads_hold_up_no_search(api):
    with ExitStack() as held:
        for _ in range(40):
            link = http.client.HTTPConnection("127.0.0.1", api.port, timeout=60)
            held.callback(link.close)
            link.putrequest("POST", "/api/search")
            link.putheader("Content-Length", 30_000_000)
            link.endheaders(b"x")
        assert api("search", text="cat").status == 200
        assert api("search", encoded(photo("coins.png"))).status == 200


def test_missing_originals_show_in_health_and_the_log(api, archive, caplog):
    assert api("health").json["status"] == "ok"
    archive.images.rename(archive.images.with_name("unmounted"))
    assert api("health").json == {"status": "originals missing", "images": 7}
    assert str(archive.images) in caplog.text


@pytest.mark.parametrize("change", ["remove", "close"])
def test_a_running_server_drops_its_thumbnails(serve, index, tmp_path, eventually, change):
    api = serve(index.restricted({"year": 1938}) if change == "close" else index)
    kept, _ = (api("thumbnail", id=name).content for name in ("brick.png", "coins.png"))
    if change == "close":
        index.update("coins.png", metadata={})
    else:
        index.remove("coins.png", erase=True)
    assert api("thumbnail", id="coins.png").status == 404
    eventually(lambda: len(list(tmp_path.rglob("*.thumbnail"))) == 1)
    assert next(tmp_path.rglob("*.thumbnail")).read_bytes() == kept


def test_an_answer_is_not_held_back_by_nagles_algorithm(command, empty, monkeypatch):
    options = []

    def accept_one(self, listeners):
        with socket.create_connection(listeners[0].getsockname()), listeners[0].accept()[0] as peer:
            options.append(peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY))

    monkeypatch.setattr("uvicorn.Server.run", accept_one)
    assert (command("serve", empty.path, "--port=0").status, options) == (0, [1])
