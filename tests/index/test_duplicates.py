import csv
import json

import numpy as np
import pytest
from PIL import Image, ImageOps

import tgir
from support.pictures import noise, photo
from tgir import Record
from tgir.evaluate.alterations import ALTERATIONS, resaved
from tgir.evaluate.trials import overlap
from tgir.search.duplicates import NEIGHBOURS, candidate_pairs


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


def test_few_pairs_are_compared(empty):
    assert empty.duplicates() == []
    empty.add([Record("one", noise(0))])
    assert empty.duplicates() == []
    empty.add(Record(str(n), noise(n)) for n in range(150))
    assert len(
        candidate_pairs(empty._parts.searcher.galleries.latest(), np.arange(len(empty)))
    ) <= 3 * NEIGHBOURS * len(empty)
    assert [[member.id for member in group] for group in empty.duplicates()] == [["one", "0"]]


def test_many_copies_of_one_picture_are_one_group(empty):
    pictures = [photo("coins.png").resize((120 + n, 100 + n)) for n in range(40)]
    empty.add(Record(str(n), picture) for n, picture in enumerate(pictures))
    (group,) = empty.duplicates()
    assert (group[0].id, len(group)) == ("39", 40)


def test_an_index_without_cells_says_what_to_build(presets, tmp_path):
    with pytest.raises(tgir.InputError, match="cells=on"):
        tgir.Index.create(tmp_path / "a", presets.fast).duplicates()
    recipe = tgir.load_preset(presets.fast, {"cells": "on", "find_frame": "on"})
    with tgir.Index.create(tmp_path / "b", recipe) as index:
        index.add(Record(name, photo("coins.png")) for name in "ab")
        assert len(index.duplicates()) == 1
