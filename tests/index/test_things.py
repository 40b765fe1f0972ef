"""Finding things within pictures by their regions, and what else the stored regions serve."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageOps

import tgir
from support.pictures import PHOTOS, noise, photo
from tgir import Record
from tgir.search import parameters

pytestmark = pytest.mark.usefixtures("remembered_networks")

CAT, CUP = (420, 40, 580, 170), (40, 280, 200, 410)


def collage(background, **things):
    scene = photo(background).convert("RGB").resize((640, 480))
    for name, (x0, y0, x1, y1) in things.items():
        scene.paste(photo(f"{name}.png").resize((x1 - x0, y1 - y0)), (x0, y0))
    return scene


def is_centred_in(box, outer, offset=0):
    x, y = (box[0] + box[2]) / 2 - offset, (box[1] + box[3]) / 2 - offset
    return outer[0] < x < outer[2] and outer[1] < y < outer[3]


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    with tgir.Index.create(tmp_path_factory.mktemp("things")) as index:
        pictures = {name: photo(name) for name in ("rocket.jpg", "coins.png", "camera.png")}
        pictures["cat"] = ImageOps.expand(collage("rocket.jpg", chelsea=CAT), 100, "white")
        pictures["cup"] = collage("camera.png", coffee=CUP)
        pictures["both"] = collage("brick.png", chelsea=CAT, coffee=CUP)
        index.add(Record(name, picture) for name, picture in pictures.items())
        index.add([Record("C29105", photo("astronaut.png"), "Eileen Collins")])
        yield index


def test_a_small_thing_is_found_and_boxed_in_the_scans_pixels(scenes):
    hits = {hit.id: hit for hit in scenes.search(text="a cat", at_least="likely")}
    assert hits.keys() == {"cat", "both"}
    assert is_centred_in(hits["both"].box, CAT)
    assert is_centred_in(hits["cat"].box, CAT, offset=100)


def test_two_things_match_different_regions(scenes):
    first, *rest = scenes.search(text="a cat and a cup")
    assert (first.id, first.match, {hit.match for hit in rest}) == ("both", "likely", {"weak"})
    assert is_centred_in(CAT, first.box)
    assert is_centred_in(CUP, first.box)


def test_a_thing_that_fills_the_picture_is_boxed_whole(tmp_path):
    with tgir.Index.create(tmp_path) as index:
        index.add(Record(name, photo(name)) for name in PHOTOS)
        hit = index.search(text="a cat")[0]
    (x0, y0, x1, y1), (width, height) = hit.box, photo("chelsea.png").size
    assert hit.id == "chelsea.png"
    assert (x1 - x0) * (y1 - y0) > width * height / 2


def test_a_named_hit_is_boxed_only_if_the_picture_may_show_the_thing(tmp_path):
    captions = {"chelsea.png": "A cat", "rocket.jpg": "Launch, as seen by our cat"}
    with tgir.Index.create(tmp_path) as index:
        index.add(Record(name, photo(name), captions.get(name)) for name in PHOTOS)
        hits = index.search(text="cat", at_least="named")
    assert {hit.id: bool(hit.box) for hit in hits} == {"chelsea.png": True, "rocket.jpg": False}


def test_a_name_or_a_reference_has_no_box(scenes):
    for text in "Eileen Collins", "C 29105":
        hits = scenes.search(text=text)
        assert (hits[0].id, {hit.box for hit in hits}) == ("C29105", {None})


@pytest.mark.parametrize("query", [{"text": "a cat -cup"}, {"text": "a cat", "without": "a cup"}])
def test_a_match_for_unwanted_words_is_no_hit(scenes, query):
    unwanted = {hit.id for hit in scenes.search(text="cup", at_least="likely")}
    found = [hit.id for hit in scenes.search(**query)]
    assert (unwanted, found[0]) == ({"cup", "both"}, "cat")
    assert unwanted.isdisjoint(found)


def test_a_record_that_only_mentions_unwanted_words_is_left_out(empty):
    captions = ["Street by the Ritz Hotel", "Street with a hotel", "Street"]
    empty.add(Record(str(n), noise(n), caption) for n, caption in enumerate(captions))
    assert [hit.id for hit in empty.search(text="street", without="hotel", using="catalogue")] == [
        "2"
    ]


def test_a_box_turns_with_a_sideways_scan(tmp_path):
    upright = collage("camera.png", chelsea=CAT)
    with tgir.Index.create(tmp_path) as index:
        index.add([Record("sideways", upright.transpose(Image.Transpose.ROTATE_90))])
        assert index._parts.searcher.galleries.latest().snapshot.read("_turn").any()
        x0, y0, x1, y1 = CAT
        assert is_centred_in(index.search(text="a cat")[0].box, (y0, 640 - x1, y1, 640 - x0))


def test_the_default_preset_stores_at_most_36_kb_a_picture(scenes):
    assert scenes._parts.searcher.galleries.latest().snapshot.segments[0].row_bytes <= 36_000


def test_sketches_choose_the_pictures_that_an_exhaustive_search_would(empty, monkeypatch):
    rng, photos = np.random.default_rng(0), [photo(name).resize((200, 200)) for name in PHOTOS]
    corners = rng.integers(120, size=(140, 2)).tolist()
    crops = [photos[n % 7].crop((x, y, x + 80, y + 80)) for n, (x, y) in enumerate(corners)]
    records = [Record(str(n), crop, metadata={"odd": n % 2}) for n, crop in enumerate(crops)]
    empty.add(records)
    queries = [{"text": t, "k": 3, "where": w} for t in ("cat", "cup") for w in (None, {"odd": 1})]
    exhaustive = [empty.search(**query) for query in queries]
    monkeypatch.setattr(parameters, "RESCORED_RANGE", (40, 40))
    monkeypatch.setattr(parameters, "LEADERS_THOROUGHNESS", 1)
    assert [empty.search(**query) for query in queries] == exhaustive


def test_hidden_pictures_give_no_feedback(empty, presets, tmp_path):
    records = [Record(str(n), noise(n), metadata={"open": n % 2}) for n in range(12)]
    empty.add(records)
    (alone := tgir.Index.create(tmp_path / "alone", presets.default)).add(records[1::2])
    ours, theirs = (each.search(text="cat") for each in (empty.restricted({"open": 1}), alone))
    assert [(hit.id, hit.box) for hit in ours] == [(hit.id, hit.box) for hit in theirs]
    assert_allclose([hit.score for hit in ours], [hit.score for hit in theirs], atol=1e-6)


@pytest.mark.parametrize("way", ["update", "catch_up", "catalogue"])
def test_a_new_caption_needs_no_original(index, archive, presets, tmp_path, runs, way):
    before = index.descriptor("coins.png")
    archive.captions.write_text(archive.captions.read_text().replace("Coins", "Brick wall"))
    (fresh := tgir.Index.create(tmp_path / "fresh", presets.default)).add(archive.read())
    runs.clear()
    if way == "catalogue":
        assert index.add(archive.read()).updated == 1
    else:
        shutil.rmtree(archive.images)
        index.update("coins.png", caption=fresh.get("coins.png").caption, defer=way == "catch_up")
        assert index.catch_up().updated == (way == "catch_up")
    assert (set(runs), index.info().deferred, index.verify().ok) == ({"text"}, 0, True)
    assert abs(index.descriptor("coins.png") - before).max() > 1e-3
    assert_allclose(index.descriptor("coins.png"), fresh.descriptor("coins.png"), atol=2e-4)


def test_a_caption_can_be_taken_away_from_a_picture_in_memory(empty):
    empty.add([Record("a", noise(0), "cat"), Record("b", noise(0))])
    empty.update("a", caption="")
    assert_allclose(empty.descriptor("a"), empty.descriptor("b"))


def test_an_index_without_regions_gains_them_from_an_upgrade(
    command, pooling_under_captions, index, archive, presets, tmp_path
):
    (old := tgir.Index.create(tmp_path / "old", pooling_under_captions)).add(archive.read())
    assert {hit.box for hit in old.search(text="cat")} == {None}
    assert command("upgrade", old.path, tmp_path / "new", "--preset", presets.default).status == 0
    hits = tgir.Index.open(tmp_path / "new").search(text="cat")
    assert all(hit.box for hit in hits)
    assert hits == index.search(text="cat")


def test_a_model_that_was_exported_without_its_head_is_refused(presets, tiny_folder, tmp_path):
    models = shutil.copytree(tiny_folder, tmp_path / "models")
    (models / "tiny-siglip/head.onnx").unlink()
    with pytest.raises(tgir.InputError, match="Run `tgir export` again"):
        tgir.Index.create(tmp_path / "index", presets.default, models=models)
