"""What the decoders of all formats share."""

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
    """One picture, of which only the header has been read."""

    size: tuple[int, int]
    """Width and height as stored."""
    memory: Callable[[int], float]
    """About the most bytes for each stored pixel that `decode` holds, given its factor."""
    decode: Callable[[int], Image.Image]
    """Gives 8 bits, up to a factor smaller. Call it once."""
    orientation: object = None
    """EXIF's number for the turn that is left to make. `decode` may set it."""
    resolution: tuple[float, float] = (1, 1)

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def square_size(self) -> tuple[int, int]:
        """The size in square pixels."""
        (width, height), (across, down) = self.size, self.resolution
        if not LEAST_STRETCH * (coarser := min(across, down)) < (finer := max(across, down)):
            return self.size
        # Some writers derive the resolution from the size, which would make every picture square.
        is_derived = finer % (coarser or 1) and math.isclose(
            width * down, height * across, rel_tol=0.01
        )
        if is_derived or finer > MOST_STRETCH * coarser:
            return self.size
        return round(width * finer / across), round(height * finer / down)

    def require_at_most(self, megapixels: float) -> None:
        width, height = self.square_size
        if width * height > megapixels * 1e6:
            raise TooLargeError(
                f"it has {width:,} × {height:,} pixels, and the limit is {megapixels:g} megapixels"
            )
        if not self.pixels:
            raise ValueError("it has no pixels")

    def read(self, factor: int) -> Image.Image:
        """As L or RGB, once there is memory for it."""
        with memory_for(int(self.memory(factor) * self.pixels)):
            image = on_paper(self.decode(factor))
            del self.decode  # and with it the full-size pixels, before another takes their memory
            return image.convert("RGB") if image.mode == "CMYK" else image


def on_paper(image: Image.Image) -> Image.Image:
    """As L, RGB or CMYK, with any transparency laid on white."""
    mode = image.mode if image.mode == "CMYK" else "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image if image.mode == mode else image.convert(mode)


def content_of(file: BinaryIO, length: int = -1) -> bytes:
    """From its start."""
    file.seek(0)
    return file.read(length)


def boxes(file: BinaryIO) -> Iterator[tuple[bytes, int]]:
    """The types and lengths of a JPEG 2000 or JPEG XL file's boxes, with `file` at each content."""
    start, end = 0, file.seek(0, 2)
    while file.seek(start) + 8 <= end:
        length, kind = int.from_bytes(file.read(4)), file.read(4)
        stop = start + (int.from_bytes(file.read(8)) if length == 1 else length or end - start)
        start = file.tell() if kind == b"jp2h" else max(stop, file.tell())  # it holds boxes
        yield kind, max(0, stop - file.tell())
