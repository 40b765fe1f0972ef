"""Nothing of a removed record or a replaced caption outlives a backup, or an erasure."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import tgir
from support.files import holds
from support.pictures import noise, photo
from tgir import Record


def rows_of(index):
    """The bytes of each stored row that is long enough to be its own."""
    columns = [load_file(path) for path in (index.path / "segments").iterdir()]
    rows = (row for each in columns for column in each.values() for row in column)
    return {row.tobytes() for row in rows if row.nbytes >= 32}


@pytest.fixture
def traces(empty, archive, monkeypatch):
    """Of the record "quokka-7", which shares a segment with others, and of a replaced caption."""
    monkeypatch.setattr("tgir.store.inverted.block_set.FEWEST_SAVED", 1)
    secret = Record("quokka-7", photo("moon.png"), "Zanzibar informant", {"vaultname": "xylophone"})
    empty.add([secret, Record("recaptioned", noise(0), "Yggdrasil"), *archive.read()])
    empty.refit()
    shutil.copytree(empty.path, twin := empty.path.with_name("twin"))
    with tgir.Index.open(twin) as other:
        other.remove("quokka-7", erase=True)
        vectors = rows_of(empty) - rows_of(other)
    assert any(len(row) == 60 * 60 for row in vectors)
    empty.update("recaptioned", caption="Ash", defer=True)
    words = [b"quokka", b"anzibar", b"informant", b"vaultname", b"xylophone", b"ggdrasil"]
    found = [*words, *vectors]
    assert holds(empty.path, found) == found
    return found


def test_a_later_backup_holds_none_of_it(empty, traces, tmp_path):
    empty.remove("quokka-7")
    empty.backup(tmp_path / "copy")
    assert holds(tmp_path / "copy", traces) == []
    copy = tgir.Index.open(tmp_path / "copy")
    assert (copy.verify().ok, copy.records()) == (True, empty.records())
    assert np.array_equal(copy.descriptor("coins.png"), empty.descriptor("coins.png"))


@pytest.mark.parametrize("is_removed_first", [False, True])
def test_erasing_wipes_the_live_files(command, empty, traces, is_removed_first, monkeypatch):
    monkeypatch.setenv("TGIR_SMALL_GALLERY", "3")
    reader = tgir.Index.open(empty.path, ranking={"whitening": "gentle"})
    assert len(reader.search(id="coins.png")) == 8
    derived = (empty.path / "derived").rglob("*.npy")
    before = {path.read_bytes() for path in derived if path.stat().st_size > 2000}
    if is_removed_first:
        empty.remove("quokka-7")
    assert command("remove", empty.path, "quokka-7", "--erase").status == 0
    assert len(reader.search(id="coins.png")) == 7
    assert before
    assert holds(empty.path, [*traces, *before]) == []
    assert empty.verify().ok


@pytest.mark.parametrize("format", [1, 2])
def test_a_backup_of_an_old_index_is_scrubbed_and_keeps_its_format(format, tmp_path):

    old = shutil.copytree(Path(__file__).parent / f"format_{format}", tmp_path / "old")
    with closing(sqlite3.connect(old / "index.sqlite")) as database, database:
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("DELETE FROM records WHERE id = 'coffee'")  # as its release would
    assert holds(old, [b"lait"])
    tgir.Index.open(old).backup(tmp_path / "copy")
    assert holds(tmp_path / "copy", [b"lait", b"coffee"]) == []
    copy = tgir.Index.open(tmp_path / "copy")
    assert (copy.info().format, copy.verify().ok, len(copy)) == (format, True, 2)
