"""What a column's name says of its contents."""

import re

from tgir.text.spelling import column_key, folded

# Usual names, in groups. An earlier group is the better sign.
IMAGE_NAMES = (
    "image imagefile imagefilename imagename imagepath file filename filepath path datei dateiname"
    " objectlocation",
    "images files filenames img photo picture scan scans bild",
    "id imageid identifier invnr inventarnummer inventorynumber accessionnumber reference objectid",
)
IMAGE_WORDS = {"file", "files", "filename", "datei", "dateiname", "image", "scan", "media"}
TITLES, DESCRIPTIONS = {"title", "titel"}, {"description", "beschreibung", "text"}
CAPTION_NAMES = ({"caption", "captions", "captionabstract"}, TITLES | DESCRIPTIONS)
# Failing those, a name such as "Object title" or "Titel_Sammlung".
CAPTION_WORDS = ({"caption"}, TITLES, DESCRIPTIONS - {"text"})
# With one of these, it is about the caption, or is the title of something other than the picture.
_OTHER_THINGS = re.compile(
    "writers?|authors?|editor|by|creator|cataloguer|source|language|lang|type|status|date|notes?|id"
    "|level|collection|series|subseries|fonds|parent|album|box|folder|set|site|job|publication"
    "|physical|technical|rights|condition|format|file|alternative"
)
_SCHEMA = re.compile(r"(dublin ?core|dcterms|dc|dct|iptc|xmp(-\w+)?|exif|schema)\s*[:._ -]\s*")
_LANGUAGE = re.compile(r"\s*(\[[a-z_-]{0,5}\]|@[a-z_-]{2,5}|\([a-z]{2}\))$")


def element(name: str) -> str:
    """The key, without a schema's prefix or a language: "title" for `dc.title[en]`."""
    plain = _LANGUAGE.sub("", folded(name[:200]))
    return column_key(plain[found.end() :] if (found := _SCHEMA.match(plain)) else plain)


def has_schema(name: str) -> bool:
    """Whether it is Dublin Core's or the like, as Omeka and DSpace export them."""
    return bool(_SCHEMA.match(folded(name[:200])))


def image_rank(name: str) -> int | None:
    """How surely it names the files, from 0 for a name such as "file". None if not at all."""
    groups = [at for at, group in enumerate(IMAGE_NAMES) if element(name) in group.split()]
    if groups and groups[0] < 2:
        return groups[0]
    return 2 if IMAGE_WORDS.intersection(_words(name)) else 3 if groups else None


def caption_rank(name: str) -> int | None:
    """How surely it is the caption, from 0 for "caption". None if not at all."""
    words = _words(name)
    if has_schema(name):
        words = _words(_SCHEMA.sub("", folded(name), 1))
    own = set() if any(map(_OTHER_THINGS.fullmatch, words)) else set(words[:3])
    signs = [element(name) in group for group in CAPTION_NAMES]
    signs += [bool(own & group) for group in CAPTION_WORDS]
    return signs.index(True) if any(signs) else None


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", folded(re.sub("(?<=[a-z])(?=[A-Z])", " ", name[:200])))
