"""A record shows only if every row that may mean it says so, and never by another file's row."""

import shutil
import sqlite3
from contextlib import closing

import pytest

import tgir
from support.desk import Desk

OTHER = "other.png", "Something else", "open"

# The files, the row that stays, and the picture whose own row is left out.
SIBLINGS = [
    (["a.jpg", "a_verso.jpg"], "a.jpg", "a_verso.jpg"),
    (["access/a.jpg", "masters/a.tif"], "access/a.jpg", "masters/a.tif"),
    (["1938_17.jpg"], "1938", "1938_17.jpg"),
    (["d.tif"], "d.tif", "d.tif#2"),
    (["box/1.jpg", "box/2.jpg"], "box", "box/2.jpg"),
    (["0042.jpg"], "42", "0042.jpg"),
]


def with_sibling(desk, files, staying, secret, caption="Secret"):
    for name in files:
        desk.scan(name, pages=3 if name == "d.tif" else 1)
    desk.run(OTHER, (staying, "Public", "open"), (secret, caption, "closed"))
    assert secret in desk.index
    assert secret not in desk.shown()
    return OTHER, (staying, "Public", "open")


@pytest.mark.parametrize(("files", "staying", "secret"), SIBLINGS)
@pytest.mark.parametrize("option", [None, "only_catalogued", "keep_unlisted"])
def test_a_looser_row_never_replaces_a_files_own(desk, files, staying, secret, option):
    rows, options = with_sibling(desk, files, staying, secret), {option: True} if option else {}
    shown = desk.shown()
    for _ in range(2):  # By the second run, the record may be gone.
        assert desk.run(*rows, **options).unmatched == [secret]
        assert desk.shown() == shown
    captions = {None: [""], "only_catalogued": [], "keep_unlisted": ["Secret"]}[option]
    assert [record.caption for record in desk.index.get_many([secret]).values()] == captions
    desk.run(*rows, (secret, "Released", "open"), **options)
    assert desk.shown() == shown | {secret}


@pytest.mark.parametrize("call", ["list", "stream", "sync", "dry_run"])
def test_records_taken_out_of_their_collection_are_held_to_their_rows_too(desk, call):
    desk.export(*with_sibling(desk, *SIBLINGS[0]))
    records, index = list(desk.read()), desk.index
    if call == "sync":
        report = index.sync(records)
    else:
        report = index.add(
            iter(records) if call == "stream" else records, dry_run=call == "dry_run"
        )
    assert (report.unmatched, desk.shown()) == (["a_verso.jpg"], {"other.png", "a.jpg"})


def test_the_row_is_remembered_though_the_picture_failed_or_was_pruned(desk):
    desk.scan("a.jpg", "b.jpg", "b_verso.jpg")
    (desk.folder / "a_verso.jpg").write_text("junk")
    rows = [OTHER, ("a.jpg", "A", "open"), ("b.jpg", "B", "open")]
    desk.run(*rows, ("a_verso.jpg", "A", "closed"), ("b_verso.jpg", "B", "closed"))
    (desk.folder / "b_verso.jpg").unlink()
    assert desk.run(*rows, adding={"prune": True}).removed_ids == ["b_verso.jpg"]
    desk.scan("a_verso.jpg", "b_verso.jpg")
    assert desk.run().added == 2
    assert desk.shown() == {"other.png", "a.jpg", "b.jpg"}


def test_the_row_is_remembered_by_a_backup_and_an_upgrade(desk, presets, tmp_path):
    rows = with_sibling(desk, *SIBLINGS[0])
    desk.index.backup(tmp_path / "backup")
    desk.index.upgrade(tmp_path / "upgraded", presets.fast)
    for name in ("backup", "upgraded"):
        (copy := Desk(tgir.Index.open(tmp_path / name), desk.folder)).run(*rows)
        assert copy.shown() == {"other.png", "a.jpg"}


def test_letter_case_keeps_two_files_apart_after_one_has_gone(desk):
    desk.scan("A.jpg", "a.jpg")
    desk.run(OTHER, ("A.jpg", "Secret", "closed"), ("a.jpg", "Public", "open"))
    desk.index.remove("a.jpg")
    (desk.folder / "a.jpg").unlink()
    desk.run()
    desk.run(OTHER, ("a.jpg", "Public", "open"))
    assert desk.shown() == {"other.png"}


def test_the_command_names_such_files_and_rematch_gives_them_the_row(desk, command):
    desk.export(*with_sibling(desk, *SIBLINGS[0]))
    again = "index", desk.folder, desk.index.path, "--captions", desk.catalogue
    assert "--rematch" in command(*again).err
    assert command(*again, "--rematch", "*_VERSO.jpg").status == 0
    assert "--rematch" not in command(*again).err
    assert "a_verso.jpg" in desk.shown()


@pytest.mark.parametrize("name", ["42", "0042.tif", "D:\\old\\0042.jpg", "0042", "0042.JPG"])
def test_an_export_may_respell_its_names(desk, name):
    desk.scan("0042.jpg")
    desk.run(("0042.jpg", "A mill", "open"))
    assert desk.run((name, "A mill", "open")).unchanged == 2
    desk.run((name, "The mill", "open"))
    assert (desk.index.get("0042.jpg").caption, desk.shown()) == ("The mill", {"0042.jpg"})


def test_a_row_still_fits_after_its_folder_has_moved(desk):
    desk.scan("a.jpg")
    desk.run(("scans/a.jpg", "A mill", "open"))
    old, desk.folder = desk.folder, shutil.move(desk.folder, desk.folder.with_name("pictures"))
    desk.index.repoint(old, desk.folder)
    assert desk.run(("scans/a.jpg", "The mill", "open")).unmatched == []
    assert desk.index.get("a.jpg").caption == "The mill"


@pytest.mark.parametrize(("files", "staying", "secret"), SIBLINGS[:5])
def test_an_index_from_before_rows_were_remembered_is_protected(desk, files, staying, secret):
    # With one caption for both, only the sibling shows that the row is not an edited one.
    has_sibling = staying != "1938"
    rows = with_sibling(desk, files, staying, secret, "Public" if has_sibling else "Secret")
    desk.forget_choices()
    for _ in range(2):
        desk.run(*rows)
        assert secret not in desk.shown()


def test_such_an_index_still_takes_an_edit_of_a_shared_row(desk):
    desk.scan("a.jpg", "a_verso.jpg")
    desk.run(("a.jpg", "A", "closed"))
    desk.forget_choices()
    assert desk.run(("a.jpg", "A", "open")).unmatched == []
    assert desk.shown() == {"a.jpg", "a_verso.jpg"}


@pytest.mark.parametrize(
    ("files", "rows", "shown"),
    [
        (["d.tif"], {"d.tif": "open", "d.tif#1": "closed"}, ["d.tif#2", "d.tif#3"]),
        (["d.tif"], {"d.tif": "open", "d.tif#page=2": "closed"}, ["d.tif", "d.tif#3"]),
        (["d.tif"], {"d.tif#1": "open"}, ["d.tif"]),
        (["d.tif"], {"d.tif": "closed", "d.tif#2": "open"}, []),
        (["a.jpg"], {"a.jpg": "open", "a.jpg#1": "closed"}, []),
        (["a.jpg"], {"a.jpg": "open", "a.tif": "closed"}, []),
        (["a.jpg"], {"a.jpg": "open", "a.tif": "open"}, ["a.jpg"]),
        (["a.jpg"], {"a.jpg": "open", "masters/a.tif": "closed"}, []),
        (["a.jpg"], {"a.jpg": "open", "A.JPG": ""}, []),
        (["a.jpg"], {"a.jpg": "open", "a.tif": ""}, []),
        (["a.jpg", "a.tif"], {"a.jpg": "open", "a.tif": "closed"}, ["a.jpg"]),
        (["a.jpg", "a_verso.jpg"], {"a.jpg": "closed", "a_verso.jpg": "open"}, ["a_verso.jpg"]),
        (["a.jpg", "a.tif", "a_verso.jpg"], {"a.jpg": "open", "a.tif": "closed"}, ["a.jpg"]),
        (["c_1.jpg", "c_2.jpg"], {"c": "closed", "c_1.jpg": "open"}, []),
        (["x/1.jpg", "y/1.jpg"], {"x/1.jpg": "open", "1.jpg": "closed"}, []),
        (["x/1.jpg", "y/1.jpg"], {"x/1.jpg": "open", "y/1.jpg": "closed"}, ["x/1.jpg"]),
    ],
)
def test_all_the_rows_that_may_mean_a_file_must_pass(desk, files, rows, shown):
    for name in files:
        desk.scan(name, pages=3 if name == "d.tif" else 1)
    desk.run(*((name, f"Row {at}", access) for at, (name, access) in enumerate(rows.items())))
    assert desk.shown() == set(shown)
    assert set(desk.index.restricted({"access": tgir.Not("closed")}).ids()) == set(shown)


def test_a_row_that_only_may_mean_a_file_lends_it_no_words(desk):
    desk.scan("a.jpg")
    header = "image", "title", "access", "donor"
    desk.export(
        ("a.jpg", "Mill", "open", "Ames"), ("a.tif", "Quokka", "open", "Zanzibar"), header=header
    )
    assert desk.read().disagreements == ["a.jpg (lines 2, 3: donor)"]
    desk.run()
    index = desk.index
    assert (index.get("a.jpg").metadata["donor"], index.fields()) == ("Ames", ["access", "donor"])
    assert index.search(text="Zanzibar", using="catalogue") == []
    assert index.count({"donor": "Zanzibar"}) == 0
    assert index.restricted({"access": "open"}).get("a.jpg").provenance.disputes == {}


def test_a_record_opens_once_its_rows_agree(desk):
    desk.scan("a.jpg")
    for second, shown in (("closed", set()), ("open", {"a.jpg"}), ("", set())):
        desk.run(("a.jpg", "A", "open"), ("a.tif", "A", second))
        assert desk.shown() == shown


def test_a_looser_row_in_a_partial_catalogue_can_still_close(desk):
    desk.scan("a.jpg")
    desk.run(("a.jpg", "A", "open"))
    desk.run(("a.tif", "Another wording", "closed"), keep_unlisted=True)
    assert (desk.index.get("a.jpg").caption, desk.shown()) == ("A", set())


def test_garbled_disputes_open_nothing(desk):
    desk.scan("a.jpg")
    desk.run(("a.jpg", "A", "open"), ("a.tif", "A", "closed"))
    with closing(sqlite3.connect(desk.index.path / "index.sqlite")) as database, database:
        database.execute("UPDATE catalogue_cells SET disputes = '{\"acce'")
    shutil.rmtree(desk.index.path / "derived", ignore_errors=True)
    assert tgir.Index.open(desk.index.path).restricted({"access": "open"}).ids() == []
