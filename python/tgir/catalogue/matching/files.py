"""Looking up the files that one cell of a catalogue names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

from tgir.catalogue.matching.names import Folders, Name, names_in, readings_of, split_page
from tgir.catalogue.matching.places import Places


class Kind(IntEnum):
    """How a row can name a file, closest first."""

    NAME = 0
    LOST_ZEROS = 1
    SIDE = 2
    SCAN = 3
    FOLDER = 4


class Found(NamedTuple):
    """The files that a cell names in one way."""

    kind: Kind
    files: list[Name]
    lead: Folders = ()
    """The row's folders that come before the files' own, unless they are certainly ours."""
    is_short: bool = False
    """The row leaves out the files' leading folders."""


class FileNames:
    """A folder's files, by every way in which a row may name them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_path: dict[tuple[Kind, Folders, str], list[Name]] = defaultdict(list)
        self._by_tail: dict[tuple[Kind, Folders, str], list[Name]] = defaultdict(list)
        self._later_pages: dict[str, dict[int, str]] = defaultdict(dict)
        for spelling in (known := dict.fromkeys(names)):
            file, page = split_page(spelling)
            if page and file in known and spelling == f"{file}#{page}" and page > 1:
                self._later_pages[file][page] = spelling
                continue
            name = Name.parse(spelling)
            for kind, folders, key in _keys(name):
                self._by_path[kind, folders, key].append(name)
                for start in range(1, len(folders) + 1):
                    self._by_tail[kind, folders[start:], key].append(name)

    def has(self, cell: str) -> bool:
        """Whether the cell could name a file, whatever its folders."""
        names = (name for each in {cell, *names_in(cell)} for name in readings_of(each))
        return any(self.has_stem(name.stem, kind) for name in names for kind in Kind)

    def has_stem(self, stem: str, kind: Kind = Kind.NAME) -> bool:
        """In any folder."""
        return (kind, (), stem) in self._by_path or (kind, (), stem) in self._by_tail

    def pages_meant(self, wanted: Name, file: Name) -> dict[int, str]:
        """Return the names of the pages of a file that a cell speaks of, by their numbers."""
        later = self._later_pages.get(file.spelling, {})
        if wanted.page is None:
            return {1: file.spelling, **later}
        if wanted.page == 1 and (wanted.suffix or later):  # "Barn#1" may be an item's own name.
            return {1: file.spelling}
        return {wanted.page: later[wanted.page]} if wanted.page in later else {}

    def find(self, wanted: Name, kind: Kind, places: Places) -> Found | None:
        """The files that fit the row's folders best."""
        folders, possible = wanted.folders, None
        for start in range(len(folders) + 1):
            if files := self._by_path.get((kind, folders[start:], wanted.stem)):
                if places.is_certain(lead := folders[:start]):
                    return Found(kind, files)
                if not possible and places.is_possible(lead, wanted):
                    possible = Found(kind, files, lead)
        if files := self._by_tail.get((kind, folders, wanted.stem)):
            return Found(kind, files, is_short=True)
        return possible


class Claim(NamedTuple):
    """What one cell names."""

    wanted: Name
    found: list[Found]
    """The files that fit best, and then the sides and scans that lie beside them."""
    is_ambiguous: bool = False
    """The files are several items, such as namesakes in two folders, and only one is meant."""
    is_by_spelling: bool = False
    """Only its exact spelling tells the file from another, as for A.jpg beside a.jpg."""


def claim_of(readings: Sequence[Name], files: FileNames, places: Places) -> Claim | None:
    """Find the files for the likeliest reading of a cell that names any."""
    first = readings[0]
    marks = [] if first.suffix or not first.folders else ["_", "-"]  # A1200/5 as A1200_5.jpg
    for wanted in (*readings, *(Name.parse(re.sub(r"/", m, first.spelling)) for m in marks)):
        loosest = Kind.NAME if wanted.page else Kind.SIDE if wanted.suffix else Kind.FOLDER
        kinds = [kind for kind in Kind if kind <= loosest]
        if found := [each for kind in kinds if (each := files.find(wanted, kind, places))]:
            best = found[0]
            parts = [
                each
                for each in found[1:]
                if each.kind in (Kind.SIDE, Kind.SCAN) and each.lead == best.lead
            ]
            if not (item := _one_item(wanted, best)):
                return Claim(wanted, [best, *parts], is_ambiguous=True)
            beside = [
                each._replace(files=[f for f in each.files if f.folders == item[0].folders])
                for each in parts
            ]
            is_by_spelling = len(item) < len(best.files)
            return Claim(wanted, [best._replace(files=item), *beside], False, is_by_spelling)
    return None


def _keys(name: Name) -> Iterator[tuple[Kind, Folders, str]]:
    yield Kind.NAME, name.folders, name.stem
    if side := name.item_of_side:
        yield Kind.SIDE, name.folders, side
    if scan := name.item_of_scan:
        yield Kind.SCAN, name.folders, scan
    if number := re.fullmatch(r"0+(\d+)", side or scan or name.stem):
        yield Kind.LOST_ZEROS, name.folders, number[1]
    if name.folders:
        yield Kind.FOLDER, name.folders[:-1], name.folders[-1]


def _one_item(wanted: Name, found: Found) -> list[Name]:
    """A master and its JPEG are one item; namesakes in two folders or letter cases are not."""

    def is_one(names: list[Name]) -> bool:
        if any(name.folders != names[0].folders for name in names):
            return False
        if found.kind == Kind.LOST_ZEROS:
            items = {name.item_of_side or name.item_of_scan or name.stem for name in names}
            return len(items) == 1
        return len({(name.stem, name.suffix, name.copy) for name in names}) == len(names)

    if is_one(found.files):
        return found.files
    if found.files[0].folders != found.files[-1].folders:
        return []
    spelt = "/" + wanted.spelling.replace("\\", "/").removeprefix("./")

    def is_spelt_so(name: Name) -> bool:
        own = f"/{name.spelling if wanted.suffix else name.spelling.rpartition('.')[0]}"
        return own.endswith(spelt) or spelt.endswith(own)

    exact = list(filter(is_spelt_so, found.files))
    return exact if exact and is_one(exact) else []
