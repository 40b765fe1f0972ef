"""What a catalogue closes or drops is closed or dropped, and a cut-off export loses nothing."""

import json
import shutil
import sys

import pytest

import tgir
from support.pictures import PHOTOS, noise
from tgir import Record

OPEN = {"access": "open"}


def write_rows(archive, **changes):
    """The catalogue with all rows open, but for these stems. None drops a row."""
    access = {name: changes.get(name.partition(".")[0], "open") for name in PHOTOS}
    rows = [f"{name},{PHOTOS[name][0]},{value}" for name, value in access.items() if value]
    archive.captions.write_text("\n".join(["image,caption,access", *rows]))


def open_ids(index):
    return {record.id for record in index.records(OPEN)}


@pytest.fixture
def run(command, empty, archive):
    """`tgir index` once more, on an index whose rows are all open."""

    def run(*options, images=archive.images):
        return command("index", images, empty.path, "--captions", archive.captions, *options)

    write_rows(archive)
    assert run().status == 0
    assert open_ids(empty) == set(PHOTOS)
    return run


def test_a_row_for_another_file_is_never_joined(archive, tmp_path):
    (box := tmp_path / "box2").mkdir()
    for name in ("001.jpg", "5.jpg"):
        shutil.copy(archive.images / "rocket.jpg", box / name)
    rows = "image,caption,access\nbox1/001.jpg,A,open\nbox2/001.jpg,B,closed\nA1200/5,C,open"
    archive.captions.write_text(rows)
    found = tgir.read_collection(box, archive.captions)
    assert [(r.id, r.caption, r.metadata) for r in found] == [
        ("001.jpg", "B", {"access": "closed"}),
        ("5.jpg", None, None),
    ]
    assert [row.image for row in found.rows_without_file] == ["box1/001.jpg", "A1200/5"]


def test_rows_that_disagree_are_reported_and_open_nothing(run, empty, archive):
    archive.captions.write_text(archive.captions.read_text() + "\ncoins.png,Coins,closed")
    assert "coins.png (lines 7, 9: access)" in run().err
    assert "coins.png" not in empty.restricted(OPEN)


@pytest.mark.parametrize("loss", ["deleted", "garbled", "unmounted"])
def test_a_run_closes_a_record_whatever_became_of_its_picture(run, empty, archive, loss):
    write_rows(archive, coins="closed")
    if loss == "unmounted":
        shutil.rmtree(archive.images)
    elif loss == "deleted":
        (archive.images / "coins.png").unlink()
    else:
        (archive.images / "coins.png").write_text("junk")
    assert run().status == {"deleted": 0, "garbled": 3, "unmounted": 1}[loss]
    assert open_ids(empty) == set(PHOTOS) - {"coins.png"}


@pytest.mark.parametrize("call", ["add", "stream", "sync", "update"])
def test_a_call_closes_a_record_whatever_became_of_its_picture(
    pooling_under_captions, tmp_path, archive, call
):
    empty = tgir.Index.create(tmp_path / "index", pooling_under_captions)
    file = archive.images / "coins.png"
    empty.add([Record("a", file, "Coins", OPEN)])
    file.unlink()
    closed = Record("a", file, "Medals", {"access": "closed"})
    if call == "update":
        with pytest.raises(tgir.ImageError, match="have been stored"):
            empty.update("a", caption=closed.caption, metadata=closed.metadata)
    else:
        given = iter([closed]) if call == "stream" else [closed]
        assert len((empty.sync if call == "sync" else empty.add)(given).failed) == 1
    stored = empty.get("a")
    assert (stored.caption, stored.metadata, stored.deferred) == ("Medals", closed.metadata, True)


@pytest.mark.parametrize("call", ["add", "sync", "update"])
def test_with_regions_a_lost_picture_leaves_nothing_deferred(empty, archive, call):
    file = archive.images / "coins.png"
    empty.add([Record("a", file, "Coins", OPEN)])
    file.unlink()
    closed = Record("a", file, "Medals", {"access": "closed"})
    if call == "update":
        empty.update("a", caption=closed.caption, metadata=closed.metadata)
    else:
        assert len(getattr(empty, call)([closed]).failed) == 1
    stored = empty.get("a")
    assert (stored.caption, stored.metadata, stored.deferred) == ("Medals", closed.metadata, False)


def test_a_file_without_a_row_loses_only_what_the_catalogue_gave_it(run, empty, archive):
    empty.update("coins.png", metadata=OPEN | {"shelf": "4"})
    write_rows(archive, coins=None)
    assert run("--keep-unlisted").status == 0
    assert empty.get("coins.png").caption == "Coins"
    assert "coins.png" in run().err
    assert (empty.get("coins.png").caption, empty.get("coins.png").metadata) == ("", {"shelf": "4"})


def test_a_run_with_no_catalogue_strips_nothing(run, command, empty, archive):
    assert "7 unchanged" in command("index", archive.images, empty.path).out
    assert open_ids(empty) == set(PHOTOS)


def test_only_catalogued_removes_and_skips(run, empty, archive):
    write_rows(archive, coins=None)
    shutil.copy(archive.images / "coins.png", archive.images / "new.png")
    assert "0 added, 0 updated, 6 unchanged, 0 failed, 1 removed" in run("--only-catalogued").out
    write_rows(archive)
    assert "1 added" in run("--only-catalogued").out
    assert open_ids(empty) == set(empty.ids()) == set(PHOTOS)


@pytest.mark.parametrize("options", [[], ["--only-catalogued"]])
def test_an_export_that_was_cut_off_loses_nothing(run, empty, archive, options):
    archive.captions.write_text("\n".join(archive.captions.read_text().split("\n")[:3]))
    stopped = run(*options)
    assert (stopped.status, "--allow-mass-removal" in stopped.err) == (1, True)
    assert open_ids(empty) == set(PHOTOS)
    assert run(*options, "--allow-mass-removal").status == 0
    assert open_ids(empty) == {"astronaut.png", "brick.png"}


@pytest.mark.parametrize(("answer", "left"), [("y", 1), ("n", 7)])
def test_a_terminal_is_asked(run, empty, archive, monkeypatch, answer, left):
    archive.captions.write_text("image,caption,access\ncoins.png,Coins,open")
    with open(empty.path.with_name("typed"), "w+") as typed:  # noqa: PTH123
        typed.write(f"{answer}\n")
        typed.seek(0)
        typed.isatty = lambda: True
        monkeypatch.setattr(sys, "stdin", typed)
        assert "Go on?" in run().err
    assert len(open_ids(empty)) == left


def test_a_removed_record_stays_out_until_it_is_named(run, command, empty, archive):
    assert command("remove", empty.path, "coins.png", "brick.png").status == 0
    assert json.loads(run("--json").out)["withdrawn"] == ["brick.png", "coins.png"]
    assert empty.sync(archive.read()).added == 0
    assert "1 added" in run("--restore", "coins.png").out
    assert empty.add([Record("brick.png", archive.images / "brick.png")]).added == 1
    assert json.loads(run("--json").out)["withdrawn"] == []


def test_a_pruned_file_may_come_back(run, empty, archive, tmp_path):
    (archive.images / "coins.png").rename(tmp_path / "away")
    assert "1 removed" in run("--prune").out
    (tmp_path / "away").rename(archive.images / "coins.png")
    assert "1 added" in run().out


def test_another_prefix_or_parent_never_doubles_a_folder(run, empty, archive):
    for result in (run("--prefix", "a/"), run(images=archive.images.parent)):
        assert (result.status, "would add it again" in result.err) == (1, True)
    assert len(empty) == 7


def test_a_skipped_column_leaves_the_index(run, empty):
    assert run("--skip-column", "Access").status == 0
    assert empty.fields() == []
    assert "acess" in run("--skip-column", "acess").err


def test_sync_leaves_these_records_and_no_others(empty, runs):
    records = [Record(str(n), noise(n), "", {"n": n}) for n in range(20)]
    assert empty.sync(records).added == 20
    wanted = [*records[3:], Record("2", noise(2), "", {"n": -1}), Record("new", noise(99))]
    before = empty.version, empty.records()
    runs.clear()
    foreseen = empty.sync(iter(wanted), dry_run=True)
    assert (empty.version, empty.records(), runs) == (*before, {})
    for report in (foreseen, empty.sync(iter(wanted))):
        counts = report.added, report.updated, report.unchanged, report.removed_ids
        assert counts == (1, 1, 17, ["0", "1"])
    assert sorted(empty.ids()) == sorted(record.id for record in wanted)


def test_sync_is_guarded_against_a_short_or_broken_export(empty):
    records = [Record(str(n), noise(n)) for n in range(20)]
    empty.sync(records)

    def broken():
        yield from records[:19]
        raise ConnectionError

    with pytest.raises(ConnectionError):
        empty.sync(broken())
    for short in ([], records[:10]):
        with pytest.raises(tgir.MassRemovalError, match=f"remove {20 - len(short)} of 20"):
            empty.sync(short)
    assert empty.sync(records[:10], dry_run=True).removed == 10
    assert len(empty) == 20
    assert empty.sync(records[:10], allow_mass_removal=True).removed == 10


def test_a_dry_run_creates_nothing(command, archive, presets, tmp_path, runs):
    options = "--captions", archive.captions, "--preset", presets.default, "--dry-run"
    result = command("index", archive.images, tmp_path / "new", *options)
    assert (result.status, "7 added" in result.out, runs) == (0, True, {})
    assert not (tmp_path / "new").exists()
