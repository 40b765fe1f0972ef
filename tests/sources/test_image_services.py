"""Image services that have moved, offer only tiles or listed sizes, or send too little."""

import itertools
import json
import math

import numpy as np
import pytest

import tgir
from support import pictures
from support.iiif import canvas, jpeg, manifest, static
from tgir.pictures.images import read_part

ID = "urn:canvas:a"


@pytest.fixture(scope="module")
def master():
    return pictures.photo("coffee.png").resize((1101, 733))


def assert_shows(picture, wanted):
    expected = np.asarray(wanted.resize(picture.image.size), float)
    assert abs(np.asarray(picture.image) - expected).mean() < 4


@pytest.mark.parametrize("rounded", [math.ceil, math.floor])
@pytest.mark.parametrize("version", [2, 3])
def test_tiles_are_joined_at_the_coarsest_level_that_is_enough(site, master, version, rounded):
    (record,) = tgir.read_iiif(static(site, master, version, rounded=rounded))
    for enough, width, tiles in ((60, 138, 1), (200, 551, 6), (None, 1101, 15)):
        site.requests.clear()
        picture = tgir.read_picture(record.image, enough=enough)
        assert (picture.size, len(site.pictures_sent())) == (master.size, tiles)
        assert picture.image.width == pytest.approx(width, abs=1)
        assert_shows(picture, master)


@pytest.mark.parametrize(
    ("box", "tiles"),
    [((200, 200, 300, 280), 4), ((10, 20, 60, 70), 1), ((1030, 400, 1101, 733), 2)],
)
def test_a_box_fetches_only_its_tiles(site, master, empty, box, tiles):
    assert empty.add(tgir.read_iiif(static(site, master))).too_small == []
    site.requests.clear()
    size, part = read_part(empty.get(ID).original(), box, enough=100)
    assert (size, len(site.pictures_sent())) == (master.size, tiles)
    assert part.image.size == part.size == master.crop(box).size
    assert_shows(part, master.crop(box))


def test_unchanged_tiles_are_not_fetched_again(site, master, empty):
    empty.add(tgir.read_iiif(url := static(site, master, tile=64, factors=[4])))
    site.requests.clear()
    assert (empty.add(tgir.read_iiif(url)).unchanged, site.pictures_sent()) == (1, [])
    assert empty.add(tgir.read_iiif(static(site, master.rotate(180), 2, 64, [4]))).updated == 1


def test_a_missing_tile_leaves_no_hole(site, master):
    (record,) = tgir.read_iiif(static(site, master))
    del site.files["/s/256,256,256,256/256,/0/default.jpg"]
    picture = tgir.read_picture(record.image)
    assert picture.image.width == 551
    assert_shows(picture, master)


@pytest.mark.parametrize("stated", [{"maxWidth": 100}, {}])
def test_tiles_make_up_for_a_capped_size(site, master, stated):
    (record,) = tgir.read_iiif(static(site, master, profile="level1", **stated))
    for size in ("100,", "400,", "full"):
        site.put(f"/s/full/{size}/0/default.jpg", jpeg(master.resize((100, 67))))
    assert tgir.read_picture(record.image, enough=200).image.width == 551


def test_a_listed_size_stands_in_for_one_that_is_refused(site, master):
    body = site.served("a", master, version=2, level=2, widths=(100, 700, 900))
    site.faults = {f"/full/{size}/": itertools.repeat((403, {})) for size in ("400,", "full")}
    (record,) = tgir.read_iiif(site.put("/m", manifest(canvas("a", body))))
    widths = [tgir.read_picture(record.image, enough=n).image.width for n in (200, None)]
    assert widths == [700, 900]


@pytest.mark.parametrize("id", ["{}/image/moved", "/image/moved/", "{}/image/moved/info.json"])
def test_the_id_in_info_json_is_followed(site, master, id):
    site.served("moved", master)
    (record,) = tgir.read_iiif(
        static(site, master, 3, factors=(), id=id.format(site.url), profile="level1")
    )
    assert tgir.read_picture(record.image, enough=200).image.width == 400


def test_a_picture_that_is_too_small_is_reported_until_it_is_not(site, master, empty, command):
    url = static(site, master, factors=())
    assert empty.add(tgir.read_iiif(url)).too_small == [ID]
    result = command("index", url, empty.path, "--json")
    assert (json.loads(result.out)["too_small"], "too small" in result.err) == ([ID], True)
    report = empty.add(tgir.read_iiif(static(site, master)))
    assert (report.updated, report.too_small) == (1, [])


def test_a_plain_image_is_too_small_only_beside_a_larger_canvas(site, master, empty):
    small = site.plain("a", master.resize((50, 33)))
    canvases = canvas("a", small, width=1101, height=733), canvas("b", small, width=50, height=33)
    assert empty.add(tgir.read_iiif(site.put("/m", manifest(*canvases)))).too_small == [ID]


def test_a_thumbnail_does_not_stand_in_for_a_service_that_is_down(site, master, empty):
    site.faults["/s/"] = itertools.repeat((503, {}))
    (failure,) = empty.add(tgir.read_iiif(static(site, master))).failed
    assert "503" in failure.reason


def test_countless_tiles_are_not_asked_for(site, master):
    tiles = [{"width": 1, "scaleFactors": [1]}]
    (record,) = tgir.read_iiif(static(site, master, factors=(), tiles=tiles))
    assert tgir.read_picture(record.image).image.width == 50
    assert len(site.requests) < 10


def test_a_thumbnail_that_an_earlier_release_took_is_replaced(site, master, empty, monkeypatch):
    def as_released(stamp):
        return {name: getattr(stamp, name) for name in ("of", "url", "validators", "until")}

    with monkeypatch.context() as earlier:
        earlier.setattr("tgir.sources.iiif.canvas._Stamp._asdict", as_released)
        assert empty.add(tgir.read_iiif(static(site, master, factors=()))).too_small == []
    assert empty.add(tgir.read_iiif(static(site, master))).updated == 1
