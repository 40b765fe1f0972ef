import csv
import json

import numpy as np
import pytest

import tgir
from support.albums import compose
from support.pictures import photo
from tgir.cataloguing.dates import regress
from tgir.cataloguing.places import point_of
from tgir.cataloguing.subjects import elect
from tgir.cataloguing.suggestions import _without_date
from tgir.pictures.boxes import overlap


def said(suggestions):
    return [(each.role, each.value, each.sure) for each in suggestions]


def test_a_copy_passes_on_its_record_under_the_catalogues_headers(museum):
    before = museum.index.records()
    found = museum.index.suggest(image=museum.donation / "1.jpg")
    assert said(found) == [
        ("title", "Die Katze", True),
        ("date", "Mai 1931", True),
        ("place", "Mainz", True),
        ("subject", "Katzen", True),
        ("subject", "Tiere", True),
    ]
    assert [each.cells for each in found[:4]] == [
        {"Titel": "Die Katze"},
        {"Datierung": "Mai 1931"},
        {"Ort": "Mainz", "Lat": "50,001", "Lon": "8,271"},
        {"Schlagworte": "Katzen"},
    ]
    assert all(each.sources == ["A1_001.png"] and "A1_001.png" in each.why for each in found)
    assert museum.index.records() == before


def test_nothing_is_suggested_without_ground(museum, presets, tmp_path):
    assert museum.index.suggest(image=museum.donation / "4.jpg") == []
    assert museum.index.suggest(image=np.full((99, 99), 200, np.uint8)) == []
    assert said(museum.index.suggest(image=photo("coffee.png"))) == [("title", "Kaffee", True)]
    assert museum.index.suggest(id="A1_001.png", roles=["title", "date"]) == []
    with tgir.Index.create(tmp_path / "bare", presets.default) as bare:
        assert (bare.suggest(image=photo("coins.png")), bare.audit(), bare.incomplete()) == (
            [],
        ) * 3


def test_a_record_gets_only_what_it_lacks(museum, reprint):
    index = museum.index
    index.add([tgir.Record("b", reprint("chelsea.png"), "Cat", {"year": "n.d.", "town": "Bonn"})])
    assert index.incomplete() == ["A3_001.png", "b"]
    assert [each.value for each in index.suggest(id="b")] == ["Mai 1931", "Katzen", "Tiere"]
    index.add([tgir.Record("c", photo("coins.png"), "", {"year": 1900})])
    assert index.suggest(id="b", roles="date")[0].cells == {"year": "Mai 1931"}
    assert index.suggest(id="b", where={"Ort": "Florida"}) == []


@pytest.mark.parametrize(("other", "is_sure"), [("1931", True), ("1940", False)])
def test_copies_that_disagree_are_not_sure(museum, reprint, other, is_sure):
    museum.index.add([tgir.Record("b", reprint("chelsea.png"), "", {"date": other})])
    found = museum.index.suggest(image=photo("chelsea.png"), roles="date")
    assert {each.value for each in found} == {"Mai 1931", other}
    assert [each.sure for each in found] == [is_sure, False]


def test_a_view_suggests_only_from_what_it_shows(museum):
    view = museum.index.restricted({"Zugang": "offen"}, fields=["Datierung"])
    assert view.suggest(image=museum.donation / "3.jpg") == []
    assert [each.value for each in view.suggest(image=museum.donation / "1.jpg")] == [
        "Die Katze",
        "Mai 1931",
    ]
    rows = view.catalogue_rows(
        {"A1_001.png": {}, "A2_001.png": {}, "x": {"Ort": "Bonn", "Datierung": "1"}}
    )
    assert rows[1:] == [["A1_001.png", "", "Mai 1931"], ["A2_001.png", "", ""], ["x", "Bonn", "1"]]


def test_a_page_gets_suggestions_for_each_print_and_none_is_sure(museum):
    page, boxes = compose(
        [photo("chelsea.png"), photo("rocket.jpg")], np.random.default_rng(3), "plain"
    )
    museum.index.add([tgir.Record("page", page, "", {"date": "1999"})])
    for asked in ({"image": page, "where": {"id": tgir.Not("page")}}, {"id": "page"}):
        found = museum.index.suggest(**asked, roles="title")
        assert said(found) == [("title", "Die Katze", False), ("title", "Der Start, 1950", False)]
        assert all(overlap(s.print, box) > 0.9 for s, box in zip(found, boxes, strict=True))
    from_page = museum.index.suggest(id="A1_001.png", roles="date")
    assert said(from_page) == [("date", "1999", False)]


def test_a_donation_is_grouped_into_series_and_an_unreadable_scan_is_reported(museum):
    (museum.donation / "2b.jpg").write_bytes(b"no picture")
    drafts = museum.index.suggest_many(tgir.read_collection(museum.donation))
    assert [(each.id, each.series) for each in drafts] == [
        *(("1.jpg", 1), ("2.jpg", 1), ("2b.jpg", 2), ("3.jpg", 3), ("4.jpg", 4))
    ]
    assert [bool(each.error) for each in drafts] == [False, False, True, False, False]
    with pytest.raises(tgir.ImageError, match=r"2b\.jpg"):
        museum.index.suggest(image=museum.donation / "2b.jpg")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "`image` or `id`"),
        ({"id": "A1_001.png", "image": b""}, "`image` or `id`"),
        ({"id": "unknown"}, "no record"),
        ({"id": "A1_001.png", "roles": "creator"}, "title, date, place, subject"),
    ],
)
def test_a_bad_question_is_refused(museum, arguments, message):
    with pytest.raises(tgir.InputError, match=message):
        museum.index.suggest(**arguments)


def test_the_command(museum, command, tmp_path):
    index, table = museum.index, tmp_path / "suggestions.csv"
    result = command("suggest", index.path, museum.donation, "--csv", table)
    assert (result.status, "for 3 of 4 pictures, sure ones for 3" in result.err) == (0, True)
    with table.open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["role"] in ("date", "")]
    assert [(row["id"], row["value"], row["sure"], row["sources"]) for row in rows] == [
        ("1.jpg", "Mai 1931", "yes", "A1_001.png"),
        ("2.jpg", "Mai 1931", "yes", "A1_001.png"),
        ("3.jpg", "1950", "yes", "A2_001.png"),
        ("4.jpg", "", "", ""),
    ]
    assert command("suggest", index.path, "--csv", table).status == 2

    index.add(tgir.read_collection(museum.donation, prefix="gift/"))
    drafts = json.loads(command("suggest", index.path, "--where", "id~gift/", "--json").out)
    assert [len(draft["suggestions"]) for draft in drafts] == [5, 5, 5, 0]
    (museum.donation / "5.jpg").write_bytes(b"no picture")
    assert command("suggest", index.path, museum.donation).status == 3


def test_decisions_become_rows_with_the_catalogues_own_ids(museum):
    museum.index.add(tgir.read_collection(museum.donation, prefix="gift/"))
    changes = {
        "A3_001.png": {"Datierung": "1960"},
        "gift/3.jpg": {"Titel": "Start", "Lon": "-80,6"},
    }
    assert museum.index.catalogue_rows(changes) == [
        ["InvNr", "Datierung", "Titel", "Lon"],
        ["A3", "1960", "Kaffee", ""],
        ["3.jpg", "", "Start", "-80,6"],
    ]


def test_the_regression_learns_a_trend_and_its_ranges_hold():
    rng = np.random.default_rng(0)
    years, inside, errors = rng.uniform(1880, 1960, 400), [], []
    descriptors = rng.normal(size=(400, 32)) + np.outer(years - 1920, rng.normal(size=32)) / 40
    for descriptor, year in zip(descriptors[200:], years[200:], strict=True):
        middle, margin = regress(descriptors[:200], years[:200], descriptor)
        inside.append(abs(middle - year) <= margin)
        errors.append(abs(middle - year))
    assert 0.8 <= np.mean(inside) <= 0.95
    assert np.median(errors) < 8  # A guess has 20.


def test_terms_are_elected_by_neighbours_and_by_what_is_shown():
    terms = {
        1: ["Town", "Boats", "Smith"],
        2: ["town", "Boats"],
        3: ["Town", "Cars"],
        4: ["Town", "Cars"],
    }
    shown = {"Town": -3, "Boats": -2, "Cars": 2}
    votes = elect([1, 2, 3, 4], np.ones(4), terms, lambda asked: np.array([*map(shown.get, asked)]))
    assert [(vote.term, vote.keys) for vote in votes] == [("Cars", [3, 4]), ("Town", [1, 2, 3, 4])]


@pytest.mark.parametrize(
    ("title", "kept"),
    [
        ("4th & Boston, 1954", "4th & Boston"),
        ("Main Street, May 3, 1921", "Main Street"),
        ("Zeil, Nordseite (um 1870)", "Zeil, Nordseite"),
        ("1420 Main Street, Tulsa", "1420 Main Street, Tulsa"),
    ],
)
def test_another_views_title_loses_its_date(title, kept):
    assert _without_date(title) == kept


@pytest.mark.parametrize(
    ("metadata", "point"),
    [
        ({"Latitude": 40.5, "LNG": "-73.25"}, (40.5, -73.25)),
        ({"lat": "50,11", "lon": "8,68"}, (50.11, 8.68)),
        ({"Koordinaten": "50.11, 8.68"}, (50.11, 8.68)),
        ({"coordinates": "50,11"}, None),
        ({"lat": "0", "lon": "0"}, None),
        ({"lat": "140", "lon": "3"}, None),
        ({"lat": "40.5"}, None),
    ],
)
def test_coordinates(metadata, point):
    assert point_of(metadata) == point
