"""Deciding which files a catalogue row speaks of."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self

from tgir.io.catalogue import Row
from tgir.io.decoding.base import SUFFIXES
from tgir.io.spelling import folded, plain_number


@dataclass
class Matches:
    rows_of: dict[str, list[Row]] = field(default_factory=dict)
    without_file: list[Row] = field(default_factory=list)
    ambiguous: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class _Name:
    spelling: str
    folders: tuple[str, ...]
    stem: str
    suffix: str

    @classmethod
    def parse(cls, spelling: str) -> Self:
        *folders, name = re.split(r"[/\\]", folded(spelling))
        suffix = next((suffix for suffix in SUFFIXES if name.endswith(suffix)), "")
        kept = tuple(folder for folder in folders if folder not in ("", ".", ".."))
        return cls(spelling, kept, plain_number(name.removesuffix(suffix)), suffix)


def match_rows(rows: Sequence[Row], file_names: Iterable[str]) -> Matches:
    """Match whatever the letter case, extension or leading folders, but never by guessing."""
    by_stem: dict[str, list[_Name]] = defaultdict(list)
    by_owner: dict[str, list[_Name]] = defaultdict(list)
    for name in map(_Name.parse, file_names):
        by_stem[name.stem].append(name)
        if numbered := re.fullmatch(r"(.+)_\d+", name.stem):  # C02296_001 is a scan of C02296
            by_owner[numbered[1]].append(name)

    matches = Matches()
    owned: dict[str, list[Row]] = {}
    for row in rows:
        wanted = _Name.parse(row.image)
        named = _closest(wanted, by_stem.get(wanted.stem, []))
        scans = [] if wanted.suffix else _closest(wanted, by_owner.get(wanted.stem, []))
        if not named and not scans:
            matches.without_file.append(row)
        elif not _is_one_item(named or scans):
            matches.ambiguous.append(row)
        else:
            for name in named:
                matches.rows_of.setdefault(name.spelling, []).append(row)
            for name in scans:
                if name.folders == (named or scans)[0].folders:
                    owned.setdefault(name.spelling, []).append(row)
    matches.rows_of = owned | matches.rows_of  # a scan's own row beats its owner's
    return matches


def _closest(wanted: _Name, candidates: list[_Name]) -> list[_Name]:
    def closeness(name: _Name) -> tuple[bool, bool, int, bool]:
        return (
            wanted.spelling in (name.spelling, name.spelling.rpartition(".")[0]),
            name.folders == wanted.folders,
            min(len(name.folders), len(wanted.folders)),
            name.suffix == wanted.suffix,
        )

    fitting = [
        name
        for name in candidates
        if all(a == b for a, b in zip(name.folders[::-1], wanted.folders[::-1], strict=False))
    ]
    best = max(map(closeness, fitting), default=None)
    return [name for name in fitting if closeness(name) == best]


def _is_one_item(names: list[_Name]) -> bool:
    """A master and its JPEG are one item; namesakes in two folders or letter cases are not."""
    distinct = {(name.stem, name.suffix) for name in names}
    return len({name.folders for name in names}) == 1 and len(distinct) == len(names)
