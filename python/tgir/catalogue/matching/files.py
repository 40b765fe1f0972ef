"""Looking up the files that one cell of a catalogue names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from tgir.catalogue.matching.names import (
    Folders,
    Name,
    names_in,
    readings_of,
    split_page,
    stem_of,
    without_punctuation,
)
from tgir.catalogue.matching.places import RootFolder


class MatchKind(IntEnum):
    """The ways in which a cell can name a file, from the closest to the loosest."""

    NAME = 0
    """The cell has the file's own name, whatever its suffix: `ab` names `Ab.jpg`."""
    LOST_ZEROS = 1
    """The cell is a number that has lost its leading zeros: `42` names `0042.jpg`."""
    SIDE = 2
    """The file is one side of the item: `p1` names `p1_verso.tif`."""
    SCAN = 3
    """The file is one of the item's scans: `C02296` names `C02296_001.jpg`."""
    FOLDER = 4
    """The file lies in a folder that has the item's name."""


class Evidence(IntEnum):
    """The kinds of name by which a row can find a file, from the surest to the weakest."""

    FILE_NAME = 0
    """A cell of the file column, or the name or address of a picture file."""
    IDENTIFIER = 1
    """One of a record's identifiers, whole."""
    PART = 2
    """A part of an identifier or a link, such as the end of a handle."""
    WEAK = 3
    """A short number, or an identifier that may be another thing's."""


_PARTS = (MatchKind.SIDE, MatchKind.SCAN)


class Found(NamedTuple):
    """The files that a cell names in one way."""

    kind: MatchKind
    files: list[Name]
    lead: Folders = ()
    """The row's folders that come before the files' own, unless they are certainly ours."""
    is_short: bool = False
    """Whether the row leaves out the files' leading folders."""


class FileNames:
    """A lookup table of a folder's files, by every way in which a row may name them.

    It is made from paths within the folder, where a file's later pages are `a.tif#2` and so on.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._by_path: dict[tuple[MatchKind, Folders, str], list[Name]] = defaultdict(list)
        self._by_tail: dict[tuple[MatchKind, Folders, str], list[Name]] = defaultdict(list)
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
        """Tell whether a cell's text could name any of the files, whatever folders it gives."""
        names = (name for each in {cell, *names_in(cell)} for name in readings_of(each))
        return any(self.has_stem(name.stem, kind) for name in names for kind in MatchKind)

    def has_stem(self, stem: str, kind: MatchKind = MatchKind.NAME) -> bool:
        """Tell whether a normalised stem names a file in any folder, by a match of this kind."""
        return (kind, (), stem) in self._by_path or (kind, (), stem) in self._by_tail

    def spelt_like(self, identifier: str) -> str | None:
        """Return the name to look up for an identifier, or None if it can name no file.

        A file's name cannot hold a colon or a slash, and seldom keeps an identifier's spaces. So
        punctuation counts only to choose between files.
        """
        stem = stem_of(identifier)
        if (like := self._stems.get(without_punctuation(stem))) is not None:
            if like and like != stem:
                return like
            is_known = like or any(self.has_stem(stem, kind) for kind in MatchKind)
            return identifier if is_known else None
        is_path = "/" in stem and "://" not in stem
        return identifier if is_path and self.has_stem(stem.rpartition("/")[2]) else None

    @cached_property
    def _stems(self) -> dict[str, str]:
        """Each stem by its form without punctuation, or "" if several have that form."""
        stems: dict[str, str] = {}
        for _, _, stem in self._by_path:
            if stems.setdefault(key := without_punctuation(stem), stem) != stem:
                stems[key] = ""
        return stems

    def pages_meant(self, wanted: Name, file: Name) -> dict[int, str]:
        """Return the names of the pages of a file that a cell speaks of, by their numbers."""
        later = self._later_pages.get(file.spelling, {})
        if wanted.page is None:
            return {1: file.spelling, **later}
        if wanted.page == 1 and (wanted.suffix or later):  # "Barn#1" may be an item's own name.
            return {1: file.spelling}
        return {wanted.page: later[wanted.page]} if wanted.page in later else {}

    def find(self, wanted: Name, kind: MatchKind, root: RootFolder) -> Found | None:
        """Find the files that `wanted` names in the way that `kind` says, or return None.

        Files whose folders certainly agree with the name's come first. Next come files whose
        leading folders the name leaves out, and last those for which it gives unknown leading
        folders.
        """
        folders, possible = wanted.folders, None
        for start in range(len(folders) + 1):
            if files := self._by_path.get((kind, folders[start:], wanted.stem)):
                if root.is_certain(lead := folders[:start]):
                    return Found(kind, files)
                if not possible and root.is_possible(lead, wanted):
                    possible = Found(kind, files, lead)
        if files := self._by_tail.get((kind, folders, wanted.stem)):
            return Found(kind, files, is_short=True)
        return possible


class Claim(NamedTuple):
    """The files that one cell names, and how surely it names them."""

    wanted: Name
    found: list[Found]
    """The files that fit best, and then the sides and scans that lie beside them."""
    is_ambiguous: bool = False
    """Whether the files are several items, such as namesakes in two folders, but one is meant."""
    is_by_spelling: bool = False
    """Whether only its exact spelling tells the file from another, as for A.jpg beside a.jpg."""
    evidence: Evidence = Evidence.FILE_NAME

    @property
    def files(self) -> set[tuple[str, int | None]]:
        """The path of each file that is named, with the page if only one is meant."""
        return {(file.spelling, self.wanted.page) for each in self.found for file in each.files}


def claim_of(readings: Sequence[Name], files: FileNames, root: RootFolder) -> Claim | None:
    """Find the files for the first of a cell's `readings_of` that names any, or return None."""
    first = readings[0]
    # A shelf mark's slash cannot be in a file name, so A1200/5 may be saved as A1200_5.jpg.
    marks = [] if first.suffix or not first.folders else ["_", "-"]
    for wanted in (*readings, *(Name.parse(first.spelling.replace("/", mark)) for mark in marks)):
        loosest = MatchKind.SIDE if wanted.suffix else MatchKind.FOLDER
        kinds = [MatchKind.NAME] if wanted.page else [kind for kind in MatchKind if kind <= loosest]
        if found := [each for kind in kinds if (each := files.find(wanted, kind, root))]:
            best = found[0]
            parts = [each for each in found[1:] if each.kind in _PARTS and each.lead == best.lead]
            if not (item := _one_item(wanted, best)):
                return Claim(wanted, [best, *parts], is_ambiguous=True)
            beside = [
                each._replace(files=[f for f in each.files if f.folders == item[0].folders])
                for each in parts
            ]
            narrowed = [best._replace(files=item), *beside]
            return Claim(wanted, narrowed, is_by_spelling=len(item) < len(best.files))
    return None


def have_namesakes(claims: Iterable[Claim]) -> bool:
    """Tell whether rows of two unknown folders name one file, which shows that folders matter."""
    leads: dict[str, Folders] = {}
    firsts = (claim.found[0] for claim in claims if claim.found[0].lead and not claim.is_ambiguous)
    return any(leads.setdefault(f.files[0].spelling, f.lead) != f.lead for f in firsts)


def _keys(name: Name) -> Iterator[tuple[MatchKind, Folders, str]]:
    """Yield each key under which a file can be looked up: a kind of match, folders and a stem."""
    yield MatchKind.NAME, name.folders, name.stem
    if side := name.item_of_side:
        yield MatchKind.SIDE, name.folders, side
    if scan := name.item_of_scan:
        yield MatchKind.SCAN, name.folders, scan
    if number := re.fullmatch(r"0+(\d+)", side or scan or name.stem):
        yield MatchKind.LOST_ZEROS, name.folders, number[1]
    if name.folders:
        yield MatchKind.FOLDER, name.folders[:-1], name.folders[-1]


def _one_item(wanted: Name, found: Found) -> list[Name]:
    """Narrow the found files to those of one item, or return none if the name is ambiguous.

    A master and its JPEG are one item. Namesakes in two folders are not, and nor are names that
    differ in letter case, though the cell's exact spelling may choose between those.
    """

    def is_one(names: list[Name]) -> bool:
        if any(name.folders != names[0].folders for name in names):
            return False
        if found.kind == MatchKind.LOST_ZEROS:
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

    # The keys of objects may differ in nothing but a "./" or a doubled slash.
    exact = [name for name in found.files if name.spelling == wanted.spelling]
    exact = exact or list(filter(is_spelt_so, found.files))
    return exact if exact and is_one(exact) else []
