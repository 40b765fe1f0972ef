"""Indexing from IIIF, and all that then works from the stored source."""

import itertools
import json

import numpy as np
import pytest
from PIL import Image

import tgir
from support import pictures
from support.iiif import canvas, collection, manifest

CAT = "urn:canvas:chelsea.png"


@pytest.fixture(scope="module")
def master():
    return pictures.photo("coffee.png").resize((2400, 1600))


@pytest.fixture
def albums(site):
    """Two manifests in a collection. `publish` serves what the lists hold now."""
    canvases = [
        canvas(name, (site.served if at % 2 else site.plain)(name, pictures.photo(name)), caption)
        for at, (name, (caption, _)) in enumerate(pictures.PHOTOS.items())
    ]
    albums = {"/first": canvases[:4], "/second": canvases[4:]}

    def publish():
        members = [site.put(path, manifest(*each)) for path, each in albums.items()]
        site.requests.clear()
        return site.put(
            "/top", collection(members[0], site.put("/inner", collection(*members[1:])))
        )

    return albums, publish


@pytest.fixture
def filled(empty, albums):
    assert empty.add(tgir.read_iiif(albums[1]())).added == 7
    return empty


def difference(one, other):
    ours, theirs = (
        np.asarray(each.convert("RGB").resize((48, 48)), float) for each in (one, other)
    )
    return abs(ours - theirs).mean()


def counts(report):
    return report.added, report.updated, report.unchanged, len(report.failed), report.removed


@pytest.mark.parametrize(
    ("offer", "asked"),
    [
        ({"version": 3}, "400,/0/default"),
        ({"version": 2, "level": 2}, "400,/0/default"),
        ({"version": 1}, "400,/0/native"),
        ({"version": 3, "widths": (300, 450, 1200)}, "450,300/0/default"),
        ({"version": 3, "widths": (300, 1200)}, "400,/0/default"),
        ({"version": 2, "max_width": 250}, "250,/0/default"),
        ({"version": 3, "level": 0, "widths": (300, 600, 1200)}, "600,400/0/default"),
        ({"version": 2, "level": 0, "widths": (300, 600, 1200)}, "600,/0/default"),
        ({"version": 2, "level": 0, "widths": (300,), "max_width": 300}, "300,/0/default"),
        ({"version": 2, "level": 0}, "full/0/default"),
    ],
)
def test_no_more_pixels_are_asked_for_than_are_needed(site, master, offer, asked):
    body = site.served("a", master, **offer) | {"width": 300, "height": 400}  # which is untrue
    (record,) = tgir.read_iiif(site.put("/m", manifest(canvas("a", body))))
    picture = tgir.read_picture(record.image, enough=200)
    assert site.pictures_sent() == [f"/image/a/full/{asked}.jpg"]
    assert picture.size == master.size
    assert difference(picture.image, master) < 2


def test_sizes_that_only_the_manifest_lists(site, master, empty):
    body = site.served("a", master, level=0, widths=(300, 1200))
    body["service"][0] |= site.services["a"].info()
    site.faults["info.json"] = itertools.repeat((404, {}))
    url = site.put("/m", manifest(canvas("a", body)))
    assert (empty.add(tgir.read_iiif(url)).added, empty.add(tgir.read_iiif(url)).unchanged) == (
        1,
        1,
    )
    site.requests.clear()
    assert empty.picture("urn:canvas:a", enough=400).size == master.size
    assert site.pictures_sent() == ["/image/a/full/1200,800/0/default.jpg"]


def test_the_plain_image_stands_in_for_a_broken_service(site, master):
    body = site.served("a", master) | site.plain("a", master.reduce(4))
    site.faults["/image/"] = itertools.repeat((404, {}))
    (record,) = tgir.read_iiif(site.put("/m", manifest(canvas("a", body))))
    assert tgir.read_picture(record.image, enough=200).size == (600, 400)


@pytest.mark.parametrize("level", [None, 0, 1])
@pytest.mark.parametrize("rotation", [0, 90, 270])
def test_a_canvas_shows_its_region_and_a_box_lies_in_that(site, master, empty, level, rotation):
    whole = site.plain("a", master) if level is None else site.served("a", master, level=level)
    selector = {"type": "ImageApiSelector", "region": "600,200,1200,800", "rotation": rotation}
    body = {"type": "SpecificResource", "source": whole, "selector": selector}
    empty.add(tgir.read_iiif(site.put("/m", manifest(canvas("a", body)))))
    shown = master.crop((600, 200, 1800, 1000)).rotate(-rotation, expand=True)
    record = empty.get("urn:canvas:a")
    assert record.size == shown.size
    assert difference(empty.picture(record.id, enough=100).image, shown) < 2
    size, part = tgir.pictures.images.read_part(record.original(), (50, 100, 450, 700), enough=100)
    assert (size, part.size) == (shown.size, (400, 600))
    assert difference(part.image, shown.crop((50, 100, 450, 700))) < 2


def test_a_box_fetches_only_its_region(site, master, filled):
    scan = master.copy()
    scan.paste(pictures.photo("chelsea.png"), (1000, 500))
    filled.add(tgir.read_iiif(site.put("/m", manifest(canvas("a", site.served("a", scan))))))
    site.requests.clear()
    with tgir.Index.open(filled.path) as index:
        record = index.get("urn:canvas:a")
        image = record.source.iiif
        assert (record.size, image.canvas) == ((2400, 1600), record.id)
        assert (image.service, image.profile) == (f"{site.url}/image/a", "level1")
        assert record.source.current_stamp()
        assert (index.missing_roots(), site.requests) == ([], [])
        assert index.search(id=record.id, box=(1000, 500, 1451, 800), using="picture")[0].id == CAT
        assert [path.split("/")[3] for path in site.pictures_sent()] == ["1000,500,451,300"]
        with pytest.raises(tgir.InputError, match="2400"):
            index.search(id=record.id, box=(0, 0, 2401, 9))


@pytest.mark.parametrize("has_tags", [True, False])
def test_a_second_run_fetches_only_what_has_changed(site, empty, albums, runs, has_tags):
    site.has_tags, (canvases, publish) = has_tags, albums
    empty.add(tgir.read_iiif(publish()))
    runs.clear()
    assert counts(empty.add(tgir.read_iiif(publish()))) == (0, 0, 7, 0, 0)
    assert (site.pictures_sent(), runs) == ([], {})
    statuses = [request.status for request in site.requests]
    assert statuses == ([304] * 11 if has_tags else [200] * 4)

    canvases["/first"][0]["metadata"] = [{"label": "access", "value": "closed"}]
    canvases["/first"][1] = canvas("brick.png", site.plain("new", pictures.photo("coins.png")))
    assert counts(empty.add(tgir.read_iiif(publish()), dry_run=True)) == (0, 2, 5, 0, 0)
    assert not site.pictures_sent()
    assert counts(empty.add(tgir.read_iiif(publish()))) == (0, 2, 5, 0, 0)
    assert site.pictures_sent() == ["/plain/new"]
    assert empty.count({"access": "closed"}) == 1


def test_a_picture_that_is_replaced_at_its_address(site, filled, albums):
    site.services["chelsea.png"].picture = pictures.photo("rocket.jpg")
    site.headers = {"Cache-Control": "max-age=3600"}
    assert counts(filled.add(tgir.read_iiif(albums[1]()))) == (0, 1, 6, 0, 0)
    assert (len(site.pictures_sent()), filled.get(CAT).size) == (1, (640, 427))

    site.services["chelsea.png"].picture = pictures.photo("coins.png")
    assert filled.add(tgir.read_iiif(albums[1]())).unchanged == 7
    assert len(site.requests) == 4  # the server has said that its pictures keep
    assert filled.add(tgir.read_iiif(albums[1]()), redo=["*chelsea*"]).updated == 1
    assert filled.get(CAT).size == (384, 303)


@pytest.mark.parametrize("fault", [503, 404, "empty"])
@pytest.mark.parametrize("path", ["/inner", "/second"])
def test_a_server_that_is_down_removes_nothing(site, filled, albums, path, fault):
    url = albums[1]()
    if fault == "empty":
        site.put(path, collection() if path == "/inner" else manifest())
    else:
        site.faults[path] = itertools.repeat((fault, {}))
    for report in (filled.add(tgir.read_iiif(url), prune=True), filled.sync(tgir.read_iiif(url))):
        assert (report.removed, len(report.missing), len(filled)) == (0, 3, 7)
        assert [each.id for each in report.failed] == [site.url + path] * (fault != "empty")
    assert filled.info().failed == report.failed
    site.faults.clear()
    assert counts(filled.add(tgir.read_iiif(albums[1]()))) == (0, 0, 7, 0, 0)
    assert not filled.info().failed


def test_two_collections_that_differ_only_in_a_secret_do_not_prune_each_other(site, empty, albums):
    first, second = (
        site.put(f"/m?key={n}", manifest(*c)) for n, c in enumerate(albums[0].values())
    )
    for url in (first, second):
        empty.add(tgir.read_iiif(url))
    with pytest.raises(tgir.MassRemovalError, match="4 of 7"):
        empty.add(tgir.read_iiif(second), prune=True)
    assert len(empty) == 7
    assert empty.add(tgir.read_iiif(second), prune=True, allow_mass_removal=True).removed == 4


def test_pictures_that_are_down_keep_their_records(site, filled, albums):
    site.faults["/image/"] = itertools.repeat((503, {}))
    assert counts(filled.add(tgir.read_iiif(albums[1]()), prune=True)) == (0, 0, 4, 3, 0)
    assert len(filled.search(id=CAT)) == 6
    with pytest.raises(tgir.ImageError, match="503"):
        filled.picture(CAT)


def test_a_manifest_that_is_down_keeps_its_ids(site, filled, albums):
    albums[0]["/second"].append(canvas(CAT, site.plain("other", Image.new("RGB", (64, 64)))))
    url = albums[1]()
    site.faults["/first"] = itertools.repeat((503, {}))
    filled.add(tgir.read_iiif(url))
    assert filled.get(CAT).caption == "The cat"


def test_the_command(site, albums, presets, command, tmp_path):
    (canvases, publish), path = albums, tmp_path / "i"
    canvases["/first"].append(canvas("song", {"id": f"{site.url}/a.mp3", "type": "Sound"}))
    assert (
        "7 added" in command("index", publish(), path, "--dry-run", "--preset", presets.default).out
    )
    assert (path.exists(), site.pictures_sent()) == (False, [])
    result = command("index", publish(), path, "--preset", presets.default)
    assert (result.status, "7 added" in result.out, "it is sound" in result.err) == (0, True, True)
    assert "add it again" in command("index", publish(), path, "--prefix", "b/").err
    assert "own catalogue" in command("index", publish(), path, "--captions", "a.csv").err

    command("remove", path, CAT)
    del canvases["/first"][0], canvases["/second"]
    canvases["/third"] = [canvas("new", site.plain("new", pictures.photo("coins.png")))]
    old, new = publish(), site.put("/moved", site.files["/top"])
    options = "--prune", "--allow-mass-removal", "--moved-from", old, "--json"
    report = json.loads(command("index", new, path, *options).out)
    assert (report["added"], report["removed"], report["withdrawn"]) == (1, 4, [CAT])
    assert json.loads(command("info", path, "--json").out)["roots"] == [new]

    site.faults["/"] = itertools.repeat((503, {}))
    result = command("index", new, path, "--prune")
    assert (result.status, "503" in result.err, len(tgir.Index.open(path))) == (1, True, 3)


def test_repair_update_and_upgrade(filled, presets, tmp_path):
    before = filled.descriptor(CAT)
    for segment in (filled.path / "segments").iterdir():
        segment.unlink()
    with tgir.Index.open(filled.path) as index:
        assert not index.verify(repair=True).faults
        np.testing.assert_allclose(index.descriptor(CAT), before, atol=1e-3)
        index.update(CAT, caption="A cup of coffee")
        assert not index.info().deferred
        assert counts(index.upgrade(tmp_path / "new", presets.small)) == (7, 0, 0, 0, 0)
        assert counts(index.upgrade(tmp_path / "new", presets.small)) == (0, 0, 7, 0, 0)
        assert tgir.Index.open(tmp_path / "new").get(CAT).source == index.get(CAT).source


@pytest.mark.full
def test_actors_are_given_the_login(site, empty, albums):
    url = albums[1]().replace("//", "//anna:secret@")
    assert empty.add(tgir.read_iiif(url), ray="local").added == 7
    assert all("Authorization" in request.headers for request in site.requests)
