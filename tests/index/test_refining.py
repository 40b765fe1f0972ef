"""Examples, exclusions, pages and export."""

import csv
import io
import json

import pytest

import tgir
from support.pictures import noise, photo
from tgir import Record


def ids(hits):
    return [hit.id for hit in hits]


def test_examples_pull_and_push(index, archive):
    index.add(Record(f"{n}, again", archive.images / n) for n in ("coins.png", "rocket.jpg"))
    assert index.search(like="coins.png") == index.search(id="coins.png")
    both = ids(index.search(like=["coins.png", archive.images / "rocket.jpg"], k=9))
    assert (set(both[:3]), len(both)) == (
        {"coins.png, again", "rocket.jpg", "rocket.jpg, again"},
        8,
    )
    for query in ({"id": "camera.png"}, {"text": "wall"}, {"like": [photo("camera.png")]}):
        plain, pushed = (
            ids(index.search(**query, unlike=unlike, k=9)) for unlike in ([], ["coins.png"])
        )
        assert (pushed[-1], "coins.png" in pushed) == ("coins.png, again", False)
        assert len(pushed) == len(plain) - 1
    hits = index.search(text="coffee", like=["coins.png"], where={"year": [2011, 2015]})
    assert (hits[0].id, hits[0].match, len(hits)) == ("coffee.png", "named", 3)


def test_what_the_catalogue_names_can_be_excluded(index):
    hits = index.search(id="camera.png", without="cups, rocket", using=None)
    assert {"coffee.png", "rocket.jpg"}.isdisjoint(ids(hits))
    assert ids(index.search(text="a", without="coffee", using="catalogue")) == ["camera.png"]


@pytest.mark.parametrize(
    "refinement", [{"without": "zebra"}, {"unlike": ["39"]}, {"like": ["39"]}], ids=str
)
def test_a_refined_search_still_sorts_all_that_the_words_name(empty, monkeypatch, refinement):
    monkeypatch.setattr("tgir.search.parameters.MOST_LATE_HITS", 5)
    monkeypatch.setattr("tgir.search.parameters.FEEDBACK_POOL", 5)
    # Longer captions rank lower, so the first by `n` are the last by score.
    empty.add(Record(str(n), noise(n), "A cat" + " here" * (40 - n), {"n": n}) for n in range(40))
    hits = empty.search(text="cat", sort="n", k=4, using="catalogue", **refinement)
    assert ids(hits) == ["0", "1", "2", "3"]


@pytest.mark.parametrize(
    "refinement", [{"without": "zebra"}, {"unlike": ["other"]}, {"like": ["other"]}], ids=str
)
def test_a_refined_search_verifies_hits_beyond_the_short_list(tmp_path, refinement):
    index = tgir.Index.create(tmp_path, tgir.load_preset("default", {"cells.short_list": 2}))
    index.add(Record(name, photo("coins.png")) for name in "abcd")
    index.add([Record("other", photo("coffee.png"))])
    assert [hit.match for hit in index.search(id="a", k=3, **refinement)] == ["copy"] * 3


@pytest.mark.parametrize(
    "query",
    [
        {"id": "0"},
        {"image": noise(1)},
        {"text": "cat"},
        {"text": "cat", "sort": "-n"},
        {"where": {"n": tgir.Between(2, 5)}},
        {"like": ["1", "2"], "unlike": ["3"], "without": "cup"},
    ],
)
def test_pages_neither_repeat_nor_lose_a_hit(presets, tmp_path, query):
    index = tgir.Index.create(tmp_path, tgir.load_preset(presets.default, {"cells.short_list": 4}))
    index.add(
        Record(str(n), noise(n % 20), "A cat" * (n % 3 == 0), {"n": n % 7}) for n in range(40)
    )
    whole = ids(index.search(**query, k=99))
    paged = [
        name for start in range(0, 49, 7) for name in ids(index.search(**query, start=start, k=7))
    ]
    assert len(whole) > 14
    assert paged == whole


def test_the_command_takes_ids_files_and_exclusions(command, index, archive):
    file = archive.images / "rocket.jpg"
    options = "--like", "coins.png", "--like", file, "--unlike", "brick.png", "--without", "cat"
    found = json.loads(command("search", index.path, *options, "--json").out)
    hits = index.search(like=["coins.png", file], unlike=["brick.png"], without="cat")
    assert [hit["id"] for hit in found] == ids(hits)
    assert "Corrected 'rokcet' to 'Rocket'" in command("search", index.path, "--text", "rokcet").err
    assert "Corrected" not in command("search", index.path, "--text=rokcet", "--no-correct").err


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_exported_text_stays_text(command, index, tmp_path, separator):
    texts = ["=1+1", "a;=1+1", 'a;"@x', "a\n-1", "a\t+1", " =1", "Maße; 3"]
    index.update("coins.png", metadata={f"={n}": text for n, text in enumerate(texts)})
    arguments = (
        "search",
        index.path,
        "--text",
        "coins",
        "--at-least=named",
        "--csv",
        tmp_path / "hits.csv",
    )
    assert (command(*arguments).status, command(*arguments).status) == (0, 2)
    text = (tmp_path / "hits.csv").read_bytes().decode("utf-8-sig")
    rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    formulas = [c for row in rows for c in row if c.lstrip().startswith(("=", "+", "-", "@"))]
    assert all(cell.replace(".", "").lstrip("-").isdigit() for cell in formulas)  # a score
    if separator == ",":
        assert rows[1][:4] == ["coins.png", "Coins", "named", "Its caption holds the words."]
        assert [cell.replace("'", "") for cell in rows[1][7:14]] == texts
