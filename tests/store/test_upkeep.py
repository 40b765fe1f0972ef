"""verify and backup."""

import json
import pickle
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import tgir
from support.pictures import noise
from tgir import Record


def flip(path, at=None):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if at is None else at] ^= 0x40
    path.write_bytes(content)


def execute(index, statement):
    with closing(sqlite3.connect(index.path / "index.sqlite")) as database, database:
        database.execute(statement)


def contents(index):
    return [(index.get(name), index.descriptor(name).tolist()) for name in index.ids()]


def test_a_whole_index_passes(command, index):
    result = command("verify", index.path)
    assert (result.status, result.out) == (0, "The index of 7 records is whole.\n")


@pytest.mark.parametrize("damage", [flip, Path.unlink, lambda path: path.write_bytes(b"")])
def test_damaged_vectors_are_found_and_made_again(command, index, archive, damage, runs):
    names, (segment,) = index.ids(), (index.path / "segments").iterdir()
    index.add([Record("elsewhere", noise(0))])
    before = contents(index)
    index.close()
    damage(segment)
    runs.clear()
    result = command("verify", index.path, "--json")
    found = json.loads(result.out)
    assert (result.status, found["ok"], found["damaged"], runs) == (1, False, sorted(names), {})
    assert segment.name in found["faults"][0]

    assert command("verify", index.path, "--repair").status == 0
    assert contents(tgir.Index.open(index.path)) == before
    assert not segment.exists()


def test_what_has_no_original_is_named_and_can_be_added_again(empty, archive):
    records = [Record("kept", archive.images / "coins.png"), *(Record(n, noise(0)) for n in "ab")]
    empty.add(records)
    flip(next((empty.path / "segments").iterdir()))
    found = empty.verify(repair=True)
    assert (found.ok, found.damaged) == (False, ["a", "b"])
    assert "added from memory" in found.faults[-1]
    empty.remove("a")
    assert empty.add(records[2:]).updated == 1
    assert empty.verify().ok
    assert [hit.id for hit in empty.search(id="b")] == ["kept"]


def test_every_damaged_derived_file_is_rebuilt(index, runs):
    index.refit()
    hits = index.search(id="coins.png")
    runs.clear()

    def files():
        found = (index.path / "derived").rglob("*")
        return sorted((p for p in found if p.suffix in (".npy", ".json")), key=lambda p: p.name)

    assert len(files()) >= 4
    for at in range(len(files())):
        path = files()[at]
        flip(path, {".npy": -1, ".json": 0}[path.suffix])
        found = tgir.Index.open(index.path).verify()
        assert (found.ok, len(found.mended)) == (True, 1), path
        assert tgir.Index.open(index.path).search(id="coins.png") == hits
    assert not runs


def test_keywords_and_filters_are_rebuilt(index):
    hits = index.search(text="coins", where={"year": 1938})
    execute(
        index,
        "DELETE FROM changes WHERE record IN (SELECT key FROM records WHERE caption = 'Coins')",
    )
    assert tgir.Index.open(index.path).search(text="coins", where={"year": 1938}) != hits
    found = index.verify()
    assert (found.ok, len(found.mended)) == (True, 1)
    assert index.search(text="coins", where={"year": 1938}) == hits


@pytest.mark.parametrize(
    ("text", "damaged"), [(b"Rocket launch", ["rocket.jpg"]), (b'"short_list":1', [])]
)
def test_a_changed_byte_in_the_database_is_found(index, text, damaged):
    database = index.path / "index.sqlite"
    database.write_bytes(database.read_bytes().replace(text, text[:-1] + b"7"))
    found = tgir.Index.open(index.path).verify(repair=True)
    assert (found.ok, found.damaged) == (False, damaged)
    assert "checksum" in found.faults[0]


def test_no_lost_database_page_passes_unseen(index, tmp_path):
    expected, whole = contents(index), (index.path / "index.sqlite").read_bytes()
    for start in range(0, len(whole), 4096):
        copy = shutil.copytree(index.path, tmp_path / str(start))
        (copy / "index.sqlite").write_bytes(whole[:start] + bytes(4096) + whole[start + 4096 :])
        try:
            if not tgir.Index.open(copy).verify().ok:
                continue
        except tgir.StoreError:
            continue
        assert contents(tgir.Index.open(copy)) == expected


def test_a_pickle_in_an_index_is_never_loaded(index, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    hits = index.search(id="coins.png")
    for at, path in enumerate(list((index.path / "derived").rglob("*.npy"))):
        if at % 2:
            path.write_bytes(pickle.dumps(Trap()))
        else:
            np.save(path, np.array(Trap(), object))
    assert tgir.Index.open(index.path).search(id="coins.png") == hits
    assert not (tmp_path / "sprung").exists()


def test_a_backup_is_one_commit_though_a_writer_compacts_it_away(index, tmp_path):
    index.add([Record("second segment", noise(0))])
    before = contents(index)

    def change(progress):
        if progress.done == 1:
            index.remove(index.ids())
            assert not list((index.path / "segments").iterdir())

    tgir.Index.open(index.path, progress=change).backup(tmp_path / "copy")
    assert len(index) == 0
    assert contents(copy := tgir.Index.open(tmp_path / "copy")) == before
    assert copy.verify().ok


def test_a_backup_does_not_wait_for_the_writer(command, index, tmp_path):
    def records():
        result = command("backup", index.path, tmp_path / "copy")
        assert (result.status, "7 records" in result.out) == (0, True)
        yield Record("new", noise(0))

    assert index.add(records()).added == 1


def test_a_backup_overwrites_nothing_and_copies_no_damage(index, archive, tmp_path):
    for taken in (archive.images, index.path, index.path / "inner"):
        with pytest.raises(tgir.StoreError, match=r"already exists|inside"):
            index.backup(taken)
    segment = next((index.path / "segments").iterdir())
    flip(segment)
    with pytest.raises(tgir.StoreError, match="checksum"):
        index.backup(tmp_path / "copy")
    with pytest.raises(tgir.StoreError, match="no index"):
        tgir.Index.open(tmp_path / "copy")
    flip(segment)
    index.backup(tmp_path / "copy")
    assert len(tgir.Index.open(tmp_path / "copy")) == 7
