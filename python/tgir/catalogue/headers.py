"""Judges from a column's name whether it holds file names or captions."""

import re

from tgir.text.spelling import column_key, folded

# These are the usual names of a file column, in groups. An earlier group is the better sign.
IMAGE_NAMES = (
    "image imagefile imagefilename imagename imagepath file filename filepath path datei dateiname"
    " objectlocation",
    "images files filenames img photo picture scan scans bild",
    "id imageid identifier invnr inventarnummer inventorynumber accessionnumber reference objectid",
)
IMAGE_WORDS = {"file", "files", "filename", "datei", "dateiname", "image", "scan", "media"}
TITLES, DESCRIPTIONS = {"title", "titel"}, {"description", "beschreibung", "text"}
CAPTION_NAMES = ({"caption", "captions", "captionabstract"}, TITLES | DESCRIPTIONS)
# Failing those names, one of these words will do, as in "Object title" or "Titel_Sammlung".
CAPTION_WORDS = ({"caption"}, TITLES, DESCRIPTIONS - {"text"})
# A name with one of these words is about the caption, or titles something other than the picture.
_OTHER_THINGS = re.compile(
    "writers?|authors?|editor|by|creator|cataloguer|source|language|lang|type|status|date|notes?|id"
    "|level|collection|series|subseries|fonds|parent|album|box|folder|set|site|job|publication"
    "|physical|technical|rights|condition|format|file|alternative"
)
_SCHEMA = re.compile(r"(dublin ?core|dcterms|dc|dct|iptc|xmp(-\w+)?|exif|schema)\s*[:._ -]\s*")
_LANGUAGE = re.compile(r"\s*(\[[a-z_-]{0,5}\]|@[a-z_-]{2,5}|\([a-z]{2}\))$")


def element(name: str) -> str:
    """Return a column's `column_key` without its schema or language: "title" for `dc.title[en]`."""
    plain = _LANGUAGE.sub("", folded(name[:200]))
    return column_key(plain[found.end() :] if (found := _SCHEMA.match(plain)) else plain)


def has_schema(name: str) -> bool:
    """Tell whether a column's name starts with a schema, such as Dublin Core's "dc."."""
    return bool(_SCHEMA.match(folded(name[:200])))


def image_rank(name: str) -> int | None:
    """Rank how surely a column of this name holds file names, or return None if not at all.

    The rank is 0 for a name such as "file", 1 for "photo", 2 for a longer name with a word such as
    "file" in it, and 3 for an identifier such as "id".
    """
    groups = [at for at, group in enumerate(IMAGE_NAMES) if element(name) in group.split()]
    if groups and groups[0] < 2:
        return groups[0]
    return 2 if IMAGE_WORDS.intersection(_words(name)) else 3 if groups else None


def caption_rank(name: str) -> int | None:
    """Rank how surely a column of this name holds captions, or return None if not at all.

    The rank is 0 for "caption" and 1 for "title" or "description". A longer name ranks 2 if it
    holds the word "caption", 3 for "title", and 4 for "description".
    """
    words = _words(_SCHEMA.sub("", folded(name), 1) if has_schema(name) else name)
    own = set() if any(map(_OTHER_THINGS.fullmatch, words)) else set(words[:3])
    signs = [element(name) in group for group in CAPTION_NAMES]
    signs += [bool(own & group) for group in CAPTION_WORDS]
    return signs.index(True) if any(signs) else None


def _words(name: str) -> list[str]:
    """Split a column's name into case-folded words, also where it is written in camelCase."""
    return re.findall(r"[^\W_]+", folded(re.sub("(?<=[a-z])(?=[A-Z])", " ", name[:200])))
