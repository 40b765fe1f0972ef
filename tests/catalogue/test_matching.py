"""Rows find their files as archives lay them out."""

import sys

import pytest

import tgir
from tgir.catalogue.matching import FileNames, match_rows
from tgir.catalogue.rows import Row
from tgir.sources.local import LocalFile


@pytest.fixture
def match(tmp_path):
    def match(files, cells, folder="scans", listed_as=None):
        """Each file's cells, and under None the ambiguous ones."""
        rows = [Row(line, cell, "", {}) for line, cell in enumerate(cells)]
        matches = match_rows(
            rows, FileNames(files), [tmp_path / folder], listed_as, LocalFile.subfolders
        )
        found = {name: each.rows for name, each in matches.by_picture.items() if each.rows}
        found |= {None: matches.ambiguous} if matches.ambiguous else {}
        return {name: [cells[row.line] for row in said] for name, said in found.items()}

    return match


@pytest.mark.parametrize(
    ("cell", "files"),
    [
        ("p1", ["p1.tif", "p1.jpg"]),
        ("p1.tif", ["masters/p1.tif", "access copies/p1.jpg", "p1_thumb.jpg"]),
        ("p1", ["p1_recto.tif", "p1_verso.tif"]),
        ("p1", ["p1-a.tif", "p1-b.tif"]),
        ("item 2", ["item 2/00.jpg", "item 2/01.jpg"]),
        ("a.jpg; b.jpg|c.jpg, d.jpg\ne.jpg", ["a.jpg", "b.jpg", "c.jpg", "d.jpg", "e.jpg"]),
        ("a; b.jpg", ["a; b.jpg"]),
        ("https://example.org/files/Caf%C3%A9%20row.jpg?w=800#top", ["Café row.jpg"]),
        ("https://example.org/get?file=a.jpg", ["a.jpg"]),
        ("https://example.org/iiif/a.jp2/full/max/0/default.jpg", ["a.jp2"]),
        ("https://example.org/iiif/2/a/full/max/0/default.jpg", ["a.tif"]),
        ("https://example.org/iiif/box%2Fa/pct:0,0,50,50/!90,90/0/gray.png", ["box/a.jpg"]),
        ("https://example.org/iiif/a/info.json", ["a.jp2"]),
        ("https://example.org/iip?IIIF=/box/a.jp2/full/max/0/default.jpg", ["box/a.jp2"]),
        ("box/./a.jpg", ["box/./a.jpg"]),
        ("box/a.jpg", ["box//a.jpg"]),
        ("s3://bucket/scans/no. #1?.jpg", ["no. #1?.jpg"]),
        ("100%25.jpg", ["100%25.jpg"]),
        ("42", ["0042.jpg"]),
        ("A1200/5", ["A1200_5.jpg"]),
    ],
)
def test_a_row_finds_all_its_files_and_no_others(match, cell, files):
    others = ["p10.tif", "item 20/00.jpg", "420.jpg", "5.jpg"]
    assert match([*files, *others], [cell]) == {name: [cell] for name in files}


def test_what_is_ambiguous_is_never_guessed(match):
    assert match(["042.jpg", "0042.jpg"], ["42"]) == {None: ["42"]}
    assert match(["42.jpg", "0042.jpg"], ["42"]) == {"42.jpg": ["42"]}
    keys = ["a.jpg", "./a.jpg", "/a.jpg"]
    assert match(keys, keys) == {key: [key] for key in keys}
    cells = ["D:/red/1.jpg", "D:/blue/1.jpg"]
    assert match(["1.jpg"], cells) == {None: cells}
    assert match(["1.jpg"], cells, listed_as="blue") == {"1.jpg": cells[1:]}


def test_another_folders_row_is_not_taken_though_ours_has_none(match):
    assert match(["001.jpg", "002.jpg"], ["box1/001.jpg", "box2/002.jpg"], "box2") == {
        "002.jpg": ["box2/002.jpg"]
    }
    assert match(["001.jpg"], ["box1/001.jpg"], "box2") == {}


def test_work_grows_in_step_with_the_files_though_names_repeat(tmp_path):
    def lines_run(rolls):
        names = [f"roll{roll}/{frame:02}.jpg" for roll in range(rolls) for frame in range(6)]
        for name in names:
            (path := tmp_path / str(rolls) / name).parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        rows = [f"{name},x" for name in (*names, *(f"lost/{n}/01.jpg" for n in range(rolls)))]
        (tmp_path / "a.csv").write_text("\n".join(["image,caption", *rows]))
        count = 0

        def trace(*_):
            nonlocal count
            count += 1
            return trace

        sys.settrace(trace)
        try:
            assert not tgir.read_collection(
                tmp_path / str(rolls), tmp_path / "a.csv"
            ).files_without_row
        finally:
            sys.settrace(None)
        return count

    assert lines_run(300) < 11 * lines_run(30)
