"""From a picture file to 8-bit RGB, in bounded memory. A file's first bytes choose its library."""

from pathlib import Path
from typing import BinaryIO

from tgir.pictures.decoding import jpeg2000, others, pillow, tiff
from tgir.pictures.decoding.base import Scan, content_of
from tgir.pictures.suffixes import FORMATS, SUFFIXES
from tgir.settings import setting
from tgir.sources.remote.visit import RemoteError
from tgir.sources.source import Source

_UNMISTAKABLE = (b"\xff\xd8\xff", b"\x89PNG", *jpeg2000.MAGIC)


def open_scan(file: BinaryIO, page: int, megapixels: float) -> Scan:
    """Nothing over `megapixels` is decoded to tell a thumbnail from its scan."""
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


def pages_of(source: Source) -> list[int] | None:
    """Return the frame of each picture in a file, or None if it could not be opened to count them.

    A file whose suffix promises a picture has one, which may then fail with a reason.
    """
    suffix = Path(source.path or "").suffix.lower()
    if has_its_pages_inside(source) and source.is_there():
        try:
            with source.open() as file:
                if (head := file.read(8)).startswith(tiff.MAGIC):
                    return tiff.Frames(file, setting("max_megapixels")).pages()
                if head.startswith(others.PDF_MAGIC):
                    return list(range(others.pdf_pages(file)))
                return [0] * (suffix in SUFFIXES or head.startswith(_UNMISTAKABLE))
        except Exception as error:  # decoders raise nearly anything on damaged files
            if isinstance(error, RemoteError):
                raise
            return None
    return [0] * (suffix in SUFFIXES)


def has_its_pages_inside(source: Source) -> bool:
    """Whether its name does not tell how many pictures it holds."""
    suffix = Path(source.path or "").suffix.lower()
    return not suffix.strip(".0123456789") or suffix in (*FORMATS["TIFF"], *FORMATS["PDF"])
