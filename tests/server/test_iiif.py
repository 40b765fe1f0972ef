"""Manifests, the image service, and a real viewer on another site."""

import io
import json
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import iiif_prezi3
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import tgir
from support import iiif
from support.page import MARKUP
from support.pictures import photo
from tgir.server import Settings

VIEWER = "https://viewer.example.org"
MASTER = "/iiif/image/w7wvLi4v"  # the id ü/../


@pytest.fixture
def master(empty, tmp_path):
    """A picture whose sides are no multiple of any tile's."""
    (picture := photo("coffee.png").resize((2049, 1100))).save(tmp_path / "master.tif")
    empty.add([tgir.Record("ü/../", tmp_path / "master.tif", "A cup")])
    return picture


def opened(answer):
    assert answer.status == 200, answer.json
    return Image.open(io.BytesIO(answer.content))


def test_a_manifest_has_the_hits_and_their_boxes(serve, index):
    index.add([tgir.Record("twin", index.get("coffee.png").original(), MARKUP, {"note": MARKUP})])
    api = serve(index, title="Museum", credit="R & D")
    manifest = api("/iiif/search", id="coffee.png", box="60,0,240,150", k=4).json
    hits = index.search(id="coffee.png", box=(60, 0, 240, 150), k=4)
    iiif_prezi3.Manifest(**manifest)
    assert manifest["id"].startswith(f"{api.address}iiif/search?id=coffee.png")
    assert manifest["label"] == {"none": ["Museum"]}
    assert manifest["requiredStatement"]["value"] == {"none": ["R & D"]}
    assert any(hit.box for hit in hits)
    for hit, canvas in zip(hits, manifest["items"], strict=True):
        assert canvas["label"] == {"none": [hit.caption or hit.id]}
        assert (canvas["width"], canvas["height"]) == index.get(hit.id).size
        assert "<img" not in json.dumps(canvas["metadata"])
        for image in (canvas["items"][0]["items"][0]["body"], *canvas["thumbnail"]):
            assert opened(api(urlsplit(image["id"]).path)).size == (image["width"], image["height"])
        assert ("annotations" in canvas) == bool(hit.box)
        if hit.box:
            name, _, region = canvas["annotations"][0]["items"][0]["target"].partition("#xywh=")
            x, y, width, height = map(int, region.split(","))
            assert (name, hit.box) == (
                canvas["id"],
                pytest.approx((x, y, x + width, y + height), abs=1),
            )
    assert api("/iiif/search", text="cat", where="year=1066").status == 404


def test_records_from_iiif_point_at_their_own_service(command, api, index, tmp_path, monkeypatch):
    iiif.keep_to_loopback(monkeypatch, tmp_path / "remote")
    out = tmp_path / "out.json"
    assert "No hit came from" in command("search", index.path, "--text=cup", "--iiif", out).err
    with iiif.running() as site:
        cup = photo("coffee.png")
        bodies = [site.served("2", cup, version=2), site.served("3", cup), site.plain("p", cup)]
        bodies.append({**bodies[2], "id": f"{bodies[2]['id']}?token=hush"})
        canvases = (iiif.canvas(str(at), body, str(at)) for at, body in enumerate(bodies))
        index.add(tgir.read_iiif(site.put("/manifest", iiif.manifest(*canvases))))
        assert opened(api("thumbnail", id="urn:canvas:0")).size == (480, 320)
        assert opened(api("/iiif/image/dXJuOmNhbnZhczox/512,0,88,400/88,400/0/default.jpg"))
    asking = "search", index.path, "--id=coffee.png", "--iiif", out, "--iiif-url", VIEWER
    assert "no open IIIF server has them: 7" in command(*asking).err
    assert "already exists" in command(*asking).err
    for manifest in json.loads(out.read_bytes()), api("/iiif/search", id="coffee.png").json:
        iiif_prezi3.Manifest(**manifest)
        shown = {
            c["label"]["none"][0]: c["items"][0]["items"][0]["body"] for c in manifest["items"]
        }
        older = {"@id": f"{site.url}/image/2", "@type": "ImageService2", "profile": "level1"}
        assert (shown["0"]["service"], shown["1"], shown["2"]) == ([older], *bodies[1:3])
        assert "hush" not in json.dumps(manifest)


def test_behind_a_proxy_the_links_are_to_its_address(serve, index):
    answer = serve(index, url="https://example.org/photos/")("/iiif/search", text="cat")
    assert answer.json["id"] == "https://example.org/photos/iiif/search?text=cat"
    assert b"127.0.0.1" not in answer.content


@pytest.mark.parametrize("cache_mb", [100, 0.001])
def test_every_tile_comes_from_one_decoding(serve, empty, master, monkeypatch, cache_mb):
    decoded, picture = [], tgir.Index.picture
    monkeypatch.setattr(
        tgir.Index, "picture", lambda *a, **k: decoded.append(k) or picture(*a, **k)
    )
    info = (api := serve(empty, cache_mb=cache_mb))(f"{MASTER}/info.json").json
    assert info["tiles"] == [{"width": 512, "scaleFactors": [1, 2, 4, 8]}]
    for factor in info["tiles"][0]["scaleFactors"]:
        span, level = 512 * factor, np.asarray(master.reduce(factor), float)
        for x, y in ((x, y) for x in range(0, 2049, span) for y in range(0, 1100, span)):
            wanted = level[y // factor :, x // factor :][:512, :512]
            region = f"{x},{y},{min(span, 2049 - x)},{min(span, 1100 - y)}"
            tile = opened(api(f"{MASTER}/{region}/{wanted.shape[1]},{len(wanted)}/0/default.jpg"))
            assert abs(wanted - tile).mean() < 4
    assert decoded == [{}]
    for size in info["sizes"]:
        shown = opened(api(f"{MASTER}/full/{size['width']},{size['height']}/0/default.jpg"))
        assert shown.size == (size["width"], size["height"])
    assert opened(api(f"{MASTER}/full/max/0/default.jpg")).width == info["maxWidth"]
    for wrong in ("1,0,512,512/512,", "0,0,512,512/99,", "4096,0,1,1/1,1", "0,0,0,0/max", "a/max"):
        assert api(f"{MASTER}/{wrong}/0/default.jpg").status in (400, 404)


def test_tiles_go_with_their_record_and_can_be_turned_off(
    serve, empty, master, tmp_path, eventually
):
    tile, api = f"{MASTER}/0,0,512,512/512,512/0/default.jpg", serve(empty)
    assert api(tile).status == 200
    (pyramid,) = tmp_path.rglob("*.thumbnail")
    pyramid.write_bytes(pyramid.read_bytes()[:9999])
    assert serve(empty)(tile).status == 200
    unzoomed = serve(empty, zoom=False)
    assert (unzoomed(tile).status, "tiles" in unzoomed(f"{MASTER}/info.json").json) == (404, False)
    empty.remove("ü/../")
    assert api(tile).status == api("/iiif/image/%ff/info.json").status == 404
    eventually(lambda: not pyramid.exists())


def test_only_a_named_viewer_gets_answers_and_only_iiif_ones(serve, empty, master):
    api, info = serve(empty, origins=("https://Viewer.example.org:443/",)), f"{MASTER}/info.json"

    def ask(path, method="GET", **headers):
        answer = api(path, None, {"Sec-Fetch-Site": "cross-site", **headers}, method)
        return answer.status, answer.headers["access-control-allow-origin"]

    assert ask(info, Origin=VIEWER) == ask(info, Referer=f"{VIEWER}/a?b") == (200, VIEWER)
    assert ask(info, "OPTIONS", Origin=VIEWER) == (204, VIEWER)
    assert ask("/api/records", Origin=VIEWER) == ask(info) == (403, None)
    for other in (f"{VIEWER}.example.com", f"{VIEWER}:8", "null"):
        assert ask(info, Origin=other, Referer=VIEWER) == (403, None)
    api = serve(empty, origins=(VIEWER,), token="0123456789abcdef")
    assert ask(info, Origin=VIEWER) == (401, VIEWER)
    api = serve(empty.restricted(fields=[]), origins=("*",), public=True)
    assert (ask(info), ask("/api/records")) == ((200, "*"), (403, None))


@pytest.mark.parametrize(
    "wrong", [{"origins": ("*",)}, {"origins": (f"{VIEWER}/a",)}, {"url": "example.org"}]
)
def test_an_unusable_address_is_refused(wrong):
    with pytest.raises(tgir.InputError, match="such as https://"):
        Settings(**wrong)


@pytest.fixture
def viewers_site(npm):
    """Tify, on a site of its own."""
    folder = npm("tify@0.35.0") / "dist"
    (folder / "index.html").write_text(
        """<link rel=stylesheet href=tify.css><div id=tify style="height: 700px"></div>
        <script type=module>import Tify from "./tify.js";
        new Tify({container: "#tify", manifestUrl: location.hash.slice(1), view: "text"});
        </script>"""
    )
    files = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), files) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://localhost:{server.server_port}"
        server.shutdown()


def test_a_viewer_shows_the_hits(browser, serve, empty, master, tmp_path, viewers_site):
    empty.add([tgir.Record("query", tmp_path / "master.tif")])
    empty.update("ü/../", metadata={"note": MARKUP})
    api = serve(empty, origins=(viewers_site,), title="Museum")
    manifest = f"{api.address}iiif/search?id=query&box=400,0,1600,800"
    with browser.new_page(viewport={"width": 1500, "height": 720}) as page:
        answers = []
        page.on("response", lambda answer: answers.append((answer.url, answer.status)))
        with page.expect_response("**/0,0,*/*/0/default.jpg"):  # a tile
            page.goto(f"{viewers_site}/#{manifest}")
        expect(page.get_by_role("heading", level=1)).to_have_text("Museum")
        expect(page.get_by_text("The region that matched.")).to_be_visible()
        expect(page.locator(".tify-media-overlay")).to_have_count(1)
        page.get_by_role("button", name="Info").click()
        expect(page.get_by_text(MARKUP)).to_be_visible()
        assert {status for url, status in answers if url.startswith(api.address)} == {200}


def test_a_canvas_that_has_only_tiles_can_be_zoomed(serve, empty, monkeypatch, tmp_path):
    iiif.keep_to_loopback(monkeypatch, tmp_path / "cache")
    picture = photo("coffee.png").resize((1101, 733))
    with iiif.running() as site:
        empty.add(tgir.read_iiif(iiif.static(site, picture)))
        name = "dXJuOmNhbnZhczph"  # the id urn:canvas:a
        tile = opened(serve(empty)(f"/iiif/image/{name}/512,0,512,512/512,512/0/default.jpg"))
    wanted = np.asarray(picture.crop((512, 0, 1024, 512)), float)
    assert abs(np.asarray(tile) - wanted).mean() < 3
