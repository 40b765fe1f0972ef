"""A manifest can close a canvas whose picture is not to be found in it this time."""

import itertools
from types import SimpleNamespace

import pytest

import tgir
from support.iiif import canvas, collection, manifest
from support.pictures import photo

NAME = "urn:canvas:a"
# These are still described in the manifest, so their own wording is known.
DESCRIBED = {
    "a lost page": canvas("a", None, items=[{"id": "/lost"}]),
    "a page that is down": canvas("a", None, items=[{"id": "/down"}]),
    "an image with no address": canvas("a", {"type": "Image"}),
}
UNDESCRIBED = {"a reference": {"id": NAME, "type": "Canvas"}, "a null": None}
RUNS = {
    "add": lambda index, found: index.add(found),
    "prune": lambda index, found: index.add(found, prune=True),
    "sync": lambda index, found: index.sync(found),
}


def access(value):
    return [{"label": "Access", "value": value}] if value else []


@pytest.fixture
def album(site, empty):
    body = site.plain("coins", photo("coins.png").reduce(8))
    site.faults["/down"] = itertools.repeat((503, {}))

    def publish(first, value, path="/album"):
        whole = manifest(first, canvas("b", body), label=f"Album, {value}", metadata=access(value))
        return site.put(path, whole)

    return SimpleNamespace(
        body=body,
        publish=publish,
        read=lambda: tgir.read_iiif(f"{site.url}/album"),
        is_shown=lambda: NAME in empty.restricted({"access": "open"}),
    )


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("fault", DESCRIBED | UNDESCRIBED)
def test_its_manifest_closes_it(album, empty, fault, run):
    album.publish(canvas("a", album.body), "open")
    empty.add(album.read())
    album.publish((DESCRIBED | UNDESCRIBED)[fault], "closed")
    report = RUNS[run](empty, album.read())
    assert (album.is_shown(), report.removed, report.missing) == (False, 0, [NAME])
    if fault in DESCRIBED:
        record = empty.get(NAME)
        assert (record.caption, record.metadata) == ("Album, closed", {"Access": "closed"})

    album.publish(canvas("a", album.body), "open")
    empty.add(album.read())
    assert album.is_shown()


@pytest.mark.parametrize("fault", DESCRIBED | UNDESCRIBED)
def test_it_stays_open_while_its_manifest_does(album, empty, fault):
    album.publish(canvas("a", album.body), "open")
    empty.add(album.read())
    album.publish((DESCRIBED | UNDESCRIBED)[fault], "open")
    assert (empty.add(album.read()).updated, album.is_shown()) == (0, True)


@pytest.mark.parametrize("fault", UNDESCRIBED)
def test_an_open_manifest_does_not_open_a_canvas_that_it_fails_to_describe(album, empty, fault):
    album.publish(canvas("a", album.body, metadata=access("closed")), None)
    empty.add(album.read())
    album.publish(UNDESCRIBED[fault], "open")
    empty.add(album.read())
    assert (album.is_shown(), empty.get(NAME).metadata) == (False, {"Access": "closed"})


def test_a_manifest_whose_linked_sequence_fails_closes_it(album, empty, site):
    url = album.publish(canvas("a", album.body), "open")
    empty.add(album.read())
    lost = {"@type": "sc:Manifest", "sequences": [{"@id": "/lost"}], "metadata": access("closed")}
    site.put("/album", lost)
    report = empty.add(tgir.read_iiif(url))
    assert (album.is_shown(), len(empty), len(report.failed)) == (False, 2, 1)


def test_a_page_that_is_down_is_not_asked_for_once_a_canvas(site):
    site.faults.update({f"/down-{n}": itertools.repeat((500, {})) for n in range(3)})
    canvases = (canvas(f"{n}", None, items=[{"id": f"/down-{n}"}]) for n in range(3))
    found = tgir.read_iiif(site.put("/album", manifest(*canvases)))
    assert {each.path for each in site.requests} == {"/album", "/down-0"}
    assert (len(found.skipped), list(found.unread)) == (3, [f"{site.url}/down-0"])


@pytest.mark.parametrize("is_other_down", [False, True])
def test_of_two_manifests_the_one_without_its_picture_closes_it(album, empty, site, is_other_down):
    urls = [album.publish(canvas("a", album.body), "open", path) for path in ("/1", "/2")]
    empty.add(tgir.read_iiif(url := site.put("/all", collection(*urls))))
    album.publish(DESCRIBED["a lost page"], "closed", "/2")
    if is_other_down:
        del site.files["/1"]
    empty.add(tgir.read_iiif(url))
    assert not album.is_shown()


def test_a_closed_manifest_that_is_down_still_counts(album, empty, site):
    urls = [album.publish(canvas("a", album.body), each, f"/{each}") for each in ("closed", "open")]
    empty.add(tgir.read_iiif(url := site.put("/all", collection(*urls))))
    del site.files["/closed"]
    album.publish(DESCRIBED["a lost page"], "open", "/open")
    empty.add(tgir.read_iiif(url))
    assert not album.is_shown()


def test_the_command_closes_it_though_no_picture_is_left(album, empty, site, command):
    url = album.publish(canvas("a", album.body), "open")
    empty.add(album.read())
    site.put("/album", manifest(UNDESCRIBED["a reference"], metadata=access("closed")))
    assert "holds no pictures" in command("index", url, empty.path).err
    assert not album.is_shown()
