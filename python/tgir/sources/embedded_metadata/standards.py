"""Reading a file's XMP, IPTC and EXIF into properties that have the same names in all three."""

import struct
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, BinaryIO

from PIL import ExifTags, Image
from tifffile import PHOTOMETRIC

from tgir.pictures.decoding import jpeg2000, others, pillow, tiff
from tgir.pictures.decoding.base import boxes, content_of
from tgir.pictures.xmp import MOST_PACKET_BYTES, xmp_properties
from tgir.settings import setting
from tgir.sources.source import Source

XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
IPTC_RESOURCE, XMP_RESOURCE = 0x404, 0x424
PLACE_PARTS = ("Sublocation", "City", "ProvinceState", "CountryName")
"""The properties that name a place, the narrowest first."""

Properties = defaultdict[str, list[str]]
"""The values that one standard gives, by the names that the tables below give them."""

_Tag = ExifTags.Base
_OLD_PLACES = ("Iptc4xmpCore:Location", "photoshop:City", "photoshop:State", "photoshop:Country")
_XMP = {
    "description": ["dc:description"],
    "headline": ["photoshop:Headline"],
    "title": ["dc:title"],
    "remark": ["exif:UserComment"],
    "keywords": ["dc:subject"],
    "tags": [
        *("lr:hierarchicalSubject", "digiKam:TagsList"),
        *("MicrosoftPhoto:LastKeywordXMP", "mediapro:CatalogSets"),
    ],
    "people": [
        *("Iptc4xmpExt:PersonInImage", "Iptc4xmpExt:PersonInImageWDetails/PersonName"),
        *("mwg-rs:Regions/RegionList/Name", "MP:RegionInfo/Regions/PersonDisplayName"),
        "mediapro:People",
    ],
    **{
        part: [f"Iptc4xmpExt:LocationShown/{part}", old, f"Iptc4xmpExt:LocationCreated/{part}"]
        for part, old in zip(PLACE_PARTS, _OLD_PLACES, strict=True)
    },
    "creator": ["dc:creator"],
    "job": ["photoshop:AuthorsPosition"],
    "artist": ["tiff:Artist"],
    "owner": ["aux:OwnerName"],
    "created": [
        *("Iptc4xmpExt:CircaDateCreated", "photoshop:DateCreated"),
        *("dc:date", "exif:DateTimeOriginal"),
    ],
    "digitised": ["xmp:CreateDate", "exif:DateTimeDigitized"],
    "modified": ["xmp:ModifyDate", "tiff:DateTime"],
    "device": ["tiff:Make", "tiff:Model"],
    "software": ["xmp:CreatorTool", "tiff:Software"],
    "origin": ["Iptc4xmpExt:DigitalSourceType", "exif:FileSource"],
}
_IPTC = {
    120: "description",
    105: "headline",
    5: "title",
    25: "keywords",
    **dict(zip((92, 90, 95, 101), PLACE_PARTS, strict=True)),
    80: "creator",
    85: "job",
    55: "created",
    60: "time",
    62: "digitised",
    65: "software",
}
_WINDOWS = {
    _Tag.XPTitle: "title",
    _Tag.XPComment: "comment",
    _Tag.XPSubject: "headline",
    _Tag.XPKeywords: "keywords",
    _Tag.XPAuthor: "creator",
}
_EXIF = {
    _Tag.ImageDescription: "description",
    _Tag.Artist: "artist",
    _Tag.CameraOwnerName: "owner",
    _Tag.DateTimeOriginal: "created",
    _Tag.DateTimeDigitized: "digitised",
    _Tag.DateTime: "modified",
    _Tag.Make: "device",
    _Tag.Model: "device",
    _Tag.Software: "software",
    _Tag.FileSource: "origin",
    _Tag.SamplesPerPixel: "channels",
}


def standards_of(source: Source, sidecar: Source | None) -> list[Properties]:
    """Return the properties in a page's sidecar, if it has one, and in its XMP, IPTC and EXIF.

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
    return [defaultdict(list, {name: _tidy(said[name]) for name in said}) for said in standards]


def _packets(file: BinaryIO, page: int) -> tuple[bytes, bytes, dict[Any, Any]]:
    """Return a page's XMP packet, its IPTC block and its EXIF tags. Any of them may be empty."""
    if (head := content_of(file, 12)).startswith(tiff.MAGIC):
        directory = tiff.Frames(file, setting("max_megapixels")).directory(page)
        tags = directory.tags

        def raw(code: int) -> bytes:
            file.seek(tags[code].valueoffset if code in tags else 0)
            return file.read(
                min(tags[code].valuebytecount, MOST_PACKET_BYTES) if code in tags else 0
            )

        inner = tags.valueof(_Tag.ExifOffset) or {}
        exif: dict[Any, Any] = {
            c: tags.valueof(c, inner.get(c.name)) for c in (*_EXIF, _Tag.UserComment)
        }
        is_grey = directory.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
        exif[_Tag.SamplesPerPixel] = 1 if is_grey else None  # A camera's raw mosaic has one too.
        # tifffile would decode these by its own guess.
        exif |= {code: raw(code) for code in (_Tag.ImageDescription, _Tag.Artist, *_WINDOWS)}
        return raw(_Tag.XMLPacket), raw(_Tag.IPTCNAA), exif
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
        exif |= (outer := Image.Image.getexif(image))
        exif |= outer.get_ifd(ExifTags.IFD.Exif)
    exif[_Tag.SamplesPerPixel] = len(image.getbands())
    xmp = image.info.get("xmp") or resources.get(XMP_RESOURCE, b"")
    return xmp, resources.get(IPTC_RESOURCE, b""), exif


def _from_xmp(packet: bytes) -> Properties:
    values = xmp_properties(packet)
    said = {
        name: [v for path in paths for v in values.get(path, ())] for name, paths in _XMP.items()
    }
    return defaultdict(list, said)


def _from_iptc(block: bytes) -> Properties:
    """Return the properties in the application record of an IPTC-IIM block."""
    said: Properties = defaultdict(list)
    start = 0
    while block[start : start + 1] == b"\x1c" and len(block) >= start + 5:
        record, number, length = struct.unpack_from(">xBBH", block, start)
        if record == 2 and number in _IPTC:
            said[_IPTC[number]].append(_text(block[start + 5 : start + 5 + length]))
        start += 5 + length
    said["created"] = [" ".join([day, *said["time"][:1]]) for day in said["created"]]
    return said


def _from_exif(tags: Mapping[int, Any]) -> Properties:
    """Return the properties in EXIF's own tags and in those that Windows writes."""
    said: Properties = defaultdict(list)
    for code, name in _WINDOWS.items():
        if isinstance(value := tags.get(code), bytes):
            text = value.decode("utf-16-le", "replace")
            said[name] = text.split(";") if name in ("keywords", "creator") else [text]
    for code, name in _EXIF.items():
        if isinstance(value := tags.get(code), str):  # Pillow has decoded the bytes as Latin-1.
            value = value.encode("latin-1", "replace")
        if isinstance(value, bytes):
            said[name].append(str(value[0]) if name == "origin" and value else _text(value))
        elif isinstance(value, int):
            said[name].append(str(value))
    if isinstance(remark := tags.get(_Tag.UserComment), str):  # tifffile assumes a byte order.
        remark = b"UNICODE\0" + remark.encode("utf-16-le", "replace")
    if isinstance(remark, bytes):
        said["remark"] = [_user_comment(remark)]
    return said


def _user_comment(content: bytes) -> str:
    """Decode EXIF's UserComment, or return "" if it names no encoding, as cameras' data does."""
    encoding, text = content[:8].rstrip(b"\0"), content[8:]
    if encoding == b"UNICODE":  # Writers differ on the byte order, which the zero bytes give away.
        is_big_endian = text[::2].count(0) > text[1::2].count(0)
        return text.decode("utf-16-be" if is_big_endian else "utf-16-le", "replace")
    return _text(text) if encoding == b"ASCII" else ""


def _text(content: bytes) -> str:
    """Decode a field as UTF-8, or else as Windows-1252, since it seldom names its encoding."""
    try:
        return content.partition(b"\0")[0].decode()
    except UnicodeDecodeError:
        return content.partition(b"\0")[0].decode("cp1252", "replace")


def _tidy(texts: Iterable[str]) -> list[str]:
    plain = ("\n".join(text.replace("\0", "").splitlines()).strip() for text in texts)
    return list(dict.fromkeys(filter(None, plain)))
