"""Decodes TIFF, and tells a file's pages from its thumbnails and pyramid levels.

tifffile reads a strip or tile at a time, so a large master need not be held whole. libtiff decodes
the old codings, such as fax and old-style JPEG. It also takes small files in LZW, Deflate or
PackBits, because it forgives more of their writers' faults.
"""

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

# What tifffile has to say of a damaged file reaches the user as that file's failure.
logging.getLogger("tifffile").addHandler(logging.NullHandler())
# Each page opens its file anew, so long chains of offsets are kept here, by the file's identity.
_chains: dict[object, list[int]] = {}


class Frames:
    """The frames of a TIFF file, which are the directories (IFDs) in its main chain.

    The chain is walked once, so that reaching the last frame costs no more than the first. No frame
    of over `megapixels` is decoded to tell whether it is a thumbnail's original.
    """

    def __init__(self, file: BinaryIO, megapixels: float) -> None:
        file.seek(0)
        self._file, self._megapixels = file, megapixels
        self._thumbnail = cache(self._decode_thumbnail)
        # For these two kinds of file, tifffile would read every frame at once.
        self._tiff = TiffFile(file, is_lsm=False, is_scanimage=False)
        status = os.fstat(file.fileno()) if isinstance(file, io.BufferedReader) else None
        key = status and (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
        self._offsets = _chains.get(key) or self._walk()
        if key and len(self._offsets) > 9:
            if len(_chains) > 99:
                _chains.clear()
            _chains[key] = self._offsets

    def directory(self, number: int) -> TiffPage:
        """Return the directory at this place in the chain, from 0. Damage raises ValueError."""
        try:
            self._tiff.filehandle.seek(self._offsets[number])
            return TiffPage(self._tiff, number)
        except Exception:  # A damaged file makes tifffile raise nearly anything.
            raise ValueError(f"it is truncated or damaged, and has no frame {number + 1}") from None

    def __getitem__(self, number: int) -> TiffPage:
        """Return the largest of a frame and its SubIFDs, as the frame itself may be a preview."""
        frame = self.directory(number)
        inner = [each.aspage() for each in frame.pages or ()] if frame.subifds else []
        return max([frame, *inner], key=lambda each: each.imagewidth * each.imagelength)

    def pages(self, only_first: bool = False) -> list[int]:
        """List the frames that are pages, and not thumbnails, pyramid levels or masks, by number.

        A damaged frame ends the list and is included, so that it fails later with a reason. With
        `only_first`, the search stops as soon as the first page is certain.
        """
        pages: list[int] = []
        for number in range(len(self._offsets)):
            try:
                frame = self[number]
            except ValueError:
                return [*pages, number]
            if frame.is_reduced or frame.is_mask:
                continue
            if pages and self._has_reduced_copy(number, pages[-1]):
                pages[-1] = number
            elif pages and only_first:
                break
            elif not (pages and self._has_reduced_copy(pages[-1], number)):
                pages.append(number)
        return pages or [0]

    def _has_reduced_copy(self, number: int, smaller: int) -> bool:
        """Tell whether the frame `smaller` is a reduced copy of the frame `number`.

        Many writers do not flag such a copy, so the sizes are compared, and then the pixels.
        """
        page, copy = self[number], self[smaller]
        sides, own = np.array([(f.imagewidth, f.imagelength) for f in (page, copy)], float)
        scale = own.max() / max(1, sides.max())
        if copy.is_multipage or scale > 0.55 or abs(own - scale * sides).max() > 1.5:
            return False
        if page.is_tiled and copy.is_tiled:  # This is a pyramid, and would be slow to compare.
            return True
        try:
            first, second = self._thumbnail(number), self._thumbnail(smaller)
        except Exception:  # The frame then counts as a page, and fails later with its reason.
            return False
        if min(first.std(), second.std()) < 1:  # A blank frame has no correlation with anything.
            return bool(abs(first - second).mean() < 4)
        return bool(np.corrcoef(first, second)[0, 1] >= LEAST_CORRELATION)

    def _decode_thumbnail(self, number: int) -> Array:
        """Decode a frame to a tiny grey square, flattened, by which two frames can be compared."""
        scan = _scan(self._file, self[number])
        scan.require_at_most(self._megapixels)
        image = scan.read(max(1, min(scan.size) // (16 * COMPARED_SIDE)))
        return np.asarray(image.convert("L").resize((COMPARED_SIDE,) * 2), np.float64).ravel()

    def _walk(self) -> list[int]:
        """List the file offsets of the chain's directories, as far as a loop or any damage."""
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
    """Return a `Scan` for one frame of a TIFF or DNG file.

    `page` is the frame's number, except that 0 means the first real page, after any thumbnail. No
    frame of over `megapixels` is decoded in the search for that page.
    """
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
    """Return a `Scan` for a TIFF directory, with the colour mode and white that its tags imply."""
    size, bits, tag = (page.imagewidth, page.imagelength), page.bitspersample, page.tags.valueof
    pixels, kind = max(1, size[0] * size[1]), page.photometric
    # The limit on pixels would not bound the memory that these files take.
    has_huge_tiles = page.tilewidth * page.tilelength > 2 * max(pixels, USUAL_TILE)
    if page.samplesperpixel > MOST_SAMPLES or has_huge_tiles:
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
        # An extra channel that is not declared to be alpha may be infrared.
        mode += _ALPHAS.get(next(iter(page.extrasamples), 0), "")
    # Some writers give the brightest sample here, so only a value with all its bits set is white.
    most = int(np.max(most or 0))
    stated_white = most if most > 255 and most & (most + 1) == 0 and bits == 16 else None
    if as_rgb or kind == PHOTOMETRIC.PALETTE or not isinstance(bits, int):
        stated_white = 255
    elif bits < 16 or mode == "LAB":
        stated_white = 2**bits - 1

    def decode(factor: int) -> Image.Image:
        shrinker = Shrinker(size, mode, factor, stated_white)
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        end = page.dataoffsets[0] + page.nbytes if page.is_final else max(ends)
        if end > page.parent.filehandle.size:
            raise ValueError("the file is truncated")
        for block, top, left, plane in _blocks(file, page, as_rgb):
            if kind == PHOTOMETRIC.PALETTE:  # As in libtiff, a map that stays under 256 has 8 bits.
                colours = np.asarray(page.colormap).T
                block = (colours >> 8 * (colours.max() > 255)).astype("u1").take(block[..., 0], 0)
            elif kind == PHOTOMETRIC.CIELAB:  # Its a and b are signed, so their top bit is flipped.
                channels = range(plane, plane + block.shape[2])
                signs = [1 << (bits - 1) if channel in (1, 2) else 0 for channel in channels]
                block = block ^ np.array(signs, block.dtype)
            shrinker.add(block, top, left, plane)
        is_inverted = mode[0] == "L" and kind == PHOTOMETRIC.MINISWHITE
        return shrinker.image(profile, is_inverted)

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
    """Yield a frame's samples in blocks, each with its top row, left column and first channel.

    A block is shaped (rows, columns, channels). With `as_rgb`, libtiff converts the samples to RGB.
    """
    planes, _, height, width, channels = page.shaped
    is_small_and_plain = page.bitspersample == 8 and page.nbytes < FORGIVEN_BYTES and planes == 1
    # libtiff also forgives more faults of old writers, but holds the whole picture.
    if as_rgb or page.compression in _FAX or (is_small_and_plain and page.compression in _FORGIVEN):
        whole, rows = np.atleast_3d(_by_libtiff(file, page, as_rgb)), band_rows(width, 1)
        yield from ((whole[top : top + rows], top, 0, 0) for top in range(0, height, rows))
        return
    assert page.dtype, "its kind of sample is unknown"
    if page.is_final:  # The samples are uncompressed, and often one strip of gigabytes.
        rows, dtype = band_rows(width, 1), page.dtype.newbyteorder(page.parent.byteorder)
        handle = page.parent.filehandle
        handle.seek(page.dataoffsets[0])
        for plane in range(planes):
            for top in range(0, height, rows):
                band = handle.read_array(dtype, min(rows, height - top) * width * channels)
                yield band.reshape(-1, width, channels), top, 0, plane
        return
    segments = page.segments(maxworkers=1, buffersize=READ_BYTES)
    for samples, (plane, _, top, left, _), shape in segments:
        yield (np.zeros(shape, page.dtype) if samples is None else samples)[0], top, left, plane


def _by_libtiff(file: BinaryIO, page: TiffPage, as_rgb: bool) -> Array:
    """Decode a whole frame with libtiff, leaving its orientation to the caller.

    libtiff is given a private copy-on-write view of the file, patched so that this frame comes
    first and is tagged as upright.
    """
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
