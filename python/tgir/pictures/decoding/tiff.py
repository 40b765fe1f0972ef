"""TIFF, by tifffile a strip or tile at a time, and by libtiff where that has the old codings."""

import io
import logging
import mmap
import os
import struct
from collections.abc import Iterator
from functools import cache
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile, TiffPage

from tgir.arrays import Array
from tgir.pictures.decoding.base import MOST_PAGES, Scan, content_of
from tgir.pictures.decoding.others import open_raw
from tgir.pictures.decoding.samples import Shrinker, band_rows

MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
READ_BYTES, FORGIVEN_BYTES, MOST_SAMPLES, USUAL_TILE = 8 << 20, 96 << 20, 8, 4096 * 4096
COMPARED_SIDE, LEAST_CORRELATION = 16, 0.97
_FAX = (COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4)
_ZIP = (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)
_FORGIVEN = (*_ZIP, COMPRESSION.LZW, COMPRESSION.PACKBITS)
_ALPHAS: dict[int, str] = {EXTRASAMPLE.ASSOCALPHA: "a", EXTRASAMPLE.UNASSALPHA: "A"}
_MODES: dict[int, str] = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.CIELAB: "LAB",
    PHOTOMETRIC.ICCLAB: "LAB",
}

# What it has to say of a damaged file reaches the user as that file's failure.
logging.getLogger("tifffile").addHandler(logging.NullHandler())
_chains: dict[object, list[int]] = {}


class Frames:
    """A TIFF's chain of directories, walked once so that the last costs what the first does."""

    def __init__(self, file: BinaryIO, megapixels: float) -> None:
        file.seek(0)
        self._file, self._megapixels, self._outline = file, megapixels, cache(self._outlined)
        self._tiff = TiffFile(file, is_lsm=False, is_scanimage=False)  # those read all frames
        status = os.fstat(file.fileno()) if isinstance(file, io.BufferedReader) else None
        key = status and (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
        self._offsets = _chains.get(key) or self._walk()
        if key and len(self._offsets) > 9:
            if len(_chains) > 99:
                _chains.clear()
            _chains[key] = self._offsets

    def directory(self, number: int) -> TiffPage:
        """As the chain has it."""
        try:
            self._tiff.filehandle.seek(self._offsets[number])
            return TiffPage(self._tiff, number)
        except Exception:  # a damaged file makes it raise nearly anything
            raise ValueError(f"it is truncated or damaged, and has no frame {number + 1}") from None

    def __getitem__(self, number: int) -> TiffPage:
        """The frame, or if it is just a preview, the largest of its SubIFDs."""
        frame = self.directory(number)
        inner = [each.aspage() for each in frame.pages or ()] if frame.subifds else []
        return max([frame, *inner], key=lambda each: each.imagewidth * each.imagelength)

    def pages(self, only_first: bool = False) -> list[int]:
        """The frames that are no thumbnails, pyramid levels or masks, and any that is broken."""
        pages: list[int] = []
        for number in range(len(self._offsets)):
            try:
                frame = self[number]
            except ValueError:
                return [*pages, number]
            if frame.is_reduced or frame.is_mask:
                continue
            if pages and self._repeats(number, pages[-1]):
                pages[-1] = number
            elif pages and only_first:
                break
            elif not (pages and self._repeats(pages[-1], number)):
                pages.append(number)
        return pages or [0]

    def _repeats(self, number: int, smaller: int) -> bool:
        """Many writers do not flag a smaller copy."""
        page, copy = self[number], self[smaller]
        sides, own = np.array([(f.imagewidth, f.imagelength) for f in (page, copy)], float)
        scale = own.max() / max(1, sides.max())
        if copy.is_multipage or scale > 0.55 or abs(own - scale * sides).max() > 1.5:
            return False
        if page.is_tiled and copy.is_tiled:  # a pyramid, which would be slow to compare
            return True
        try:
            first, second = self._outline(number), self._outline(smaller)
        except Exception:  # then it fails as a page, with its reason
            return False
        if min(first.std(), second.std()) < 1:  # blank
            return bool(abs(first - second).mean() < 4)
        return bool(np.corrcoef(first, second)[0, 1] >= LEAST_CORRELATION)

    def _outlined(self, number: int) -> Array:
        (scan := _scan(self._file, self[number])).require_at_most(self._megapixels)
        image = scan.read(max(1, min(scan.size) // (16 * COMPARED_SIDE)))
        return np.asarray(image.convert("L").resize((COMPARED_SIDE,) * 2), np.float64).ravel()

    def _walk(self) -> list[int]:
        form, file, offsets = self._tiff.tiff, self._file, dict[int, None]()
        offset = self._tiff.pages.first.offset
        while offset and offset not in offsets:
            if len(offsets) == MOST_PAGES:
                raise ValueError(f"it has over {MOST_PAGES:,} pages. Split it")
            offsets[offset] = None
            try:
                file.seek(offset)
                (tags,) = struct.unpack(form.tagnoformat, file.read(form.tagnosize))
                file.seek(tags * form.tagsize, io.SEEK_CUR)
                (offset,) = struct.unpack(form.offsetformat, file.read(form.offsetsize))
            except (struct.error, OSError, OverflowError, ValueError):
                break
        return list(offsets)


def open_tiff(file: BinaryIO, page: int, megapixels: float) -> Scan:
    """`page` is a frame's number, but 0 passes over any thumbnail that comes first."""
    try:
        frames = Frames(file, megapixels)
    except (IndexError, struct.error):
        raise ValueError("it is truncated or damaged") from None
    frame = frames[page or frames.pages(only_first=True)[0]]
    # A linear DNG needs no demosaicing, and LibRaw cannot read one that is deflated.
    is_linear = frame.photometric == PHOTOMETRIC.LINEAR_RAW
    is_raw = frame.photometric == PHOTOMETRIC.CFA or (is_linear and frame.compression not in _ZIP)
    return open_raw(file) if is_raw else _scan(file, frame)


def _scan(file: BinaryIO, page: TiffPage) -> Scan:
    size, bits, tag = (page.imagewidth, page.imagelength), page.bitspersample, page.tags.valueof
    pixels, kind = max(1, size[0] * size[1]), page.photometric
    # The limit on pixels would not bound these.
    if page.samplesperpixel > MOST_SAMPLES or page.tilewidth * page.tilelength > 2 * max(
        pixels, USUAL_TILE
    ):
        raise ValueError(f"it has over {MOST_SAMPLES} channels, or tiles far larger than itself")
    if page.imagedepth * page.tiledepth > 1:
        raise ValueError("it is a volume, not a picture")
    profile, most = tag("InterColorProfile"), tag("MaxSampleValue") or tag("SMaxSampleValue")
    if kind == PHOTOMETRIC.LINEAR_RAW:
        profile = _linear_profile(is_colour=page.samplesperpixel > 2)
        most = tag("WhiteLevel") or 65535
    if tag("PhotometricInterpretation") is None or kind == PHOTOMETRIC.LINEAR_RAW:
        kind = PHOTOMETRIC.RGB if page.samplesperpixel > 2 else PHOTOMETRIC(int(bits != 1))
    is_jpeg = page.compression == COMPRESSION.JPEG and page.planarconfig == 1
    is_old = page.compression == COMPRESSION.OJPEG or kind in (PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV)
    as_rgb = is_old or (kind == PHOTOMETRIC.YCBCR and not is_jpeg)
    mode = "RGB" if as_rgb else _MODES.get(kind, "RGB")
    if page.samplesperpixel < len(mode) and not (as_rgb or kind == PHOTOMETRIC.PALETTE):
        raise ValueError(f"it has too few channels for its photometric interpretation, {kind}")
    if mode in ("L", "RGB") and not as_rgb and kind != PHOTOMETRIC.PALETTE:
        # One that is not declared to be alpha may be infrared.
        mode += _ALPHAS.get(next(iter(page.extrasamples), 0), "")
    most = int(np.max(most or 0))  # some writers give the brightest sample
    stated = most if most > 255 and most & (most + 1) == 0 and bits == 16 else None
    if as_rgb or kind == PHOTOMETRIC.PALETTE or not isinstance(bits, int):
        stated = 255
    elif bits < 16 or mode == "LAB":
        stated = 2**bits - 1

    def decode(factor: int) -> Image.Image:
        shrinker = Shrinker(size, mode, factor, stated)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if (
            page.dataoffsets[0] + page.nbytes if page.is_final else max(ends)
        ) > page.parent.filehandle.size:
            raise ValueError("the file is truncated")
        for block, top, left, plane in _blocks(file, page, as_rgb):
            if kind == PHOTOMETRIC.PALETTE:  # as in libtiff, a map with none over 255 has 8 bits
                colours = np.asarray(page.colormap).T
                block = (colours >> 8 * (colours.max() > 255)).astype("u1").take(block[..., 0], 0)
            elif kind == PHOTOMETRIC.CIELAB:  # its a and b are signed
                signs = [
                    (at in (1, 2)) << (bits - 1) for at in range(plane, plane + block.shape[2])
                ]
                block = block ^ np.array(signs, block.dtype)
            shrinker.add(block, top, left, plane)
        return shrinker.image(profile, mode[0] == "L" and kind == 0)

    segment = 0 if page.is_final else page.nbytes // max(1, len(page.dataoffsets))
    each = 8 if as_rgb else (min(page.nbytes, FORGIVEN_BYTES) + 3 * segment) / pixels
    return Scan(
        size, lambda factor: each + 40 / factor**2, decode, tag("Orientation"), page.resolution
    )


@cache
def _linear_profile(is_colour: bool) -> bytes:
    """Make the ICC profile of samples that are proportional to light, as a linear DNG's are."""
    if is_colour:
        return imagecodecs.cms_profile("linearrgb")
    return imagecodecs.cms_profile("gray", gamma=1.0)


def _blocks(file: BinaryIO, page: TiffPage, as_rgb: bool) -> Iterator[tuple[Array, int, int, int]]:
    """Each with its top, left and first channel."""
    planes, _, height, width, channels = page.shaped
    is_small_and_plain = page.bitspersample == 8 and page.nbytes < FORGIVEN_BYTES and planes == 1
    # libtiff also forgives more faults of old writers, but holds the whole picture.
    if as_rgb or page.compression in _FAX or (is_small_and_plain and page.compression in _FORGIVEN):
        whole, rows = np.atleast_3d(_by_libtiff(file, page, as_rgb)), band_rows(width, 1)
        yield from ((whole[top : top + rows], top, 0, 0) for top in range(0, height, rows))
        return
    assert page.dtype, "its kind of sample is unknown"
    if page.is_final:  # uncompressed, and often one strip of gigabytes
        rows, dtype = band_rows(width, 1), page.dtype.newbyteorder(page.parent.byteorder)
        (handle := page.parent.filehandle).seek(page.dataoffsets[0])
        for plane in range(planes):
            for top in range(0, height, rows):
                band = handle.read_array(dtype, min(rows, height - top) * width * channels)
                yield band.reshape(-1, width, channels), top, 0, plane
        return
    for samples, (plane, _, top, left, _), shape in page.segments(
        maxworkers=1, buffersize=READ_BYTES
    ):
        yield (np.zeros(shape, page.dtype) if samples is None else samples)[0], top, left, plane


def _by_libtiff(file: BinaryIO, page: TiffPage, as_rgb: bool) -> Array:
    """From a private view of the file, in which this frame comes first and is upright."""
    is_file, form = isinstance(file, io.BufferedReader), page.parent.tiff
    view = (
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        if is_file
        else bytearray(content_of(file))
    )
    struct.pack_into(form.offsetformat, view, form.offsetsize, page.offset)
    if turn := page.tags.get("Orientation"):
        struct.pack_into(f"{form.byteorder}H", view, turn.valueoffset, 1)
    return imagecodecs.tiff_decode(view, asrgb=as_rgb)
