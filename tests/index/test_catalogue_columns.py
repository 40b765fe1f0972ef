"""Columns are chosen once. A new, renamed or forgotten one never changes what is published."""

import shutil

import openpyxl
import pytest

import tgir
from support.desk import Desk

FIRST = "image", "Object title", "access"
NOTES = "Donor is difficult"


@pytest.fixture
def again(desk, command):
    """`tgir index` once more, on an index whose captions came from "Object title"."""
    desk.run(("other.png", "A mill", "open"), header=FIRST)
    return lambda *options: command(
        "index", desk.folder, desk.index.path, "--captions", desk.catalogue, *options
    )


def add_notes(desk, name="description"):
    desk.export(("other.png", "A mill", "open", NOTES), header=(*FIRST, name))


def caption(desk):
    return desk.index.get("other.png").caption


@pytest.mark.parametrize("is_from_format_3", [False, True])
@pytest.mark.parametrize("name", ["description", "caption", "Item title"])
def test_the_command_keeps_its_caption_column(desk, again, name, is_from_format_3):
    if is_from_format_3:
        desk.forget_choices()
    add_notes(desk, name)
    assert "captions by 'Object title'" in again().err
    assert (caption(desk), desk.index.get("other.png").metadata[name]) == ("A mill", NOTES)


@pytest.mark.parametrize("is_from_format_3", [False, True])
@pytest.mark.parametrize("call", ["add", "sync"])
def test_so_does_a_program(desk, again, call, is_from_format_3):
    if is_from_format_3:
        desk.forget_choices()
    add_notes(desk, "caption")
    collection = desk.read()
    assert NOTES in collection[0].caption
    getattr(desk.index, call)(collection)
    assert caption(desk) == "A mill"


@pytest.mark.parametrize("taken_out", [list, iter])
def test_records_read_by_another_guess_are_refused(desk, again, taken_out):
    add_notes(desk)
    with pytest.raises(tgir.InputError, match="remembered="):
        desk.index.add(taken_out(desk.read()))
    desk.index.add(taken_out(desk.read(remembered=desk.index.chosen_columns(desk.folder))))
    assert caption(desk) == "A mill"


@pytest.mark.parametrize(
    ("header", "gone", "remedy"),
    [
        (("image", "description", "access"), "Object title", ("--caption-column", "description")),
        (("file", "Object title", "access"), "image", ("--image-column", "file")),
    ],
)
def test_a_column_that_has_gone_stops_the_run_until_another_is_named(
    desk, again, header, gone, remedy
):
    desk.export(("other.png", "New words", "open"), header=header)
    stopped = again()
    assert (stopped.status, caption(desk)) == (1, "A mill")
    assert repr(gone) in stopped.err
    assert remedy[0] in stopped.err
    assert (again(*remedy).status, again().status, caption(desk)) == (0, 0, "New words")


def test_a_format_3_index_never_makes_captions_of_a_field(desk, again):
    add_notes(desk)
    again()
    desk.forget_choices()
    desk.export(("other.png", "open", NOTES), header=("image", "access", "description"))
    assert (again().status, caption(desk)) == (1, "A mill")


def test_a_header_may_be_respelt_and_reordered(desk, again):
    desk.export(("open", "The mill", "other.png"), header=("access", "OBJECT_TITLE", "Image"))
    assert (again().status, caption(desk)) == (0, "The mill")


def test_named_columns_are_found_again_under_a_title_row(desk, again):
    rows = ("Export", "of", "1 May", "by", "A. Clerk"), ("Nr", "Inhalt"), ("other.png", "A wharf")
    desk.export(*rows[1:], header=rows[0])
    assert again("--image-column", "Nr", "--caption-column", "Inhalt").status == 0
    assert "1 unchanged" in again().out


def test_a_skipped_column_stays_skipped(desk, again):
    add_notes(desk, "staff notes")
    again("--skip-column", "staff notes")
    assert "it skips 'staff notes'" in again().err
    desk.run()
    assert desk.index.fields() == ["access"]

    add_notes(desk, "internal notes")
    assert (again().status, desk.index.fields()) == (1, ["access"])
    assert again("--skip-column", "").status == 0
    assert desk.index.fields() == ["access", "internal notes"]


def test_partial_catalogues_of_one_folder_keep_their_own_columns(desk):
    desk.scan("b.png")
    english = {"header": FIRST, "keep_unlisted": True}
    german = {"header": ("Datei", "Titel", "Jahr"), "keep_unlisted": True}
    desk.run(("other.png", "A mill", "open"), **english)
    desk.run(("b.png", "Mühle", "1938"), **german, image_column="Datei", caption_columns="Titel")
    desk.run(("other.png", "The mill", "open"), **english)
    desk.run(("b.png", "Die Mühle", "1938"), **german)
    assert [record.caption for record in desk.index.records()] == ["Die Mühle", "The mill"]


def test_each_sheet_keeps_its_own_columns(desk, tmp_path):
    desk.scan("b.png")
    book = openpyxl.Workbook()
    sheets = book.active, book.create_sheet()
    for row in (("image", "description", "size"), ("b.png", "A wharf", "9x12")):
        sheets[0].append(row)
    for row in (FIRST, ("other.png", "A mill", "open")):
        sheets[1].append(row)
    for _ in range(2):
        book.save(path := tmp_path / "catalogue.xlsx")
        desk.index.add(tgir.read_collection(desk.folder, path))
        assert [record.caption for record in desk.index.records()] == ["A wharf", "A mill"]
        sheets[1]["D1"], sheets[1]["D2"] = "description", NOTES


def test_the_choice_follows_a_move_and_an_upgrade(desk, again, presets, tmp_path):
    moved = shutil.move(desk.folder, desk.folder.with_name("moved"))
    desk.index.repoint(desk.folder, moved)
    desk.index.upgrade(tmp_path / "new", presets.fast)
    add_notes(new := Desk(tgir.Index.open(tmp_path / "new"), moved))
    new.run()
    assert caption(new) == "A mill"
