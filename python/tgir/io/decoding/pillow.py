"""The formats that Pillow reads, and where it needs help."""

import io
import struct
from collections.abc import Callable, Iterator
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, ImageFile

from tgir.io.decoding import base
from tgir.io.decoding.jpeg2000 import Jpeg2000
from tgir.io.decoding.samples import Shrinker, band_rows, shrunk


class Pillow(base.Decoder):
    def __init__(self, image: Image.Image) -> None:
        self.image, self.size = image, image.size

    def memory(self, factor: int) -> int:
        return 4 * self.pixels

    def decode(self, factor: int) -> Image.Image:
        image = self.image
        image.load()
        if image.mode == "F" or image.mode.startswith("I"):  # `convert` would clip these at 255
            shrinker = Shrinker(image.size, 1, False, factor)
            for top, band in self._bands(factor):
                shrinker.add(np.asarray(band)[..., None], top)
            return shrinker.image()
        if factor == 1:
            return image
        if image.mode in ("L", "RGB") and not image.has_transparency_data:
            return image.reduce(factor)
        small = Image.new("RGB", (-(-image.width // factor), -(-image.height // factor)))
        for top, band in self._bands(factor):
            small.paste(base.on_paper(band).reduce(factor), (0, top // factor))
        return small

    def orientation(self) -> object:
        try:
            return self.image.getexif().get(ExifTags.Base.Orientation)
        except (SyntaxError, ValueError, struct.error):  # a viewer shows it as it is stored
            return None

    def _bands(self, factor: int) -> Iterator[tuple[int, Image.Image]]:
        (width, height), rows = self.image.size, band_rows(self.image.width, factor)
        for top in range(0, height, rows):
            yield top, self.image.crop((0, top, width, min(top + rows, height)))


class Opened(Pillow):
    """From a file."""

    image: ImageFile.ImageFile

    def __init__(self, image: ImageFile.ImageFile, file: BinaryIO) -> None:
        super().__init__(image)
        self._file = file

    def release(self) -> None:
        del self.image

    def _content(self) -> bytes:
        self._file.seek(0)
        return self._file.read()


class Jpeg(Opened):
    def memory(self, factor: int) -> int:
        coefficients = 2 * len(self.image.getbands()) * self.pixels
        return 4 * self.pixels // min(factor, 8) ** 2 + coefficients * (
            "progressive" in self.image.info
        )

    def decode(self, factor: int) -> Image.Image:
        width, height = self.size
        self.image.draft(None, (max(1, width // factor), max(1, height // factor)))
        return super().decode(max(1, factor // round(width / self.image.width)))


class Png(Opened):
    def memory(self, factor: int) -> int:
        return self.pixels * (
            16 if self._is_deep_colour and self.pixels <= base.LARGE_PIXELS else 4
        )

    @property
    def _is_deep_colour(self) -> bool:
        return ";16" in str(self.image.tile[0].args) and self.image.mode != "I;16"

    def decode(self, factor: int) -> Image.Image:
        if not self._is_deep_colour:
            return super().decode(factor)
        if self.pixels > base.LARGE_PIXELS:
            return self._top_bytes(factor)
        return shrunk(imagecodecs.png_decode(without_profile(self._content())), factor)

    def _top_bytes(self, factor: int) -> Image.Image:
        """Pillow keeps the top byte, which leaves a 12-bit scan nearly black.

        The means of many pixels win back most of what it drops.
        """
        self.image.load()
        shrinker = Shrinker(self.image.size, 3, self.image.mode == "RGBA", factor)
        for top, band in self._bands(factor):
            shrinker.add(np.asarray(band) * np.uint16(256) + np.uint16(127), top)
        return shrinker.image()


def without_profile(png: bytes) -> bytes:
    """Pillow refuses a PNG whose colour profile is damaged, or as large as a printer's."""
    start = 8
    while png[start + 4 : start + 8] not in (b"IDAT", b""):
        end = start + 12 + int.from_bytes(png[start : start + 4])
        if png[start + 4 : start + 8] == b"iCCP":
            return png[:start] + png[end:]
        start = end
    return png


class WebP(Opened):
    def memory(self, factor: int) -> int:
        return 16 * self.pixels

    def decode(self, factor: int) -> Image.Image:
        if self.pixels <= base.LARGE_PIXELS:
            return super().decode(factor)
        return shrunk(imagecodecs.webp_decode(self._content(), index=0), factor, white=255)


class PlainTiff(Opened):
    """Pillow turns it upright as it loads."""

    def decode(self, factor: int) -> Image.Image:
        tags = self.image.getexif()
        stored = tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength]
        # Given its memory, Pillow skips its own limit, which belongs to the embedding program.
        self.image.im = Image.new(self.image.mode, stored, None).im
        return super().decode(factor)


_DECODERS: dict[str, Callable[[ImageFile.ImageFile, BinaryIO], base.Decoder]] = {
    "JPEG": Jpeg,
    "PNG": Png,
    "WEBP": WebP,
    "TIFF": PlainTiff,
    "JPEG2000": Jpeg2000,
}


def open_with_pillow(file: BinaryIO, page: int) -> base.Decoder:
    """Not through `Image.open`, whose limit on pixels can only be changed for the whole process."""
    Image.init()
    file.seek(0)
    head = file.read(16)
    for name in base.FORMATS:
        factory, accepts = Image.OPEN[name]
        if accepts and accepts(head) is True:
            file.seek(0)
            try:
                image = factory(file, "")
            except (SyntaxError, ValueError):
                if name != "PNG":
                    raise
                file.seek(0)
                image = factory(file := io.BytesIO(without_profile(file.read())), "")
            if page:
                image.seek(page)
            return _DECODERS.get(name, Opened)(image, file)
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise ValueError("it is a web page or other markup, not a readable picture")
    raise ValueError(f"it is not a readable {', '.join(base.FORMATS)} file")
