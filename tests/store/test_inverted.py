"""The inverted index against a dictionary, and its upkeep."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest

import tgir
from tgir.sources.source import InMemory
from tgir.store import Store, StoredRecord
from tgir.store.inverted import block_set, building

WORDS = ["quay", "crane", "timber", "tram"]


def put(index, wording):
    records = [
        StoredRecord(name, caption, {"year": year}, InMemory(), (1, 1))
        for name, (caption, year) in wording.items()
    ]
    with Store.open(index.path).writing() as writer:
        writer.put(records, {"dinov2_class": np.ones((len(records), 4), np.float16)})


def blocks(index):
    return sorted(index.path.glob("derived/tiers_inverted/*/block.npy"))


def holding(index, word):
    return {hit.id for hit in index.search(text=word, k=10_000)}


@pytest.fixture
def bare(presets, tmp_path):
    return tgir.Index.create(tmp_path / "x", presets.fast)


def test_blocks_agree_with_a_dictionary(bare, monkeypatch):
    monkeypatch.setattr(block_set, "FEWEST_SAVED", 4)
    monkeypatch.setattr(block_set, "CHANGES_PER_READ", 7)
    monkeypatch.setattr(building, "MOST_CHANGES", 25)
    rng, model, most = random.Random(0), {}, 0
    view = bare.restricted({"year": tgir.Between(1900, 1904)})
    for step in range(40):
        names = [f"r{rng.randrange(120)}" for _ in range(rng.choice([1, 3, 30]))]
        if step % 4 == 3:
            bare.remove(names, missing_ok=True)
            model = {name: own for name, own in model.items() if name not in names}
        else:
            new = {n: (" ".join(rng.sample(WORDS, 2)), rng.randrange(1900, 1910)) for n in names}
            put(bare, new)
            model |= new
        if step % 9 == 8:
            Store.open(bare.path).tidy_inverted_index()
        word, year = rng.choice(WORDS), rng.randrange(1900, 1910)
        early = {name: own for name, own in model.items() if own[1] <= 1904}
        for index, held in ((bare, model), (tgir.Index.open(bare.path), model), (view, early)):
            assert holding(index, word) == {n for n, (text, _) in held.items() if word in text}
            if years := [own for _, own in held.values()]:
                assert dict(index.values("year")) == {str(y): years.count(y) for y in years}
                assert index.count({"year": tgir.Between(year)}) == sum(y >= year for y in years)
        most = max(most, len(blocks(bare)))
    assert 3 < most < 20


def test_a_change_leaves_the_large_blocks_alone_and_they_grow_linearly(bare):
    sizes = []
    for start in (0, 2000):
        put(bare, {f"r{n}": (f"Quay {n}", n) for n in range(start, start + 2000)})
        Store.open(bare.path).tidy_inverted_index()
        sizes.append(sum(path.stat().st_size for path in blocks(bare)))
    assert sizes[1] == pytest.approx(2 * sizes[0], rel=0.05)
    before = blocks(bare)
    put(bare, {f"r{n}": ("Tram", 1) for n in range(40)})
    assert (len(holding(bare, "tram")), len(holding(bare, "quay"))) == (40, 3960)
    assert set(before) < set(blocks(bare))
    changed, since = bare.changes(count=3970)
    assert [record.id for record in bare.changes(since)[0]] == [f"r{n}" for n in range(10, 40)]
    assert len(changed) == 3970


@pytest.mark.parametrize("is_running", [False, True])
def test_damaged_or_foreign_blocks_are_not_believed(bare, tmp_path, is_running):
    put(bare, {f"r{n}": ("Quay", 1) for n in range(40)})
    bare.backup(tmp_path / "backup")
    put(bare, {f"r{n}": ("Tram", 2) for n in range(40)})
    assert len(holding(bare, "tram")) == 40
    (block,) = blocks(bare)
    with block.open("r+b") as file:
        file.seek(200)
        file.write(bytes(block.stat().st_size - 200))
    assert len(holding(bare if is_running else tgir.Index.open(bare.path), "tram")) == 40

    # Its database is put back, and then gets as many changes as the blocks have seen.
    shutil.copytree(tmp_path / "backup", bare.path, dirs_exist_ok=True)
    put(bare, {f"r{n}": ("Crane", 3) for n in range(40)})
    index = bare if is_running else tgir.Index.open(bare.path)
    assert (len(index.restricted({"year": 2})), len(holding(index, "crane"))) == (0, 40)


@pytest.mark.parametrize("format", [1, 2])
def test_a_released_index_answers_without_being_changed(format, tmp_path):
    old = shutil.copytree(Path(__file__).parent / f"format_{format}", tmp_path / "old")
    before, index = (old / "index.sqlite").read_bytes(), tgir.Index.open(old)

    def answers():
        view = index.restricted({"year": 1938}, ["box"])
        return (
            [record.id for record in index.records({"year": tgir.Between(1930, 1939)})],
            [(hit.id, hit.why) for hit in view.search(text="0042", using="catalogue")],
        )

    expected = ["coffee"], [("coffee", "Its field “box” holds the words.")]
    assert (answers(), (old / "index.sqlite").read_bytes()) == (expected, before)
    index.remove([])
    assert (answers(), index.info().format) == (expected, 4)
