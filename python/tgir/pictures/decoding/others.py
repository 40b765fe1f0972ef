"""Decodes JPEG XL with imagecodecs, PDF with PDFium, and DNG with LibRaw.

The last two libraries come with the extra `formats`.
"""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, BinaryIO

import imagecodecs
from PIL import Image

from tgir.pictures.decoding.base import MOST_PAGES, THREADS_PER_PICTURE, Scan, boxes, content_of
from tgir.pictures.decoding.libraries import LIBRAW, PDFIUM
from tgir.pictures.decoding.samples import shrunk
from tgir.thread_pools import limit_blas_and_openmp

PDF_MAGIC, JPEG_XL_MAGIC = b"%PDF-", (b"\xff\x0a", b"\0\0\0\x0cJXL ")
RATIOS = ((1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1))
"""The ratios of width to height that a JPEG XL header can state by their number, from 1."""
AS_SHOT = {"no_auto_bright": True, "adjust_maximum_thr": 0, "gamma": (2.4, 12.92)}
"""LibRaw's options for sRGB's tone curve, with no automatic brightening."""
PLAIN_DPI, POINTS_PER_INCH = 150, 72
DEEPEST_FORM = 64  # PDFium itself stops reading nested forms before this depth.

_pdfium_lock = threading.Lock()  # PDFium is not thread-safe.


def open_jpeg_xl(file: BinaryIO) -> Scan:
    """Read the header of a JPEG XL file, and return a `Scan` that can decode it.

    imagecodecs cannot read a header alone, so the size and orientation are parsed here, from the
    bit fields of ISO 18181-1.
    """
    if (head := content_of(file, 16)).startswith(JPEG_XL_MAGIC[1]):
        kind = next((kind for kind, _ in boxes(file) if kind in (b"jxlc", b"jxlp")), None)
        # A partial codestream box starts with a sequence number of four bytes.
        head = file.read(20)[4 if kind == b"jxlp" else 0 :] if kind else b""
    rest = int.from_bytes(head[2:], "little")

    def take(bits: int) -> int:
        nonlocal rest
        rest, value = divmod(rest, 1 << bits)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take((9, 13, 18, 30)[take(2)]) + 1

    is_small = take(1)
    height, ratio = side(), take(3)
    width = height * RATIOS[ratio - 1][0] // RATIOS[ratio - 1][1] if ratio else side()
    orientation = take(3) + 1 if not take(1) and take(1) else 1

    def decode(factor: int) -> Image.Image:
        return shrunk(imagecodecs.jpegxl_decode(content_of(file), 0, keeporientation=True), factor)

    return Scan((width, height), lambda _: 16, decode, orientation)


def open_raw(file: BinaryIO) -> Scan:
    """Return a `Scan` that develops a camera's raw file to sRGB, with its own white balance."""
    rawpy = LIBRAW.load()

    def decode(factor: int) -> Image.Image:
        file.seek(0)
        with limit_blas_and_openmp("rawpy", THREADS_PER_PICTURE), rawpy.imread(file) as raw:
            samples = raw.postprocess(**AS_SHOT, user_wb=_white_balance(raw), user_flip=0)
        return shrunk(samples, factor)

    file.seek(0)
    with rawpy.imread(file) as raw:
        sizes = raw.sizes
    orientation = {3: 3, 5: 8, 6: 6}.get(sizes.flip)  # LibRaw and EXIF number turns differently.
    return Scan((sizes.width, sizes.height), lambda _: 16, decode, orientation)


def _white_balance(raw: Any) -> list[float]:
    """Return the camera's white balance, or a neutral one where LibRaw would make one up."""
    return raw.camera_whitebalance if min(raw.camera_whitebalance[:3]) > 0 else [1.0] * 4


def pdf_pages(file: BinaryIO) -> int:
    """Count a PDF's pages, or return 0 if none holds a picture, as in a typed finding aid."""
    with _pdf(file) as document:
        return len(document) if any(map(_pictures_on, document)) else 0


def open_pdf(file: BinaryIO, page: int) -> Scan:
    """Return a `Scan` that renders one page of a PDF, counted from 0, as a viewer shows it.

    The page is rendered at the resolution of its largest picture if that covers over a tenth of it,
    and otherwise at `PLAIN_DPI`.
    """
    with _pdf(file) as document:
        points, pictures = document[page].get_size(), _pictures_on(document[page])
    area, pixels = max(pictures, default=(0, 0))
    is_scan = area > math.prod(points) / 10
    scale = math.sqrt(pixels / area) if is_scan else PLAIN_DPI / POINTS_PER_INCH
    size = round(points[0] * scale), round(points[1] * scale)

    def decode(factor: int) -> Image.Image:
        # PDFium rounds the size up, so it is asked for very slightly less.
        zoom = min(size[0] / points[0], size[1] / points[1]) * (1 - 1e-9) / factor
        with _pdf(file) as document, closing(document[page].render(zoom)) as bitmap:
            image: Image.Image = bitmap.to_pil().copy()
        return image

    held = sum(pixels for _, pixels in pictures) / max(1, size[0] * size[1])
    return Scan(size, lambda factor: 4 * held + 8 / factor**2, decode)


def _pictures_on(page: Any) -> list[tuple[float, int]]:
    """List each picture's area on the page, in square points, with its number of pixels."""
    pictures = page.get_objects(
        filter=[PDFIUM.load().raw.FPDF_PAGEOBJ_IMAGE], max_depth=DEEPEST_FORM
    )
    return [(_area_on_page(each), math.prod(each.get_px_size())) for each in pictures]


def _area_on_page(picture: Any) -> float:
    """Measure a picture, which PDF draws as a unit square under a matrix.

    Inside a form XObject, that matrix leads only to the form's coordinates. Each form around the
    picture then scales its area again, by the determinant of the form's own matrix.
    """
    area, drawn = 1.0, picture
    while drawn is not None:
        matrix = drawn.get_matrix()
        area *= abs(matrix.a * matrix.d - matrix.b * matrix.c)
        drawn = drawn.container
    return area


@contextmanager
def _pdf(file: BinaryIO) -> Iterator[Any]:
    """Open a PDF, and keep other threads out of PDFium for the length of the block."""
    with _pdfium_lock, closing(PDFIUM.load().PdfDocument(file)) as document:
        if len(document) > MOST_PAGES:
            raise ValueError(f"it has over {MOST_PAGES:,} pages. Split it")
        yield document
