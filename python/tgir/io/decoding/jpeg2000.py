"""JPEG 2000, through the OpenJPEG library that Pillow has loaded.

Pillow's own route turns the white of 16-bit colour black, fails to skip resolutions at most sizes,
and holds the GIL. imagecodecs cannot skip any, so it needs 18 bytes a pixel.
"""

import ctypes
import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import CFUNCTYPE, POINTER, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from functools import cache
from typing import Any, BinaryIO

import numpy as np
from PIL import Image, _imaging

from tgir.io.decoding.base import Decoder
from tgir.io.decoding.samples import Shrinker, band_rows

CODESTREAM, CONTAINER = 0, 2
YCC, CMYK = 3, 5
PARAMETER_WORDS = 4096  # more than opj_dparameters_t has. The first is the resolutions to skip
BUFFER_BYTES = 1 << 20


class _Component(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("dx", "dy", "w", "h", "x0", "y0", "bits", "bpp")),
        *((name, c_uint32) for name in ("is_signed", "resolutions", "factor")),
        ("data", POINTER(c_int32)),
        ("alpha", ctypes.c_uint16),
    )


class _Picture(ctypes.Structure):
    _fields_ = (
        *((name, c_uint32) for name in ("x0", "y0", "x1", "y1", "count")),
        ("colour_space", c_int),
        ("components", POINTER(_Component)),
    )


@cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(_imaging.__file__)
    library.opj_create_decompress.restype = library.opj_stream_create.restype = c_void_p
    return library


class Jpeg2000(Decoder):
    def __init__(self, header: Image.Image, file: BinaryIO) -> None:
        self.size, self._file, self._length = header.size, file, file.seek(0, io.SEEK_END)

    def memory(self, factor: int) -> int:
        return self._length + (32 * self.pixels >> 2 * self._skippable(factor))

    def orientation(self) -> object:
        return None

    def decode(self, factor: int) -> Image.Image:
        skipped = self._skippable(factor)
        with self._opened(skipped) as (codec, stream, picture):
            if not (picture and _library().opj_decode(codec, stream, picture)):
                raise ValueError("the file is truncated or damaged")
            return _as_image(picture.contents, factor >> skipped)

    def _skippable(self, factor: int) -> int:
        """How many of the finest resolutions need no decoding. A file may have only one."""
        for skipped in range(factor.bit_length() - 1, 0, -1):
            with self._opened(skipped) as (_, _, picture):
                if picture:
                    return skipped
        return 0

    @contextmanager
    def _opened(self, skipped: int) -> Iterator[tuple[c_void_p, c_void_p, Any]]:
        """The codec, the stream, and the picture if its header could be read."""
        opj, file, picture = _library(), self._file, POINTER(_Picture)()
        file.seek(0)
        kind = CODESTREAM if file.read(2) == b"\xff\x4f" else CONTAINER
        file.seek(0)

        def read(buffer: int, wanted: int, _: int) -> int:
            try:
                content = file.read(min(wanted, BUFFER_BYTES))
            except OSError:  # it cannot pass through C
                return -1
            ctypes.memmove(buffer, content, len(content))
            return len(content) or -1

        callbacks = {
            "read": CFUNCTYPE(ctypes.c_ssize_t, c_void_p, c_size_t, c_void_p)(read),
            "skip": CFUNCTYPE(c_int64, c_int64, c_void_p)(
                lambda n, _: -file.tell() + file.seek(n, 1)
            ),
            "seek": CFUNCTYPE(c_int, c_int64, c_void_p)(lambda at, _: file.seek(at) == at),
        }
        with ExitStack() as held:
            codec = c_void_p(opj.opj_create_decompress(kind))
            held.callback(opj.opj_destroy_codec, codec)
            stream = c_void_p(opj.opj_stream_create(c_size_t(BUFFER_BYTES), True))
            held.callback(opj.opj_stream_destroy, stream)
            held.callback(opj.opj_image_destroy, picture)
            for name, callback in callbacks.items():
                opj[f"opj_stream_set_{name}_function"](stream, callback)
            opj.opj_stream_set_user_data_length(stream, ctypes.c_uint64(self._length))
            opj.opj_set_default_decoder_parameters(parameters := (c_uint32 * PARAMETER_WORDS)())
            parameters[0] = skipped
            opj.opj_setup_decoder(codec, parameters)
            is_read = opj.opj_read_header(stream, codec, ctypes.byref(picture))
            yield codec, stream, picture if is_read else None


def _as_image(picture: _Picture, factor: int) -> Image.Image:
    components = picture.components[: min(picture.count, 4)]
    first, mode = components[0], ("L", "LA", "RGB", "RGBA")[len(components) - 1]
    colours = 3 if len(components) > 2 else 1
    if colours == 3 and (picture.colour_space == YCC or components[1].dx > first.dx):
        mode, components = "YCbCr", components[:3]
    elif picture.colour_space == CMYK and len(components) == 4:
        mode, colours = "CMYK", 4
    white = 2**first.bits - 1 if first.bits <= 8 or mode == "YCbCr" else None
    rings = first.bits >= 16  # at a lesser depth, the codec itself clips
    shrinker = Shrinker((first.w, first.h), colours, mode[-1] == "A", factor, white, rings)
    rows = band_rows(first.w, factor)
    for channel, component in enumerate(components):
        samples = np.ctypeslib.as_array(component.data, (component.h, component.w))
        columns = np.arange(first.w) * component.w // first.w  # colour may be subsampled
        for top in range(0, first.h, rows):
            down = np.arange(top, min(top + rows, first.h)) * component.h // first.h
            band = samples[down].take(columns, 1) + (component.is_signed << component.bits - 1)
            if component.bits != first.bits:
                band = (band * ((2**first.bits - 1) / (2**component.bits - 1))).astype(np.int32)
            shrinker.add(band[..., None], top, 0, channel)
    return Image.merge(mode, shrinker.bands())
