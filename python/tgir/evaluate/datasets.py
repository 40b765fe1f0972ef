"""Retrieval benchmarks, read from the layouts in which they are published."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path, PurePosixPath

from tgir.errors import InputError
from tgir.evaluate.coordinates import find_coordinates, neighbourhoods, read_column
from tgir.pictures.boxes import Box
from tgir.sources.folders import read_collection
from tgir.sources.record import Record

GROUPS_FILE = "groups.csv"
COORDINATES_DEPTH = 100
"""Most pictures from nearby face another way, so their ranks further down say nothing."""
_HOLIDAYS_NAME = re.compile(r"(\d{4})(\d\d)")
_UKBENCH_NAME = re.compile(r"ukbench(\d+)")


class Layout(StrEnum):
    """The way in which a data set's files give its ground truth.

    Attributes:
        OXFORD: Text files that give each query's box, and its good, ok and junk pictures.
        HOLIDAYS: Pictures named GGGGNN, where GGGG is the group, and NN is 00 for its query.
        UKBENCH: Pictures named ukbenchNNNNN, in groups of four.
        GROUPS: A table with the columns `image` and `group`.
        COORDINATES: A table with the columns `image`, `lat` and `lon`.
        POINTING: Phrases with boxes in NAME_phrases.jsonl, for the pointing game.
    """

    OXFORD = "oxford"
    HOLIDAYS = "holidays"
    UKBENCH = "ukbench"
    GROUPS = "groups"
    COORDINATES = "coordinates"
    POINTING = "pointing"


@dataclass(frozen=True)
class BenchmarkQuery:
    """A benchmark's query picture, with its ground truth.

    Attributes:
        id: The id of the query picture's record.
        relevant: The ids of the right hits, without the query's own.
        junk: The ids that count as neither right nor wrong, and are taken out of a ranking.
        box: The region of the picture to search for, in pixels, or None for all of it.
        half: 0 or 1. Groups fall into the two halves in turn, so that settings can be chosen on one
            half and checked on the other.
    """

    id: str
    relevant: frozenset[str]
    junk: frozenset[str] = frozenset()
    box: Box | None = None
    half: int = 0


@dataclass(frozen=True)
class RetrievalSet:
    """A retrieval benchmark.

    Attributes:
        layout: The way in which its ground truth was given.
        collection: All the pictures to index, with any distractors.
        queries: The queries, each of which has at least one relevant picture.
        unanswerable: Further queries, for which every sure hit is wrong. They test only verdicts.
        depth: How many of a query's first hits are judged, or None for all.
    """

    layout: Layout
    collection: Sequence[Record]
    queries: list[BenchmarkQuery]
    unanswerable: list[BenchmarkQuery] = field(default_factory=list)
    depth: int | None = None


def detect_layout(folder: Path) -> Layout:
    """Tell a data set's layout from the names of its files.

    Args:
        folder: The data set's folder.

    Returns:
        The layout.

    Raises:
        InputError: It is not a folder, or has none of the known layouts.
    """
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
    if find_coordinates(folder, pictures_in(folder)):
        return Layout.COORDINATES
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
    """Read a retrieval benchmark's list of pictures and its ground truth.

    Args:
        folder: The data set's folder. The pictures are in its `images`, if it has that.
        layout: The way in which the ground truth is given.
        groups: The table for the layout `GROUPS` or `COORDINATES`. By default, the folder's
            groups.csv, or its first CSV file with coordinates.
        captions: A catalogue whose captions are to be indexed with the pictures.
        others: Folders of distractors. Their pictures' ids start with the folder's name.
        caption_column: The catalogue's column of captions. By default, it is guessed.

    Returns:
        The benchmark.

    Raises:
        InputError: The ground truth cannot be read, names a missing picture, or leaves no query.
    """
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
    elif layout is Layout.COORDINATES:
        queries = _from_coordinates(pictures, groups or find_coordinates(folder, pictures))
    else:
        queries = _from_table(pictures, groups or folder / GROUPS_FILE)
    asked = list(queries)
    answerable = [query for query in asked if query.relevant]
    if not answerable:
        raise InputError(
            f"Read as {layout}, {folder} has no query with a relevant picture. Check --layout."
        )
    records: Sequence[Record] = collection
    for other in others:
        records = [*records, *read_collection(pictures_in(other), prefix=f"{other.name}/")]
    if layout is Layout.COORDINATES:
        alone = [query for query in asked if not query.relevant]
        return RetrievalSet(layout, records, answerable, alone, depth=COORDINATES_DEPTH)
    return RetrievalSet(layout, records, _split_into_halves(answerable, layout))


def _split_into_halves(queries: list[BenchmarkQuery], layout: Layout) -> list[BenchmarkQuery]:
    """Set each query's `half`, so that the queries of one group are in the same half."""

    def group_of(query: BenchmarkQuery) -> str:
        # Oxford's junk may show another landmark. Elsewhere, junk is of the query's own group.
        junk = () if layout is Layout.OXFORD else query.junk
        return min(query.id, *query.relevant, *junk)

    half_of = {group: at % 2 for at, group in enumerate(sorted(set(map(group_of, queries))))}
    return [replace(query, half=half_of[group_of(query)]) for query in queries]


def pictures_in(folder: Path) -> Path:
    """Return the folder of a data set's pictures: its `images`, or else its own folder."""
    return folder / "images" if (folder / "images").is_dir() else folder


def _stem(name: str) -> str:
    return PurePosixPath(name).stem


def _numbers(ids: list[str], pattern: re.Pattern[str]) -> dict[str, re.Match[str]]:
    """Match `pattern` against each id's file stem, and return the matches by id."""
    return {name: match for name in ids if (match := pattern.fullmatch(_stem(name)))}


def _within_groups(memberships: Iterable[tuple[str, object]]) -> Iterator[BenchmarkQuery]:
    """Yield a query for each id of these (id, group) pairs. Its groups' others are relevant."""
    members, groups_of = defaultdict(set), defaultdict(list)
    for name, group in memberships:
        members[group].add(name)
        groups_of[name].append(group)
    for name, groups in groups_of.items():
        yield BenchmarkQuery(
            name, frozenset().union(*(members[group] for group in groups)) - {name}
        )


def _from_table(pictures: Path, table: Path) -> Iterator[BenchmarkQuery]:
    """Yield the queries of a table of images and groups.

    If the table has a column `era`, only a group's pictures of another era are relevant, and those
    of the query's own era are junk.
    """
    # Read as a caption, a picture's groups come back one to a line.
    grouped = read_column(pictures, table, "group")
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
        yield BenchmarkQuery(query.id, query.relevant - peers, junk=frozenset(peers))


def _from_coordinates(pictures: Path, table: Path | None) -> Iterator[BenchmarkQuery]:
    """Yield a query for each picture with coordinates. Those taken near it are relevant."""
    if table is None:
        raise InputError(
            "No CSV file of the set has the columns lat and lon. Name one with --groups."
        )
    for name, near, doubtful, half in neighbourhoods(pictures, table):
        yield BenchmarkQuery(name, frozenset(near), junk=frozenset(doubtful), half=half)


def _oxford(folder: Path, ids: list[str]) -> Iterator[BenchmarkQuery]:
    """Yield a query for each *_query.txt under `folder`. Good and ok pictures are relevant."""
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
            yield BenchmarkQuery(query, relevant, junk=listed(path, "junk"), box=(x0, y0, x1, y1))
        except KeyError as error:
            raise InputError(
                f"The ground truth of {path} names {error}, which is not in {folder}. Add it."
            ) from error
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the ground truth of {path}: {error}.") from error
