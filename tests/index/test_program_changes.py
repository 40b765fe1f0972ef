"""What a program changes stays until the catalogue changes that same cell."""

import pytest
from PIL import ExifTags, Image

import tgir
from support.pictures import noise

HEADER = "image", "title", "access", "year"
ID = "other.png"


def run(desk, title="A mill", access="open", year="1938"):
    desk.run((ID, title, access, year), header=HEADER)
    record = desk.index.get(ID)
    return record.caption, record.metadata


@pytest.mark.parametrize("call", ["update", "add"])
def test_a_closed_record_stays_closed_until_its_own_cell_changes(desk, call):
    run(desk)
    closed = {"access": "closed", "year": "1938"}
    if call == "update":
        desk.index.update(ID, metadata=closed)
    else:
        desk.index.add([tgir.Record(ID, desk.folder / ID, metadata=closed)])
    assert run(desk) == ("A mill", closed)
    assert desk.run().unchanged == 1
    assert run(desk, "The mill", year="1939") == ("The mill", {"access": "closed", "year": "1939"})
    assert run(desk, access="review")[1]["access"] == "review"
    run(desk)
    assert desk.shown() == {ID}


def test_so_do_a_caption_an_added_field_and_a_field_taken_away(desk):
    run(desk)
    desk.index.update(ID, caption="Redacted", metadata={"year": "1938", "shelf": 4})
    assert run(desk) == ("Redacted", {"year": "1938", "shelf": 4})
    desk.index.update(ID, caption="")
    assert run(desk)[0] == ""
    assert run(desk, "The mill", "closed") == (
        "The mill",
        {"access": "closed", "year": "1938", "shelf": 4},
    )


def test_a_programs_opening_ends_with_any_change_to_the_cell_or_its_rivals(desk):
    for rows in ([(ID, "A", "")], [(ID, "A", "review"), ("other.tif", "A", "closed")]):
        desk.run((ID, "A", "review"))
        desk.index.update(ID, metadata={"access": "open"})
        desk.run()
        assert desk.shown() == {ID}
        desk.run(*rows)
        assert desk.shown() == set()


@pytest.mark.parametrize("is_closed_first", [False, True])
def test_a_row_that_comes_back_unchanged_reopens_nothing(desk, is_closed_first):
    desk.scan("b.png")
    rows = (ID, "A", "open"), ("b.png", "B", "open")
    steps = [
        lambda: desk.run(rows[1]),
        lambda: desk.index.update(ID, metadata={"access": "closed"}),
    ]
    desk.run(*rows)
    for step in steps[:: -1 if is_closed_first else 1]:
        step()
    desk.run(*rows)
    assert (desk.shown(), desk.index.get(ID).caption) == ({"b.png"}, "A")


def test_a_first_row_replaces_what_a_program_gave_for_its_cells(desk):
    desk.index.add([tgir.Record(ID, desk.folder / ID, "Draft", {"access": "open", "shelf": 4})])
    assert run(desk, access="closed") == (
        "A mill",
        {"access": "closed", "year": "1938", "shelf": 4},
    )


@pytest.mark.parametrize(("program", "catalogue"), [("closed", "open"), ("open", "closed")])
def test_where_format_3_does_not_tell_which_is_newer_both_must_pass(desk, program, catalogue):
    run(desk, access="review")
    desk.index.update(ID, metadata={"access": program, "year": "1938"})
    desk.forget_choices()
    for _ in range(2):
        assert run(desk, access=catalogue)[1]["access"] == [program, catalogue]
    assert desk.shown() == set()


def test_an_upgrade_keeps_the_change(desk, presets, tmp_path):
    run(desk)
    desk.index.update(ID, metadata={"access": "closed"})
    desk.index.upgrade(tmp_path / "new", presets.fast)
    desk.index = tgir.Index.open(tmp_path / "new")
    assert run(desk)[1] == {"access": "closed"}


@pytest.mark.parametrize("loss", ["file", "row"])
def test_a_closed_record_that_was_removed_by_a_run_does_not_come_back_open(desk, loss):
    desk.scan("tagged.png", "stays.png")
    rows = [(name, "A", "open") for name in ("stays.png", "tagged.png", ID)]
    desk.run(*rows)
    desk.index.update(ID, metadata={"access": "closed"})
    desk.index.update("tagged.png", metadata={"access": "open", "shelf": 4})
    if loss == "file":
        for name in (ID, "tagged.png"):
            (desk.folder / name).unlink()
    desk.run(*rows[: 1 if loss == "row" else None], adding={"prune": True}, only_catalogued=True)
    assert desk.index.ids() == ["stays.png"]

    desk.scan(ID, "tagged.png")
    assert desk.run(*rows).withdrawn == [ID]
    assert desk.shown() == {"stays.png", "tagged.png"}
    assert desk.run(adding={"restore": ID}).added == 1


def test_nor_does_a_caption_come_back_that_a_program_took_from_a_files_own(desk):
    def scan():
        (tags := Image.Exif())[ExifTags.Base.ImageDescription] = "Mrs Doe in the asylum"
        Image.fromarray(noise(1)).save(desk.folder / "a.jpg", exif=tags)

    def index_folder():
        return desk.index.add(tgir.read_collection(desk.folder), prune=True)

    scan()
    index_folder()
    desk.index.update("a.jpg", caption="")
    (desk.folder / "a.jpg").unlink()
    assert index_folder().removed_ids == ["a.jpg"]
    scan()
    assert index_folder().withdrawn == ["a.jpg"]
