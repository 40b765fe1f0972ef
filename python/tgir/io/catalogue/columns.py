"""Finding the image and caption columns, and making rows of what they hold."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tgir.errors import InputError
from tgir.io.spelling import folded

HEADER_SEARCH_LINES = 50

# Usual column names, in groups. A later group counts only if no earlier one is present.
IMAGE_NAMES = (
    "image imagefile imagefilename imagename imagepath file filename filepath path datei dateiname",
    "images files filenames img photo picture scan scans bild",
    "id imageid identifier invnr inventarnummer inventorynumber accessionnumber reference",
)
CAPTION_NAMES = ("caption captions", "title titel description beschreibung text")
# Failing those, a name such as "Object title" or "Titel_Sammlung".
CAPTION_WORDS = ("caption", "title titel", "description beschreibung")

Cells = Mapping[int, Sequence[str]]
"""A row's values, by the number of their column."""


@dataclass(frozen=True)
class Row:
    line: int
    """In a JSON file, the entry's number."""
    image: str
    caption: str
    metadata: dict[str, str | list[str]]


@dataclass(frozen=True)
class Columns:
    """Those of the catalogue at `path` that the user has named."""

    path: Path
    image: str | None
    captions: Sequence[str]

    def require_none_named(self) -> None:
        if self.image or self.captions:
            raise InputError(f"{self.path} is not a table with a header. Name no columns for it.")

    def named(self, cells: Sequence[str]) -> int:
        """How many of the two kinds of column these cells name, if they could be a header."""
        if sum(map(bool, map(_key, cells))) < 2:
            return 0
        wanted = self._candidates(cells, self.image, False), self._caption_candidates(cells)
        return sum(map(bool, wanted))

    def header_merit(self, cells: Sequence[str]) -> tuple[int, int]:
        """The header names the most of the wanted columns; failing that, it is the widest."""
        named = self.named(cells)
        return named, 0 if named == 2 else len(cells)

    def no_header(self) -> InputError:
        return InputError(
            f"The catalogue {self.path} is empty. It needs a header and a row per image."
        )

    def rows(self, header: Sequence[str], body: Iterable[tuple[int, Cells]]) -> list[Row]:
        image_at = self._only(header, self.image, is_caption=False)
        captions_at = [self._only(header, name, is_caption=True) for name in self._caption_names]
        names, rows = _distinct(header), []
        for line, given in body:
            cells = {at: kept for at, values in given.items() if (kept := _tidy(values))}
            if not cells or all(values == [header[at]] for at, values in cells.items()):
                continue
            caption = "\n".join(text for at in captions_at for text in cells.get(at, ()))
            metadata: dict[str, str | list[str]] = {
                names[at]: values[0] if len(values) == 1 else values
                for at, values in cells.items()
                if at not in (image_at, *captions_at)
            }
            rows += [Row(line, image, caption, metadata) for image in cells.get(image_at, [""])]
        return rows

    @property
    def _caption_names(self) -> Sequence[str | None]:
        return self.captions or [None]

    def _caption_candidates(self, header: Sequence[str]) -> list[int]:
        return [at for name in self._caption_names for at in self._candidates(header, name, True)]

    @staticmethod
    def _candidates(header: Sequence[str], asked: str | None, is_caption: bool) -> list[int]:
        if asked is not None and header.count(asked) == 1:
            return [header.index(asked)]
        keys = [{_key(name)} for name in header]
        if asked is not None:
            tries = [(keys, {_key(asked)})]
        else:
            tries = [(keys, set(g.split())) for g in (CAPTION_NAMES if is_caption else IMAGE_NAMES)]
        if asked is None and is_caption:
            words = [set(re.split(r"[\W_]+", folded(name), maxsplit=3)[:3]) for name in header]
            tries += [(words, set(group.split())) for group in CAPTION_WORDS]
        found = ([at for at, own in enumerate(owns) if own & usual] for owns, usual in tries)
        return next(filter(None, found), [])

    def _only(self, header: Sequence[str], asked: str | None, is_caption: bool) -> int:
        if len(found := self._candidates(header, asked, is_caption)) == 1:
            return found[0]
        if found:
            names = ", ".join(header[at] for at in found)
            cause = f"has several columns that could be meant ({names})"
        else:
            cause = f"has no column {asked!r}" if asked else "has none with a usual name"
        raise InputError(
            f"Choose a column with --{'caption' if is_caption else 'image'}-column: {self.path} "
            f"{cause}. Its columns are: {', '.join(filter(None, header)):.2000}."
        )


def _tidy(values: Iterable[str]) -> list[str]:
    stripped = (value.rstrip("\0").strip() for value in values)
    return [unicodedata.normalize("NFC", text) for text in stripped if text]


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name))


def _distinct(header: Sequence[str]) -> list[str]:
    """Names for unnamed and repeated columns too, so that none of their cells is lost."""
    return [
        name if name and name not in header[:at] else f"{name or 'column'} {at + 1}"
        for at, name in enumerate(header)
    ]
