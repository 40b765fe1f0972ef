"""Changing the ranking of an index, and building another recipe's index from it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import tgir
from support.pictures import noise, photo
from tgir import Record
from tgir.presets import preset_names
from tgir.recipe import Versions
from tgir.search.gallery.derivations import derivation_key
from tgir.search.pipeline import derivations_of

QUERIES = [{"id": "coins.png"}, {"text": "the cat"}, {"image": photo("coffee.png"), "text": "cup"}]


def built(path, recipe, records):
    (index := tgir.Index.create(path, recipe)).add(records)
    return index


def columns(index):
    snapshot = index._parts.searcher.galleries.latest().snapshot
    order = np.argsort(index.ids())
    return {name: snapshot.read(name, order).tolist() for name in snapshot.column_names}


@pytest.mark.parametrize(
    "changes",
    [
        {"diffusion.alpha": 0.5},
        {"text.keyword_weight": 2},
        {"diffusion": "walk", "expansion": "on"},
        {"whitening": "gentle", "siglip_gem.weight": 0, "turns": "off"},
        {"grounding.shared": 1, "cells.rivals": 1, "localiser.focus_threshold": 0},
    ],
)
def test_a_changed_ranking_is_that_of_an_index_built_with_it(
    index, archive, presets, tmp_path, runs, changes
):
    before = index.search_many(QUERIES)
    other = built(tmp_path / "other", tgir.load_preset(presets.default, changes), archive.read())
    runs.clear()
    changed = tgir.Index.open(index.path, ranking=changes)
    assert (changed.search(id="coins.png"), runs) == (other.search(id="coins.png"), {})
    assert changed.search_many(QUERIES) == other.search_many(QUERIES) != before
    assert tgir.Index.open(index.path).search_many(QUERIES) == before


@pytest.mark.parametrize(
    "key", ["siglip_gem.beta=1", "cells=off", "find_frame=false", "localiser.blur=2"]
)
def test_what_is_stored_cannot_be_changed_so(command, index, key):
    for line in (("search", index.path, "--id", "coins.png"), ("upgrade", index.path)):
        result = command(*line, "--set", key)
        assert (result.status, "tgir upgrade INDEX NEW" in result.err) == (1, True)


def test_a_later_frame_finders_index_is_refused(presets):
    settings = tgir.load_preset(presets.default).model_dump() | {"versions": {"frame_finder": 3}}
    with pytest.raises(tgir.InputError, match="frame_finder"):
        tgir.Recipe.parse(settings, "a later release")


def test_a_presets_ranking_is_adopted_in_place(command, index, archive, presets, tmp_path, runs):
    stale = tgir.load_preset(
        presets.default, {"whitening": "gentle", "diffusion": "off", "cells.rivals": 2}
    )
    old = built(tmp_path / "old", stale, archive.read())
    before = old.search(id="coins.png")
    runs.clear()
    result = command("upgrade", old.path, "--preset", presets.default)
    assert (result.out, result.err) == (
        "The ranking has changed: whitening, cells, diffusion.\n",
        "",
    )
    upgraded = tgir.Index.open(old.path)
    assert (upgraded.recipe, upgraded.verify().ok, runs) == (index.recipe, True, {})
    assert upgraded.search(id="coins.png") == index.search(id="coins.png") != before
    assert old.search(id="coins.png") == before
    assert "diffusion" in command("upgrade", old.path, "--set", "diffusion.alpha=0.5").out


def test_a_released_index_adopts_todays_ranking(command, tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "store" / "format_1", tmp_path / "old")
    result = command("upgrade", old)
    assert (result.status, "also stores other vectors" in result.err) == (0, True)
    index = tgir.Index.open(old)
    assert index.recipe.whitening == tgir.load_preset("default").whitening
    assert [hit.id for hit in index.search(id="cat")] == ["cat, mirrored", "coffee"]


def test_matching_columns_are_copied_with_no_network_or_original(
    index, archive, presets, tmp_path, runs
):
    index.add([Record("from memory", noise(0), "Noise")])
    index.update("coins.png", caption="Medals", metadata={"access": "closed"}, defer=True)
    index.remove("brick.png")
    archive.images.rename(away := tmp_path / "away")
    runs.clear()
    recipe = tgir.load_preset(presets.default, {"cells": "off", "whitening": "gentle"})
    assert (index.upgrade(tmp_path / "new", recipe).added, runs) == (7, {})
    new = tgir.Index.open(tmp_path / "new")
    assert (new.records(), new.verify().ok) == (index.records(), True)
    assert columns(new).items() < columns(index).items()
    away.rename(archive.images)
    assert new.add(archive.read()).withdrawn == ["brick.png"]


@pytest.mark.parametrize(
    "lack",
    [
        {"cells": "off"},
        {"beta": 0},
        {"regions": "off", "siglip_gem.beta": 2},
        {"find_frame": "false"},
    ],
)
def test_only_what_is_lacking_is_described(index, archive, presets, tmp_path, runs, lack):
    old = built(tmp_path / "old", tgir.load_preset(presets.default, lack), archive.read())
    photo("moon.png").save(archive.images / "brick.png")
    runs.clear()
    report = old.upgrade(tmp_path / "new", presets.default)
    assert (report.added, report.failed) == (7, [])
    assert (runs["image"] < 14) == ("find_frame" not in lack)
    index.add(archive.read())
    assert columns(new := tgir.Index.open(tmp_path / "new")) == columns(index)
    assert new.records() == index.records()


def test_an_upgrade_resumes_and_takes_in_changes(command, archive, presets, tmp_path):
    old, path = built(tmp_path / "old", presets.fast, archive.read()), tmp_path / "new"
    (archive.images / "rocket.jpg").rename(tmp_path / "away")
    first = command("upgrade", old.path, path, "--preset", presets.default)
    assert (first.status, "6 added" in first.out, "rocket.jpg" in first.err) == (3, True, True)
    (tmp_path / "away").rename(archive.images / "rocket.jpg")
    old.update("coins.png", metadata={"access": "closed"})
    old.remove("brick.png")
    second = command("upgrade", old.path, path, "--preset", presets.default)
    assert "1 added, 1 updated, 4 unchanged, 0 failed, 1 removed" in second.out
    new = tgir.Index.open(path)
    assert [(r.id, r.caption, r.metadata) for r in new.records()] == [
        (r.id, r.caption, r.metadata) for r in old.records()
    ]
    assert new.info().failed == []


def test_an_upgrade_overwrites_no_work(index, presets, tmp_path):
    index.upgrade(path := tmp_path / "new", presets.default)
    tgir.Index.open(path).update("coins.png", metadata={"access": "closed"})
    with pytest.raises(tgir.StoreError, match="records of its own"):
        index.upgrade(path, presets.default)
    with pytest.raises(tgir.InputError, match="this index"):
        index.upgrade(index.path, presets.default)
    assert tgir.Index.open(path).get("coins.png").metadata == {"access": "closed"}


@pytest.mark.parametrize("name", preset_names())
def test_a_preset_derives_the_same_once_it_has_been_stored(name):
    recipe = tgir.load_preset(name, {"diffusion": "on"} if name == "vgg16-guided" else {})
    stored = tgir.Recipe.model_validate_json(recipe.model_dump_json())
    assert len({derivation_key(each, derivations_of(each)) for each in (recipe, stored)}) == 1


def test_an_earlier_default_gets_verdicts_and_then_the_new_ranking(archive, tmp_path, runs):
    earlier = tgir.load_preset("default", {"verification": "off", "captions": "off"})
    with tgir.Index.create(
        tmp_path / "old", earlier.model_copy(update={"versions": Versions(frame_finder=1)})
    ) as old:
        old.add([tgir.Record(name, archive.images / "coins.png") for name in "ab"])
        assert [hit.match for hit in old.search(id="a")] == ["copy"]
        runs.clear()
        assert old.upgrade(tmp_path / "new").added == 2
        old.adopt_ranking()
        assert old.recipe == tgir.Index.open(tmp_path / "new").recipe
        assert (old.recipe.verification.place, old.recipe.versions.frame_finder) == (4, 1)
        assert not runs
