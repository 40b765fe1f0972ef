import datetime
import io
import json

import openpyxl
import pytest

import tgir
from tgir.catalogue.reading import read_catalogue
from tgir.sources.catalogue_files import catalogue_files

CLEAN = 'image,caption,year\na.jpg,"Brücke; alt, ""neu""",0042\nb.jpg,,1938\n'
EXPECTED = [("a.jpg", 'Brücke; alt, "neu"', {"year": "0042"}), ("b.jpg", "", {"year": "1938"})]
SEMICOLONS = 'image;caption;year\na.jpg;"Brücke; alt, ""neu""";0042\nb.jpg;;1938\n'
TABS = 'image\tcaption\tyear\na.jpg\tBrücke; alt, "neu"\t0042\nb.jpg\t\t1938\n'

SPELLINGS = {
    "clean": CLEAN.encode(),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16 tabs": TABS.encode("utf-16"),
    "crlf": CLEAN.replace("\n", "\r\n").encode(),
    "cr": CLEAN.replace("\n", "\r").encode(),
    "semicolons": SEMICOLONS.encode(),
    "separator hint": f"sep=;\n{SEMICOLONS}".encode(),
    "title": f"Photo,archive,of,the,town\nFile,list.csv\n\n{CLEAN}".encode(),
    "numbered title": f"Inv. no. #12 of the town archive\n{CLEAN}".encode(),
    "empty rows": CLEAN.replace("\n", "\n,,\n\n").encode(),
    "padding columns": CLEAN.replace("\n", ",,\n").encode(),
    "other names": CLEAN.replace("image,caption", " File Name ,TITLE").encode(),
    "spaces": CLEAN.replace("jpg,", "jpg , ").encode(),
    "decomposed": CLEAN.replace("ü", "u\u0308").encode(),
    "header again": (CLEAN + "image,caption,year\n").encode(),
}


@pytest.fixture
def read(tmp_path):
    def read(content, suffix=".csv", **options):
        path = tmp_path / f"catalogue{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        rows = read_catalogue(catalogue_files(path), **options).rows
        return [(row.image, row.caption, row.metadata) for row in rows]

    return read


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_files_as_people_save_them(read, spelling):
    assert read(SPELLINGS[spelling]) == EXPECTED


def test_another_encoding_must_be_named(read):
    with pytest.raises(tgir.InputError, match=r"Line 2 .* --encoding"):
        read(CLEAN.encode("cp1252"))
    assert read(CLEAN.encode("cp1252"), encoding="windows-1252") == EXPECTED


def test_named_columns_are_joined_and_no_cell_is_lost(read):
    table = 'Nr,Kurz,Lang,x,x,\n7,One,"Two\nlines",1,2,3\n'
    rows = read(table, named={"file": ["nr"], "title": ["Kurz", "LANG"]})
    assert rows == [("7", "One\nTwo\nlines", {"x": ["1", "2"], "column 6": "3"})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("nr,caption\n1,a\n", "--image-column.*columns are: nr, caption"),
        ("image,note\n1,a\n", "--caption-column.*columns are: image, note"),
        ("file,image,caption\n1,2,a\n", r"several columns .*\(file, image\)"),
        ("image,caption\na.jpg,one, two\n", "Line 2 .* more cells"),
        ('image,caption\na.jpg,"open\nb.jpg,lost\n', "line 2 .* quote"),
    ],
)
def test_doubt_is_named_not_guessed(read, content, message):
    with pytest.raises(tgir.InputError, match=message):
        read(content)


TOKENS = "a.jpg#0\tA dog, running\na.jpg#1\tBrücke #1\n\nb b.jpg#0\t\n"


@pytest.mark.parametrize(
    "content",
    [
        TOKENS,
        TOKENS.replace("\n", " \r\n"),
        TOKENS.replace("\t", " "),
        f"Flickr8k captions\n\n{TOKENS}",
        '"a.jpg#0","A dog, running",\na.jpg#1;Brücke #1;;\n,,\nb b.jpg#0,""',
        f"\ufeff\n{TOKENS}".rstrip(),
    ],
)
def test_a_flickr_token_file(read, content):
    assert read(content) == [
        ("a.jpg", "A dog, running", {}),
        ("a.jpg", "Brücke #1", {}),
        ("b b.jpg", "", {}),
    ]
    with pytest.raises(tgir.InputError, match=r"Line \d .* is not a file name"):
        read(f"{content}\nstray words")


def test_page_numbers_do_not_make_a_token_file(read):
    assert read("image\tcaption\tyear\na.tif#2\tBack\t1938") == [
        ("a.tif#2", "Back", {"year": "1938"})
    ]


def test_coco_captions(tmp_path):
    images = [{"id": 7, "file_name": "a.jpg", "width": 3}, {"id": 8, "file_name": "b.jpg"}]
    notes = [{"image_id": 8, "caption": "A dog\n running. "}, {"image_id": "7", "caption": "Cat"}]
    path = tmp_path / "captions.JSON"
    path.write_text(json.dumps({"info": {}, "images": images, "annotations": notes}), "utf-8-sig")
    assert [(r.image, r.caption) for r in read_catalogue(catalogue_files(path)).rows] == [
        ("b.jpg", "A dog running."),
        ("a.jpg", "Cat"),
    ]
    for content, message in (
        ({"images": images[:1], "annotations": notes}, "Annotation 1 .* image 8"),
        ({"images": images, "annotations": [{"image_id": 7, "bbox": []}]}, "COCO .*caption"),
        (images, "--caption-column"),
    ):
        path.write_text(json.dumps(content))
        with pytest.raises(tgir.InputError, match=message):
            read_catalogue(catalogue_files(path))


OBJECTS = [
    {"image": "a.jpg", "caption": 'Brücke; alt, "neu"', "year": "0042"},
    {"image": "b.jpg", "caption": None, "year": 1938},
]
KEYED = {entry["image"]: {"title": entry["caption"], "year": entry["year"]} for entry in OBJECTS}


@pytest.mark.parametrize(
    ("suffix", "content"),
    [
        (".json", json.dumps(OBJECTS)),
        (".JSON", json.dumps(OBJECTS, indent=2, ensure_ascii=False).encode("utf-8-sig")),
        (".json", json.dumps(OBJECTS).replace("\\u00fc", "u\\u0308").replace("null", "NaN")),
        (".json", json.dumps({"count": 2, "records": OBJECTS})),
        (".json", json.dumps(KEYED)),
        (".jsonl", "\r\n\r\n".join(map(json.dumps, [{}, *OBJECTS]))),
    ],
)
def test_json_in_its_usual_shapes(read, suffix, content):
    assert read(content, suffix) == EXPECTED


def test_json_lists_and_nested_objects_lose_nothing(read):
    entry = {"files": ["a", "b"], "title": ["One", "Two"], "place": {"town": "Ulm", "tags": [1, 0]}}
    metadata = {"place.town": "Ulm", "place.tags": ["1", "0"]}
    assert read(json.dumps(entry), ".json") == [(n, "One\nTwo", metadata) for n in "ab"]
    assert read('{"a.jpg": {"id": 7, "title": "One"}}', ".json") == [("a.jpg", "One", {"id": "7"})]
    assert read('{"a.jpg": "One", "a.jpg": ["Two"]}', ".json") == [
        ("a.jpg", "One", {}),
        ("a.jpg", "Two", {}),
    ]


@pytest.mark.parametrize(
    ("suffix", "content", "message"),
    [
        (".json", "[]", "empty"),
        (".json", "7", "no list of objects"),
        (".json", '[["a.jpg", "text"]]', "Entry 1 .* not an object"),
        (".json", '{"image": "a"}\n{"image": "b"}', r"Line 2 .* \.jsonl"),
        (".json", "[" * 100_000, "nested"),
        (".jsonl", '{"image": "a"}\n\n{"image": \n', "Line 3 .* not valid JSON"),
        (".jsonl", '{"nr": "a", "caption": "b"}', "--image-column.*columns are: nr, caption"),
        (".xlsx", CLEAN, "Save it again as xlsx"),
        (".numbers", "", "xlsx or CSV"),
    ],
    ids=range(9),
)
def test_other_formats_name_their_faults(read, suffix, content, message):
    with pytest.raises(tgir.InputError, match=message):
        read(content, suffix)


def workbook(*sheets, change=lambda book: None):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_a_workbook_reads_as_it_is_shown(read):
    def pad(book):
        book.worksheets[2]["D4"].number_format = "0000"
        book.worksheets[2]["XFD1000000"].number_format = "0"
        book.worksheets[4].sheet_state = "hidden"

    header = [None, "File name", "Title", "year"]
    content = workbook(
        [["Notes", "Exported in May"]],
        [["Town archive"], [], header, [None, "a.jpg", 'Brücke; alt, "neu"', 42]],
        [header, [], [None, "b.jpg", "#N/A", 1938.0]],
        [header, [None, "old.jpg", "withdrawn"]],
        change=pad,
    )
    assert read(content, ".XLSX") == EXPECTED


def test_a_workbooks_dates_and_merged_cells(read):
    rows = [
        ["image", "caption", "date"],
        [7, "Both", datetime.date(1938, 5, 1)],
        [8, None, 0.1 + 0.2],
    ]
    content = workbook(rows, change=lambda book: book.worksheets[1].merge_cells("B2:B3"))
    assert read(content, ".xlsx") == [
        ("7", "Both", {"date": "1938-05-01"}),
        ("8", "Both", {"date": "0.3"}),
    ]
