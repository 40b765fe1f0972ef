"""Reading an XMP packet, from inside a picture or from a sidecar beside it, as a flat table."""

from collections import defaultdict
from contextlib import suppress
from xml.etree import ElementTree

MOST_PACKET_BYTES, DEEPEST_ELEMENT = 16 << 20, 12

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_XML = "{http://www.w3.org/XML/1998/namespace}"
# A packet may choose any prefix for a namespace. Programs differ on the slash at its end.
_PREFIXES = {
    "http://purl.org/dc/elements/1.1": "dc",
    "http://ns.adobe.com/xap/1.0": "xmp",
    "http://ns.adobe.com/photoshop/1.0": "photoshop",
    "http://ns.adobe.com/tiff/1.0": "tiff",
    "http://ns.adobe.com/exif/1.0": "exif",
    "http://ns.adobe.com/exif/1.0/aux": "aux",
    "http://ns.adobe.com/lightroom/1.0": "lr",
    "http://ns.adobe.com/camera-raw-settings/1.0": "crs",
    "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns": "Iptc4xmpCore",
    "http://iptc.org/std/Iptc4xmpExt/2008-02-29": "Iptc4xmpExt",
    "http://www.metadataworkinggroup.com/schemas/regions": "mwg-rs",
    "http://www.digikam.org/ns/1.0": "digiKam",
    "http://ns.microsoft.com/photo/1.0": "MicrosoftPhoto",
    "http://ns.microsoft.com/photo/1.2": "MP",
    "http://ns.iview-multimedia.com/mediapro/1.0": "mediapro",
}


def xmp_properties(packet: bytes) -> dict[str, list[str]]:
    """Return the values of each property in a packet, or none if it is damaged or has entities.

    A property goes by its usual prefix, as in "dc:title", and a field of a structure by its path,
    as in "Iptc4xmpExt:LocationShown/City". Of several languages, the default comes first.
    """
    values: dict[str, list[str]] = defaultdict(list)

    def path_to(path: str, name: str) -> str:
        if name.startswith((_RDF, _XML)):  # Lists and descriptions only hold the values together.
            return path
        namespace, _, local = name.lstrip("{").rpartition("}")
        return f"{path}/{local}" if path else f"{_PREFIXES.get(namespace.rstrip('/'))}:{local}"

    def collect(element: ElementTree.Element, path: str, depth: int) -> None:
        for name, value in element.attrib.items():
            if name == f"{_RDF}resource" or not name.startswith((_RDF, _XML)):
                values[path_to(path, name)].append(value)
        if not len(element) and element.text:
            values[path].append(element.text)
        if depth < DEEPEST_ELEMENT:
            for child in sorted(element, key=lambda each: each.get(f"{_XML}lang") != "x-default"):
                collect(child, path_to(path, child.tag), depth + 1)

    with suppress(ElementTree.ParseError, ValueError, LookupError):
        root = ElementTree.fromstring(b"" if b"<!ENTITY" in packet else packet.strip(b"\0 \r\n"))
        for descriptions in root.iter(f"{_RDF}RDF"):
            collect(descriptions, "", 0)
            break
    return dict(values)
