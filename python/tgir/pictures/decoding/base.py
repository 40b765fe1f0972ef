"""`Scan`, which each format's reader returns, and the helpers that those readers share."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import BinaryIO

from PIL import Image

from tgir.errors import TooLargeError
from tgir.pictures.decoding.memory import memory_for

MOST_PAGES = 10_000
# tgir decodes a picture on each core that it may use, so a codec's own threads would be too many.
THREADS_PER_PICTURE = 1
# Past these, a file's two resolutions are more likely junk than the shape of its pixels.
LEAST_STRETCH, MOST_STRETCH = 1.02, 8


@dataclass
class Scan:
    """One picture of which only the header has been read, with the means to decode the rest.

    Decoding takes a shrink factor: the picture comes out at most that many times smaller on each
    side. A codec that can skip detail saves time and memory by it.
    """

    size: tuple[int, int]
    """The width and height as stored, in pixels."""
    memory: Callable[[int], float]
    """Estimates the peak memory of `decode` for a shrink factor, in bytes for each stored pixel."""
    decode: Callable[[int], Image.Image]
    """Decodes the picture to 8 bits a sample, given a shrink factor. It can be called only once."""
    orientation: object = None
    """The EXIF orientation, from 1 to 8, that is yet to be applied. `decode` may set it."""
    resolution: tuple[float, float] = (1, 1)
    """The pixels per unit of length, across and down. Only their ratio matters."""
    applied_orientation: int = 1
    """The EXIF orientation that the decoder applies by itself, as HEIC's does."""

    @property
    def pixels(self) -> int:
        """The number of stored pixels."""
        return self.size[0] * self.size[1]

    @property
    def square_size(self) -> tuple[int, int]:
        """The width and height once pixels that are not square have been stretched to be so."""
        (width, height), (across, down) = self.size, self.resolution
        coarser, finer = min(across, down), max(across, down)
        if not LEAST_STRETCH * coarser < finer:
            return self.size
        # Some writers derive the resolution from the size, which would make every picture square.
        is_derived = finer % (coarser or 1) and math.isclose(
            width * down, height * across, rel_tol=0.01
        )
        if is_derived or finer > MOST_STRETCH * coarser:
            return self.size
        return round(width * finer / across), round(height * finer / down)

    def require_at_most(self, megapixels: float) -> None:
        """Raise TooLargeError if the picture exceeds `megapixels`, or ValueError if it is empty."""
        width, height = self.square_size
        if width * height > megapixels * 1e6:
            raise TooLargeError(
                f"it has {width:,} × {height:,} pixels, and the limit is {megapixels:g} megapixels"
            )
        if not self.pixels:
            raise ValueError("it has no pixels")

    def read(self, factor: int) -> Image.Image:
        """Wait for enough memory, then decode to grey or RGB, up to `factor` times smaller."""
        with memory_for(int(self.memory(factor) * self.pixels)):
            image = on_paper(self.decode(factor))
            # The function holds the full-size pixels, which must go before their memory is reused.
            del self.decode
            return image.convert("RGB") if image.mode == "CMYK" else image


def on_paper(image: Image.Image) -> Image.Image:
    """Lay any transparency on white, and return the image in Pillow's mode L, RGB or CMYK."""
    mode = image.mode if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def content_of(file: BinaryIO, length: int = -1) -> bytes:
    """Read `length` bytes from the start of the file, or by default all of it."""
    file.seek(0)
    return file.read(length)


def boxes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """Yield the type and content length of each box in a JPEG 2000 or JPEG XL container.

    At each yield, `file` stands at the start of that box's content.
    """
    start, end = 0, file.seek(0, 2)
    while file.seek(start) + 8 <= end:
        length, kind = int.from_bytes(file.read(4)), file.read(4)
        stop = start + (int.from_bytes(file.read(8)) if length == 1 else length or end - start)
        # The header box holds further boxes, so the walk goes into it.
        start = file.tell() if kind == b"jp2h" else max(stop, file.tell())
        yield kind, max(0, stop - file.tell())
