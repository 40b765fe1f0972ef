"""What the decoders of all formats share."""

from abc import ABC, abstractmethod

from PIL import Image

# Raster formats only: Pillow would hand PostScript to an outside program.
FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "TIFF": (".tif", ".tiff", ".ptif", ".btf", ".tf8"),
    "PNG": (".png",),
    "JPEG2000": (".jp2", ".j2k", ".j2c", ".jpf", ".jpx"),
    "WEBP": (".webp",),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm"),
}
SUFFIXES = tuple(suffix for suffixes in FORMATS.values() for suffix in suffixes)

LARGE_PIXELS = 32_000_000
"""Past this, a picture is decoded in the way that takes the least memory."""


class Decoder(ABC):
    """One picture, of which only the header has been read."""

    size: tuple[int, int]
    """Width and height, before `orientation` is applied."""

    @property
    def pixels(self) -> int:
        return self.size[0] * self.size[1]

    @abstractmethod
    def memory(self, factor: int) -> int:
        """About the most bytes that `decode` holds at once."""

    @abstractmethod
    def decode(self, factor: int) -> Image.Image:
        """In 8 bits, and up to `factor` times smaller. Call it once."""

    @abstractmethod
    def orientation(self) -> object:
        """EXIF's number for the turn that is left to make. Ask after `decode`."""

    def release(self) -> None:  # noqa: B027
        """Lets go of the full-size pixels, before another decoder takes their memory."""


def on_paper(image: Image.Image) -> Image.Image:
    """As RGB, with any transparency laid on white."""
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
