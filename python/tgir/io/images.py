"""Decoding pictures to upright 8-bit RGB."""

import io
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from tgir.arrays import Array, Pixels
from tgir.errors import ImageError, InputError, explain
from tgir.io.canvas import Canvas
from tgir.io.deep import read_deep, to_8_bits

ImageSource = str | os.PathLike[str] | bytes | Array | Image.Image
Box = tuple[float, float, float, float]

# Raster formats only: Pillow would hand PostScript to an outside program.
FORMATS = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "TIFF": (".tif", ".tiff", ".ptif"),
    "PNG": (".png",),
    "JPEG2000": (".jp2", ".j2k", ".jpf", ".jpx"),
    "WEBP": (".webp",),
    "GIF": (".gif",),
    "BMP": (".bmp",),
    "PPM": (".pbm", ".pgm", ".ppm", ".pnm"),
}
SUFFIXES = tuple(suffix for suffixes in FORMATS.values() for suffix in suffixes)

PADDING = (124, 116, 104)  # ImageNet's mean, which a network takes for nothing

_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    """Upright RGB, possibly decoded smaller than `size`."""
    size: tuple[int, int]
    """Width and height as a viewer shows them. Boxes and points are in these pixels."""

    def on_canvas(self, canvas: Canvas) -> Pixels:
        """The whole picture as a (side, side, 3) network input."""
        size = canvas.covered(self.size, canvas.side)
        resized = self.image.resize(size, Image.Resampling.BICUBIC, None, 3.0)
        if not canvas.padded:
            return np.asarray(resized)
        square = Image.new("RGB", (canvas.side, canvas.side), PADDING)
        square.paste(resized)
        return np.asarray(square)

    def within(self, frame: Box) -> "Picture":
        """The part inside `frame`, whose edges are shares of the width and height."""
        return self.crop(inside(frame, (0, 0, *self.size)))

    def crop(self, box: Sequence[float]) -> "Picture":
        width, height = self.size
        try:
            x0, y0, x1, y1 = map(float, box)
        except (TypeError, ValueError):
            raise InputError(f"A box is four numbers, x0, y0, x1, y1, not {box!r}.") from None
        if not (0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height):
            raise InputError(
                f"The box {x0:g},{y0:g},{x1:g},{y1:g} is empty or leaves the picture. "
                f"It needs 0 <= x0 < x1 <= {width} and 0 <= y0 < y1 <= {height}."
            )
        across, down = self.image.width / width, self.image.height / height
        left, top = math.floor(x0 * across), math.floor(y0 * down)
        right = min(math.ceil(x1 * across), self.image.width)
        cropped = self.image.crop((left, top, right, min(math.ceil(y1 * down), self.image.height)))
        return Picture(cropped, (math.ceil(x1) - math.floor(x0), math.ceil(y1) - math.floor(y0)))


def inside(shares: Sequence[float], outer: Box) -> Box:
    """The box whose edges lie at these shares of `outer`, cut off where it overhangs."""
    x0, y0, x1, y1 = (min(max(share, 0), 1) for share in shares)
    left, top, right, bottom = outer
    width, height = right - left, bottom - top
    return left + x0 * width, top + y0 * height, left + x1 * width, top + y1 * height


def read_picture(source: ImageSource, *, page: int = 0, enough: int | None = None) -> Picture:
    """Decode `source`. A JPEG may be decoded small, as long as both sides stay over `enough`."""
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if not isinstance(source, str | os.PathLike | bytes | Image.Image):
        raise ImageError(
            f"An image is a path, bytes, an array or a PIL image, not {type(source).__name__}."
        )
    try:
        if isinstance(source, Image.Image):
            return _loaded(source, source.size)
        with io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb") as file:
            if not file.read(1):
                raise ValueError("the file is empty")
            image = Image.open(file, formats=tuple(FORMATS))
            if page:
                image.seek(page)
            if deep := read_deep(image, file):
                return _upright(deep, deep.size, _orientation(image))
            size = image.size
            if enough:
                image.draft(None, (2 * enough, 2 * enough))  # twice, for a clean final resize
            return _loaded(image, size)
    except Exception as error:  # decoders raise nearly anything on damaged files
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else "the image"
        unknown = isinstance(error, UnidentifiedImageError)
        reason = f"it is not a readable {', '.join(FORMATS)} file" if unknown else explain(error)
        raise ImageError(f"Cannot read {name}: {reason.rstrip('.')}.") from error


def tiff_pages(path: Path) -> list[int]:
    """The frames of a TIFF that are pages, not thumbnails, pyramid levels or masks."""
    reduced_or_mask = 0b101
    try:
        with Image.open(path, formats=("TIFF",)) as image:
            pages = []
            for frame in range(getattr(image, "n_frames", 1)):
                image.seek(frame)
                if not image.getexif().get(ExifTags.Base.NewSubfileType, 0) & reduced_or_mask:
                    pages.append(frame)
            return pages or [0]
    except Exception:  # decoding will meet the same fault, and report it for this record
        return [0]


def _loaded(image: Image.Image, size: tuple[int, int]) -> Picture:
    # Loading a TIFF turns it upright and drops the tag, so the tag is read afterwards.
    image.load()
    return _upright(image, size, _orientation(image))


def _orientation(image: Image.Image) -> int:
    orientation = image.getexif().get(ExifTags.Base.Orientation)
    return orientation if orientation in _UPRIGHT else 1


def _upright(image: Image.Image, size: tuple[int, int], orientation: int) -> Picture:
    rgb = _to_rgb(image)
    if orientation in _UPRIGHT:
        rgb = rgb.transpose(_UPRIGHT[orientation])
        size = (size[1], size[0]) if orientation >= 5 else size
    if 0 in size:
        raise ValueError("it has no pixels")
    return Picture(rgb, size)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F" or image.mode.startswith("I"):  # `convert` would clip these at 255
        image = Image.fromarray(to_8_bits(np.asarray(image)))
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _from_array(array: Array) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    has_shape = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not has_shape or not array.size or array.dtype.kind not in "buif":
        raise ImageError(
            "An image array holds numbers, shaped (H, W), (H, W, 3) or (H, W, 4), "
            f"not {array.dtype} {array.shape}."
        )
    return Image.fromarray(array if array.dtype == np.uint8 else to_8_bits(array))
