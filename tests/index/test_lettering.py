"""OCR, with its real networks."""

import itertools
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from filelock import FileLock
from PIL import Image, ImageDraw, ImageFont

import tgir
from support.capped import run_capped
from support.forms import frames
from support.pictures import noise, photo
from tgir.describe import lettering
from tgir.describe.lettering import LONGEST_SIDE, LetterReader
from tgir.store import Store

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
        patch.setenv("TGIR_THREADS", "1")  # so that the first picture is the one that gets read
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


STRIP_READING = """
import json
from PIL import Image, ImageDraw, ImageFont
from tgir.describe import lettering
from tgir.describe.lettering import LetterReader
length, turn = map(int, sys.argv[1:])
strip = Image.new("RGB", (length, 30), "white")
ImageDraw.Draw(strip).text((20, 3), "KELLER BAKERY", "black", ImageFont.load_default(22))
with tgir.Settings(threads=1).applied():
    reader = LetterReader()
cap(megabytes=1000, seconds=600)
print(json.dumps(list(reader.read(tgir.read_picture(strip.rotate(turn, expand=True))))))
"""


@pytest.mark.parametrize(("length", "turn"), [(2000, 270), (2000, 0), (4000, 270), (200, 0)])
def test_a_strip_is_read_in_little_memory(length, turn):
    words = json.loads(run_capped(STRIP_READING, length, turn))
    assert [text for text, _, _ in words] == ["KELLER", "BAKERY"]
    expected = (0, 20, 30, 100) if turn else (20, 0, 100, 30)
    assert words[0][1] == pytest.approx(expected, abs=10)


def test_no_shape_makes_the_detectors_input_larger_than_a_squares(monkeypatch):
    reader, shapes = LetterReader(), []
    from rapidocr.ch_ppocr_det.utils import DetPreProcess

    # To return None ends the reading before the network runs.
    monkeypatch.setattr(
        DetPreProcess, "__call__", lambda self, image: shapes.append(self.resize(image).shape)
    )
    sides = (1, 7, 8, 30, 31, 300, 736, 2000, 5000)
    for size in itertools.product(sides, sides):
        assert list(reader.read(tgir.read_picture(Image.new("L", size)))) == []
    assert len(shapes) == 47  # the other 34 are too thin to hold a letter
    assert max(height * width for height, width, _ in shapes) < 1.02 * LONGEST_SIDE**2


@pytest.fixture
def while_reading(monkeypatch):
    """Replaces OCR with one that reads "KELLER" everywhere, and calls back at each picture."""

    def install(callback):
        counter = itertools.count()

        def read(self, picture):
            callback(next(counter))
            return [("KELLER", (1, 1, 9, 9), 0)]

        monkeypatch.setattr(LetterReader, "read", read)

    return install


def test_the_pass_waits_for_another_writer(empty, folder, while_reading, monkeypatch):
    empty.add(tgir.read_collection(folder))
    while_reading(lambda number: None)
    was_refused, attempt = threading.Event(), FileLock._acquire

    def noted_attempt(lock):
        attempt(lock)
        if not lock.is_locked:
            was_refused.set()

    monkeypatch.setattr(FileLock, "_acquire", noted_attempt)
    with ThreadPoolExecutor(1) as pool:
        with Store.open(empty.path).writing():
            reading = pool.submit(empty.read_lettering)
            assert was_refused.wait(timeout=300)
        assert reading.result().updated == 2
    assert [empty.get(name).lettered_lines for name in empty.ids()] == [["KELLER"]] * 2


def test_what_another_writer_changes_meanwhile_stays_changed(empty, folder, while_reading):
    (book := folder / "book.tif").write_bytes(frames((noise(0), {}), (noise(1), {})))
    names = ("closed", "erased", "replaced", "turned to another page", "untouched")
    empty.add([tgir.Record(name, book, metadata={"access": "open"}) for name in names])
    other = tgir.Index.open(empty.path)

    def change_at_the_last_picture(number):
        if number == len(names) - 1:
            other.update("closed", metadata={"access": "closed"})
            other.remove("erased", erase=True)
            other.add([tgir.Record("replaced", folder / "b.png")])
            other.add([tgir.Record("turned to another page", book, page=1)])

    while_reading(change_at_the_last_picture)
    with tgir.Settings(commit_seconds=10**6).applied():
        assert empty.read_lettering().updated == 2
    assert empty.get("closed").metadata == {"access": "closed"}
    assert {name: empty.get(name).lettering is not None for name in empty.ids()} == {
        "closed": True,
        "replaced": False,
        "turned to another page": False,
        "untouched": True,
    }


def test_the_writers_lock_is_free_between_commits(empty, folder, while_reading):
    empty.add(tgir.read_collection(folder))
    other = tgir.Index.open(empty.path)
    while_reading(lambda number: other.update("a.png", caption=f"Edit {number}"))
    with tgir.Settings(commit_seconds=0).applied():
        assert empty.read_lettering().updated == 2
    assert (empty.get("a.png").caption, empty.get("a.png").lettered_lines) == ("Edit 1", ["KELLER"])


def test_a_word_is_whole_unless_the_network_read_a_space_or_the_gap_is_wide():
    def words(line, *pieces):
        readings = [
            lettering._Reading(text, 1, [[x0, 0], [x1, 0], [x1, 27], [x0, 27]])
            for text, x0, x1 in pieces
        ]
        return [word.text for word in lettering._whole_words(readings, ["OTHER", line])]

    wide = ("M", 34, 53), ("ARLIN", 60, 151), ("STORES", 164, 286)
    assert words("MARLIN STORES", *wide) == ["MARLIN", "STORES"]
    assert words("CAFEBAR", ("CAFE", 0, 80), ("BAR", 120, 180)) == ["CAFE", "BAR"]
    assert words("INN", ("I", 0, 10), ("N", 40, 55), ("N", 80, 95)) == ["INN"]
    letters = [(letter, 20 * at, 20 * at + 18) for at, letter in enumerate("東京BAR")]
    assert words("東京BAR", *letters) == ["東", "京", "BAR"]
