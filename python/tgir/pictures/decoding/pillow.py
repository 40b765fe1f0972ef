"""Decodes the formats whose headers Pillow reads: JPEG, PNG, WebP, AVIF, HEIC and a few more.

imagecodecs decodes the pixels where Pillow would lose depth or take too much memory: deep or
lossless JPEG, 16-bit colour PNG, and WebP.
"""

import hashlib
import io
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from PIL import AvifImagePlugin, ExifTags, Image

from tgir.arrays import Array
from tgir.pictures.decoding.base import THREADS_PER_PICTURE, Scan, content_of, on_paper
from tgir.pictures.decoding.jpeg_header import JpegFile
from tgir.pictures.decoding.libraries import HEIF, PILLOW_CODECS
from tgir.pictures.decoding.samples import Shrinker, band_rows, in_srgb, is_worth_applying, shrunk
from tgir.thread_pools import limit_by_option

# Only raster formats are listed, because Pillow would hand PostScript to an outside program.
PLUGINS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "PPM", "PSD", "AVIF")
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1")
LARGE_PIXELS = 32_000_000
"""Past this, deep colour PNG is read from each sample's top byte, which takes less memory."""
END_OF_JPEG = b"\xff\xd9"


def header(file: BinaryIO) -> Image.Image | None:
    """Read a picture's header, or return None if the format is not one of Pillow's.

    This avoids `Image.open`, whose limit on pixels can only be changed for the whole process.
    """
    Image.init()
    head = content_of(file, 64)
    file.seek(0)
    if head[4:8] == b"ftyp" and head[8:12] in HEIF_BRANDS and b"avif" not in head:
        pillow_heif = HEIF.load()
        with limit_by_option(pillow_heif.options, "DECODE_THREADS", THREADS_PER_PICTURE):
            image: Image.Image = pillow_heif.HeifImageFile(file)
        return image
    if head.startswith(b"8BPS") and (head[5], head[23]) != (1, 8):
        raise ValueError("it is PSB, or a PSD without 8 bits a channel. Save it as TIFF")
    for name in PLUGINS:
        factory, accepts = Image.OPEN[name]
        if accepts and accepts(head):
            if name in PILLOW_CODECS:
                PILLOW_CODECS[name].load()  # Pillow would not say why its codec is missing.
            if name == "AVIF":
                with limit_by_option(AvifImagePlugin, "DEFAULT_MAX_THREADS", THREADS_PER_PICTURE):
                    return factory(file, "")
            try:
                return (JpegFile if name == "JPEG" else factory)(file, "")
            except (SyntaxError, ValueError):
                if name != "PNG":
                    raise
                return factory(io.BytesIO(_without_profile(content_of(file))), "")
    return None


def open_with_pillow(file: BinaryIO, page: int) -> Scan | None:
    """Return a `Scan` for one frame of a file, counted from 0, or None if the format is unknown."""
    if scan := _unusual_jpeg(file):
        return scan
    if not (image := header(file)):
        return None
    if page:
        image.seek(page)
    scan, profile = open_image(image), image.info.get("icc_profile")
    if image.format == "JPEG":
        file.seek(-2, io.SEEK_END)
        has_end = file.read() == END_OF_JPEG
        # libjpeg holds all the coefficients of a progressive file, whatever the output's size.
        coefficients = 2 * len(image.getbands()) if "progressive" in image.info else 0
        scan.memory = lambda factor: coefficients + (4 / min(factor, 8) ** 2 if has_end else 8)
        scan.decode = lambda factor: _jpeg(image, file, factor, has_end)
    elif image.format == "WEBP":  # Pillow would hold four copies of the pixels.
        scan.decode = lambda by: shrunk(imagecodecs.webp_decode(content_of(file), 0), by, profile)
    elif image.format == "PNG" and image.mode != "I;16" and content_of(file, 25)[24] == 16:
        if scan.pixels > LARGE_PIXELS:
            scan.decode = lambda factor: _shrunk(image, factor, is_top_byte=True)
        else:  # Pillow keeps just the top byte, which leaves little of a 12-bit scan.
            scan.memory = lambda _: 16
            scan.decode = lambda factor: shrunk(_png_samples(file), factor, profile)
    return scan


def open_image(image: Image.Image) -> Scan:
    """Return a `Scan` for a PIL image, whether it was opened from a file or made by a program."""

    def decode(factor: int) -> Image.Image:
        small = _shrunk(image, factor)
        scan.orientation = _orientation(image)  # A PNG's EXIF data may come after its pixels.
        return small

    given = (image.info[name] for name in ("jfif_density", "dpi", "aspect") if name in image.info)
    across, down = map(float, next(given, (1, 1)))
    # Viewers ignore a JPEG's resolutions, so junk there goes unnoticed. They are believed only if
    # one is a whole multiple of the other, as a scanner's are.
    is_junk = image.format == "JPEG" and max(across, down) % (min(across, down) or 1)
    bytes_each = 12 if image.format in ("AVIF", "HEIF") else 4
    resolution = (1, 1) if is_junk else (across, down)
    scan = Scan(image.size, lambda _: bytes_each, decode, _orientation(image), resolution)
    scan.applied_orientation = image.info.get("original_orientation") or 1
    return scan


def _shrunk(image: Image.Image, factor: int, is_top_byte: bool = False) -> Image.Image:
    """Decode a PIL image to 8 bits, `factor` times smaller and with its colour profile applied.

    `is_top_byte` says that the file has 16 bits a sample, of which Pillow has kept the upper 8.
    """
    image.load()
    (width, height), profile = image.size, image.info.get("icc_profile")
    rows = band_rows(width, factor)
    tops = range(0, height, rows)
    bands = ((top, image.crop((0, top, width, min(top + rows, height)))) for top in tops)
    if is_top_byte or image.mode == "F" or image.mode.startswith("I"):  # `convert` clips at 255.
        white = 65535 if image.format == "PPM" else None
        shrinker = Shrinker(image.size, image.mode if is_top_byte else "L", factor, white)
        for top, band in bands:
            samples = np.atleast_3d(np.asarray(band))
            shrinker.add(samples * np.uint16(256) + np.uint16(127) if is_top_byte else samples, top)
        return shrinker.image(profile)
    # A PSD's fourth channel may be a saved selection, and its colours are already laid on white.
    if image.format == "PSD" and image.mode == "RGBA":
        image.putalpha(255)
    if factor == 1 or (image.mode in ("L", "RGB") and not image.has_transparency_data):
        small = on_paper(image) if factor == 1 else image.reduce(factor)
    else:
        mode = on_paper(image.crop((0, 0, 1, 1))).mode
        small = Image.new(mode, (-(-width // factor), -(-height // factor)))
        for top, band in bands:
            small.paste(on_paper(band).reduce(factor), (0, top // factor))
    if is_worth_applying(profile, len(small.getbands())):
        return Image.fromarray(in_srgb(np.atleast_3d(np.asarray(small)), profile))
    return small


def _jpeg(image: Image.Image, file: BinaryIO, factor: int, has_end: bool) -> Image.Image:
    """Decode a JPEG up to `factor` times smaller, using libjpeg's scaling as far as that goes.

    If decoding fails and the file lacks its end marker (`has_end`), it is tried again with one.
    """
    width, height = image.size
    image.draft(None, (max(1, width // factor), max(1, height // factor)))
    try:
        return _shrunk(image, max(1, factor // round(width / image.width)))
    except OSError:
        if has_end:
            raise
    ended = _with_end_marker(content_of(file), lambda jpeg: JpegFile(io.BytesIO(jpeg)).tobytes())
    return _jpeg(JpegFile(io.BytesIO(ended)), file, factor, has_end=True)


def _with_end_marker(jpeg: bytes, decode: Callable[[bytes], Any]) -> bytes:
    """Add a JPEG's missing end marker, or raise ValueError if picture data is missing too.

    The file is decoded with two different fillers after it. If only the marker was lost, the filler
    changes no pixel.
    """
    if jpeg.endswith(END_OF_JPEG):
        return jpeg
    endings = [
        jpeg.removesuffix(b"\xff") + 64 * filler + END_OF_JPEG for filler in (b"\0", b"\xaa")
    ]
    if len({hashlib.sha256(decode(ending)).digest() for ending in endings}) > 1:
        raise ValueError("the file is truncated")
    return endings[0]


def _unusual_jpeg(file: BinaryIO) -> Scan | None:
    """Return a `Scan` for a lossless or deep JPEG, or None for any other file.

    Pillow cannot decode such files at a reduced size, or cannot decode them at all.
    """
    is_jpeg, marker, bits = content_of(file, 2) == b"\xff\xd8", 0, 8
    while is_jpeg and not 0xC0 <= marker <= 0xC3:  # These markers start a frame.
        if len(segment := file.read(9)) < 9 or segment[0] != 0xFF:
            return None
        marker, length, bits, height, width = struct.unpack(">xBHBHH", segment)
        file.seek(length - 7, io.SEEK_CUR)
    if bits == 8 and marker != 0xC3:
        return None

    image = header(file) if bits == 8 else None
    profile = image and image.info.get("icc_profile")
    white = 2**bits - 1 if bits < 16 else None

    def decode(factor: int) -> Image.Image:
        content = _with_end_marker(content_of(file), imagecodecs.jpeg8_decode)
        return shrunk(imagecodecs.jpeg8_decode(content), factor, profile, stated_white=white)

    return Scan((width, height), lambda _: 12, decode, image and _orientation(image))


def _orientation(image: Image.Image) -> object:
    """Return the image's EXIF orientation without decoding it, or None if that cannot be read."""
    with suppress(SyntaxError, ValueError, struct.error):  # Viewers ignore damaged EXIF data too.
        # The base class's method is called because the PNG plugin's would decode the pixels.
        return Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    return None


def _png_samples(file: BinaryIO) -> Array:
    return imagecodecs.png_decode(_without_profile(content_of(file)))


def _without_profile(png: bytes) -> bytes:
    """Return a PNG file's bytes without its colour profile.

    Decoders refuse a PNG whose profile is damaged, or is as large as a printer's.
    """
    start = 8
    while png[start + 4 : start + 8] not in (b"IDAT", b""):
        end = start + 12 + int.from_bytes(png[start : start + 4])
        if png[start + 4 : start + 8] == b"iCCP":
            return png[:start] + png[end:]
        start = end
    return png
