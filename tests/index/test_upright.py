"""Scans that lie sideways or upside down, with the real networks on real photographs."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import tgir
from support.pictures import photo, side_by_side
from tgir.describe.columns import LOCAL_DESCRIPTORS, THUMBNAIL, TURN
from tgir.index.columns import unions
from tgir.pictures.boxes import overlap
from tgir.store.rows import Word

pytestmark = pytest.mark.usefixtures("remembered_networks")

# How far each scan has been turned anticlockwise.
LYING = {"camera.png": 1, "astronaut.png": 3, "rocket.jpg": 2, "coffee.png": 0}
AS_THEY_LIE = tgir.load_preset("default", {"upright": "off"})


def turned(image, quarters):
    return image.rotate(90 * quarters, expand=True)


def turned_box(box, size, quarters):
    (x0, y0, x1, y1), (width, height) = box, size
    once = y0, width - x1, y1, width - x0
    return turned_box(once, (height, width), quarters - 1) if quarters else box


def row(index, name):
    with index._parts.store.reading() as reader:
        return reader.stored_row(reader.require_key(name))


def assert_same_rows(index, other):
    for name in index.ids():
        ours, theirs = row(index, name), row(other, name)
        assert ours.keys() == theirs.keys()
        for column in ours.keys() - {"_record"}:
            np.testing.assert_array_equal(ours[column], theirs[column], f"{name} {column}")


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans")
    for name, quarters in LYING.items():
        turned(photo(name), quarters).save(folder / name, "PNG")
    return [tgir.Record(name, folder / name) for name in LYING]


@pytest.fixture(scope="module")
def lying(scans, tmp_path_factory):
    with tgir.Index.create(tmp_path_factory.mktemp("lying")) as index:
        index.add(scans)
        yield index


@pytest.fixture(scope="module")
def unturned(scans, tmp_path_factory):
    """The same scans, described as they lie, as the indexes of earlier releases are."""
    with tgir.Index.create(tmp_path_factory.mktemp("unturned"), AS_THEY_LIE) as index:
        index.add(scans)
        yield index


@pytest.mark.parametrize("name", LYING)
def test_a_scan_is_described_upright_and_laid_out_as_it_lies(lying, unturned, tmp_path, name):
    with tgir.Index.create(tmp_path, AS_THEY_LIE) as upright:
        upright.add([tgir.Record(name, photo(name))])
        ours, theirs, quarters = row(lying, name), row(upright, name), LYING[name]
    assert ours[TURN].tolist() == [-quarters % 4]
    assert np.float32(ours["dinov2_class"]) @ theirs["dinov2_class"] > 0.99
    differing = ours[LOCAL_DESCRIPTORS] ^ np.rot90(theirs[LOCAL_DESCRIPTORS], quarters)
    assert np.unpackbits(differing).mean() < 0.06
    np.testing.assert_array_equal(ours[THUMBNAIL], row(unturned, name)[THUMBNAIL])


def test_only_a_picture_that_looks_turned_costs_more(scans, tmp_path, runs):
    with tgir.Index.create(tmp_path) as index:
        index.add([scans[-1], tgir.Record("blank", np.full((300, 200), 255, np.uint8))])
        assert runs["image"] == 2 * 2
        index.add([scans[0]])
        assert runs["image"] == 2 * 2 + 4 * 2


def test_a_sideways_query_is_described_once_in_each_turn(lying, runs):
    lying.search(image=turned(photo("astronaut.png"), 1))
    assert runs["image"] == 4 * 2


def test_a_row_does_not_depend_on_its_batch(lying, scans, tmp_path, monkeypatch):
    monkeypatch.setattr("tgir.runtimes.device.Cpu.batch_of", lambda *_: 3)
    monkeypatch.setattr("tgir.runtimes.device.Cpu.share_out", lambda _, n, __, go: [go(slice(n))])
    with tgir.Index.create(tmp_path) as index:
        index.add(reversed(scans))
        assert_same_rows(index, lying)


def test_an_edited_caption_guides_the_upright_picture(scans, tmp_path):
    captioned = replace(scans[0], caption="A man with a camera")
    with tgir.Index.create(tmp_path / "a") as edited, tgir.Index.create(tmp_path / "b") as fresh:
        edited.add([scans[0]])
        edited.update(captioned.id, caption=captioned.caption)
        fresh.add([captioned])
        assert_same_rows(edited, fresh)


@pytest.mark.parametrize("quarters", [0, 1])
def test_a_file_finds_a_sideways_scan_in_any_index(lying, unturned, quarters):
    for index in (lying, unturned):
        hit = index.search(image=turned(photo("camera.png"), quarters))[0]
        assert (hit.id, hit.match) == ("camera.png", "copy")


def test_a_sideways_file_is_described_as_its_record_is(lying, scans):
    (hit,) = lying.search(image=scans[0].image, k=1, rerank=False)
    assert (hit.id, hit.score) == (scans[0].id, pytest.approx(1, abs=0.01))


@pytest.mark.parametrize("name", ["astronaut.png", "rocket.jpg"])
def test_a_part_is_placed_in_the_scans_own_pixels(lying, name):
    whole, part = photo(name), (150, 100, 500, 420)
    hit = lying.search(image=whole.crop(part))[0]
    assert (hit.id, hit.match, hit.alterations) == (name, "copy", ("turned",))
    assert overlap(hit.box, turned_box(part, whole.size, LYING[name])) > 0.9


def test_scans_that_lie_on_opposite_sides_are_aligned(tmp_path):
    whole, part = photo("astronaut.png"), (100, 20, 400, 300)
    scans = {"part": turned(whole.crop(part), 1), "whole": turned(whole, 3)}
    with tgir.Index.create(tmp_path) as index:
        index.add(tgir.Record(name, scan) for name, scan in scans.items())
        affine = np.reshape(index.align("part", "whole"), (2, 3))
    *_, x1, y1 = turned_box(part, whole.size, 3)
    assert affine @ [0, 0, 1] == pytest.approx([x1, y1], abs=5)


def test_words_and_boxes_point_into_a_sideways_record(tmp_path):
    both = side_by_side(photo("astronaut.png"), photo("camera.png"))
    turned(both, 1).save(tmp_path / "sideways.png")
    both.save(tmp_path / "upright.png")
    with tgir.Index.create(tmp_path / "x") as index:
        index.add(tgir.Record(n, tmp_path / f"{n}.png") for n in ("sideways", "upright"))
        ours, theirs = (index.locate("a tripod", id=name) for name in ("sideways", "upright"))
        assert np.abs(ours.heatmap.grid - np.rot90(theirs.heatmap.grid)).mean() < 0.02
        assert overlap(ours.focus, turned_box(theirs.focus, both.size, 1)) > 0.8
        right = 0.55 * both.width, 0, both.width, both.height
        (hit,) = index.search(id="sideways", box=turned_box(right, both.size, 1))
        assert overlap(hit.box, right) > 0.9
        assert hit.alterations == ("turned",)
        (hit,) = index.search(id="sideways", text="a tripod")
        assert overlap(hit.box, theirs.focus) > 0.6


def test_an_upgrade_describes_only_the_turned_pictures_again(lying, unturned, tmp_path, runs):
    for old, wanted, passes in ((unturned, lying, 4), (lying, unturned, 1)):
        runs.clear()
        report = old.upgrade(path := tmp_path / str(passes), wanted.recipe)
        assert (report.added, report.failed, runs["image"]) == (4, [], 3 * passes * 2)
        assert_same_rows(tgir.Index.open(path), wanted)
        assert old.upgrade(path, wanted.recipe).unchanged == 4


def test_an_upgrade_that_adds_a_part_makes_it_upright(lying, unturned, scans, tmp_path):
    wanted = tgir.load_preset("default", {"siglip_gem.p": 2})
    with tgir.Index.create(tmp_path / "fresh", wanted) as fresh:
        fresh.add(scans)
        for name, old in {"lying": lying, "unturned": unturned}.items():
            old.upgrade(tmp_path / name, wanted)
            assert_same_rows(tgir.Index.open(tmp_path / name), fresh)


def test_an_upgrade_keeps_a_turned_pictures_lettering(unturned, tmp_path):
    words = (Word("Kodak", (1, 2, 30, 40), 0),)
    with tgir.Index.open(shutil.copytree(unturned.path, tmp_path / "old")) as old:
        with old._parts.store.writing() as writer:
            writer.amend([replace(writer.record("camera.png"), lettering=words)])
        old.upgrade(tmp_path / "new")
    assert tgir.Index.open(tmp_path / "new").get("camera.png").lettered_lines == ["Kodak"]


def test_an_upgrade_without_originals_keeps_every_record(tmp_path):
    with tgir.Index.create(tmp_path / "old", AS_THEY_LIE) as old:
        old.add([tgir.Record("camera", turned(photo("camera.png"), 1))])
        assert [each.id for each in old.upgrade(tmp_path / "new").failed] == ["camera"]
    assert tgir.Index.open(tmp_path / "new").search(image=photo("camera.png"))[0].match == "copy"


def test_an_earlier_index_still_opens_with_its_preset_and_keeps_its_recipe(tmp_path, runs):
    wanted = tgir.load_preset("default", {"diffusion.alpha": 0.8})
    with tgir.Index.create(tmp_path, wanted) as index, index._parts.store.writing() as writer:
        stored = index.recipe.model_dump(mode="json", exclude={"upright"})
        writer.set_recipe(json.dumps(stored))
    with tgir.Index.open_or_create(tmp_path, wanted) as index:
        index.adopt_ranking()
        assert (index.recipe.upright, runs) == (False, {})


def test_uprighting_is_fixed_for_an_index(lying, unturned):
    with pytest.raises(tgir.InputError, match="upright decides what is stored"):
        tgir.Index.open(lying.path, ranking={"upright": "off"})
    with pytest.raises(tgir.InputError, match="another recipe"):
        tgir.Index.open_or_create(unturned.path, lying.recipe)


def test_other_networks_describe_pictures_as_they_lie(presets, tmp_path):
    wanted = tgir.load_preset(presets.default, {"upright": "on"})
    assert (wanted.upright, tgir.Index.create(tmp_path, wanted).recipe.upright) == (True, False)


def test_a_sweep_stores_what_the_probe_reads(lying, tmp_path):
    recipe = tgir.load_preset(lying.recipe, {"siglip_embedding.weight": 0})
    (union, _), (other, _) = unions([recipe, recipe.model_copy(update={"upright": False})])
    assert tgir.Index.create(tmp_path, union).recipe.upright
    assert (len(union.parts), len(other.parts)) == (3, 2)
