"""OCR, with its real networks."""

import json
import shutil

import pytest
from PIL import ImageDraw, ImageFont

import tgir
from support.pictures import photo
from tgir.describe.lettering import LetterReader

SIGN = (40, 40, 470, 120)


def signed(path, words):
    draw = ImageDraw.Draw(image := photo("brick.png"))
    draw.rectangle(SIGN, "white")
    draw.text((55, 55), words, "black", ImageFont.load_default(44))
    image.save(path)


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "scans").mkdir()
    signed(folder / "a.png", "KELLER BAKERY")
    photo("brick.png").save(folder / "b.png")
    return folder


def test_lettering_is_read_searched_boxed_and_kept(command, presets, folder, tmp_path):
    built = "index", folder, tmp_path / "x", "--preset", presets.default
    assert command(*built).status == 0
    assert "lettering of 2 pictures" in command(*built, "--ocr").err
    assert "lettering of 0 pictures" in command(*built, "--ocr").err
    index = tgir.Index.open(tmp_path / "x")
    assert [index.get(name).lettered_lines for name in index.ids()] == [["KELLER BAKERY"], []]

    index.update("a.png", caption="A wall", metadata={"access": "open"})
    index.upgrade(tmp_path / "new", presets.fast)
    for each, using in (
        (index, None),
        (index, "picture"),
        (tgir.Index.open(tmp_path / "new"), None),
    ):
        (hit,) = each.search(text="keller", at_least="named", using=using)
        assert (hit.id, hit.why) == ("a.png", "Its lettering holds the words.")
        assert hit.box == pytest.approx((55, 58, 210, 105), abs=22)
    view = index.restricted({"access": "open"}, ["access"])
    assert (view.search(text="keller", at_least="named"), view.get("a.png").lettering) == ([], None)

    signed(folder / "a.png", "GARAGE")
    index.add(tgir.read_collection(folder))
    assert index.search(text="keller", at_least="named") == []
    assert index.read_lettering().updated == 1
    assert index.search(text="garage")[0].match == "named"


def test_the_pass_resumes_and_reports_lost_originals(empty, folder, monkeypatch):
    shutil.copy(folder / "b.png", folder / "c.png")
    empty.add(tgir.read_collection(folder))
    read, calls = LetterReader.read, []

    def interrupted(self, picture):
        if calls:
            raise KeyboardInterrupt
        calls.append(picture)
        return read(self, picture)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(LetterReader, "read", interrupted)
        empty.read_lettering()
    (folder / "c.png").unlink()
    report = empty.read_lettering()
    assert (report.unchanged, report.updated, [each.id for each in report.failed]) == (
        1,
        1,
        ["c.png"],
    )


def test_a_real_shop_sign(command, presets, shared, tmp_path):
    (folder := tmp_path / "scans").mkdir()
    for name in ("305.jpg", "306.jpg", "32.jpg"):
        shutil.copy(shared / "tulsa/images" / name, folder)
    command("index", folder, tmp_path / "x", "--preset", presets.fast, "--ocr")
    hits = json.loads(command("search", tmp_path / "x", "--text", "Plymouth", "--json").out)
    assert sorted(hit["id"] for hit in hits if hit["box"]) == ["305.jpg", "306.jpg"]
