"""Parses file names, as catalogues and folders spell them, into a form in which they compare."""

import re
import sys
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from tgir.pictures.suffixes import SUFFIXES
from tgir.text.spelling import folded, plain_number

Folders = tuple[str, ...]

_SUFFIX = "|".join(re.escape(suffix) for suffix in SUFFIXES)
_FILE = re.compile(rf"(.*?)({_SUFFIX})", re.DOTALL)
_PAGE = re.compile(r"(.+)#(?:page=)?(\d{1,9})", re.DOTALL | re.IGNORECASE)
_BETWEEN_FILES = re.compile(rf"[|;\n]|({_SUFFIX})[,\s]+(?=.*?(?:{_SUFFIX}))", re.IGNORECASE)
_URL = re.compile(r"[a-z][a-z\d+.-]+://", re.IGNORECASE)
_IIIF_REQUEST = re.compile(
    r"/(?:(?:full|square|(?:pct:)?[\d,.]+)/[\w,:!^.]+/!?[\d.]+/(?:default|native|colou?r|gr[ae]y"
    r"|bitonal)\.\w+|info\.json)$"
)
# These words tell the copies of one picture apart, never one picture from another.
_COPY = (
    "masters?|access|derivatives?|preservation|service|originals?|thumbs?|thumbnails?|previews?|web"
    "|hi-?res|lo-?res|high-?res|low-?res|tiff?s?|jpe?gs?|jp2s?|pngs?"
)
_FILLER = r"copy|copies|files|images|scans|\d+ ?(?:dpi|ppi|px)"
_COPY_FOLDER = re.compile(rf"((?:{_FILLER})[ _-]?)*({_COPY})([ _-]?(?:{_COPY}|{_FILLER}))*")
_COPY_STEM = re.compile(rf"(.+?)[ _.-](?:{_COPY})")
_PUNCTUATION = re.compile(r"(?<=\d)([\W_])[\W_]*(?=\d)|[\W_]+")
_PICTURE = re.compile(rf"(?:{_SUFFIX})(?![^\s?#&;,|/])", re.IGNORECASE)
_SIDE = re.compile(r"(.+?)[ _.-](?:front|back|recto|verso|vorderseite|rückseite)")
_SCAN = re.compile(r"(.+)(?:_\d+|[ _.-][abfrv]|(?<=\d)[rv])")


@dataclass(frozen=True, slots=True)
class Name:
    """A file's path, taken apart and case-folded for comparison.

    An item's master and its access copy have the same `folders` and `stem`.
    """

    spelling: str
    """The path as it was written."""
    folders: Folders
    """The folders that lead to the file, without those that only say which copy it is."""
    stem: str
    suffix: str
    copy: tuple[str, ...]
    """The folders and ending that say which copy it is."""
    is_absolute: bool
    page: int | None = None
    """The one page of the file that is meant, counted from 1."""

    @classmethod
    def parse(cls, spelling: str) -> Self:
        """Take apart a Unix or Windows path. Only a picture's suffix counts as a suffix."""
        *folders, name = re.split(r"[/\\]", folded(spelling))
        is_absolute = bool(folders and re.fullmatch("([a-z]:|~)?", folders[0]))
        named = [folder for folder in folders[is_absolute:] if folder not in ("", ".", "..")]
        stem, suffix = found.groups() if (found := _FILE.fullmatch(name)) else (name, "")
        item = marked[1] if (marked := _COPY_STEM.fullmatch(stem)) else stem
        return cls(
            spelling,
            _shared(tuple(folder for folder in named if not is_copy_folder(folder))),
            spelling if (own := plain_number(item)) == spelling else own,  # This saves a copy.
            sys.intern(suffix),
            _shared((*filter(is_copy_folder, named), stem.removeprefix(item))),
            is_absolute,
        )

    @property
    def item_of_side(self) -> str | None:
        """The item of which this file is one side, such as "p1" for p1_verso, or else None."""
        return found[1] if (found := _SIDE.fullmatch(self.stem)) else None

    @property
    def item_of_scan(self) -> str | None:
        """The item of which this file is one scan, such as "c22" for C22_001, or else None."""
        return found[1] if (found := _SCAN.fullmatch(self.stem)) else None


@lru_cache(maxsize=4096)
def _shared(parts: tuple[str, ...]) -> tuple[str, ...]:
    """Return one copy of folders that many files have, to save memory."""
    return parts


@lru_cache(maxsize=4096)
def is_copy_folder(folder: str) -> bool:
    """Tell whether a case-folded folder name, such as "masters", only says which copy it holds."""
    return len(folder) < 64 and bool(_COPY_FOLDER.fullmatch(folder))


def names_a_picture(text: str) -> bool:
    """Tell whether a text holds the name of a picture file, with its suffix."""
    return bool(_PICTURE.search(text))


def without_suffix(text: str) -> str:
    """Remove the suffix of any picture file from a name or an address."""
    return _PICTURE.sub("", text)


def stem_of(identifier: str) -> str:
    """Return an identifier as `Name.stem` would be for a file that is named after it."""
    stem = folded(identifier)
    return marked[1] if (marked := _COPY_STEM.fullmatch(stem)) else stem


def without_punctuation(stem: str) -> str:
    """Drop a stem's punctuation, but keep its numbers apart: "mc 3:1" becomes "mc3_1"."""
    return _PUNCTUATION.sub(lambda found: "_" if found[1] else "", stem)


def names_in(cell: str) -> list[str]:
    """Split a cell into the file names that it lists. The result has at least one entry.

    Bars, semicolons and line breaks always separate names. A comma or a space does so only after a
    picture's suffix, and if another suffix follows.
    """
    if len(cell) > 1 << 16:
        return [cell]
    marked = _BETWEEN_FILES.sub(r"\1|", cell)
    return [name for piece in marked.split("|") if (name := piece.strip())] or [cell]


def split_page(name: str) -> tuple[str, int | None]:
    """Split "a.pdf#2" or "a.pdf#page=2" into the file's name and the page's number."""
    return (found[1], int(found[2])) if (found := _PAGE.fullmatch(name)) else (name, None)


def readings_of(cell: str) -> list[Name]:
    """Return what a catalogue's name for a file may stand for, the likeliest first."""
    readings = []
    for path in _spellings(cell):
        readings.append(Name.parse(path))
        file, page = split_page(path)
        if page is not None:
            readings.append(replace(Name.parse(file), page=page))
    return readings


def _spellings(name: str) -> list[str]:
    """List the paths that a name or a URL may stand for, the likeliest first.

    A URL gives its path without any IIIF image request, and then any file name in its query. An
    object's address is no URL: its key stands as it is, whatever characters it has.
    """
    if not (scheme := _URL.match(name)):
        return list(dict.fromkeys([name, unquote(name)]))
    try:
        url = urlsplit(name)
    except ValueError:
        return [name]
    is_object = url.scheme not in ("http", "https", "ftp", "file")
    keys = [name[scheme.end() + len(url.netloc) :]] if is_object else []
    paths = [*_pictures_in(unquote(url.path)), *_pictures_in(url.path)]
    values = (each for _, value in parse_qsl(url.query) for each in _pictures_in(value))
    paths += [f"/{value}" for value in values if _FILE.fullmatch(split_page(value)[0].lower())]
    page = f"#{url.fragment}" if _PAGE.fullmatch(name) else ""
    return list(dict.fromkeys([*keys, *(path + page for path in paths)]))


def _pictures_in(path: str) -> list[str]:
    """List the paths of the picture that a URL's path asks for, which may be a IIIF request.

    A IIIF identifier often has no suffix, and would then pass for a shelf mark. It names a picture,
    so it is also tried with the suffix of what a IIIF server sends.
    """
    identifier, is_request = _IIIF_REQUEST.subn("", path)
    is_bare = is_request and not _FILE.fullmatch(identifier.lower())
    return [identifier, f"{identifier}.jpg"] if is_bare else [identifier]
