"""What a public server keeps from anonymous readers, unless it is told otherwise."""

import io
import json

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import tgir
from support import iiif
from support.forms import LOSSLESS, LOSSY, pillow
from support.page import shows
from support.pictures import PHOTOS, encoded, photo

IMAGE = "/iiif/image/bWFzdGVy"  # the id "master"
TILE = f"{IMAGE}/0,0,512,512/512,512/0/default.jpg"
UPLOAD_ROUTES = {"search": {}, "search.csv": {}, "locate": {"text": "cup"}, "preview": {}}
FORMS = LOSSLESS | LOSSY | {"gif": pillow("GIF"), "bmp": pillow("BMP"), "jpeg": pillow("JPEG")}
HEIC_HEADER = b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(64)


@pytest.fixture
def view(index):
    return index.restricted(fields=["year"])


@pytest.fixture
def master(index, tmp_path):
    photo("coffee.png").resize((2049, 1100)).save(tmp_path / "master.tif")
    index.add([tgir.Record("master", tmp_path / "master.tif")])


def test_no_route_gives_over_1600_pixels_unless_zoom_is_asked_for(serve, view, master):
    assert serve(view, public=True, zoom=True)(TILE).status == 200  # It is now in the cache.
    api = serve(view, public=True)
    assert not api("collection").json["can_zoom"]
    assert "tiles" not in api(f"{IMAGE}/info.json").json
    for part in ("0,0,512,512/512,", "0,0,512,512/max", "0,0,1024,1024/512,", "full/2049,"):
        assert api(f"{IMAGE}/{part}/0/default.jpg").status == 404
    largest = api(f"{IMAGE}/full/max/0/default.jpg"), api("thumbnail", id="master", size="large")
    assert [Image.open(io.BytesIO(each.content)).width for each in largest] == [1600, 1600]


def test_a_manifest_names_a_masters_own_service_only_with_zoom(
    serve, index, view, monkeypatch, tmp_path
):
    iiif.keep_to_loopback(monkeypatch, tmp_path / "remote")
    with iiif.running() as site:
        canvas = iiif.canvas("cup", site.served("cup", photo("coffee.png")), "A cup")
        index.add(tgir.read_iiif(site.put("/manifest", iiif.manifest(canvas))))
    for options, is_named in (({}, False), ({"zoom": True}, True)):
        manifest = serve(view, public=True, **options)("/iiif/search", text="cup").json
        assert (len(manifest["items"]), f"{site.url}/" in json.dumps(manifest)) == (8, is_named)


@pytest.mark.parametrize(
    ("options", "is_offered"),
    [
        ({"public": True}, False),
        ({"public": True, "duplicates": True}, True),
        ({}, True),
        ({"duplicates": False}, False),
    ],
)
def test_duplicates_are_for_staff_unless_asked_for(serve, view, options, is_offered):
    api = serve(view, **options)
    assert api("duplicates").status == (200 if is_offered else 404)
    assert api("collection").json["can_find_duplicates"] == is_offered


@pytest.mark.parametrize(
    ("options", "zoom", "duplicates"),
    [
        ([], True, True),
        (["--no-zoom", "--no-duplicates"], False, False),
        (["--public"], False, False),
        (["--public", "--zoom"], True, False),
        (["--public", "--duplicates"], False, True),
    ],
)
def test_the_command_line_opts_in(command, index, monkeypatch, options, zoom, duplicates):
    given = []
    monkeypatch.setattr("tgir.server.serve", lambda *arguments: given.append(arguments[3]))
    assert command("serve", index.path, "--fields=year", *options).status == 0
    assert (given[0].allows_zoom, given[0].allows_duplicates) == (zoom, duplicates)


def test_other_uploads_reach_no_decoder(serve, view, monkeypatch):
    pixels = np.asarray(photo("coffee.png").reduce(4))
    names = ("tiff", "dng", "pdf", "jp2", "jpeg xl", "avif", "psd", "bmp")
    refused = [FORMS[name](pixels) for name in names]
    # tgir would take these for HEIC or AVIF, although they start as a JPEG does.
    refused += [b"\xff\xd8\xff\xe0" + each[4:] for each in (HEIC_HEADER, FORMS["avif"](pixels))]
    api, opened = serve(view, public=True), []
    monkeypatch.setattr("tgir.pictures.images.open_scan", lambda *given: opened.append(given))
    for content in (*refused, HEIC_HEADER, b""):
        for route, query in UPLOAD_ROUTES.items():
            answer = api(route, content, {"Content-Type": "image/jpeg"}, **query)
            assert (answer.status, "as a JPEG" in answer.json["error"]) == (415, True)
    assert not opened


def test_the_formats_of_the_web_are_taken_whatever_they_are_called(serve, view):
    api, pixels = serve(view, public=True), np.asarray(photo("coffee.png").reduce(4))
    for name in ("jpeg", "jpeg progressive", "mpo", "png", "png 16", "webp", "webp lossy", "gif"):
        answer = api("search", FORMS[name](pixels), {"Content-Type": "image/heic"})
        assert answer.status == 200, name


def test_the_page_offers_only_what_the_server_allows(visit, serve, view):
    shows(page := visit(api := serve(view, public=True)), sorted(PHOTOS))
    expect(page.locator("#to-duplicates")).to_be_hidden()
    chooser = page.locator("#file")
    expect(chooser).to_have_attribute("accept", "image/jpeg,image/png,image/webp,image/gif")
    content = encoded(photo("coins.png"), "TIFF")
    chooser.set_input_files({"name": "scan.jpg", "mimeType": "image/jpeg", "buffer": content})
    expect(page.locator("#problem")).to_contain_text("“scan.jpg” cannot be used: This server takes")
    expect(page.locator("#problem button")).to_have_text("Choose a picture")

    page.goto(f"{api.address}?view=duplicates")
    expect(page.locator("#problem")).to_contain_text("cannot list its duplicates")
