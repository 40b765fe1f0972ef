import json
import shutil
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image

import tgir
from support.pictures import noise
from tgir.cli.progress_bars import _status


def test_index_reports_and_goes_on_past_bad_files(command, archive, presets, tmp_path):
    (archive.images / "bad.jpg").touch()
    (archive.images / "rocket.jpg").unlink()
    build = ("index", archive.images, tmp_path / "x.tgir", "--captions", archive.captions)
    first = command(*build, "--preset", presets.default)
    assert first.status == 3
    assert first.out.startswith("6 added, 0 updated, 0 unchanged, 1 failed")
    assert "rows without a file (1): rocket.jpg (line 8)" in first.err
    assert "Failed: bad.jpg" in first.err

    (archive.images / "bad.jpg").unlink()
    second = command(*build, "--json")
    assert (second.status, json.loads(second.out)["unchanged"]) == (0, 6)
    assert "another recipe" in command(*build, "--preset", presets.fast).err


def test_index_follows_a_moved_folder_when_told(command, index, archive, tmp_path):
    moved = shutil.move(archive.images, tmp_path / "moved")
    assert command("index", moved, index.path).status == 1
    assert "7 unchanged" in command("index", moved, index.path, "--moved-from", archive.images).out


def test_search_json_is_the_list_of_hits(command, index):
    filters = ("--where", "year=1938", "--where", "Year=2015")
    result = command(
        "search", index.path, "--id", "coins.png", "--box", "0,0,90,90", *filters, "--json"
    )
    hits = index.search(id="coins.png", box=(0, 0, 90, 90), where={"year": [1938, 2015]})
    assert len(hits) == 3
    assert json.loads(result.out) == json.loads(json.dumps([asdict(hit) for hit in hits]))


def test_captions_stay_text(command, empty):
    caption = "[bold]x[/red] :cat: \x1b[2J two\nlines " + "long " * 40
    empty.add([tgir.Record("[a]", noise(0), caption)])
    header, row = command("search", empty.path, "--text=cat", "--using=catalogue").out.splitlines()
    assert header.split() == ["#", "score", "match", "id", "caption"]
    assert r"[a]  [bold]x[/red] :cat: \x1b[2J two lines" in row
    assert "'[/x]'" in command("search", empty.path, "--id", "[/x]").err


def test_a_sheet_shows_the_hits_and_survives_a_lost_original(command, index, archive, tmp_path):
    def colourful_pixels():
        arguments = ("--image", archive.images / "coins.png", "--sheet", tmp_path / "new/s.png")
        assert command("search", index.path, *arguments).status == 0
        return (np.asarray(Image.open(tmp_path / "new/s.png").convert("HSV"))[..., 1] > 80).sum()

    whole = colourful_pixels()
    (archive.images / "coffee.png").unlink()
    assert colourful_pixels() < whole - 20_000


def test_locate_rings_the_peak(command, archive, presets, tmp_path):
    image, out = archive.images / "camera.png", tmp_path / "where.png"
    result = command("locate", image, "man", "--out", out, "--preset", presets.default, "--json")
    assert Image.open(out).size == Image.open(image).size
    ring = np.argwhere((np.asarray(Image.open(out)) == 255).all(2))[:, ::-1]
    assert np.abs(ring.mean(0) - json.loads(result.out)["peak"]).max() < 6


def test_a_picture_is_never_overwritten_by_its_overlay(command, archive):
    image = archive.images / "camera.png"
    before = image.read_bytes()
    assert command("locate", image, "man", "--out", image).status == 1
    assert image.read_bytes() == before


def test_remove_and_info(command, index, archive):
    assert command("remove", index.path, "coins.png", "brick.png").out.startswith("2 removed")
    facts = json.loads(command("info", index.path, "--json").out)
    assert (facts["images"], facts["captioned"], facts["format"]) == (5, 5, 4)
    assert facts["roots"] == [str(archive.images)]
    assert "tiny-siglip" in command("info", index.path).out


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("search nowhere --text cat", 1, "no index at nowhere"),
        ("search {} --image nowhere.jpg", 1, "Cannot read nowhere.jpg"),
        ("search {} --text cat --device cuda:99", 1, "Cannot run on cuda:99"),
        ("search {} --text cat --sheet {}/index.sqlite/a.png", 1, "index.sqlite"),
        ("index nowhere {}", 1, "not a folder"),
        ("remove {} typo", 1, "no record"),
        ("search {}", 2, "give --image"),
        ("search {} --id a --box 1,2", 2, "four numbers"),
        ("search {} --where year", 2, "FIELD=VALUE"),
        ("search {} --text cat -k 0", 2, "-k"),
        ("search {} --text cat --sheet out.doc", 2, "must end in"),
    ],
)
def test_errors_are_one_message(command, index, arguments, status, message):
    index.refit()  # or a slow machine would log its progress too
    result = command(*(word.replace("{}", str(index.path)) for word in arguments.split()))
    assert (result.status, result.out) == (status, "")
    assert message in result.err
    error = result.err.removeprefix("Networks run on cpu.\n")
    assert status == 2 or len(error.splitlines()) == 1


def test_progress_gives_rate_and_time_left():
    status = _status(tgir.Progress("Indexing", 1000, 10_000), 2.5)
    assert status == "1,000 of 10,000, 2.5 images/s, 1:00:00 left"
