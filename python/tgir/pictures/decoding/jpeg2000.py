"""Decodes JPEG 2000.

GDAL decodes plain files, because it can skip the finest resolutions. imagecodecs decodes the rest,
such as those with a palette or in sYCC. Pillow is not used: it turns the white of deep colour
black, and holds the GIL.
"""

import io
import struct
import warnings
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import Image

from tgir.arrays import Array
from tgir.pictures.decoding.base import THREADS_PER_PICTURE, Scan, boxes, content_of
from tgir.pictures.decoding.libraries import GDAL
from tgir.pictures.decoding.samples import shrunk

CODESTREAM = b"\xff\x4f\xff\x51"
MAGIC = (CODESTREAM, b"\0\0\0\x0cjP  ")
CMYK, YCC, MOST_CHANNELS = 12, 18, 8

warnings.filterwarnings("ignore", "Dataset has no geotransform", module="rasterio")


def open_jpeg2000(file: BinaryIO) -> Scan:
    """Read the header of a JP2 file or a bare codestream, and return a `Scan` that can decode it.

    The header is the boxes of ISO 15444-1, annex I, and the codestream's SIZ marker.
    """
    found = {b"jp2c": content_of(file, 99)} if content_of(file, 4) == CODESTREAM else {}
    for kind, length in () if found else boxes(file):
        if kind in (b"jp2c", b"colr", b"pclr", b"cdef", b"res "):
            found.setdefault(kind, file.read(99 if kind == b"jp2c" else min(length, 1 << 24)))
    if len(siz := found.get(b"jp2c", b"")) < 99:
        raise ValueError("the file is truncated or damaged")
    right, bottom, left, top, channels, depth = struct.unpack_from(">8x4I16xHB", siz)
    if channels > MOST_CHANNELS:
        raise ValueError(f"it has over {MOST_CHANNELS} channels")
    colour, (is_signed, bits) = found.get(b"colr", b"\1"), divmod(depth + 1, 128)
    space = int.from_bytes(colour[3:7]) if colour[0] == 1 else None
    roles = list(struct.iter_unpack(">3H", found.get(b"cdef", b"")[2:]))
    # An extra channel that is not declared to be alpha may be infrared.
    has_alpha = any(role in (1, 2) for _, role, _ in roles)
    is_plain = not (b"pclr" in found or space == YCC or left or top or is_signed) and all(
        siz[at : at + 3] == bytes([depth, 1, 1]) for at in range(42, 42 + 3 * channels, 3)
    )

    def decode(factor: int) -> Image.Image:
        if is_plain:
            samples = _by_gdal(content_of(file), factor)
            order = [at for at, *_ in sorted(roles, key=lambda role: role[1:])]
            samples = samples[..., order] if order != sorted(order) else samples
        else:
            samples = np.atleast_3d(imagecodecs.jpeg2k_decode(content_of(file)))
        if is_signed:
            samples = samples.astype(np.int32) + 2 ** (bits - 1)
        white = None if bits >= 16 or b"pclr" in found else 2**bits - 1
        alpha = "A" if has_alpha and samples.shape[2] != 3 else ""
        mode = "CMYK" if space == CMYK else ("RGB" if samples.shape[2] > 2 else "L") + alpha
        # imagecodecs applies the colour profile itself, and GDAL does not.
        profile = colour[3:] if is_plain and space is None else None
        rest = max(1, factor // round((right - left) / samples.shape[1]))
        return shrunk(samples, rest, profile, stated_white=white, mode=mode, may_ring=bits >= 16)

    resolution = (1.0, 1.0)
    if len(box := found.get(b"res ", b"")) >= 18:
        down, per_down, across, per_across, *powers = struct.unpack_from(">8x4H2b", box)
        resolution = across * per_down * 10.0 ** (powers[1] - powers[0]), down * per_across
    size = right - left, bottom - top
    compressed = 2 * file.seek(0, io.SEEK_END) / max(1, size[0] * size[1])

    def memory(factor: int) -> float:
        return float(compressed + 6 * channels / (factor if is_plain else 1))

    return Scan(size, memory, decode, resolution=resolution)


def _by_gdal(content: bytes, factor: int) -> Array:
    """Decode to samples shaped (height, width, channels), up to `factor` times smaller.

    GDAL is given the bytes and no path, so that it opens no sidecar file.
    """
    rasterio = GDAL.load()
    try:
        with (
            rasterio.Env(GDAL_NUM_THREADS=str(THREADS_PER_PICTURE)),
            rasterio.MemoryFile(content) as held,
            held.open(driver="JP2OpenJPEG") as dataset,
        ):
            skip = 2 ** min(len(dataset.overviews(1)), factor.bit_length() - 1)
            shape = dataset.count, -(-dataset.height // skip), -(-dataset.width // skip)
            return np.moveaxis(np.asarray(dataset.read(out_shape=shape)), 0, 2)
    except rasterio.RasterioIOError:
        raise ValueError("the file is truncated or damaged") from None
