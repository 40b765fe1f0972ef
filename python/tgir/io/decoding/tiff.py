"""Large and deep TIFFs, read a strip or tile at a time.

Pillow needs a whole picture in memory, keeps only the top byte of deep colour, and misreads or
refuses deep files that are planar, packed, Lab, or have white at zero.
"""

import logging
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
import tifffile
from PIL import Image, ImageOps
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from tgir.arrays import Array
from tgir.io.decoding import base
from tgir.io.decoding.pillow import open_with_pillow
from tgir.io.decoding.samples import Shrinker, band_rows

MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
READ_BYTES = 8 << 20
MOST_SAMPLES, USUAL_TILE = 8, 4096 * 4096
_MODES: dict[int, str] = {
    PHOTOMETRIC.MINISWHITE: "L",
    PHOTOMETRIC.MINISBLACK: "L",
    PHOTOMETRIC.RGB: "RGB",
    PHOTOMETRIC.SEPARATED: "CMYK",
    PHOTOMETRIC.CIELAB: "LAB",
    PHOTOMETRIC.ICCLAB: "LAB",
}

# What it has to say of a damaged file reaches the user as that file's failure.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def open_tiff(file: BinaryIO, frame: int) -> base.Decoder:
    file.seek(0)
    try:
        page = tifffile.TiffFile(file).pages[frame].aspage()
    except (IndexError, tifffile.TiffFileError):
        raise ValueError(f"it is truncated or damaged, and has no frame {frame + 1}") from None
    # The limit on pixels would not bound these.
    area = max(page.imagewidth * page.imagelength, USUAL_TILE)
    if page.samplesperpixel > MOST_SAMPLES or page.tilewidth * page.tilelength > 2 * area:
        raise ValueError(f"it has over {MOST_SAMPLES} channels, or tiles far larger than itself")
    if page.imagedepth * page.tiledepth > 1:
        raise ValueError("it is a volume, not a picture")
    mode, bits = _mode(page), page.bitspersample
    if mode is None or not isinstance(bits, int) or bits < 8:
        return open_with_pillow(file, frame)
    streamed = StreamedTiff(page, mode)
    if bits > 8 or streamed.pixels > base.LARGE_PIXELS:
        return streamed
    try:
        return open_with_pillow(file, frame)  # its libtiff forgives more faults of old writers
    except (SyntaxError, OSError):
        return streamed


def _mode(page: tifffile.TiffPage) -> str | None:
    if page.compression == COMPRESSION.OJPEG:
        return None
    is_decoded_to_rgb = page.compression == COMPRESSION.JPEG and page.planarconfig == 1
    if page.photometric == PHOTOMETRIC.YCBCR and is_decoded_to_rgb:
        return "RGB"
    mode = _MODES.get(page.photometric)
    return mode if mode and page.samplesperpixel >= len(mode) else None


class StreamedTiff(base.Decoder):
    def __init__(self, page: tifffile.TiffPage, mode: str) -> None:
        self._page, self._mode, self.size = page, mode, (page.imagewidth, page.imagelength)

    def memory(self, factor: int) -> int:
        page = self._page
        segment = 0 if page.is_final else page.nbytes // max(1, len(page.dataoffsets))
        return 4 * READ_BYTES + 3 * segment + 24 * self.pixels // factor**2

    def decode(self, factor: int) -> Image.Image:
        page, mode, bits = self._page, self._mode, self._page.bitspersample
        extra = next(iter(page.extrasamples), EXTRASAMPLE.UNSPECIFIED)  # such as infrared
        has_alpha = mode in ("L", "RGB") and extra != EXTRASAMPLE.UNSPECIFIED
        is_full_range = mode == "LAB" or (bits == 8 and page.sampleformat == 1)
        white = 2**bits - 1 if is_full_range else None
        shrinker = Shrinker(self.size, len(mode), has_alpha, factor, white)
        for block, top, left, plane in self._blocks():
            if page.photometric == PHOTOMETRIC.CIELAB:  # its a and b are signed
                signs = [
                    (at in (1, 2)) << (bits - 1) for at in range(plane, plane + block.shape[2])
                ]
                block = block ^ np.array(signs, block.dtype)
            shrinker.add(block, top, left, plane)
        bands = shrinker.bands()
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            bands[0] = ImageOps.invert(bands[0])
        if has_alpha and extra == EXTRASAMPLE.ASSOCALPHA:
            return Image.merge(f"{mode}a", bands).convert(f"{mode}A")
        return Image.merge(mode + "A" * has_alpha, bands)

    def orientation(self) -> object:
        return self._page.tags.valueof("Orientation")

    def _blocks(self) -> Iterator[tuple[Array, int, int, int]]:
        """Each with its top, left and first channel."""
        page, file = self._page, self._page.parent.filehandle
        planes, _, height, width, channels = page.shaped
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        if (page.dataoffsets[0] + page.nbytes if page.is_final else max(ends)) > file.size:
            raise ValueError("the file is truncated")
        assert page.dtype
        if page.is_final:  # uncompressed, and often one strip of gigabytes
            rows, dtype = band_rows(width, 1), page.dtype.newbyteorder(page.parent.byteorder)
            file.seek(page.dataoffsets[0])
            for plane in range(planes):
                for top in range(0, height, rows):
                    band = file.read_array(dtype, min(rows, height - top) * width * channels)
                    yield band.reshape(-1, width, channels), top, 0, plane
            return
        segments = page.segments(maxworkers=1, buffersize=READ_BYTES)
        for samples, (plane, _, top, left, _), shape in segments:
            block = np.zeros(shape, page.dtype) if samples is None else samples
            yield block[0], top, left, plane
