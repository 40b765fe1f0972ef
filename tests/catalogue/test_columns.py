"""Which columns are taken, and what a cell says."""

import datetime

import openpyxl
import pytest

import tgir


@pytest.fixture
def collect(tmp_path):
    (folder := tmp_path / "scans").mkdir()
    for name in ("1.jpg", "2.jpg"):
        (folder / name).touch()

    def collect(table, encoded_as="utf-8", **options):
        if isinstance(table, str):
            (path := tmp_path / "catalogue.csv").write_text(table, encoded_as)
        else:
            table.save(path := tmp_path / "catalogue.xlsx")
        return tgir.read_collection(folder, path, **options)

    return collect


@pytest.mark.parametrize(
    ("header", "file", "caption"),
    [
        ("ID,Digital file,Caption writer,Title", "Digital file", "Title"),
        ("ID,Anything,Collection title,Object title", "Anything", "Object title"),
        ("id,file,Dublin Core:Description,Dublin Core:Title", "file", "Dublin Core:Title"),
        ("id,dc.identifier,dc.description[en],dc.title[en]", "dc.identifier", "dc.title[en]"),
        ("objectid,object_location,description,title", "object_location", "title"),
    ],
)
def test_the_columns_are_chosen_and_named(collect, header, file, caption):
    found = collect(f"{header}\n1,2.jpg,Other,Second\n2,1.jpg,Other,First")
    assert [record.caption for record in found] == ["First", "Second"]
    (note,) = found.notes
    assert note.startswith(f"Files are named by {file!r}, and captions by {caption!r}")


def test_an_unquoted_tsv_may_hold_quotation_marks(collect):
    found = collect('image\tcaption\n1.jpg\t"Big" Ben\n2.jpg\tA 6" nail')
    assert [record.caption for record in found] == ['"Big" Ben', 'A 6" nail']


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8-sig", "cp850", "mac_roman", "UTF-16LE"])
def test_an_encoding_has_pythons_name(collect, encoding):
    assert (
        collect("image,caption\n1.jpg,Müller", encoding, encoding=encoding)[0].caption == "Müller"
    )


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (datetime.date(1938, 5, 1), "yyyy", "1938"),
        (datetime.date(1938, 5, 1), "mmmm yyyy", "May 1938"),
        (datetime.date(1938, 5, 1), "m/d/yy", "1938-05-01"),
        (42, '"HB-"0000', "HB-0042"),
        (1938.1, "0.00", "1938.10"),
        (1234567, "#,##0", "1,234,567"),
        (0.25, "0%", "25%"),
        (-5, "0;(0)", "(5)"),
        ("Tram_x000B_depot", "General", "Tram\ndepot"),
    ],
)
def test_a_cell_is_what_the_spreadsheet_shows(collect, value, number_format, shown):
    book = workbook(["image", "caption"], ["1.jpg", value])
    book.active["B2"].number_format = number_format
    assert collect(book)[0].caption == shown


def test_hidden_rows_and_columns_are_skipped_and_named(collect):
    header = ["image", "caption", "donor", "price", "year"]
    book = workbook(header, ["1.jpg", "Open", "Lee", 9, 1938], ["2.jpg", "Secret", "Lee", 9, 1939])
    book.active.column_dimensions.group("C", "D", hidden=True)
    book.active.row_dimensions[3].hidden = True
    found = collect(book)
    assert [(r.caption, r.metadata) for r in found] == [("Open", {"year": "1938"}), (None, None)]
    assert "skipped: donor, price" in found.notes[0]
    assert "from line 3" in found.notes[1]
