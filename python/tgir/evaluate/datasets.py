"""Retrieval benchmarks, read from the layouts in which they are published."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path, PurePosixPath

from tgir.errors import InputError
from tgir.pictures.boxes import Box
from tgir.sources.folders import read_collection
from tgir.sources.record import Record

GROUPS_FILE = "groups.csv"
_HOLIDAYS_NAME = re.compile(r"(\d{4})(\d\d)")
_UKBENCH_NAME = re.compile(r"ukbench(\d+)")


class Layout(StrEnum):
    OXFORD = "oxford"
    HOLIDAYS = "holidays"
    UKBENCH = "ukbench"
    GROUPS = "groups"
    POINTING = "pointing"


@dataclass(frozen=True)
class Query:
    id: str
    relevant: frozenset[str]
    """Without the query itself."""
    junk: frozenset[str] = frozenset()
    box: Box | None = None
    half: int = 0
    """Groups fall in turn into halves 0 and 1: one to choose settings on, and one to check them."""


@dataclass(frozen=True)
class RetrievalSet:
    layout: Layout
    collection: Sequence[Record]
    queries: list[Query]


def detect_layout(folder: Path) -> Layout:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Name the data set's folder.")
    if any(folder.glob("*_phrases.jsonl")):
        return Layout.POINTING
    if (folder / GROUPS_FILE).is_file():
        return Layout.GROUPS
    if any(folder.rglob("*_query.txt")):
        return Layout.OXFORD
    stems = [_stem(record.id) for record in read_collection(pictures_in(folder))]
    for layout, name in ((Layout.UKBENCH, _UKBENCH_NAME), (Layout.HOLIDAYS, _HOLIDAYS_NAME)):
        if all(map(name.fullmatch, stems)):
            return layout
    raise InputError(
        f"{folder} has no known layout of ground truth. Give a table of image and group with "
        "--groups, or see docs/results/evaluation.md for the layouts."
    )


def read_retrieval_set(
    folder: Path,
    layout: Layout,
    *,
    groups: Path | None = None,
    captions: Path | None = None,
    others: Sequence[Path] = (),
    caption_column: str | None = None,
) -> RetrievalSet:
    """Queries with nothing relevant to find are left out. `others` hold distractors."""
    pictures = pictures_in(folder)
    collection = read_collection(pictures, captions, caption_columns=caption_column or ())
    ids = [record.id for record in collection]
    if layout is Layout.OXFORD:
        queries = _oxford(folder, ids)
    elif layout is Layout.HOLIDAYS:
        numbers = _numbers(ids, _HOLIDAYS_NAME)
        every = _within_groups((name, number[1]) for name, number in numbers.items())
        queries = (query for query in every if numbers[query.id][2] == "00")
    elif layout is Layout.UKBENCH:
        numbers = _numbers(ids, _UKBENCH_NAME)
        queries = _within_groups((name, int(number[1]) // 4) for name, number in numbers.items())
    else:
        queries = _from_table(pictures, groups or folder / GROUPS_FILE)
    if answerable := [query for query in queries if query.relevant]:
        firsts = [min(query.relevant | query.junk | {query.id}) for query in answerable]
        if layout is Layout.OXFORD:  # where junk may show another landmark
            firsts = [min(query.relevant | {query.id}) for query in answerable]
        halves = {first: at % 2 for at, first in enumerate(sorted(set(firsts)))}
        halved = [replace(q, half=halves[f]) for q, f in zip(answerable, firsts, strict=True)]
        more = [r for o in others for r in read_collection(pictures_in(o), prefix=f"{o.name}/")]
        return RetrievalSet(layout, [*collection, *more] if more else collection, halved)
    raise InputError(
        f"Read as {layout}, {folder} has no query with a relevant picture. Check --layout."
    )


def pictures_in(folder: Path) -> Path:
    return folder / "images" if (folder / "images").is_dir() else folder


def _stem(name: str) -> str:
    return PurePosixPath(name).stem


def _numbers(ids: list[str], pattern: re.Pattern[str]) -> dict[str, re.Match[str]]:
    return {name: match for name in ids if (match := pattern.fullmatch(_stem(name)))}


def _within_groups(memberships: Iterable[tuple[str, object]]) -> Iterator[Query]:
    members, groups_of = defaultdict(set), defaultdict(list)
    for name, group in memberships:
        members[group].add(name)
        groups_of[name].append(group)
    for name, groups in groups_of.items():
        yield Query(name, frozenset().union(*(members[group] for group in groups)) - {name})


def _from_table(pictures: Path, table: Path) -> Iterator[Query]:
    """With a column `era`, only another era's pictures are right, and its own are junk."""
    # Read as a caption, a picture's groups come back one to a line.
    grouped = read_collection(pictures, table, caption_columns="group")
    if lost := grouped.rows_without_file + grouped.ambiguous_rows:
        raise InputError(
            f"Line {lost[0].line} of {table} names {lost[0].image!r}, which is not exactly one "
            f"picture in {pictures}. Correct it: scores would be wrong without it."
        )
    eras = {
        record.id: era
        for record in grouped
        for name, era in (record.metadata or {}).items()
        if name.casefold() == "era"
    }
    for query in _within_groups(
        (r.id, group.casefold()) for r in grouped for group in (r.caption or "").splitlines()
    ):
        peers = {n for n in query.relevant if query.id in eras and eras.get(n) == eras[query.id]}
        yield Query(query.id, query.relevant - peers, frozenset(peers))


def _oxford(folder: Path, ids: list[str]) -> Iterator[Query]:
    by_stem = {_stem(name): name for name in ids}

    def listed(query_file: Path, kind: str) -> frozenset[str]:
        path = query_file.with_name(query_file.name.removesuffix("query.txt") + f"{kind}.txt")
        return frozenset(by_stem[stem] for stem in path.read_text("utf-8-sig").split())

    for path in sorted(folder.rglob("*_query.txt")):
        try:
            stem, *corners = path.read_text("utf-8-sig").split()
            x0, y0, x1, y1 = map(float, corners)
            query = by_stem[stem.removeprefix("oxc1_")]
            relevant = (listed(path, "good") | listed(path, "ok")) - {query}
            yield Query(query, relevant, listed(path, "junk"), (x0, y0, x1, y1))
        except KeyError as error:
            raise InputError(
                f"The ground truth of {path} names {error}, which is not in {folder}. Add it."
            ) from error
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the ground truth of {path}: {error}.") from error
