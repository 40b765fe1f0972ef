"""Decoding pictures to upright 8-bit RGB."""

import io
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from PIL import Image

from tgir import ops
from tgir.arrays import Array, Pixels
from tgir.errors import ImageError, InputError, TooLargeError
from tgir.pictures.boxes import WHOLE, Box, as_box, inside
from tgir.pictures.canvas import Canvas
from tgir.pictures.decoding import open_scan
from tgir.pictures.decoding.base import Scan
from tgir.pictures.decoding.libraries import explain_decoding
from tgir.pictures.decoding.pillow import open_image
from tgir.pictures.decoding.samples import shrunk
from tgir.settings import current_settings, setting
from tgir.sources.remote.fetching import Fetched, Fetcher
from tgir.sources.remote.objects import Copy
from tgir.sources.remote.visit import RemoteError, Visit
from tgir.sources.source import Source

ImageSource = str | os.PathLike[str] | bytes | Array | Image.Image | Source

MOST_KEPT_PIXELS = 25_000_000
_RAISE_LIMIT = "Raise it with --max-megapixels or TGIR_MAX_MEGAPIXELS"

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
    """A decoded picture."""

    decoded: Image.Image
    """Upright grey or RGB, possibly decoded smaller than `size`."""
    size: tuple[int, int]
    """Width and height as a viewer shows them. Boxes and points are in these pixels."""

    @cached_property
    def image(self) -> Image.Image:
        """`decoded`, in RGB."""
        return self.decoded if self.decoded.mode == "RGB" else self.decoded.convert("RGB")

    @cached_property
    def pixels(self) -> Pixels:
        """`decoded`, as (H, W, 1) or (H, W, 3)."""
        return np.atleast_3d(np.asarray(self.decoded))

    def on_canvas(self, canvas: Canvas) -> Pixels:
        """The whole picture as a (side, side, 3) network input."""
        size = canvas.covered(self.size, canvas.side)
        return canvas.holding(*ops.resize(self.pixels, [(*size, ops.Filter.BICUBIC)]))

    def within(self, frame: Box) -> tuple[Pixels, tuple[int, int]]:
        """The pixels inside `frame`, which is in normalised coordinates, and the size of that."""
        box = [round(edge, 6) for edge in inside(frame, (0, 0, *self.size))]  # whole pixels stay so
        (left, top, right, bottom), size = self._cut(box)
        return self.pixels[top:bottom, left:right], size

    def crop(self, box: Sequence[float]) -> "Picture":
        """The part inside `box`."""
        bounds, size = self._cut(box)
        return self if size == self.size else Picture(self.decoded.crop(bounds), size)

    def _cut(self, box: Sequence[float]) -> tuple[tuple[int, int, int, int], tuple[int, int]]:
        (width, height), (x0, y0, x1, y1), size = self.size, as_box(box), _size_of(box, self.size)
        image = self.decoded
        across, down = image.width / width, image.height / height
        right, bottom = (
            min(math.ceil(x1 * across), image.width),
            min(math.ceil(y1 * down), image.height),
        )
        return (math.floor(x0 * across), math.floor(y0 * down), right, bottom), size


def _size_of(box: Sequence[float], within: tuple[int, int]) -> tuple[int, int]:
    (width, height), (x0, y0, x1, y1) = within, as_box(box)
    if not (0 <= x0 < x1 <= width and 0 <= y0 < y1 <= height):
        raise InputError(
            f"The box {x0:g},{y0:g},{x1:g},{y1:g} is empty or leaves the picture. "
            f"It needs 0 <= x0 < x1 <= {width} and 0 <= y0 < y1 <= {height}."
        )
    return math.ceil(x1) - math.floor(x0), math.ceil(y1) - math.floor(y0)


def read_picture(
    source: ImageSource, *, page: int = 0, enough: int | None = None, box: Box | None = None
) -> Picture:
    """Decode `source`. With `enough`, it may come out small, while its sides stay over that.

    With a `box` too, it is the box's sides that do.
    """
    if not (isinstance(source, Source) and source.is_remote):
        return _decoded(source, page, enough, box)
    enough = None if source.iiif and box is not None else enough
    fetched = Fetcher(Visit.brief(), enough).with_content(replace(source, page=page or source.page))
    picture = read_fetched(fetched, enough, box)
    return replace(picture, size=(source.iiif and source.iiif.indexed_size) or picture.size)


def read_part(
    source: ImageSource, box: Box, *, page: int = 0, enough: int | None = None
) -> tuple[tuple[int, int], Picture]:
    """The picture's size, and its part inside `box`. An image server is asked for only that."""
    if not (isinstance(source, Source) and source.iiif and (size := source.iiif.indexed_size)):
        whole = read_picture(source, page=page, enough=enough, box=box)
        return whole.size, whole.crop(box)
    (width, height), (x0, y0, x1, y1), own_size = size, as_box(box), _size_of(box, size)
    focus = x0 / width, y0 / height, x1 / width, y1 / height
    fetched = Fetcher(Visit.brief(), enough).with_content(source, focus)
    return size, replace(read_fetched(fetched, enough, focus=focus), size=own_size)


def read_fetched(
    fetched: Fetched, enough: int | None, box: Box | None = None, focus: Box = WHOLE
) -> Picture:
    """Decodes a remote original. `focus` is the part of a canvas that was fetched."""
    source, content = fetched.source, fetched.content
    if isinstance(content, Copy):
        return _decoded(content, source.page, enough, box, str(source))
    from tgir.sources.iiif.cutting import cut  # it needs the extra

    assert content
    assert source.iiif

    def decode(may_shrink: bool) -> tuple[Image.Image, tuple[int, int]]:
        sent = content.answer.content or b""
        picture = _decoded(sent, 0, enough if may_shrink else None, None, str(source))
        return picture.decoded, picture.size

    try:
        return Picture(*cut(source.iiif, content, focus, decode))
    except RemoteError as error:
        raise ImageError(f"Cannot read {source}: {error}.") from None


def _decoded(
    source: ImageSource | Copy, page: int, enough: int | None, box: Box | None, name: str = ""
) -> Picture:
    limit = setting("max_megapixels")
    x0, y0, x1, y1 = (0, 0, math.inf, math.inf) if box is None else as_box(box)
    with _opened(source, page, limit, _RAISE_LIMIT, name) as scan:
        factor, size = 1, scan.square_size
        stretch = size[0] / scan.size[0], size[1] / scan.size[1]
        if enough:  # twice that, for a clean final resize
            least = min(*scan.size, (x1 - x0) / max(stretch), (y1 - y0) / max(stretch))
            factor = math.ceil(math.sqrt(math.prod(size) / MOST_KEPT_PIXELS))
            factor = max(factor, int(least // (2 * enough)))
        image = scan.read(factor)
    if size != scan.size:
        image = image.resize((round(image.width * stretch[0]), round(image.height * stretch[1])))
    if isinstance(scan.orientation, int) and scan.orientation in _UPRIGHT:
        image = image.transpose(_UPRIGHT[scan.orientation])
        size = (size[1], size[0]) if scan.orientation >= 5 else size
    if image is not source:
        image.info = {}  # or reading it again would apply its tags twice
    return Picture(image, size)


def check_picture(source: ImageSource, *, page: int = 0, megapixels: float | None = None) -> None:
    """Raises ImageError if `source` is no picture, or too large. A file's header is enough."""
    if isinstance(source, Source) and source.is_remote:
        with replace(
            current_settings(), max_megapixels=megapixels or setting("max_megapixels")
        ).applied():
            read_picture(source, page=page, enough=64)
        return
    remedy = "Use a smaller copy" if megapixels else _RAISE_LIMIT
    with _opened(source, page, megapixels or setting("max_megapixels"), remedy):
        pass


@contextmanager
def _opened(
    source: ImageSource | Copy, page: int, limit: float, remedy: str, name: str = ""
) -> Iterator[Scan]:
    if isinstance(source, Source):
        page, source = page or source.page, str(source.file)
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if not isinstance(source, str | os.PathLike | bytes | Image.Image | Copy):
        raise ImageError(
            f"An image is a path, bytes, an array or a PIL image, not {type(source).__name__}."
        )
    try:
        with ExitStack() as held:
            if isinstance(source, Image.Image):
                scan = open_image(source)
            elif isinstance(source, bytes):
                scan = open_scan(io.BytesIO(source), page, limit)
            else:
                file = (source if isinstance(source, Copy) else Source.of(source)).open()
                scan = open_scan(held.enter_context(file), page, limit)
            scan.require_at_most(limit)
            yield scan
    except Exception as error:  # decoders raise nearly anything on damaged files
        name = os.fspath(source) if isinstance(source, str | os.PathLike) else name or "the image"
        reason = f"Cannot read {name}: {explain_decoding(error).rstrip('.')}."
        if isinstance(error, TooLargeError):
            raise TooLargeError(f"{reason} {remedy}.") from error
        raise ImageError(reason) from error


def _from_array(array: Array) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    has_shape = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not has_shape or not array.size or array.dtype.kind not in "buif":
        raise ImageError(
            "An image array holds numbers, shaped (H, W), (H, W, 3) or (H, W, 4), "
            f"not {array.dtype} {array.shape}."
        )
    return Image.fromarray(array) if array.dtype == np.uint8 else shrunk(array, 1)
