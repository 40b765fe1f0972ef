"""Decoding picture files to 8 bits in bounded memory. A file's first bytes choose its decoder."""

from typing import BinaryIO

from tgir.pictures.decoding import jpeg2000, others, pillow, tiff
from tgir.pictures.decoding.base import Scan, content_of
from tgir.pictures.suffixes import FORMATS, SUFFIXES
from tgir.settings import setting

_UNMISTAKABLE = (b"\xff\xd8\xff", b"\x89PNG", *jpeg2000.MAGIC)


def open_scan(file: BinaryIO, page: int, megapixels: float) -> Scan:
    """Read the header of one page of a file, and return a `Scan` that can decode it.

    Args:
        file: An open file that can seek.
        page: The frame, counted from 0.
        megapixels: The largest frame that may be decoded to tell a thumbnail from its scan.

    Raises:
        ValueError: The file is of no known format. A damaged one may raise any exception.
    """
    if not (head := content_of(file, 32)):
        raise ValueError("the file is empty")
    if head.startswith(tiff.MAGIC):
        return tiff.open_tiff(file, page, megapixels)
    if head.startswith(others.PDF_MAGIC):
        return others.open_pdf(file, page)
    if head.startswith(jpeg2000.MAGIC) and not page:
        return jpeg2000.open_jpeg2000(file)
    if head.startswith(others.JPEG_XL_MAGIC) and not page:
        return others.open_jpeg_xl(file)
    if scan := pillow.open_with_pillow(file, page):
        return scan
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise ValueError("it is a web page or other markup, not a readable picture")
    raise ValueError(f"it is not a readable {', '.join(FORMATS)} file")


def frames_in(file: BinaryIO, suffix: str) -> list[int]:
    """Return the frame of each picture in an open file, leaving out thumbnails and pyramid levels.

    The list is empty if neither the file's lower-case `suffix` nor its first bytes are a picture's.
    A damaged file may raise any exception.
    """
    head = file.read(8)
    if head.startswith(tiff.MAGIC):
        return tiff.Frames(file, setting("max_megapixels")).pages()
    if head.startswith(others.PDF_MAGIC):
        return list(range(others.pdf_pages(file)))
    return [0] if suffix in SUFFIXES or head.startswith(_UNMISTAKABLE) else []


def has_its_pages_inside(suffix: str) -> bool:
    """Tell whether a file with this lower-case suffix must be opened to count its pictures.

    That is so for TIFF and PDF, and for a name that ends in a number or has no suffix.
    """
    return not suffix.strip(".0123456789") or suffix in (*FORMATS["TIFF"], *FORMATS["PDF"])
