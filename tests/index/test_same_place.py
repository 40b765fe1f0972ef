"""The verdict `same`, with the real networks on real street views."""

import shutil

import numpy as np
import pytest

import tgir
from tgir.search.verification import backgrounds

pytestmark = pytest.mark.usefixtures("remembered_networks")

VIEWS = "707612f-a", "707612f-b"
# Each pair was taken kilometres apart, and has over 30 matches that fit one affine map.
LOOK_ALIKES = [("704528f-b", "714700f-b"), ("710724f-a", "710485f-b"), ("707267f-a", "719970f-b")]
STREETS = [*VIEWS, *(name for pair in LOOK_ALIKES for name in pair)]


def streets(shared, names):
    return [tgir.Record(name, shared / f"oldnyc/images/{name}.jpg") for name in names]


def same_pairs(index, names):
    return {(name, hit.id) for name in names for hit in index.search(id=name, at_least="same")}


@pytest.mark.parametrize("look_alikes", LOOK_ALIKES)
def test_a_gallery_of_five_tells_one_place_from_look_alikes(shared, tmp_path, look_alikes):
    names = [*VIEWS, *look_alikes, "702126f-a"]
    with tgir.Index.create(tmp_path / "x") as index:
        index.add(streets(shared, names))
        assert same_pairs(index, names) == {VIEWS, VIEWS[::-1]}


def test_search_holds_and_align_agree(shared, tmp_path):
    with tgir.Index.create(tmp_path / "x") as index:
        index.add(streets(shared, STREETS))
        aligned = {(a, b) for a in STREETS for b in STREETS if a != b and index.align(a, b)}
        assert aligned == same_pairs(index, STREETS) == {VIEWS, VIEWS[::-1]}
        (unverified, *_) = index.search(id=VIEWS[0], rerank=False)
        assert (unverified.match, "not verified" in unverified.why) == ("likely", True)

        index.remove([VIEWS[0], LOOK_ALIKES[0][0]])
        view, look_alike = streets(shared, [VIEWS[0], LOOK_ALIKES[0][0]])
        assert index.holds(view.image).answer == "same view"
        assert index.holds(look_alike.image).answer == "no"


def test_an_upgrade_derives_the_backgrounds_so_that_no_query_does(
    shared, tmp_path, command, runs, monkeypatch
):
    with tgir.Index.create(
        tmp_path / "x", tgir.load_preset("default", {"upright": "off"})
    ) as index:
        index.add(streets(shared, STREETS))
    shutil.rmtree(tmp_path / "x/derived", ignore_errors=True)
    runs.clear()
    assert command("upgrade", tmp_path / "x").status == 0
    monkeypatch.delattr(backgrounds, "_strengths")
    with tgir.Index.open(tmp_path / "x") as index:
        assert same_pairs(index, STREETS) == {VIEWS, VIEWS[::-1]}
    assert not runs


def test_a_picture_that_comes_later_gets_a_background_among_all(shared, tmp_path):
    def measured(index):
        gallery = index._parts.searcher.galleries.latest()
        return gallery.slots.gather(backgrounds.BACKGROUNDS, np.arange(len(index)))

    settings = tgir.Settings(small_gallery=0)
    with tgir.Index.create(tmp_path / "x", settings=settings) as index:
        index.add(streets(shared, STREETS[:-1]))
        before = measured(index)
        index.add(streets(shared, STREETS[-1:]))
        with index.settings.applied():
            after = measured(index)
        index.refit(afresh=True)
        assert after[:-1].tolist() == before.tolist()
        assert after[-1] == pytest.approx(measured(index)[-1], abs=0.1)
        assert after[-1] > 0.4


def test_a_region_is_placed_exactly_in_a_stained_reprint(shared, tmp_path):
    with tgir.Index.create(tmp_path / "x") as index:
        index.add(tgir.Record(name, shared / f"tulsa/images/{name}.jpg") for name in ("42", "69"))
        (hit,) = index.search(id="69", box=(20, 160, 400, 410))
        whole = np.reshape(index.align("69", "42"), (2, 3))
    assert hit.box == pytest.approx([*whole @ (20, 160, 1), *whole @ (400, 410, 1)], abs=4)
