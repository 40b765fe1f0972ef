"""Pruning, stored failures, and corrected captions."""

import json
import os
import shutil

import pytest
from numpy.testing import assert_allclose
from PIL import Image

import tgir
from support.pictures import noise, photo
from tgir import Record


def test_only_prune_removes(command, index, archive):
    index.add([Record("in memory", noise(0)), Record("lone", archive.captions.parent / "x")])
    (archive.images / "coins.png").unlink()
    result = command("index", archive.images, index.path)
    assert (len(index), "--prune removes them: coins.png" in result.err) == (8, True)
    result = command("index", archive.images, index.path, "--prune", "--json")
    assert (result.status, json.loads(result.out)["removed"]) == (0, 1)
    assert (len(index), "coins.png" in index) == (7, False)
    with pytest.raises(tgir.InputError, match="whole folder"):
        index.add(archive.read()[:2], prune=True)


@pytest.mark.parametrize("left", [None, [], ["Thumbs.db"], ["placeholder.png"]])
def test_an_unmounted_or_empty_folder_empties_nothing(command, index, archive, left):
    shutil.rmtree(archive.images)
    if left is not None:
        archive.images.mkdir()
        for name in left:
            photo("coins.png").save(archive.images / name, "PNG")
    assert command("index", archive.images, index.path, "--prune").status == 1
    assert len(index) == 7


def test_prune_spares_subfolders_that_may_be_unmounted(empty, archive, tmp_path):
    for name in ("mount/a", "deleted", "../disk"):
        (archive.images / name).mkdir(parents=True)
        shutil.copy(archive.images / "coins.png", archive.images / name)
    (archive.images / "link").symlink_to(archive.images.parent / "disk")
    assert empty.add(tgir.read_collection(archive.images)).added == 10
    for name in ("mount/a", "deleted", "../disk"):
        shutil.rmtree(archive.images / name)
    report = empty.add(tgir.read_collection(archive.images), prune=True)
    assert (report.removed, report.missing) == (1, ["link/coins.png", "mount/a/coins.png"])


def test_prune_keeps_a_file_whose_accents_were_composed(empty, archive):
    decomposed = (archive.images / "coins.png").rename(archive.images / "e\u0301.png")
    empty.add(archive.read())
    decomposed.rename(archive.images / "\xe9.png")
    assert empty.add(archive.read(), prune=True) == tgir.Report(updated=1, unchanged=6)


def test_prune_drops_lost_pages_unless_the_file_is_damaged(empty, archive):
    path, (first, *rest) = archive.images / "a.tif", [Image.fromarray(noise(n)) for n in range(3)]
    first.save(path, save_all=True, append_images=rest)
    empty.add(archive.read())
    path.write_bytes(b"")
    assert empty.add(archive.read(), prune=True).missing == ["a.tif#2", "a.tif#3"]
    first.save(path, save_all=True, append_images=rest[:1])
    assert empty.add(archive.read(), prune=True).removed == 1
    assert "a.tif#2" in empty


def test_failures_are_shown_until_they_are_dealt_with(command, empty, archive):
    whole = (archive.images / "rocket.jpg").read_bytes()
    bad = {
        "cut.jpg": (whole[:2000], "truncated"),
        "error.jpg": (b"\n<!DOCTYPE html><title>404</title>", "web page"),
        os.fsdecode(b"caf\xe9 [b].JPG"): (b"", "empty"),
    }
    for name, (content, _) in bad.items():
        (archive.images / name).write_bytes(content)
    assert command("index", archive.images, empty.path).status == 3
    shown = command("info", empty.path).out.splitlines()
    for name, (_, reason) in bad.items():
        assert any(name.replace("\udce9", "%E9") in line and reason in line for line in shown)

    (archive.images / "cut.jpg").write_bytes(whole)
    (archive.images / "error.jpg").unlink()
    command("index", archive.images, empty.path)
    failed = json.loads(command("info", empty.path, "--json").out)["failed"]
    assert [failure["id"] for failure in failed] == ["caf%E9 [b].JPG"]
    assert empty.remove("caf%E9 [b].JPG") == 0
    assert empty.info().failed == []


def test_awkward_names_are_indexed_and_found(command, empty, tmp_path):
    names = ["a b.PNG", 'it\'s "q".png', "[red]x[:]*.Png", "e\u0301.png", os.fsdecode(b"\xff.png")]
    (folder := tmp_path / os.fsdecode(b"sc\xe4ns")).mkdir()
    for seed, name in enumerate(names):
        Image.fromarray(noise(seed)).save(folder / name, "PNG")
    assert command("index", folder, empty.path).status == 0
    for seed, name in enumerate(names):
        assert empty.picture(name).image.tobytes() == noise(seed).tobytes()
        assert len(json.loads(command("search", empty.path, "--id", name, "--json").out)) == 4
    assert command("info", empty.path).status == command("verify", empty.path).status == 0


def test_the_limit_on_pixels_is_an_option(command, empty, archive, monkeypatch):
    monkeypatch.setenv("TGIR_MAX_MEGAPIXELS", "")
    result = command("index", archive.images, empty.path, "--max-megapixels", "0.05")
    assert (result.status, "0.05 megapixels" in result.err, len(empty)) == (3, True, 2)


def test_a_deferred_caption_is_searched_at_once_and_guides_later(
    command, index, archive, runs, presets, tmp_path
):
    archive.captions.write_text(archive.captions.read_text().replace("Coins", "Brick wall Z17"))
    before, line = index.descriptor("coins.png"), (archive.images, index.path)
    runs.clear()
    assert command("index", *line, "--captions", archive.captions, "--defer-captions").status == 0
    assert (runs, index.info().deferred) == ({}, 1)
    assert index.search(text="Z17")[0].id == "coins.png"
    assert_allclose(index.descriptor("coins.png"), before)

    assert command("index", *line).status == 0
    fresh = tgir.Index.create(tmp_path / "fresh", presets.default)
    fresh.add(archive.read())
    assert index.info().deferred == 0
    assert abs(fresh.descriptor("coins.png") - before).max() > 1e-3
    assert_allclose(index.descriptor("coins.png"), fresh.descriptor("coins.png"), atol=2e-4)


def test_catching_up_names_the_pictures_that_it_lacks(pooling_under_captions, tmp_path):
    empty = tgir.Index.create(tmp_path / "index", pooling_under_captions)
    empty.add([Record("a", noise(0), "cat")])
    empty.update("a", caption="cup", defer=True)
    assert [failure.id for failure in empty.catch_up().failed] == ["a"]
    assert empty.add([Record("a", noise(0))]).updated == 1
    assert not empty.get("a").deferred


def test_a_correction_that_cannot_change_the_heatmap_runs_no_network(index, archive, runs):
    shutil.rmtree(archive.images)
    runs.clear()
    index.update("rocket.jpg", caption="ROCKET launch, 1969.")
    assert (runs, index.get("rocket.jpg").deferred) == ({}, False)


def test_a_new_caption_runs_only_the_networks_that_it_needs(
    pooling_under_captions, archive, tmp_path, runs
):
    recipe = tgir.load_preset(pooling_under_captions, {"localiser.sharpener": "off"})
    changed, fresh = (tgir.Index.create(tmp_path / name, recipe) for name in "ab")
    changed.add([Record("x", archive.images / "coins.png", "cat")])
    runs.clear()
    changed.update("x", caption="cup")
    assert runs["image"] == 1
    fresh.add([Record("x", archive.images / "coins.png", "cup")])
    assert runs["image"] == 3
    ours, theirs = (index._parts.searcher.galleries.latest().snapshot for index in (changed, fresh))
    assert set(ours.column_names) == set(theirs.column_names)
    for name in ours.column_names:
        assert (ours.read(name) == theirs.read(name)).all()
