"""Derived data mends itself. Other damage, and a disk that is full or read-only, is explained."""

import errno
import os
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

import tgir
from support.pictures import noise, photo
from tgir import Record
from tgir.store.tier_arrays import TierArray, TierDraft


@pytest.fixture
def settings():
    return tgir.Settings(small_gallery=3)


@pytest.fixture
def tiered(index):
    index.add([Record(str(n), noise(n)) for n in range(40)])
    index.refit()
    return index


def answers(index):
    queries = [{"id": "coins.png"}, {"text": "cat"}, {"id": "camera.png", "box": (9, 9, 99, 99)}]
    return index.search_many(queries, k=99)


def zero_a_row(path):
    if path.suffix == ".npy":
        values = np.lib.format.open_memmap(path, "r+")
        values[len(values) // 2] = 0 if values[len(values) // 2].any() else 1
        values.flush()


def add_noise(path):
    with path.open("r+b") as file:
        file.write(np.random.default_rng(0).bytes(path.stat().st_size))


@pytest.mark.parametrize("damage", [zero_a_row, add_noise])
@pytest.mark.parametrize("is_running", [False, True])
def test_no_damaged_tier_file_changes_an_answer(tiered, runs, damage, is_running):
    def files():
        tiered.refit()
        found = (tiered.path / "derived").rglob("*.[jn]*")
        return sorted((path for path in found if path.is_file()), key=lambda path: path.name)

    expected = answers(tiered)
    assert len(files()) > 8
    for at in range(len(files())):
        damage(path := files()[at])
        assert answers(tiered if is_running else tgir.Index.open(tiered.path)) == expected, path
        assert tiered.verify().ok


def test_opening_reads_no_tier(tiered, monkeypatch):
    for name in ("whole", "checked_at"):
        monkeypatch.setattr(TierArray, name, lambda *_: pytest.fail("it was read"))
    assert len(tgir.Index.open(tiered.path)) == 47


def test_a_search_after_a_change_answers_on_a_full_disk(tiered, monkeypatch):
    def full(draft, *arguments):
        if draft.folder:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return store(draft, *arguments)

    store = TierDraft._store
    tiered.add([Record("new", photo("coffee.png"))])
    monkeypatch.setattr(TierDraft, "_store", full)
    assert (
        tgir.Index.open(tiered.path, settings=tiered.settings).search(id="new", k=1)[0].id
        == "coffee.png"
    )


@pytest.mark.parametrize(
    "change",
    ["DELETE FROM settings", "UPDATE settings SET name = 'x'", "UPDATE settings SET value = x'ff'"],
)
@pytest.mark.parametrize("name", ["recipe", "checksum", "vectors_version", "records_version"])
def test_a_garbled_setting_is_mended_or_explained(command, index, name, change):
    hits = index.search(id="coins.png")
    with closing(sqlite3.connect(index.path / "index.sqlite")) as database, database:
        database.execute(f"{change} WHERE name = ?", [name])
    result = command("verify", index.path)
    if name.endswith("version"):
        assert result.status == 0
        assert tgir.Index.open(index.path).search(id="coins.png") == hits
    else:
        assert (result.status, "backup" in result.out + result.err) == (1, True)
        with pytest.raises(tgir.StoreError, match="backup"):
            tgir.Index.open(index.path).search(id="coins.png")


def test_noise_in_the_database_raises_only_errors_of_ours(index, tmp_path):
    whole, rng = (index.path / "index.sqlite").read_bytes(), np.random.default_rng(0)
    used, noticed = np.flatnonzero(np.frombuffer(whole, np.uint8)), 0
    for _ in range(150):
        copy = shutil.copytree(index.path, tmp_path / "copy")
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.choice(used, 3)] = rng.integers(0, 256, 3)
        (copy / "index.sqlite").write_bytes(content)
        for call in (
            lambda index: (index.info(), index.records({"year": 1938}), index.values("year")),
            lambda index: index.search(id="coins.png"),
            lambda index: index.remove("brick.png"),
            lambda index: index.verify(),
        ):
            try:
                call(tgir.Index.open(copy))
            except (tgir.StoreError, tgir.InputError):  # the latter, for a lost id or field
                noticed += 1
        shutil.rmtree(copy)
    assert noticed


@pytest.mark.parametrize("key", [-23, "x"])
def test_a_garbled_log_is_explained_and_mended(index, key):
    with closing(sqlite3.connect(index.path / "index.sqlite")) as database, database:
        database.execute("INSERT INTO changes (record) VALUES (?)", (key,))
    with pytest.raises(tgir.StoreError, match="tgir verify"):
        tgir.Index.open(index.path).count({"year": 1938})
    assert index.verify().ok
    assert tgir.Index.open(index.path).count({"year": 1938}) == 3


def test_a_log_that_has_lost_records_is_explained_and_mended(index):
    expected = index.records({"year": 1938})
    with closing(sqlite3.connect(index.path / "index.sqlite")) as database, database:
        database.execute("DELETE FROM changes WHERE record = (SELECT max(key) FROM records)")
    with pytest.raises(tgir.StoreError, match="tgir verify"):
        tgir.Index.open(index.path).records({"year": 1938})
    with pytest.raises(tgir.StoreError, match="tgir verify"):
        tgir.Index.open(index.path).search(id=index.ids()[-1])
    index.verify()
    assert tgir.Index.open(index.path).records({"year": 1938}) == expected


KILLED_IN_MID_COMMIT = """
import os, sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
database.executescript("PRAGMA cache_size = 1; BEGIN; UPDATE records SET caption = zeroblob(1e6);")
os._exit(0)
"""
AS_A_READER = """
import os, sys, tgir
tgir.Index.open(sys.argv[2]).ids()  # loads all code while it may still be read
if not os.getuid():
    os.setuid(65534)
try:
    print(len(tgir.Index.open(sys.argv[1])))
except tgir.StoreError as error:
    print(error)
"""


def test_a_reader_is_told_the_remedy_for_a_killed_writer(command, index):
    with tempfile.TemporaryDirectory() as place:  # pytest's folders keep other accounts out
        Path(place).chmod(0o755)
        copy = shutil.copytree(index.path, Path(place, "index"))

        def as_reader():
            files = [copy, *copy.glob("index.*")]
            for path in files:
                path.chmod(0o555)
            said = subprocess.check_output([sys.executable, "-c", AS_A_READER, copy, index.path])
            for path in files:
                path.chmod(0o755)
            return said.decode().strip()

        subprocess.run([sys.executable, "-c", KILLED_IN_MID_COMMIT, copy / "index.sqlite"])
        assert "Run `tgir info` on it once from an account that can write" in as_reader()
        assert command("info", copy).status == 0
        assert as_reader() == "7"
