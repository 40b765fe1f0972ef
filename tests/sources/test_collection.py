import os

import pytest
from PIL import Image

import tgir
from support.pictures import noise


@pytest.fixture
def collect(tmp_path):
    def collect(files, table=None, **options):
        for name in files:
            path = tmp_path / "scans" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        captions = tmp_path / "catalogue.csv"
        captions.write_text(f"image,caption,year\n{table}", "utf-8")
        return tgir.read_collection(tmp_path / "scans", table and captions, **options)

    return collect


def captions(collection):
    return {record.id: record.caption for record in collection}


def test_ids_are_relative_composed_and_escaped(collect):
    names = ["box 3/A.TIF", "e\u0301.jpg", os.fsdecode(b"caf\xe9.png"), "._a.jpg", "Thumbs.db"]
    collection = collect(names, prefix="x/")
    assert set(captions(collection)) == {"x/box 3/A.TIF", "x/é.jpg", "x/caf%E9.png"}
    assert collection.other_files == {".db": 1}


def test_links_are_followed_without_looping(collect, tmp_path):
    collect(["a/1.jpg", "../elsewhere/2.jpg"])
    (tmp_path / "scans/a/loop").symlink_to(tmp_path / "scans")
    (tmp_path / "scans/more").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/again").symlink_to(tmp_path / "elsewhere")
    assert list(captions(collect([]))) == ["a/1.jpg", "more/2.jpg"]


@pytest.mark.parametrize(
    "spelling", ["box/Ab.jpg", "BOX/AB.JPG", "Ab", "ab.tif", r"C:\scans\box\Ab.jpg", "./box/Ab.jpg"]
)
def test_a_row_finds_its_file(collect, spelling):
    found = captions(collect(["box/Ab.jpg", "box/Abc.jpg"], f"{spelling},yes"))
    assert found == {"box/Ab.jpg": "yes", "box/Abc.jpg": None}


def test_spreadsheet_spellings_of_a_name(collect):
    found = captions(collect(["1234.jpg", "old town.jpg"], "1234.0,number\nold\xa0town,space"))
    assert found == {"1234.jpg": "number", "old town.jpg": "space"}


def test_namesakes_are_never_guessed(collect):
    files = ["x/1.jpg", "y/1.jpg", "a.jpg", "A.jpg"]
    collection = collect(files, "1.jpg,doubt\ny/1.jpg,sure\nz/1.jpg,lost\nA.jpg,capital")
    assert captions(collection) == {
        "A.jpg": "capital",
        "a.jpg": None,
        "x/1.jpg": None,
        "y/1.jpg": "sure",
    }
    assert [row.line for row in collection.ambiguous_rows] == [2]
    assert [row.image for row in collection.rows_without_file] == ["z/1.jpg"]
    assert collection.files_without_row == ["a.jpg", "x/1.jpg"]


def test_a_record_owns_its_numbered_scans(collect):
    found = captions(collect(["C7_001.jpg", "C7_002.jpg", "C70.jpg"], "C7,front\nC7_002,back"))
    assert found == {"C70.jpg": None, "C7_001.jpg": "front", "C7_002.jpg": "back"}


def test_several_rows_are_all_kept(collect):
    (record,) = collect(["a.jpg"], "a.jpg,one,1938\na,two,1939\na,two,1939")
    assert (record.caption, record.metadata) == ("one\ntwo", {"year": ["1938", "1939"]})


def test_a_page_may_have_a_row_of_its_own(collect, tmp_path):
    (tmp_path / "scans").mkdir()
    first, *rest = (Image.fromarray(noise(seed)) for seed in range(3))
    first.save(tmp_path / "scans/a.tif", save_all=True, append_images=rest)
    found = captions(collect([], "a.tif,album\nA.TIF#3,back"))
    assert found == {"a.tif": "album", "a.tif#2": "album", "a.tif#3": "back"}


def test_previews_and_pipes_do_no_harm(collect, tmp_path):
    collect(["a.jpg", "@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg", "$RECYCLE.BIN/b.jpg"])
    os.mkfifo(tmp_path / "scans/pipe.tif")
    assert list(captions(collect([]))) == ["a.jpg", "pipe.tif"]


def test_mistakes_are_refused(collect, tmp_path):
    with pytest.raises(tgir.InputError, match="not a folder"):
        tgir.read_collection(tmp_path / "nowhere")
    with pytest.raises(tgir.InputError, match="no pictures"):
        collect(["notes.txt"])
    with pytest.raises(tgir.InputError, match="No row"):
        collect(["a.jpg"], "b.jpg,other")


@pytest.mark.parametrize(
    ("folder", "table", "options", "matched"),
    [
        ("fsa_negatives", "captions.csv", {}, 100),
        ("fsa_colour", "fsac_metadata.csv", {}, 1615),
        ("mylius", "mylius.csv", {}, 133),
        (
            "mylius",
            "mylius.csv",
            {"image_column": "InvNr", "caption_columns": "Titel_Sammlung"},
            133,  # 132 numbered scans, and C29097.jpg
        ),
    ],
)
def test_published_catalogues(shared, folder, table, options, matched):
    collection = tgir.read_collection(
        shared / folder / "images", shared / folder / table, **options
    )
    assert sum(record.caption is not None for record in collection) == matched
