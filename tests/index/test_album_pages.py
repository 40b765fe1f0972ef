"""Scans with several prints, which are described and searched one by one."""

import csv
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

import tgir
from support.albums import compose
from support.pictures import noise, photo
from tgir.pictures.boxes import overlap

ON_PAGE = ["chelsea.png", "coffee.png", "rocket.jpg"]


@pytest.fixture
def page(tmp_path):
    picture, boxes = compose([photo(name) for name in ON_PAGE], np.random.default_rng(3), "plain")
    picture.save(tmp_path / "page.png")
    return SimpleNamespace(file=tmp_path / "page.png", boxes=boxes)


@pytest.fixture
def album(index, page):
    """The index, with the page in place of its three photographs."""
    index.remove(ON_PAGE)
    index.add([tgir.Record("page", page.file, "Holidays", {"year": 1950})])
    return index


def ids(hits):
    return [hit.id for hit in hits]


def assert_prints_are_found(index):
    for name, box in zip(ON_PAGE, index.get("page").prints, strict=True):
        (hit,) = index.search(image=photo(name), k=1)
        assert (hit.id, hit.match, hit.box) == ("page", "copy", box)
    assert index.verify().faults == []


def test_each_print_finds_its_page(album, page):
    assert all(
        overlap(*pair) > 0.9 for pair in zip(album.get("page").prints, page.boxes, strict=True)
    )
    assert album.get("camera.png").prints == (album.get("camera.png").frame,)
    assert_prints_are_found(album)


@pytest.mark.parametrize(
    "query",
    [
        {"id": "camera.png"},
        {"id": "camera.png", "rerank": False},
        {"id": "camera.png", "sort": "date"},
        {"text": "holidays"},
        {"text": "holidays OR cat"},
        {"text": "holidays before 1990", "sort": "-date"},
        {"like": ["camera.png", "coins.png"], "without": "dogs"},
        {"where": {"year": 1950}},
        {"id": "page", "where": {"year": 1950}},
    ],
)
def test_a_record_appears_once_on_every_page_of_hits(album, page, query):
    album.add(tgir.Record(f"again {n}", page.file, "Holidays", {"year": 1950}) for n in range(3))
    every = ids(album.search(**query, k=99))
    assert len(set(every)) == len(every)
    assert {"again 0", "again 1", "again 2"} <= set(every) - {query.get("id")}
    paged = [ids(album.search(**query, k=2, start=at)) for at in range(0, len(every), 2)]
    assert [name for some in paged for name in some] == every


def test_a_page_finds_each_of_its_prints(index, page):
    assert set(ids(index.search(image=page.file, at_least="copy"))) == set(ON_PAGE)
    index.add([tgir.Record("page", page.file)])
    assert set(ids(index.search(id="page", at_least="copy"))) == set(ON_PAGE)
    (compared,) = index.compare([index.recipe], [("page", None)])
    assert compared.rankings == [ids(index.search(id="page", k=99))]


def test_holds_answers_for_each_print(index, page, command, tmp_path):
    index.remove("coffee.png")
    found = index.holds(page.file)
    assert (found.answer, ids(found.hits)) == ("held", ["chelsea.png", "rocket.jpg"])
    assert [each.answer for each in found.prints] == ["held", "no", "held"]
    assert all(overlap(p.box, box) > 0.9 for p, box in zip(found.prints, page.boxes, strict=True))
    assert index.holds(photo("chelsea.png")).prints == []

    command("duplicates", index.path, "--image", page.file, "--csv", tmp_path / "held.csv")
    with (tmp_path / "held.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["records"], len(row["print"].split())) for row in csv.DictReader(file)]
    assert rows == [("chelsea.png", 4), ("", 4), ("rocket.jpg", 4)]


def test_duplicates_name_the_print_and_align_finds_it(index, page):
    index.add([tgir.Record("page", page.file)])
    groups = [{member.id: member.print for member in group} for group in index.duplicates()]
    prints = index.get("page").prints
    assert sorted(groups, key=min) == [
        {n: None, "page": box} for n, box in zip(ON_PAGE, prints, strict=True)
    ]
    _, _, left, _, _, top = index.align("coffee.png", "page")
    assert (left, top) == pytest.approx(page.boxes[1][:2], abs=8)


def test_the_halves_of_a_stereo_card_are_no_duplicates(index):
    card, half = Image.new("RGB", (1100, 420), "#d9a441"), photo("chelsea.png")
    boxes = [(left, 60, left + half.width, 60 + half.height) for left in (90, 560)]
    for box in boxes:
        card.paste(half, box[:2])
    index.add([tgir.Record("card", card, prints=boxes)])
    assert [sorted(m.id for m in group) for group in index.duplicates()] == [
        ["card", "chelsea.png"]
    ]
    index.remove("chelsea.png")
    assert index.duplicates(possible=True) == []


def test_a_record_may_state_its_prints(album, page):
    found = album.get("page").prints
    album.update("page", prints=page.boxes[:2])
    assert album.add([tgir.Record("page", page.file)]).unchanged == 1
    assert album.get("page").prints == tuple(page.boxes[:2])
    assert album.search(image=photo("coffee.png"), k=1)[0].box == page.boxes[1]

    album.update("page", prints=page.boxes[2:])
    assert (album.get("page").frame, *album.get("page").prints) == (page.boxes[2],) * 2
    assert album.add([tgir.Record("page", page.file, prints=[])]).updated == 1
    assert album.get("page").prints == found
    assert_prints_are_found(album)


def test_a_stated_frame_is_one_picture_and_a_new_scan_forgets_stated_prints(album, page):
    album.update("page", frame=page.boxes[0])
    assert album.get("page").prints == (page.boxes[0],)
    album.update("page", frame=(), prints=page.boxes)
    album.update("page", image=photo("camera.png"))
    assert (len(album.get("page").prints), album.verify().faults) == (1, [])


@pytest.mark.parametrize(
    ("prints", "message"),
    [
        ("0,0,9,9", "list of boxes"),
        ((0, 0, 9, 9), "four numbers"),
        ([(0, 0, 9, 9)] * 101, "at most 100"),
        ([(0, 0, 9, 9), (0, 0, 9000, 9)], "leaves its"),
    ],
)
def test_bad_prints_are_refused_and_change_nothing(album, prints, message):
    before = album.get("page").prints
    with pytest.raises(tgir.Error, match=message):
        album.update("page", prints=prints)
    assert album.get("page").prints == before


def test_prints_outlast_edits_and_compaction_and_go_with_their_record(album, page, tmp_path):
    album.update("page", caption="A cat and a rocket")
    album.update("page", metadata={"year": 1951})
    for number in range(9):
        album.add([tgir.Record(f"n{number}", noise(number))])
        album.search(id="page")
    assert_prints_are_found(album)
    album.backup(tmp_path / "backup")
    assert_prints_are_found(tgir.Index.open(tmp_path / "backup"))

    album.remove("page", erase=True)
    with album._parts.store.reading() as reader:
        assert sum(entry.rows for entry in reader.segments()) == len(album)
    assert (album.holds(photo("chelsea.png")).answer, album.verify().faults) == ("no", [])


def test_a_caption_edit_reaches_the_prints_where_it_needs_the_original(
    pooling_under_captions, page, tmp_path
):
    with tgir.Index.create(tmp_path / "pooled", pooling_under_captions) as index:
        index.add([tgir.Record("page", page.file, "Holidays"), tgir.Record("n", noise(0))])
        index.update("page", caption="A cat")
        assert_prints_are_found(index)


def test_a_closed_page_shows_none_of_its_prints(album):
    view = album.restricted({"year": 1938})
    assert view.holds(photo("chelsea.png")).answer == "no"
    assert "page" not in ids(view.search(text="holidays", k=99))
    assert view.suggest(image=photo("chelsea.png")) == []


def test_a_large_page_is_decoded_for_its_smallest_print(empty, tmp_path):
    scan = Image.new("L", (6000, 6000), 200)
    scan.paste(photo("camera.png").resize((300, 300)), (500, 500))
    scan.save(tmp_path / "large.tif")
    boxes = [(500, 500, 800, 800), (3000, 3000, 5000, 5000)]
    empty.add([tgir.Record("large", tmp_path / "large.tif", prints=boxes)])
    (hit,) = empty.search(image=photo("camera.png"), k=1)
    assert (hit.match, hit.box) == ("copy", boxes[0])


@pytest.mark.parametrize(
    "old",
    [
        {},
        {"find_prints": "off"},
        {"find_prints": "off", "regions": "off", "siglip_embedding.beta": 0},
    ],
)
def test_an_upgrade_copies_or_finds_the_prints(presets, page, tmp_path, old):
    with tgir.Index.create(tmp_path / "old", tgir.load_preset(presets.default, old)) as index:
        index.add([tgir.Record("page", page.file, "Holidays")])
        stated = tmp_path / "stated.png"
        Image.fromarray(noise(0)).resize((200, 200)).save(stated)
        index.add([tgir.Record("stated", stated, prints=[(0, 0, 90, 90), (99, 99, 200, 200)])])
        assert len(index.get("page").prints) == (1 if old else 3)
        assert index.upgrade(tmp_path / "new", presets.default).failed == []
        index.upgrade(tmp_path / "none", tgir.load_preset(presets.default, {"find_prints": "off"}))
    assert_prints_are_found(new := tgir.Index.open(tmp_path / "new"))
    without = tgir.Index.open(tmp_path / "none")
    assert (len(without.get("page").prints), without.verify().faults) == (1, [])
    assert len(new.get("stated").prints) == len(without.get("stated").prints) == 2


def test_actors_describe_the_prints_too(empty, page):
    empty.add([tgir.Record("page", page.file), tgir.Record("n", noise(0))], ray="local")
    assert_prints_are_found(empty)
