import errno
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

import tgir
from support.pictures import noise, photo
from support.stores import put_records
from tgir import Record
from tgir.store import Filter, Provenance, Store, compaction
from tgir.store.segments import SegmentEntry


def segments(index):
    return sorted((index.path / "segments").iterdir())


def test_create_never_overwrites(index, archive, presets):
    for taken in (index.path, archive.images, archive.captions):
        with pytest.raises(tgir.StoreError, match="already exists"):
            tgir.Index.create(taken, presets.default)
    assert len(index) == len(list(archive.images.iterdir())) == 7


def test_what_is_no_index_is_refused(tmp_path):
    with pytest.raises(tgir.StoreError, match="no index"):
        tgir.Index.open(tmp_path)
    (tmp_path / "index.sqlite").write_text("junk" * 100)
    with pytest.raises(tgir.StoreError, match="not a database"):
        tgir.Index.open(tmp_path)


def test_a_newer_format_is_refused(index):
    with closing(sqlite3.connect(index.path / "index.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(tgir.StoreError, match=r"format 99.*Upgrade"):
        tgir.Index.open(index.path)


def test_a_format_1_index_opens_whole(tmp_path):
    """The fixture was written by the first release, and must never be made again."""
    index = tgir.Index.open(shutil.copytree(Path(__file__).parent / "format_1", tmp_path / "old"))
    assert index.ids() == ["cat", "cat, mirrored", "coffee"]
    record = index.get("coffee")
    assert (record.caption, record.metadata) == ("Café au lait", {"year": 1938, "box": "0042"})
    assert (record.source.file, record.size) == (Path("/tmp/scans/coffee.png"), (600, 400))
    assert [hit.id for hit in index.search(id="cat")] == ["cat, mirrored", "coffee"]
    assert [hit.id for hit in index.search(text="cafe", where={"box": "0042"})] == ["coffee"]
    assert index.search(image=photo("coffee.png"), rerank=False)[0].score > 0.98
    assert tgir.Index.open_or_create(index.path, index.recipe.name).ids() == index.ids()


@pytest.mark.parametrize("format", [1, 2])
def test_the_first_change_migrates_an_old_index(tmp_path, format):
    old = shutil.copytree(Path(__file__).parent / f"format_{format}", tmp_path / "old")
    index = tgir.Index.open(old)
    view, failed = index.restricted({"year": 1938}, ["box"]), index.info().failed
    before = [(index.get(name), index.descriptor(name).tolist()) for name in index.ids()]
    assert index.verify().ok
    assert (index.info().format, view.get("coffee").metadata) == (format, {"box": "0042"})
    assert {*index.add([Record("bad", b"junk")]).failed, *failed} == set(index.info().failed)
    assert (index.info().format, view.get("coffee").metadata) == (4, {"box": "0042"})
    assert [(index.get(name), index.descriptor(name).tolist()) for name in index.ids()] == before
    assert index.verify() == tgir.Verification(3, [], [], [])


def test_a_format_2_index_opens_whole(tmp_path):
    """This fixture must never be made again."""
    index = tgir.Index.open(shutil.copytree(Path(__file__).parent / "format_2", tmp_path / "old"))
    assert index.verify() == tgir.Verification(3, [], [], [])
    assert [failure.id for failure in index.info().failed] == ["empty"]
    assert index.get("coffee").metadata == {"year": 1938, "box": "0042"}
    assert [index.get(name).deferred for name in index.ids()] == [True, False, False]
    assert [hit.id for hit in index.search(id="cat")] == ["cat, mirrored", "coffee"]
    assert index.search(text="tabby")[0].id == "cat"
    assert index.search(image=photo("coffee.png"))[0].id == "coffee"


def test_a_format_3_index_opens_whole(tmp_path):
    """This fixture must never be made again."""
    index = tgir.Index.open(shutil.copytree(Path(__file__).parent / "format_3", tmp_path / "old"))
    assert index.verify() == tgir.Verification(2, [], [], [])
    assert index.get("coffee").frame == (30, 20, 270, 180)
    (hit,) = index.search(text="espresso", where={"date": 1938, "subjects": "cups"})
    assert (hit.id, hit.box) == ("coffee", (40, 30, 90, 50))
    assert index.search(image=photo("chelsea.png"))[0].id == "cat"
    before = [(record, record.provenance) for record in index.records()]
    index.add([Record("bad", b"junk")])
    assert [(record, record.provenance) for record in index.records()] == before
    assert (index.info().format, index.verify().ok) == (4, True)


def test_a_format_4_index_opens_whole(tmp_path):
    """This fixture must never be made again."""
    index = tgir.Index.open(shutil.copytree(Path(__file__).parent / "format_4", tmp_path / "old"))
    assert index.verify() == tgir.Verification(3, [], [], [])
    assert (index.ids(), index.info().format) == (["cat.png", "coffee.png", "page.png"], 4)
    (roles,) = index.roles().values()
    assert (roles["title"], roles["date"], roles["creator"]) == (["Titel"], ["Entstanden"], ["Wer"])
    (hit,) = index.search(text="Milchkaffee", where={"date": 1938, "creator": "Held, Louis"})
    assert (hit.id, hit.match, hit.metadata["Signatur"]) == ("coffee.png", "named", "0042")
    assert index.get("page.png").prints == ((0, 0, 226, 150), (240, 0, 432, 152))
    hits = index.search(image=photo("coins.png"))
    assert (hits[0].id, hits[0].match) == ("page.png", "copy")
    assert index.restricted({"Zugang": "frei"}).ids() == ["coffee.png", "page.png"]


def test_stored_cells_and_frames_still_answer_new_queries(tmp_path):
    """This fixture, too, must never be made again."""
    old = Path(__file__).parent / "format_1_cells"
    index = tgir.Index.open(shutil.copytree(old, tmp_path / "old"))
    assert [[member.id for member in group] for group in index.duplicates()] == [
        ["cat", "cat, small"]
    ]
    hits = index.search(image=photo("chelsea.png"), box=(100, 50, 300, 200))
    box = next(hit.box for hit in hits[:2] if hit.id == "cat")
    assert box == pytest.approx((160, 110, 360, 260), abs=4)  # inside a border of 60


def test_a_moved_index_gives_the_same_hits(index, tmp_path):
    hits = index.search(id="coins.png")
    moved = shutil.move(index.path, tmp_path / "what? #1 100%")
    assert tgir.Index.open(moved).search(id="coins.png") == hits


@pytest.mark.parametrize("damage", [lambda b: b[:-1] + bytes([b[-1] ^ 1]), lambda b: b""])
def test_a_damaged_segment_is_never_searched(index, damage):
    (segment,) = segments(index)
    segment.write_bytes(damage(segment.read_bytes()))
    with pytest.raises(tgir.StoreError, match=segment.name):
        tgir.Index.open(index.path).search(id="coins.png")


def test_derived_files_may_be_damaged_or_unwritable(index):
    hits = index.search(id="coins.png")
    for path in (index.path / "derived").rglob("*.npy"):
        content = bytearray(path.read_bytes())
        content[len(content) // 2] ^= 0xFF
        path.write_bytes(content)
    assert tgir.Index.open(index.path).search(id="coins.png") == hits
    shutil.rmtree(index.path / "derived")
    (index.path / "derived").touch()
    assert tgir.Index.open(index.path).search(id="coins.png") == hits


def test_a_full_disk_loses_nothing(index, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    hits = index.search(id="coins.png")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        with pytest.raises(tgir.StoreError, match="No space left"):
            index.add([Record("new", noise(0)), Record("coins.png", noise(1), "other")])
    assert tgir.Index.open(index.path).search(id="coins.png") == hits
    assert index.add([Record("new", noise(0))]).added == 1
    assert len(segments(index)) == 2


def test_a_writer_waits_for_anothers_brief_commit(index):
    with ThreadPoolExecutor() as pool:
        with Store.open(index.path).writing():
            removal = pool.submit(index.remove, "coins.png")
            assert not wait([removal], timeout=0.2).done
        assert removal.result() == 1


def test_one_run_at_a_time_while_readers_go_on(index, monkeypatch):
    monkeypatch.setattr("tgir.store.store.WRITER_PATIENCE_SECONDS", 0.01)
    other = tgir.Index.open(index.path)

    def records():
        with pytest.raises(tgir.StoreError, match="Another writer"):
            other.add([Record("other", noise(1))])
        assert len(other.search(id="coins.png")) == 6
        yield Record("new", noise(0))

    index.add(records())
    assert other.search(image=noise(0))[0].id == "new"


def test_many_small_commits_leave_few_files(empty):
    for n in range(70):
        empty.add([Record(str(n), noise(n))])
    assert len(segments(empty)) < compaction.FAN_IN
    before = sum(path.stat().st_size for path in segments(empty))
    empty.remove(map(str, range(60)))
    assert sum(path.stat().st_size for path in segments(empty)) < before / 3
    assert empty.search(image=noise(62))[0].id == "62"


def test_segments_of_wide_rows_are_not_merged_past_what_memory_holds():
    entries = [SegmentEntry(key, "", 2000, "") for key in range(compaction.FAN_IN)]
    assert compaction.next_merge(entries, {}, row_bytes=5376) == entries
    assert compaction.next_merge(entries, {}, row_bytes=122_880) == []


def test_an_sqlite_that_is_too_old_is_named(index, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 22, 0))
    with pytest.raises(tgir.StoreError, match=r"needs SQLite 3\.26"):
        len(index)


def test_many_records_fit_the_999_parameters_of_an_old_sqlite(tmp_path, monkeypatch):
    def limited(*arguments, **options):
        database = connect(*arguments, **options)
        database.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, 999)
        return database

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", limited)
    store, ids = Store.create(tmp_path / "x", "{}"), [f"r{n}" for n in range(1200)]
    records = put_records(store, {name: {"year": 1938} for name in ids})
    by_caller = Provenance(caption="caller", digests={"year": "0"})
    amended = [
        replace(each, caption="Quay", provenance=by_caller, stated_frame=(0, 0, 1, 1), lettering=())
        for each in records
    ]
    with store.writing() as writer:
        writer.amend(amended)
    with store.searching() as reader:
        assert reader.records_by_id(ids) == dict(zip(ids, amended, strict=True))
        assert (
            reader.require_records(reader.keys_where(Filter.of({"year": 1938})).tolist()) == amended
        )
    with store.writing() as writer:
        writer.remove(ids[:1100], withdrawing=ids[:1100])
        assert (writer.withdrawn(ids), writer.ids()) == (ids[:1100], ids[1100:])
