import csv
import json

import numpy as np
import pytest
from PIL import Image, ImageOps

import tgir
from support.pictures import noise, photo
from tgir import Record
from tgir.cataloguing.duplicates import groups, neighbours
from tgir.evaluate.alterations import ALTERATIONS, resaved
from tgir.pictures.boxes import overlap


def test_reprints_crops_and_rescans_are_grouped_and_other_views_are_not(tmp_path):
    coffee, cat, box = photo("coffee.png"), photo("chelsea.png"), (150, 40, 450, 280)
    askew = ALTERATIONS["sepia"](cat).rotate(2, Image.Resampling.BICUBIC, True, fillcolor="white")
    pictures = {
        "coffee crop": resaved(coffee.crop(box)),
        "coffee": coffee,
        "coffee negative": resaved(ALTERATIONS["negative"](coffee).rotate(90, expand=True)),
        "cat": cat,
        "cat mounted": resaved(ImageOps.expand(askew, 60, "white")),
        "cat reprint": resaved(ImageOps.mirror(ALTERATIONS["faded"](cat))),
        "motorcycle": photo("motorcycle_left.png"),
        "a step to the right": photo("motorcycle_right.png"),
        "blank": Image.new("RGB", (200, 150), "white"),
        "another blank": Image.new("RGB", (150, 200), "#eeeeee"),
    }
    with tgir.Index.create(tmp_path) as index:
        index.add(Record(name, picture) for name, picture in pictures.items())
        cats, coffees = index.duplicates()
    assert [member.kind for member in cats] == ["first", "copy", "copy"]
    assert (cats[0].id, {m.id for m in cats[1:]}) == ("cat", {"cat mounted", "cat reprint"})
    members = {member.id: member for member in coffees}
    kinds = {name: member.kind for name, member in members.items()}
    assert kinds == {"coffee": "first", "coffee crop": "crop", "coffee negative": "copy"}
    assert overlap(members["coffee crop"].box, box) > 0.9


def test_the_command_writes_a_table_and_a_sheet(index, archive, command, tmp_path, runs):
    assert "No duplicates" in command("duplicates", index.path).err
    photo("coins.png").reduce(3).save(small := archive.images / "small.png")
    index.add([Record("=small", small, "@SUM(A1)")])
    runs.clear()
    table, sheet = tmp_path / "out/groups.csv", tmp_path / "out/groups.png"
    result = command("duplicates", index.path, "--csv", table, "--sheet", sheet, "--json")
    ((first, copy),) = json.loads(result.out)
    assert (first["id"], copy["id"], copy["of"]) == ("coins.png", "=small", "coins.png")
    with table.open(encoding="utf-8-sig") as file:
        rows = [(row["group"], row["id"], row["caption"]) for row in csv.DictReader(file)]
    assert rows == [("1", "coins.png", "Coins"), ("1", "'=small", "'@SUM(A1)")]
    assert Image.open(sheet).width > 500
    assert not runs
    assert "=small" in command("duplicates", index.path).out
    assert "already exists" in command("duplicates", index.path, "--csv", archive.captions).err


@pytest.fixture
def compared(monkeypatch):
    """The pairs of positions that have been compared."""
    pairs, compare = [], groups.compared
    monkeypatch.setattr(
        groups, "compared", lambda snapshot, some: (pairs.extend(some), compare(snapshot, some))[1]
    )
    return pairs


def grouped(index, **options):
    return [[member.id for member in group] for group in index.duplicates(**options)]


@pytest.mark.parametrize("settings", [tgir.Settings(small_gallery=0)], indirect=True)
def test_few_pairs_are_compared_and_none_twice(empty, compared):
    assert empty.duplicates() == []
    empty.add([Record("one", noise(0))])
    assert empty.duplicates() == []
    empty.add(Record(str(n), noise(n)) for n in range(150))
    assert grouped(empty) == [["one", "0"]]
    assert len(empty) < len(compared) <= 3 * neighbours.NEIGHBOURS * len(empty)

    compared.clear()
    with tgir.Index.open(empty.path, settings=empty.settings) as again:
        assert (grouped(again), compared) == ([["one", "0"]], [])
    empty.add([Record("0", noise(7)), Record("new", noise(9))])
    empty.remove(["20"])
    assert grouped(empty) == [["0", "7"], ["9", "new"]]
    assert len(compared) < len(empty)


def test_a_hidden_copy_is_not_remembered_into_a_view(empty):
    access = {"a": "open", "b": "closed", "c": "open"}
    empty.add(Record(name, photo("coins.png"), "", {"access": a}) for name, a in access.items())
    assert grouped(empty) == [["a", "b", "c"]]
    assert grouped(empty.restricted({"access": "open"})) == [["a", "c"]]
    assert grouped(empty, where={"access": "closed"}) == []


@pytest.mark.parametrize("most_scanned", [neighbours.MOST_SCANNED_PAIRS, 0])
def test_updated_neighbours_are_those_of_a_fresh_scan(monkeypatch, most_scanned):
    monkeypatch.setattr(neighbours, "MOST_SCANNED_PAIRS", most_scanned)
    rng = np.random.default_rng(0)
    pool, rows = rng.integers(256, size=(60, 3, 32), dtype=np.uint8), np.empty(0, int)
    lists = np.empty((0, neighbours.NEIGHBOURS), int)
    for size in (1, 3, 40, 45, 44, 5):
        earlier, rows = rows, np.sort(rng.choice(60, size, replace=False))
        now = np.array([rows.tolist().index(n) if n in rows else -1 for n in earlier], int)
        lists = neighbours.updated(pool[rows, 0], pool[rows].view, lists, now)
        distances = np.bitwise_count(pool[rows, None, :1] ^ pool[rows]).sum(3).min(2).astype(int)
        for own, found in enumerate(lists):
            others = np.sort(np.delete(distances[own], own))[: neighbours.NEIGHBOURS]
            assert (found[: len(others)] >> 32).tolist() == others.tolist()
            assert (distances[own, found[: len(others)] & neighbours.ROW] == others).all()


def test_many_copies_of_one_picture_are_one_group(empty):
    pictures = [photo("coins.png").resize((120 + n, 100 + n)) for n in range(40)]
    empty.add(Record(str(n), picture) for n, picture in enumerate(pictures))
    (group,) = empty.duplicates()
    assert (group[0].id, len(group)) == ("39", 40)


@pytest.mark.parametrize(("files", "growth"), [(5, 0), (30, 0), (12, 1)])
def test_many_files_of_each_print_do_not_hide_that_they_are_one(empty, compared, files, growth):
    first = photo("coins.png")
    prints = first, ALTERATIONS["faded"](first.crop((8, 6, 378, 300))), ImageOps.mirror(first)
    empty.add(
        Record(f"{at} {n}", each.resize((240 + growth * n, 190 + growth * n)))
        for at, each in enumerate(prints)
        for n in range(files)
    )
    assert [len(group) for group in grouped(empty)] == [3 * files]
    compared.clear()
    assert ([len(group) for group in grouped(empty)], compared) == ([3 * files], [])
    empty.remove(["0 0", "1 0"])
    assert [len(group) for group in grouped(empty)] == [3 * files - 2]


def test_an_index_without_cells_says_what_to_build(presets, tmp_path):
    with pytest.raises(tgir.InputError, match="cells=on"):
        tgir.Index.create(tmp_path / "a", presets.fast).duplicates()
    recipe = tgir.load_preset(presets.fast, {"cells": "on", "find_frame": "on"})
    with tgir.Index.create(tmp_path / "b", recipe) as index:
        index.add(Record(name, photo("coins.png")) for name in "ab")
        assert len(index.duplicates()) == 1
