"""Input past a limit is refused with little memory and time, and real use is far below it."""

import struct
import zipfile

import openpyxl
import pytest

import tgir
from support.capped import run_capped
from support.pictures import noise

REFUSAL = """
index = tgir.Index.open(sys.argv[1])
path, deep = sys.argv[-1], []
for _ in range(5000):
    deep = [deep]
cap(megabytes=300, seconds=20)
try:
    print({})
except tgir.Error as error:
    print("Refused:", error)
"""


@pytest.mark.parametrize(
    ("call", "limit"),
    [
        ("index.update('coins.png', caption='word ' * 4_000_000)", "100,000 characters"),
        ("index.update('coins.png', metadata={'a': 'x' * 20_000_000})", "1,000,000 characters"),
        ("tgir.Record('a', b'', metadata={'a': [0] * 10_000_000})", "1,000,000 characters"),
        ("tgir.Record('a', b'', metadata={'a': deep})", "32 deep"),
        ("index.search(text='cat', where={'year': range(10**9)})", "100,000 values"),
        ("index.count({'year': deep})", "Unicode text"),
    ],
)
def test_a_call_is_refused(index, call, limit):
    said = run_capped(REFUSAL.format(call), index.path)
    assert (said.startswith("Refused"), limit in said) == (True, True), said
    assert index.get("coins.png").caption == "Coins"


def test_long_but_real_input_is_taken(empty):
    metadata = {"transcript": "x" * 500_000, "year": 1938}
    assert empty.add([tgir.Record("a", noise(0), "word " * 10_000, metadata)]).added == 1
    assert empty.count({"year": range(10_000)}) == 1


def workbook_with(path, rows="", after=""):
    """A catalogue of one row, with more XML in and after its sheet's data."""
    (book := openpyxl.Workbook()).active.append(["image", "caption"])
    book.active.append(["coins.png", "Coins"])
    book.save(plain := path.with_name("plain.xlsx"))
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as out:
        for name in source.namelist():
            more = f"{rows}</sheetData>{after}".encode()
            out.writestr(name, source.read(name).replace(b"</sheetData>", more))
    return path


READ = "tgir.read_collection(sys.argv[2], path).files_without_row"


def test_a_merged_range_of_billions_of_cells_is_refused(index, archive, tmp_path):
    merged = '<mergeCells><mergeCell ref="A2:XFD1048576"/></mergeCells>'
    path = workbook_with(tmp_path / "a.xlsx", after=merged)
    assert "merge" in run_capped(REFUSAL.format(READ), index.path, archive.images, path)


def test_millions_of_empty_styled_cells_are_refused(index, archive, tmp_path):
    path = workbook_with(
        tmp_path / "a.xlsx", rows=("<row>" + '<c s="0"/>' * 1000 + "</row>") * 5000
    )
    assert "empty cells" in run_capped(REFUSAL.format(READ), index.path, archive.images, path)


def tiff_of(pages):
    """Each is the same single pixel."""
    tags = [(256, 1), (257, 1), (258, 8), (262, 1), (273, 8), (279, 1)]
    directory = struct.pack("<H", 6) + b"".join(struct.pack("<HHII", t, 3, 1, v) for t, v in tags)
    starts = [10 + n * (len(directory) + 4) for n in range(1, pages)]
    links = (directory + struct.pack("<I", start) for start in [*starts, 0])
    return b"II*\0\n\0\0\0\x80\0" + b"".join(links)


def test_a_tiff_of_too_many_pages_fails_as_one_record(index, tmp_path):
    (folder := tmp_path / "books").mkdir()
    (folder / "long.tif").write_bytes(tiff_of(2000))
    assert len(tgir.read_collection(folder)) == 2000
    (folder / "long.tif").write_bytes(tiff_of(50_000))
    call = "index.add(tgir.read_collection(path), dry_run=True).failed"
    said = run_capped(REFUSAL.format(call), index.path, folder)
    assert (said.count("Failure("), "10,000 pages" in said) == (1, True), said


COMPACTION = """
import numpy
from tgir.sources.source import InMemory
from tgir.store import Store
from tgir.store import StoredRecord
store, rows = Store.create(pathlib.Path(sys.argv[1]), "{}"), int(sys.argv[2])
block = numpy.ones((rows, 22_500), numpy.uint8)
cap(megabytes=int(sys.argv[3]), seconds=600)
with store.writing() as writer:
    for batch in range(8):
        source = InMemory()
        records = [StoredRecord(f"{batch}-{n}", "", {}, source, (1, 1)) for n in range(rows)]
        writer.put(records, {"wide": block})
    print(len(writer.segments()), writer.count())
"""


@pytest.mark.parametrize(
    ("rows", "megabytes"), [(1000, 100), pytest.param(4000, 300, marks=pytest.mark.full)]
)
def test_compaction_holds_less_than_it_merges(tmp_path, rows, megabytes):
    assert run_capped(COMPACTION, tmp_path / "x", rows, megabytes) == f"1 {8 * rows}\n"
