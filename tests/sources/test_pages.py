"""Which files and frames become records, and that a query sees the same picture."""

import io
import sys

import imagecodecs
import numpy as np
import pypdfium2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from PIL import Image

import tgir
from support.forms import (
    LOSSLESS,
    LOSSY,
    dng,
    frames,
    linear,
    pdf_with_forms,
    pillow,
    png_chunk,
    thumbnail,
    tiff,
)
from support.pictures import PHOTOS, encoded, noise, photo
from tgir import read_picture
from tgir.sources.headers import pages_of
from tgir.sources.local import LocalFile

SCAN = photo("astronaut.png").crop((0, 0, 509, 397))


def pages_in(path):
    return pages_of(LocalFile.of(path))


def difference(picture, image):
    ours, theirs = (np.asarray(each.resize((24, 24)), float) for each in (picture.image, image))
    return abs(ours - theirs).mean()


@pytest.fixture
def save(tmp_path):
    def save(content, name="a.tif"):
        (path := tmp_path / "scans" / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return path

    return save


FORMS = LOSSLESS | LOSSY
FORMS["tiff after a thumbnail"] = lambda s: frames((thumbnail(s), {}), (s, {}))


@pytest.mark.parametrize("form", FORMS)
def test_a_file_is_one_picture_as_a_record_and_as_a_query_at_any_size(form, save):
    @settings(max_examples=3, deadline=None, derandomize=True, database=None)
    @given(
        st.sampled_from(list(PHOTOS)),
        st.integers(130, 300),
        st.integers(130, 300),
        st.integers(24, 64),
    )
    def test(name, width, height, enough):
        image = photo(name).resize((width, height))
        path = save(FORMS[form](np.asarray(image)), "a.pdf" if form == "pdf" else "a.tif")
        (record,) = tgir.read_collection(path.parent)
        for size in (None, enough):
            held = read_picture(record.image, page=record.page, enough=size)
            query = read_picture(path.read_bytes(), enough=size)
            assert (held.size, held.image) == (query.size, query.image)
            assert (held.size, difference(held, image) < 7) == (image.size, True)

    test()


@pytest.mark.parametrize("options", [{}, {"subfiletype": 1}, {"tile": (64, 64)}])
def test_smaller_copies_are_no_pages(save, options):
    other, tiling = photo("coffee.png"), {"tile": options.get("tile")}
    content = frames(
        *[(SCAN, tiling), (SCAN.reduce(2), options), (SCAN.reduce(4), options)],
        *[(other.resize((120, 80)), options), (other, tiling)],
    )
    assert pages_in(save(content)) == [0, 4]


def test_a_small_page_of_the_same_shape_is_kept(save):
    other = photo("coffee.png").resize(SCAN.reduce(2).size)
    assert pages_in(save(frames((other, {}), (SCAN, {}), (other, {})))) == [0, 1, 2]


def test_the_lost_pages_of_a_truncated_tiff_are_not_passed_over(save):
    content = frames(*[(SCAN, {})] * 3)
    path = save(content[: len(content) // 2])
    assert pages_in(path) == [0, 1, 2]
    assert read_picture(path).size == SCAN.size
    for page in (1, 2):
        with pytest.raises(tgir.ImageError, match="truncated"):
            read_picture(path, page=page)


@pytest.mark.parametrize("compression", [None, "lzw"])
def test_the_last_page_takes_no_more_work_than_the_first(save, compression):
    path = save(frames(*[(noise(n), {"compression": compression}) for n in range(500)]))

    def calls(page):
        made = []
        sys.setprofile(lambda *event: made.append(None))
        try:
            picture = read_picture(path, page=page)
        finally:
            sys.setprofile(None)
        assert np.array_equal(picture.image, noise(page))
        return len(made)

    calls(1)
    assert calls(499) <= calls(0)


@pytest.mark.parametrize("format", ["TIFF", "PNG", "JPEG", "BMP"])
def test_pixels_that_are_not_square_are_stretched(format):
    image = SCAN.crop((0, 0, 500, 396))
    for enough in (None, 32):
        picture = read_picture(
            encoded(image.resize((500, 198)), format, dpi=(600, 300)), enough=enough
        )
        assert (picture.size, difference(picture, image) < 2) == (image.size, True)
    for junk in ((445, 352), (300, 1)):
        assert read_picture(encoded(image, format, dpi=junk)).size == image.size


def test_a_stretched_picture_is_turned_as_well():
    stored = np.asarray(SCAN.resize((509, 100)).transpose(Image.Transpose.ROTATE_90))
    content = tiff(stored, resolution=(100, 400), extratags=[(274, "H", 1, 6)])
    assert (read_picture(content).size, difference(read_picture(content), SCAN) < 2) == (
        (509, 400),
        True,
    )


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_may_lack_its_end_marker_and_no_more(progressive):
    content = encoded(SCAN, "JPEG", progressive=progressive)
    for enough in (None, 24):
        whole = read_picture(content, enough=enough).image
        assert read_picture(content[:-2], enough=enough).image == whole
        with pytest.raises(tgir.ImageError, match="truncated"):
            read_picture(content[:-900], enough=enough)


def test_each_page_of_a_scanned_pdf_is_a_record(save):
    other = photo("coffee.png")
    path = save(encoded(SCAN, "PDF", save_all=True, append_images=[other]), "album.pdf")
    found = tgir.read_collection(path.parent)
    assert [record.id for record in found] == ["album.pdf", "album.pdf#2"]
    assert difference(read_picture(path, page=found[1].page), other) < 2


SAME = "1 0 0 1 0 0"
PLACINGS = {
    "scaled where it is drawn": [("200 0 0 150 0 0", SAME)],
    "scaled by its own matrix": [(SAME, "200 0 0 150 0 0")],
    "shrunk": [("0.25 0 0 0.25 0 0", "800 0 0 600 0 0")],
    "turned": [("0 1 -1 0 200 0", SAME), ("75 0 0 100 0 0", "2 0 0 2 0 0")],
    "mirrored": [("-2 0 0 2 200 0", "5 0 0 5 0 0"), ("20 0 0 15 0 0", SAME)],
    "twenty deep": [("200 0 0 150 0 0", SAME), *[(SAME, SAME)] * 19],
}


@pytest.mark.parametrize("placing", PLACINGS)
def test_a_scan_inside_pdf_forms_is_read_as_shown_and_as_finely_as_scanned(placing, save):
    scan = SCAN.resize((600, 800) if placing == "turned" else (800, 600))
    path = save(content := pdf_with_forms(np.asarray(scan), PLACINGS[placing]), "a.pdf")
    with pypdfium2.PdfDocument(content) as document:
        shown = np.array(document[0].render(scale=4).to_pil(), int)
    picture = read_picture(path)
    assert (pages_in(path), picture.size) == ([0], (800, 600))
    assert abs(shown - picture.image).mean() < 1
    turn = {"turned": Image.Transpose.ROTATE_90, "mirrored": Image.Transpose.FLIP_LEFT_RIGHT}
    assert difference(picture, scan.transpose(turn[placing]) if placing in turn else scan) < 2


def test_a_typed_pdf_is_no_picture(save):
    (figure := Figure()).text(0.5, 0.5, "Finding aid")
    figure.savefig(file := io.BytesIO(), format="pdf")
    assert pages_in(save(file.getvalue(), "aid.pdf")) == []


def test_a_cameras_mosaic_is_developed():
    samples, (down, across) = linear(np.asarray(SCAN)), np.indices(SCAN.size[::-1])
    mosaic = np.take_along_axis(samples, (down % 2 + across % 2)[..., None], 2)[..., 0]
    tags = [(50706, "B", 4, (1, 4, 0, 0)), (33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    content = tiff(mosaic, photometric="cfa", extratags=[*tags, (50728, "2I", 3, (1,) * 6)])
    assert difference(read_picture(content), SCAN) < 4


def test_a_phones_heic_is_read(shared):
    case = shared / "cases" / "formats-not-read"
    expected = Image.open(case / "expected.png").convert("RGB")
    assert difference(read_picture(case / "images" / "a.heic"), expected) < 4


def test_no_picture_is_passed_over(save, empty, monkeypatch):
    samples = np.asarray(SCAN)
    for module in ("pillow_heif", "pypdfium2", "rawpy"):
        monkeypatch.setitem(sys.modules, module, None)
    save(b"\0\0\0\x18ftypheic" + bytes(99), "a.heic")
    save(pillow("PDF")(samples), "b.pdf")
    save(dng(samples), "c.dng")
    save(encoded(SCAN, "PCX"), "d.pcx")
    save(tiff(samples), "e.fff")
    save(encoded(SCAN, "JPEG"), "f")
    folder = save(b"Notes", "README").parent
    report = empty.add(found := tgir.read_collection(folder))
    assert (report.added, found.other_files[""]) == (2, 1)
    assert [(failure.id, "[formats]" in failure.reason) for failure in report.failed] == [
        ("a.heic", True),
        ("b.pdf", True),
        ("c.dng", True),
        ("d.pcx", False),
    ]


@pytest.mark.parametrize("form", ["jpeg lossless", "png 16", "jpeg xl", "tiff ycbcr", "tiff fax"])
def test_every_library_turns_a_picture_upright(form):
    (tags := Image.Exif())[274] = 6
    upright = SCAN.convert("1").convert("RGB") if form == "tiff fax" else SCAN
    stored, exif = upright.transpose(Image.Transpose.ROTATE_90), tags.tobytes()
    plain = FORMS.get(form, bytes)(np.asarray(stored))
    content = {
        "jpeg lossless": lambda: (
            plain[:2] + b"\xff\xe1" + (len(exif) + 2).to_bytes(2) + exif + plain[2:]
        ),
        "png 16": lambda: plain[:33] + png_chunk(b"eXIf", exif[6:]) + plain[33:],
        "jpeg xl": lambda: imagecodecs.jpegxl_encode_jpeg(encoded(stored, "JPEG", exif=exif)),
        "tiff ycbcr": lambda: encoded(stored.convert("YCbCr"), "TIFF", exif=exif),
        "tiff fax": lambda: encoded(stored.convert("1"), "TIFF", compression="group4", exif=exif),
    }[form]()
    picture = read_picture(content)
    assert (picture.size, difference(picture, upright) < 3) == (SCAN.size, True)
