import json

import pytest

import tgir
from tgir.io.catalogue import read_catalogue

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
    def read(content, **options):
        path = tmp_path / "catalogue.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return [(row.image, row.caption, row.metadata) for row in read_catalogue(path, **options)]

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
    rows = read(table, image_column="nr", caption_columns=["Kurz", "LANG"])
    assert rows == [("7", "One\nTwo\nlines", {"x": "1", "x 5": "2", "column 6": "3"})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("nr,caption\n1,a\n", "--image-column.*columns are: nr, caption"),
        ("image,note\n1,a\n", "--caption-column.*columns are: image, note"),
        ("file,image,caption\n1,2,a\n", r"several columns .*\(file, image\)"),
        ("image,title,description\n1,a,b\n", "several columns"),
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
    assert [(r.image, r.caption) for r in read_catalogue(path)] == [
        ("b.jpg", "A dog running."),
        ("a.jpg", "Cat"),
    ]
    for content, message in (
        ({"images": images[:1], "annotations": notes}, "Annotation 1 .* image 8"),
        ({"images": images, "annotations": [{"image_id": 7, "bbox": []}]}, "COCO .*caption"),
        (images, "not a file of COCO captions"),
    ):
        path.write_text(json.dumps(content))
        with pytest.raises(tgir.InputError, match=message):
            read_catalogue(path)
