"""One picture in each form that archives store."""

import contextlib
import io
import struct
import subprocess
import sys

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

import tgir
from support.forms import GREY, LOSSLESS, LOSSY, deep, jp2, png_chunk, tiff
from support.pictures import encoded, photo
from tgir.pictures.canvas import Canvas
from tgir.pictures.decoding import pillow
from tgir.pictures.decoding import tiff as tiff_module
from tgir.pictures.images import read_picture


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b, float)).mean()


def small(picture):
    return picture.on_canvas(Canvas(24))


@pytest.fixture(params=["small", "large"])
def route(request, monkeypatch):
    """Large pictures have decoders of their own."""
    if request.param == "large":
        monkeypatch.setattr(pillow, "LARGE_PIXELS", 0)
        monkeypatch.setattr(tiff_module, "FORGIVEN_BYTES", 0)
    return request.param


@pytest.fixture(scope="module")
def original():
    image = photo("astronaut.png").crop((0, 0, 509, 397))  # no tile or factor divides these
    image.paste("white", (400, 0, 509, 100))
    return image


@pytest.mark.parametrize("form", [*LOSSLESS, *GREY])
def test_a_lossless_form_gives_the_same_pixels(original, form, route):
    image = original.convert("L") if form in GREY else original
    content, expected = (LOSSLESS | GREY)[form](np.asarray(image)), read_picture(image)
    whole, shrunk = read_picture(content), read_picture(content, enough=24)
    assert whole.size == shrunk.size == image.size
    is_top_byte = route == "large" and "16" in form and form.startswith("png")
    rounding = 5 if is_top_byte else 0
    assert difference(whole.image, expected.image) <= rounding
    assert 48 <= shrunk.image.height < 100
    if "jp2" in form:  # its smaller resolutions are not the means of squares
        assert difference(small(shrunk), small(expected)) < 7
    else:
        assert difference(shrunk.image, expected.image.reduce(8)) < rounding + 0.1


@pytest.mark.parametrize("form", LOSSY)
def test_a_lossy_form_gives_nearly_those(original, form, route):
    for enough in (None, 24):
        picture = read_picture(LOSSY[form](np.asarray(original)), enough=enough)
        assert picture.size == original.size
        assert difference(small(picture), small(read_picture(original))) < 7


@pytest.mark.parametrize("bits", [8, 16])
@pytest.mark.parametrize(
    ("tag", "undo"), [(1, None), (2, 0), (3, 3), (4, 1), (5, 5), (6, 2), (7, 6), (8, 4)]
)
def test_every_tiff_orientation(original, tag, undo, bits, route):
    stored = np.asarray(original if undo is None else original.transpose(Image.Transpose(undo)))
    samples = stored if bits == 8 else stored * np.uint16(257)
    picture = read_picture(tiff(samples, extratags=[(274, "H", 1, tag)]))
    assert (picture.size, difference(picture.image, original)) == (original.size, 0)


@pytest.mark.parametrize("photometric", ["miniswhite", "minisblack"])
def test_bilevel(original, photometric):
    light = np.asarray(original.convert("L")) > 128
    content = tiff(light ^ (photometric == "miniswhite"), photometric=photometric)
    assert difference(read_picture(content).image.convert("L"), light * 255) == 0
    assert (
        difference(read_picture(content, enough=24).image, read_picture(light).image.reduce(8))
        < 0.01
    )


def test_a_dark_picture_is_not_taken_for_a_12_bit_one(original):
    dark = np.asarray(original) // 5
    assert difference(read_picture(tiff(dark * np.uint16(257))).image, dark) == 0


def grey_error(content, expected):
    """The greater of the errors at full size and small."""
    pictures = (read_picture(content, enough=enough) for enough in (None, 48))
    return max(difference(small(picture), small(read_picture(expected))) for picture in pictures)


@pytest.mark.parametrize("brightest", [200, 900, 1500, 4095])
def test_the_depth_that_a_file_states_is_used(original, brightest):
    samples = deep(np.asarray(original.convert("L")), brightest)
    for content in (
        tiff(samples, bitspersample=12),
        tiff(samples, extratags=[(281, "H", 1, 4095)]),
        tiff(samples, extratags=[(341, "H", 1, 4095)]),
        jp2(samples, bitspersample=12),
        imagecodecs.jpeg8_encode(samples, 100, bitspersample=12),
        imagecodecs.jpeg8_encode(samples, lossless=True, bitspersample=12),
        b"P5 509 397 4095 " + samples.astype(">u2").tobytes(),
    ):
        assert grey_error(content, samples / 4095) < 5, content[:9]


@pytest.mark.parametrize("store", [tiff, jp2, imagecodecs.png_encode, np.asarray])
@pytest.mark.parametrize("white", [1023, 4095, 16383])
def test_hot_pixels_do_not_darken_a_scan(original, store, white):
    grey = np.asarray(original.convert("L"))
    samples = deep(grey, white)
    samples[50, 50] = samples[300, 7] = 65535
    assert grey_error(store(samples), grey) < 5


def test_premultiplied_alpha_lies_on_white(route):
    half_clear = np.full((4, 4, 4), (50, 0, 0, 128), np.uint8)
    pixel = read_picture(tiff(half_clear, extrasamples=[1])).image.getpixel((0, 0))
    assert pixel == pytest.approx((177, 127, 127), abs=1)


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "PNG", "WEBP"])
def test_a_profile_or_exif_that_does_not_fit_is_no_obstacle(original, format):
    lab = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes()
    extras = [{"icc_profile": profile} for profile in (lab, b"junk", lab + bytes(3_000_000))]
    for options in extras + [{"exif": b"Exif\0\0junk, not tags"}] * (format != "TIFF"):
        picture = read_picture(encoded(original, format, **options))
        assert difference(small(picture), small(read_picture(original))) < 2


def test_a_damaged_profile_in_a_deep_png(original):
    plain = imagecodecs.png_encode(np.asarray(original) * np.uint16(257))
    content = plain[:33] + png_chunk(b"iCCP", b"name\0\7junk") + plain[33:]
    assert difference(read_picture(content).image, original) == 0


@pytest.mark.parametrize("form", [*LOSSLESS, *LOSSY])
def test_a_truncated_file_is_refused(original, form, route):
    content = (LOSSLESS | LOSSY)[form](np.asarray(original))
    for length in (5, 40, len(content) // 2):
        with pytest.raises(tgir.ImageError, match=r"Cannot read the image: \w"):
            read_picture(content[:length], enough=24)


def test_both_routes_read_the_real_files_alike(shared, monkeypatch):
    records = tgir.read_collection(shared / "formats")
    expected = [read_picture(record.image, page=record.page) for record in records]
    monkeypatch.setattr(pillow, "LARGE_PIXELS", 0)
    monkeypatch.setattr(tiff_module, "FORGIVEN_BYTES", 0)
    for record, picture in zip(records, expected, strict=True):
        other = read_picture(record.image, page=record.page)
        assert other.size == picture.size
        assert difference(other.image, picture.image) < 2, record.id


def header_only(width, height):
    fields = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", fields) + png_chunk(b"IDAT", b"")


def test_the_limit_is_applied_to_the_header_and_can_be_set(original, monkeypatch):
    with pytest.raises(tgir.ImageError, match=r"30,000 × 20,000 .* 400 megapixels.*--max-mega"):
        read_picture(header_only(30_000, 20_000))
    monkeypatch.setenv("TGIR_MAX_MEGAPIXELS", "0.2")
    with pytest.raises(tgir.ImageError, match=r"0\.2 megapixels"):
        read_picture(tiff(np.asarray(original)))
    monkeypatch.setenv("TGIR_MAX_MEGAPIXELS", "many")
    with pytest.raises(tgir.InputError, match="TGIR_MAX_MEGAPIXELS"):
        read_picture(original)


@pytest.mark.parametrize(
    "tags", [{"TileWidth": 60_000, "TileLength": 60_000}, {"SamplesPerPixel": 999}]
)
def test_a_small_tiff_cannot_ask_for_gigabytes(tags):
    file = io.BytesIO(tiff(np.zeros((16, 16, 3), np.uint16), tile=(16, 16), compression="zlib"))
    with tifffile.TiffFile(file) as opened:
        for name, value in tags.items():
            opened.pages[0].tags[name].overwrite(value)
    with pytest.raises(tgir.ImageError, match="channels, or tiles"):
        tgir.check_picture(file.getvalue())


@pytest.mark.parametrize("form", [*LOSSLESS, *LOSSY])
@pytest.mark.filterwarnings("ignore")
def test_random_damage_gives_a_picture_or_a_reason(original, form, monkeypatch):
    monkeypatch.setenv("TGIR_MAX_MEGAPIXELS", "1")
    rng, whole = np.random.default_rng(0), (LOSSLESS | LOSSY)[form](np.asarray(original.reduce(8)))
    for _ in range(30):
        content = np.frombuffer(whole, np.uint8).copy()
        content[rng.integers(0, min(300, len(whole)), 2)] = rng.integers(0, 256, 2)
        with contextlib.suppress(tgir.ImageError):
            assert read_picture(content.tobytes(), enough=8).image.mode == "RGB"


@pytest.mark.parametrize("format", ["JPEG", "TIFF", "PNG", "JPEG2000"])
def test_pillows_own_limit_is_neither_obeyed_nor_changed(original, format, monkeypatch):
    content = encoded(original, format)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 1000)
    assert read_picture(content, enough=24).size == original.size
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(content))


def test_a_small_box_keeps_its_pixels(original):
    content = encoded(original)
    assert read_picture(content, enough=24, box=(0, 0, 100, 96)).image.width == 255
    assert read_picture(content, enough=24, box=(0, 0, 40, 96)).image.width == 509


MEASURE = """
import pathlib, re, sys, numpy, tgir
def peak():
    status = pathlib.Path("/proc/self/status").read_text()
    return 1024 * int(re.search("VmHWM:[^0-9]*([0-9]+)", status)[1])
index = tgir.Index.create(sys.argv[1], sys.argv[2])
index.add([tgir.Record("warm", numpy.zeros((9, 9), "u1"))])
before = peak()
report = index.add(tgir.read_collection(sys.argv[3]))
assert not report.failed, report.failed
index.search(id=index.ids()[-1], box=(0, 0, 100, 100))
print(report.added, peak() - before)
"""
MASTERS = {
    "16-bit.tif": lambda s: tiff(s * np.uint16(257)),
    "lzw.tif": lambda s: tiff(s, compression="lzw"),
    "bilevel.tif": lambda s: tiff(s[..., 0] > 128, photometric="miniswhite"),
    "alpha.png": lambda s: imagecodecs.png_encode(np.dstack([s, s[..., 0] | 255]), level=0),
    "16-bit.png": lambda s: imagecodecs.png_encode(s * np.uint16(16), level=0),
    "progressive.jpg": lambda s: encoded(Image.fromarray(s), "JPEG", progressive=True),
    "grey.jp2": lambda s: imagecodecs.jpeg2k_encode(s[..., 0] * np.uint16(257), level=30),
}


@pytest.mark.parametrize(
    ("names", "copies"),
    [(["bilevel.tif"], 2), pytest.param(list(MASTERS), 3, marks=pytest.mark.full)],
    ids=["one", "all"],
)
def test_a_folder_of_300_megapixel_masters_takes_under_2_gb(
    presets, tmp_path, monkeypatch, capsys, names, copies
):
    (folder := tmp_path / "masters").mkdir()
    samples = np.asarray(photo("coffee.png").resize((800, 600))).repeat(25, 0).repeat(25, 1)
    for name in names:
        (folder / name).write_bytes(MASTERS[name](samples))
        for copy in range(1, copies):
            (folder / f"{name}{copy}{name}").hardlink_to(folder / name)
    del samples
    monkeypatch.setenv("TGIR_THREADS", "8")
    command = sys.executable, "-c", MEASURE, tmp_path / "x", presets.default, folder
    added, extra = map(int, subprocess.check_output(command).split())
    for master in folder.iterdir():
        master.unlink()
    with capsys.disabled():
        print(f"\n{added} masters took {extra / 1e9:.2f} GB more")
    assert added == len(names) * copies
    assert extra < 2e9
