"""Old Excel workbooks and OpenDocument spreadsheets read as their owner sees them."""

import datetime
import io
import zipfile

import pytest
import xlwt

import tgir

EXPECTED = {
    "HB-0007.png": ("Mühle  pond", {"date": "1938-05-01", "price": "1.50"}),
    "HB-0008.png": ("Mühle  pond", {"date": "May 1938"}),
    "HB-0009.png": (None, None),
    "HB-0010.png": ("Quay", {"date": "1952"}),
}
HEADER = ["file", "title", "date", "staff note", "price"]


def xls():
    book = xlwt.Workbook()
    first, second, hidden = map(book.add_sheet, ("First", "Second", "Old"))
    mark, day = xlwt.easyxf(num_format_str='"HB-"0000'), datetime.date(1938, 5, 1)
    for sheet in (first, second, hidden):
        for at, name in enumerate(HEADER):
            sheet.write(1, at, name)
        sheet.col(3).hidden = True
    for at, number in enumerate((7, 8, 9), 2):
        first.write(at, 0, number, mark)
    first.write_merge(2, 3, 1, 1, "Mühle  pond")
    first.write(2, 2, day, xlwt.easyxf(num_format_str="m/d/yy"))
    first.write(3, 2, day, xlwt.easyxf(num_format_str="mmm yyyy"))
    first.write(2, 3, "Secret")
    first.write(2, 4, 1.5, xlwt.easyxf(num_format_str="0.00"))
    first.row(3).set_cell_error(4, "#N/A!")
    first.write(4, 1, "Secret")
    first.row(4).hidden = True
    for at, value in enumerate(["HB-0010", "Quay", 1952]):
        second.write(2, at, value)
        hidden.write(2, at, ["HB-0009", "Secret", 1][at])
    hidden.visibility = 1
    book.save(file := io.BytesIO())
    return file.getvalue()


def cell(text, attributes=""):
    return f"<table:table-cell {attributes}><text:p>{text}</text:p></table:table-cell>"


def row(*cells, attributes=""):
    cells = (each if each.startswith("<table:") else cell(each) for each in cells)
    rest = '<table:table-cell table:number-columns-repeated="16000"/>'
    return f"<table:table-row {attributes}>{''.join(cells)}{rest}</table:table-row>"


def table(name, *rows):
    columns = '<table:table-column table:number-columns-repeated="3"/>'
    columns += '<table:table-column table:visibility="collapse"/>'
    rows = row(*HEADER) + "".join(rows) + row(attributes='table:number-rows-repeated="1048000"')
    return (
        f'<table:table table:name="{name}" table:style-name="{name}">{columns}{rows}</table:table>'
    )


def ods_of(*tables):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "style", "table", "text")
    )
    style = '<style:style style:name="Old"><style:table-properties table:display="false"/>'
    content = (
        f"<office:document-content {spaces}><office:automatic-styles>{style}</style:style>"
        f"</office:automatic-styles><office:body><office:spreadsheet>{''.join(tables)}"
        "</office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", content)
    return file.getvalue()


def ods():
    day = 'office:date-value="1938-05-01"'
    comment = "<office:annotation><text:p>Secret</text:p></office:annotation>"
    merged = cell("Mühle <text:s/><text:span>pond</text:span>", 'table:number-rows-spanned="2"')
    covered = "<table:covered-table-cell><text:p>Secret</text:p></table:covered-table-cell>"
    first = table(
        "First",
        row(
            "HB-0007",
            merged.replace("<text:p>", comment + "<text:p>"),
            cell("5/1/38", day),
            "Secret",
            "1.50",
        ),
        row("HB-0008", covered, cell("May 1938", day)),
        row("HB-0009", "Secret", attributes='table:visibility="filter"'),
    )
    second = table("Second", row("HB-0010", "Quay", cell("", 'office:value="1952"')))
    return ods_of(first, second, table("Old", row("HB-0009", "Secret")))


@pytest.fixture
def read(tmp_path, picture):
    def read(content, suffix):
        (tmp_path / "scans").mkdir()
        for name in EXPECTED:
            (tmp_path / "scans" / name).write_bytes(picture)
        (path := tmp_path / f"catalogue.{suffix}").write_bytes(content)
        return tgir.read_collection(tmp_path / "scans", path)

    return read


@pytest.mark.parametrize("make", [xls, ods])
def test_a_spreadsheet_reads_as_it_is_shown(read, make):
    found = read(make(), make.__name__)
    assert {record.id: (record.caption, record.metadata) for record in found} == EXPECTED
    assert "The hidden sheet 'Old' was skipped." in found.notes


def test_billions_of_repeated_cells_are_refused(read):
    wide = cell("a", 'table:number-columns-repeated="16000"')
    with pytest.raises(tgir.InputError, match="repeats over"):
        read(ods_of(table("A", row(wide, attributes='table:number-rows-repeated="999999"'))), "ods")


@pytest.mark.parametrize("make", [xls, ods])
def test_a_damaged_spreadsheet_is_refused(read, make):
    with pytest.raises(tgir.InputError, match="Save it again"):
        read(make()[:900], make.__name__)
