"""Deciding which files a catalogue row speaks of, in linear time and never by guessing."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from tgir.io.catalogue.columns import Row
from tgir.io.matching.names import Folders, Name, names_in, spellings
from tgir.io.matching.places import Places
from tgir.io.remote.address import Place


@dataclass
class Matches:
    """Each file's rows, and the rows that found none."""

    rows_of: dict[str, list[Row]] = field(default_factory=dict)
    without_file: list[Row] = field(default_factory=list)
    ambiguous: list[Row] = field(default_factory=list)


class _Kind(IntEnum):
    """How a row can name a file, closest first."""

    NAME = 0
    LOST_ZEROS = 1
    SIDE = 2
    SCAN = 3
    FOLDER = 4


class _Found(NamedTuple):
    kind: _Kind
    files: list[Name]
    lead: Folders = ()
    """The row's folders that come before the files' own, unless they are certainly ours."""
    is_short: bool = False
    """The row leaves out the files' leading folders."""


class FileNames:
    """A folder's files, by every way in which a row may name them."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_path: dict[tuple[_Kind, Folders, str], list[Name]] = defaultdict(list)
        self._by_tail: dict[tuple[_Kind, Folders, str], list[Name]] = defaultdict(list)
        for name in map(Name.parse, names):
            for kind, folders, key in _keys(name):
                self._by_path[kind, folders, key].append(name)
                for start in range(1, len(folders) + 1):
                    self._by_tail[kind, folders[start:], key].append(name)

    def has(self, cell: str) -> bool:
        """Whether the cell could name a file, whatever its folders."""
        names = (Name.parse(path) for name in {cell, *names_in(cell)} for path in spellings(name))
        return any(self.has_stem(name.stem, kind) for name in names for kind in _Kind)

    def has_stem(self, stem: str, kind: _Kind = _Kind.NAME) -> bool:
        """In any folder."""
        return (kind, (), stem) in self._by_path or (kind, (), stem) in self._by_tail

    def find(self, wanted: Name, kind: _Kind, places: Places) -> _Found | None:
        """The files that fit the row's folders best."""
        folders, possible = wanted.folders, None
        for start in range(len(folders) + 1):
            if files := self._by_path.get((kind, folders[start:], wanted.stem)):
                if places.is_certain(lead := folders[:start]):
                    return _Found(kind, files)
                if not possible and places.is_possible(lead, wanted):
                    possible = _Found(kind, files, lead)
        if files := self._by_tail.get((kind, folders, wanted.stem)):
            return _Found(kind, files, is_short=True)
        return possible


def match_rows(
    rows: Sequence[Row], files: FileNames, roots: Sequence[Place], listed_as: str | None = None
) -> Matches:
    """`roots` are the folder's paths, and `listed_as` is the catalogue's name for it."""
    readings = cache(lambda cell: [Name.parse(path) for path in spellings(cell)])
    rows = [each for row in rows for each in _one_per_file(row, files)]
    cells = dict.fromkeys(row.image for row in rows)
    places = Places(roots, listed_as, (readings(cell)[0].folders for cell in cells))
    claims = {cell: _claim(readings(cell), files, places) for cell in cells}
    contested = _have_namesakes(claims.values())
    is_plain = any(claim and not claim[0].folders for claim in claims.values())

    matches, offers = Matches(), defaultdict[str, list[tuple[tuple[int, ...], int]]](list)
    unused: dict[int, Row] = {}
    for at, row in enumerate(rows):
        if not (claim := claims[row.image]):
            unused[at] = row
            continue
        wanted, (first, *_) = claim
        if first.lead and is_plain and not (wanted.is_absolute or places.is_named(first.lead)):
            unused[at] = row  # beside rows with no folder, a relative one is a subfolder
        elif not first.files or (first.lead and contested):
            matches.ambiguous.append(row)
        else:
            unused |= {at: row} if first.kind <= _Kind.LOST_ZEROS else {}
            for found in claim[1]:
                for name in found.files:
                    offers[name.spelling].append((_distance(wanted, found, name), at))
    for spelling, offered in offers.items():
        closest = min(offered)[0]  # a row that fits less well than a file's own is another's
        chosen = dict.fromkeys(at for distance, at in offered if distance == closest)
        matches.rows_of[spelling] = [rows[at] for at in chosen]
        for at in chosen:
            unused.pop(at, None)
    matches.without_file = list(unused.values())
    return matches


_Claim = tuple[Name, list[_Found]]


def _keys(name: Name) -> Iterator[tuple[_Kind, Folders, str]]:
    yield _Kind.NAME, name.folders, name.stem
    if side := name.item_of_side:
        yield _Kind.SIDE, name.folders, side
    if scan := name.item_of_scan:
        yield _Kind.SCAN, name.folders, scan
    if number := re.fullmatch(r"0+(\d+)", side or scan or name.stem):
        yield _Kind.LOST_ZEROS, name.folders, number[1]
    if name.folders:
        yield _Kind.FOLDER, name.folders[:-1], name.folders[-1]


def _one_per_file(row: Row, files: FileNames) -> list[Row]:
    if len(names := names_in(row.image)) == 1 and names[0] == row.image:
        return [row]
    whole = Name.parse(row.image)
    is_one_name = files.has_stem(whole.stem) and all(names_in(f) == [f] for f in whole.folders)
    return [row] if is_one_name else [replace(row, image=name) for name in names]


def _claim(readings: Sequence[Name], files: FileNames, places: Places) -> _Claim | None:
    """What a cell names, closest first. If that has no files, it names several items."""
    first = readings[0]
    marks = [] if first.suffix or not first.folders else ["_", "-"]  # A1200/5 as A1200_5.jpg
    for wanted in (*readings, *(Name.parse(re.sub(r"/", m, first.spelling)) for m in marks)):
        kinds = [kind for kind in _Kind if kind <= _Kind.SIDE or not wanted.suffix]
        if found := [each for kind in kinds if (each := files.find(wanted, kind, places))]:
            best = found[0]
            parts = [
                each
                for each in found[1:]
                if each.kind in (_Kind.SIDE, _Kind.SCAN) and each.lead == best.lead
            ]
            item = _one_item(wanted, best)
            beside = [
                each._replace(files=[f for f in each.files if f.folders == item[0].folders])
                for each in (parts if item else ())
            ]
            return wanted, [best._replace(files=item), *beside]
    return None


def _one_item(wanted: Name, found: _Found) -> list[Name]:
    """A master and its JPEG are one item; namesakes in two folders or letter cases are not."""

    def is_one(names: list[Name]) -> bool:
        if any(name.folders != names[0].folders for name in names):
            return False
        if found.kind == _Kind.LOST_ZEROS:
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


def _have_namesakes(claims: Iterable[_Claim | None]) -> bool:
    """Whether rows of two unknown folders name one file, which shows that folders matter."""
    leads: dict[str, Folders] = {}
    firsts = (found[0] for _, found in filter(None, claims) if found[0].lead and found[0].files)
    return any(leads.setdefault(f.files[0].spelling, f.lead) != f.lead for f in firsts)


def _distance(wanted: Name, found: _Found, name: Name) -> tuple[int, ...]:
    is_other_copy = bool(set(wanted.copy) - {"", *name.copy})
    is_other_format = wanted.suffix not in ("", name.suffix)
    return found.kind, bool(found.lead), found.is_short, is_other_copy, is_other_format
