"""Reading the caption and keywords that a picture carries in XMP, IPTC or EXIF.

A file and its XMP sidecar go in, and a caption, a title and keywords come out. Each is taken from
the first standard that has it. Text that a camera or scanner wrote, such as "OLYMPUS DIGITAL
CAMERA", is passed over.
"""

import re
import struct
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO
from xml.etree import ElementTree

from PIL import ExifTags, Image

from tgir.pictures.decoding import jpeg2000, others, pillow, tiff
from tgir.pictures.decoding.base import boxes, content_of
from tgir.settings import setting
from tgir.sources.record import MOST_CAPTION_LETTERS
from tgir.sources.source import Source

MOST_PACKET_BYTES, MOST_KEYWORD_LETTERS, MOST_KEYWORDS = 16 << 20, 500, 1000
XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
IPTC_RESOURCE, XMP_RESOURCE = 0x404, 0x424

_Tag = ExifTags.Base
_DC, _PHOTOSHOP = "{http://purl.org/dc/elements/1.1/}", "{http://ns.adobe.com/photoshop/1.0/}"
_XMP = {
    f"{_DC}description": "description",
    f"{_PHOTOSHOP}Headline": "headline",
    f"{_DC}title": "title",
    f"{_DC}subject": "keywords",
}
_IPTC = {120: "description", 105: "headline", 5: "title", 25: "keywords"}
_WINDOWS = {_Tag.XPComment: "description", _Tag.XPTitle: "title", _Tag.XPKeywords: "keywords"}
_DEVICE = (_Tag.Make, _Tag.Model, _Tag.Software)

# What cameras, scanners and their programs write: data, paths, credits, or only words of this kind.
_MACHINE_TEXT = re.compile(
    r"[{<].*|\w+=.*|dcim[\\/].*|([a-z]:)?[\\/]\S*|\S+\.(jpe?g|tiff?|png|jp2|dng)|aperio .*"
    r"|(file )?(created|processed|written|generated|scanned|converted) (with|by|using) [^\n]{1,40}",
    re.DOTALL,
)
_MACHINE_WORDS = re.compile(
    "digital|still|camera|scanner|scan|scanned|pictures?|image|photo|document|untitled|default|exif"
    "|jpe?g|tiff?|dsc[fn]?|img|dav|cof|sdr|hdr|mde|rbt|ptr|oznor|lead|technologies|inc|corp|co|ltd|v"
    "|olympus|sony|konica|minolta|samsung|kodak|sanyo|canon|nikon|epson|fujifilm|pentax|casio|gopro"
)

_Properties = dict[str, list[str]]
"""The values of the description, headline, title and keywords in one standard, by those names."""


def embedded_wording(
    source: Source, sidecar: Source | None
) -> tuple[str | None, dict[str, Any] | None]:
    """Return a picture's own caption, and its fields `title` and `keywords`, or None for either.

    Of each, the sidecar's comes first, then XMP's, IPTC's and EXIF's.

    Raises:
        OSError: The picture or its sidecar cannot be read.
    """
    with source.open() as file:
        xmp, iptc, exif = b"", b"", dict[Any, Any]()
        # A damaged file simply has no caption, and fails later as a picture.
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            xmp, iptc, exif = _packets(file, source.page)
    standards = [_from_xmp(xmp), _from_iptc(iptc), _from_exif(exif)]
    if sidecar:
        with sidecar.open() as file:
            standards.insert(0, _from_xmp(file.read(MOST_PACKET_BYTES)))
    stem = Path(source.path or "").stem
    device_words = _words(" ".join(str(exif.get(tag, "")) for tag in _DEVICE))

    def first(name: str) -> str | None:
        texts = (text for said in standards for text in _tidy(said[name][:1]))
        written = (text for text in texts if not _is_machine_written(text, stem, device_words))
        return next((text[:MOST_CAPTION_LETTERS] for text in written), None)

    caption, title = first("description") or first("headline") or first("title"), first("title")
    keywords = next(filter(None, (_tidy(said["keywords"]) for said in standards)), [])
    fields = {
        "title": title if title != caption else None,
        "keywords": [word[:MOST_KEYWORD_LETTERS] for word in keywords[:MOST_KEYWORDS]],
    }
    return caption, {name: value for name, value in fields.items() if value} or None


def _packets(file: BinaryIO, page: int) -> tuple[bytes, bytes, dict[Any, Any]]:
    """Return a page's XMP packet, its IPTC block and its EXIF tags. Any of them may be empty."""
    if (head := content_of(file, 12)).startswith(tiff.MAGIC):
        tags = tiff.Frames(file, setting("max_megapixels")).directory(page).tags

        def raw(code: int) -> bytes:
            file.seek(tags[code].valueoffset if code in tags else 0)
            return file.read(
                min(tags[code].valuebytecount, MOST_PACKET_BYTES) if code in tags else 0
            )

        exif: dict[Any, Any] = {code: raw(code) for code in (_Tag.ImageDescription, *_WINDOWS)}
        return raw(_Tag.XMLPacket), raw(_Tag.IPTCNAA), exif | {c: tags.valueof(c) for c in _DEVICE}
    if head.startswith((jpeg2000.MAGIC[1], others.JPEG_XL_MAGIC[1])):
        held = (
            file.read(min(n, MOST_PACKET_BYTES)) for k, n in boxes(file) if k in (b"uuid", b"xml ")
        )
        return next((box.removeprefix(XMP_UUID) for box in held if b":RDF" in box), b""), b"", {}
    image = pillow.header(file)
    assert image
    # A PSD file has its Photoshop resources as an attribute, and a JPEG in its info.
    resources = {number: data for number, _, data in getattr(image, "resources", ())}
    resources |= image.info.get("photoshop", {})
    exif = {}
    with suppress(SyntaxError, ValueError, struct.error):
        exif = dict(Image.Image.getexif(image))
    xmp = image.info.get("xmp") or resources.get(XMP_RESOURCE, b"")
    return xmp, resources.get(IPTC_RESOURCE, b""), exif


def _from_xmp(packet: bytes) -> _Properties:
    """Return the properties in an XMP packet, or none if it is damaged or declares entities."""
    said: _Properties = defaultdict(list)
    with suppress(ElementTree.ParseError, ValueError, LookupError):
        root = ElementTree.fromstring(b"" if b"<!ENTITY" in packet else packet.strip(b"\0 \r\n"))
        # Deeper descriptions are of other things, such as the pictures that went into this one.
        for about in root.iterfind(".//{*}RDF/{*}Description" if "RDF" not in root.tag else "*"):
            for name in _XMP.keys() & about.attrib.keys():
                said[_XMP[name]].append(about.attrib[name])
            for field in (field for field in about if field.tag in _XMP):
                items = sorted(
                    field.iterfind("*/*"), key=lambda item: "x-default" not in item.attrib.values()
                )
                said[_XMP[field.tag]] += [item.text or "" for item in items or [field]]
    return said


def _from_iptc(block: bytes) -> _Properties:
    """Return the properties in the application record of an IPTC-IIM block."""
    said: _Properties = defaultdict(list)
    start = 0
    while block[start : start + 1] == b"\x1c" and len(block) >= start + 5:
        record, number, length = struct.unpack_from(">xBBH", block, start)
        if record == 2 and number in _IPTC:
            said[_IPTC[number]].append(_text(block[start + 5 : start + 5 + length]))
        start += 5 + length
    return said


def _from_exif(tags: Mapping[int, Any]) -> _Properties:
    """Return the properties in EXIF's ImageDescription and in the tags that Windows writes."""
    said: _Properties = defaultdict(list)
    for code, name in _WINDOWS.items():
        if isinstance(value := tags.get(code), bytes) and value:
            text = value.decode("utf-16-le", "replace")
            said[name] = text.split(";") if name == "keywords" else [text]
    value = tags.get(_Tag.ImageDescription)
    if isinstance(value, str):  # Pillow has decoded the bytes as Latin-1.
        value = value.encode("latin-1", "replace")
    if isinstance(value, bytes) and value.strip(b"\0 "):
        said["description"].insert(0, _text(value))
    return said


def _text(content: bytes) -> str:
    """Decode a field as UTF-8, or else as Windows-1252, since it seldom names its encoding."""
    try:
        return content.partition(b"\0")[0].decode()
    except UnicodeDecodeError:
        return content.partition(b"\0")[0].decode("cp1252", "replace")


def _tidy(texts: Iterable[str]) -> list[str]:
    plain = ("\n".join(text.replace("\0", "").splitlines()).strip() for text in texts)
    return list(dict.fromkeys(filter(None, plain)))


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text.casefold()))


def _is_machine_written(text: str, stem: str, device_words: set[str]) -> bool:
    """Tell whether a device or program wrote a text, rather than a person.

    Args:
        text: A caption or title.
        stem: The file's name without its suffix, which programs often put in as a title.
        device_words: The words in the names of the camera and program that made the file.
    """
    if _MACHINE_TEXT.fullmatch(text.casefold()) or (text == stem and " " not in text):
        return True
    words = _words(text)
    return bool(words) and all(map(_MACHINE_WORDS.fullmatch, words - device_words))
