"""Decoding a picture, wherever it is, to upright 8-bit grey or RGB pixels."""

import io
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np
from PIL import Image

from tgir import ops
from tgir.arrays import Array, Pixels
from tgir.errors import ImageError, InputError, TooLargeError, explain
from tgir.pictures.boxes import Box, as_box, fits, inside
from tgir.pictures.canvas import Canvas
from tgir.pictures.decoding import open_scan
from tgir.pictures.decoding.base import Scan
from tgir.pictures.decoding.libraries import explain_decoding
from tgir.pictures.decoding.pillow import open_image
from tgir.pictures.decoding.samples import shrunk
from tgir.pictures.sidecars import orientation_beside
from tgir.settings import setting

# With `enough`, a picture is shrunk to at most about this many pixels, however small the box is.
MOST_KEPT_PIXELS = 25_000_000

# For each EXIF orientation, the turn or flip that makes the picture upright.
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# The two quarter turns undo each other, and every other orientation undoes itself.
_INVERSE = {6: 8, 8: 6}


@dataclass(frozen=True)
class Picture:
    """A decoded, upright picture.

    Attributes:
        decoded: Its pixels, in grey or RGB. They may be fewer than `size` says.
        size: Its full width and height, as a viewer shows them. Boxes are in these pixels.
    """

    decoded: Image.Image
    size: tuple[int, int]

    @cached_property
    def image(self) -> Image.Image:
        """The decoded pixels as an RGB PIL image."""
        return self.decoded if self.decoded.mode == "RGB" else self.decoded.convert("RGB")

    @cached_property
    def pixels(self) -> Pixels:
        """The decoded pixels as an array, shaped (H, W, 1) for grey or (H, W, 3) for RGB."""
        return np.atleast_3d(np.asarray(self.decoded))

    def on_canvas(self, canvas: Canvas) -> Pixels:
        """Resize the whole picture into a network's square input, shaped (side, side, 3)."""
        size = canvas.covered(self.size, canvas.side)
        return canvas.holding(*ops.resize(self.pixels, [(*size, ops.Filter.BICUBIC)]))

    def within(self, frame: Box) -> tuple[Pixels, tuple[int, int]]:
        """Return the decoded pixels inside a frame, and that part's full width and height.

        Args:
            frame: The part, in normalised coordinates.
        """
        # Rounding keeps an edge that lies on a whole pixel from taking in the next one.
        box = [round(edge, 6) for edge in inside(frame, (0, 0, *self.size))]
        size = size_of_box(box, self.size)
        left, top, right, bottom = self._in_decoded_pixels(box)
        return self.pixels[top:bottom, left:right], size

    def crop(self, box: Sequence[float]) -> "Picture":
        """Return the part of the picture inside a box.

        Args:
            box: The edges (x0, y0, x1, y1), in the pixels of `size`.

        Returns:
            A picture whose `size` is the box's.

        Raises:
            InputError: The box is empty or leaves the picture.
        """
        size = size_of_box(box, self.size)
        if size == self.size:
            return self
        return Picture(self.decoded.crop(self._in_decoded_pixels(box)), size)

    def _in_decoded_pixels(self, box: Sequence[float]) -> tuple[int, int, int, int]:
        (x0, y0, x1, y1), (width, height) = as_box(box), self.decoded.size
        across, down = width / self.size[0], height / self.size[1]
        right, bottom = min(math.ceil(x1 * across), width), min(math.ceil(y1 * down), height)
        return math.floor(x0 * across), math.floor(y0 * down), right, bottom


class Original(ABC):
    """A picture that knows how to read itself. Every `Source` is one."""

    @abstractmethod
    def at_page(self, page: int) -> Self:
        """Return another page of the same file, or itself for page 0."""

    @abstractmethod
    def read(self, enough: int | None, box: Box | None) -> Picture:
        """Decode the picture, as `read_picture` does."""

    @abstractmethod
    def check(self, megapixels: float | None) -> None:
        """Check that it is a picture and not too large, as `check_picture` does."""

    def read_part(self, box: Box, enough: int | None) -> tuple[tuple[int, int], Picture]:
        """Return the picture's full size, and its part inside a box."""
        whole = self.read(enough, box)
        return whole.size, whole.crop(box)


ImageSource = str | os.PathLike[str] | bytes | Array | Image.Image | Original
"""Anything that stands for a picture: a path, a file's bytes, pixels, or a record's source."""
Opener = Callable[[], BinaryIO]
"""A function that opens a picture's file for reading."""


def read_picture(
    source: ImageSource, *, page: int = 0, enough: int | None = None, box: Box | None = None
) -> Picture:
    """Decode a picture and turn it upright, as its XMP sidecar or else the file itself says.

    Args:
        source: A path, a file's bytes, an array shaped (H, W), (H, W, 3) or (H, W, 4), a PIL
            image, or a record's source.
        page: The frame of a file of several pages, counted from 0.
        enough: How many pixels a side the caller needs. A larger picture may then be decoded
            smaller, down to twice that, which is faster. By default all pixels are decoded.
        box: The part (x0, y0, x1, y1) whose sides need `enough` pixels. The whole picture is
            returned all the same.

    Returns:
        The picture. Its `image` is a PIL image, and its `size` the full width and height.

    Raises:
        ImageError: The picture cannot be read.
        TooLargeError: It has more pixels than the setting `max_megapixels` allows.
    """
    if isinstance(source, Original):
        return source.at_page(page).read(enough, box)
    content, name = _content_and_name(source)
    try:
        stated = orientation_beside(Path(source)) if isinstance(source, str | os.PathLike) else 0
    except OSError as error:
        raise ImageError(f"Cannot read {name}: {explain(error)}.") from error
    return read_file(content, name, page=page, enough=enough, box=box, orientation=stated)


def read_part(
    source: ImageSource, box: Box, *, page: int = 0, enough: int | None = None
) -> tuple[tuple[int, int], Picture]:
    """Return a picture's full size, and its part inside a box that is given in pixels.

    An image server is asked for only that part. The other arguments are `read_picture`'s.
    """
    if isinstance(source, Original):
        return source.at_page(page).read_part(box, enough)
    whole = read_picture(source, page=page, enough=enough, box=box)
    return whole.size, whole.crop(box)


def check_picture(source: ImageSource, *, page: int = 0, megapixels: float | None = None) -> None:
    """Check that something is a picture, and not too large. Of a file only the header is read.

    Args:
        source: Anything that `read_picture` takes.
        page: The frame of a file of several pages, counted from 0.
        megapixels: The limit on its size. By default it is the setting `max_megapixels`.

    Raises:
        ImageError: It is not a picture that tgir can read.
        TooLargeError: It is over the limit.
    """
    if isinstance(source, Original):
        source.at_page(page).check(megapixels)
    else:
        check_file(*_content_and_name(source), page=page, megapixels=megapixels)


def read_file(
    content: Opener | Image.Image,
    name: str,
    *,
    page: int = 0,
    enough: int | None = None,
    box: Box | None = None,
    orientation: int = 0,
) -> Picture:
    """Decode the file that `content` opens, as `read_picture` does. Errors call it `name`.

    An EXIF `orientation` other than 0, as a sidecar gives, takes the place of the file's own.
    """
    x0, y0, x1, y1 = (0, 0, math.inf, math.inf) if box is None else as_box(box)
    with _opened(content, name, page, megapixels=None) as scan:
        factor, size = 1, scan.square_size
        stretch = size[0] / scan.size[0], size[1] / scan.size[1]
        if enough:
            shortest_side = min(*scan.size, (x1 - x0) / max(stretch), (y1 - y0) / max(stretch))
            factor = math.ceil(math.sqrt(math.prod(size) / MOST_KEPT_PIXELS))
            # Keeping twice the pixels that are needed leaves room for a clean final resize.
            factor = max(factor, int(shortest_side // (2 * enough)))
        image = scan.read(factor)
    if size != scan.size:
        image = image.resize((round(image.width * stretch[0]), round(image.height * stretch[1])))
    # A sidecar speaks of the pixels as stored, so what the decoder has applied is undone first.
    undone = _INVERSE.get(scan.applied_orientation, scan.applied_orientation)
    for turn in (undone, orientation) if orientation else (scan.orientation,):
        if isinstance(turn, int) and turn in _UPRIGHT:
            image = image.transpose(_UPRIGHT[turn])
            size = (size[1], size[0]) if turn >= 5 else size
    if image is not content:
        image.info = {}  # Reading the result again would otherwise apply its tags twice.
    return Picture(image, size)


def check_file(
    content: Opener | Image.Image, name: str, *, page: int = 0, megapixels: float | None = None
) -> None:
    """Check the file that `content` opens, as `check_picture` does. Errors call it `name`."""
    with _opened(content, name, page, megapixels):
        pass


def own_orientation(content: Opener, name: str) -> int:
    """Return the EXIF orientation, from 1 to 8, in the header of the file that `content` opens."""
    with _opened(content, name, page=0, megapixels=None) as scan:
        own = scan.orientation
        return own if isinstance(own, int) and own in _UPRIGHT else scan.applied_orientation


def size_of_box(box: Sequence[float], picture_size: tuple[int, int]) -> tuple[int, int]:
    """Return the width and height of the whole pixels that a box touches.

    Raises:
        InputError: The box is empty, or leaves a picture of this size.
    """
    (width, height), (x0, y0, x1, y1) = picture_size, as_box(box)
    if not fits((x0, y0, x1, y1), picture_size):
        raise InputError(
            f"The box {x0:g},{y0:g},{x1:g},{y1:g} is empty or leaves the picture. "
            f"It needs 0 <= x0 < x1 <= {width} and 0 <= y0 < y1 <= {height}."
        )
    return math.ceil(x1) - math.floor(x0), math.ceil(y1) - math.floor(y0)


def _content_and_name(source: object) -> tuple[Opener | Image.Image, str]:
    """Return a path, bytes or pixels as `read_file` takes them, with a name for errors."""
    if isinstance(source, str | os.PathLike):
        return lambda: Path(source).open("rb"), os.fspath(source)
    if isinstance(source, bytes):
        return partial(io.BytesIO, source), "the image"
    if isinstance(source, np.ndarray):
        return _from_array(source), "the image"
    if isinstance(source, Image.Image):
        return source, "the image"
    raise ImageError(
        f"An image is a path, bytes, an array or a PIL image, not {type(source).__name__}."
    )


@contextmanager
def _opened(
    content: Opener | Image.Image, name: str, page: int, megapixels: float | None
) -> Iterator[Scan]:
    """Read a picture's header, and turn any failure while it is open into an ImageError."""
    limit = megapixels or setting("max_megapixels")
    try:
        with ExitStack() as held:
            if isinstance(content, Image.Image):
                scan = open_image(content)
            else:
                scan = open_scan(held.enter_context(content()), page, limit)
            scan.require_at_most(limit)
            yield scan
    except Exception as error:  # Decoders raise nearly anything on damaged files.
        reason = f"Cannot read {name}: {explain_decoding(error).rstrip('.')}."
        if not isinstance(error, TooLargeError):
            raise ImageError(reason) from error
        raise_it = "Raise it with --max-megapixels or TGIR_MAX_MEGAPIXELS"
        remedy = "Use a smaller copy" if megapixels else raise_it
        raise TooLargeError(f"{reason} {remedy}.") from error


def _from_array(array: Array) -> Image.Image:
    """Convert an array of grey, RGB or RGBA samples to an 8-bit image, or raise ImageError."""
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    has_shape = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not has_shape or not array.size or array.dtype.kind not in "buif":
        raise ImageError(
            "An image array holds numbers, shaped (H, W), (H, W, 3) or (H, W, 4), "
            f"not {array.dtype} {array.shape}."
        )
    return Image.fromarray(array) if array.dtype == np.uint8 else shrunk(array, 1)
