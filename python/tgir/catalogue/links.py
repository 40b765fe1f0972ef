"""Finds how the rows of a catalogue's tables refer to one another.

There are two kinds of link. A row may name its parent, which is usually in the same table. And two
tables may share a column, as a table of media shares each object's number with a table of objects.
Tables that are not linked are simply more rows of the catalogue.
"""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import PurePosixPath

from tgir.catalogue.columns import TableChoice
from tgir.catalogue.file_columns import are_file_names
from tgir.catalogue.table import Entry
from tgir.pictures.suffixes import SUFFIXES
from tgir.text import headers
from tgir.text.headers import POSSIBLE, USUAL
from tgir.text.spelling import column_key, folded, plain_number

_NO_FILES, _NAMES_FILES, _LISTS_FILES = range(3)
_OBJECT_WORDS = ("object", "objekt", "objet", "item", "record", "catalog")


@dataclass(frozen=True, eq=False)
class Link:
    """A column of one table, whose values are found in the `key` column of a `target` table."""

    source: TableChoice
    column: str
    target: TableChoice
    key: str
    is_to_parent: bool = False

    def follow(self, entry: Entry) -> list[Entry]:
        """Return the entries that one refers to. Those of its own file come before any others."""
        found: list[Entry] = []
        for value in entry.values(self.column):
            for key in [key_of(value)] if key_of(value) in self._entries else _keys_in(value):
                if by_origin := self._entries.get(key):
                    found += by_origin.get(entry.origin) or itertools.chain(*by_origin.values())
        return found

    @cached_property
    def matches(self) -> int:
        """The number of entries that refer to some entry of the target."""
        values = self.source.table.values(self.column)
        return sum(not self._entries.keys().isdisjoint([key_of(v), *_keys_in(v)]) for v in values)

    @cached_property
    def _entries(self) -> dict[str, dict[str, list[Entry]]]:
        """The target's entries by their key, and then by the file that they came from."""
        found: dict[str, dict[str, list[Entry]]] = defaultdict(dict)
        for entry in self.target.table.entries:
            for value in entry.values(self.key):
                found[key_of(value)].setdefault(entry.origin, []).append(entry)
        return found


def key_of(value: str) -> str:
    """Return a key as it is compared: without letter case, leading zeros or a picture's suffix."""
    key = plain_number(folded(value))
    key = key.rpartition(".")[0] if key.endswith(SUFFIXES) else key
    return key.lstrip("0") or "0" if key.isdecimal() else key


def _keys_in(value: str) -> list[str]:
    return list(map(key_of, re.split(r"[|;\n]", value)))


def find_links(tables: Sequence[TableChoice]) -> tuple[list[TableChoice], list[Link]]:
    """Link the tables, and settle their roles "parent" and "key".

    Returns:
        The main tables, whose rows name the files, and the links that lead from them to others.
    """
    to_parents = [link for table in tables for link in _parent_links(table, tables)]
    files = {table: _how_it_names_files(table) for table in tables}
    # A table that lists files and has no captions is one of media, and refers to the others.
    waiting = sorted(
        tables, key=lambda t: (-files[t], bool(t.caption_role) == (files[t] == _LISTS_FILES))
    )
    mains, joins, partners = [], list[Link](), set[TableChoice]()
    while waiting:
        waiting.remove(source := next((t for t in waiting if t in partners), waiting[0]))
        if source not in partners:
            mains.append(source)
        parents = {link.target for link in to_parents if link.source is source}
        partners |= {table for table in parents & set(waiting) if files[table] != _LISTS_FILES}
        # A second table of media may refer to the same objects as the first.
        for target in [*waiting, *(partners.difference(waiting) if source in mains else ())]:
            if target not in parents and (link := _join(source, target, files)):
                joins.append(link)
                partners.add(target)

    keys: dict[TableChoice, list[str]] = defaultdict(list)
    for link in (*joins, *to_parents):
        keys[link.target].append(link.key)
        keys[link.source] += [link.column] * (not link.is_to_parent)
    for table in tables:
        table.roles["key"] = list(dict.fromkeys([*table.roles.get("key", ()), *keys[table]]))
    return [table for table in tables if table in mains], [*joins, *to_parents]


def _parent_links(source: TableChoice, tables: Sequence[TableChoice]) -> Iterator[Link]:
    """Settle a table's parent columns, and yield their links, those within the table first."""
    targets = [source, *(t for t in tables if t is not source and not source.table.is_standard)]
    if "parent" not in source.roles:
        fits = {column: headers.fit(column, "parent") for column in source.table.header}
        source.roles["parent"] = [column for column in fits if fits[column] == USUAL] or [
            column
            for column in fits
            if fits[column] == POSSIBLE and _leads_to_groups(_parent_link(source, column, source))
        ]
    for column in source.roles["parent"]:
        unfound = [entry for entry in source.table.entries if column in entry.cells]
        for target in targets:
            link = _parent_link(source, column, target) if unfound else None
            if link and any(map(link.follow, unfound)):
                unfound = [entry for entry in unfound if not link.follow(entry)]
                yield link


def _leads_to_groups(link: Link | None) -> bool:
    """Tell whether the rows that a column such as "Member of" leads to have no files themselves.

    Such a column often holds the number of a collection elsewhere, which a row may have by chance.
    """
    if link is None:
        return False
    parents = {parent for entry in link.source.table.sample for parent in link.follow(entry)}
    files = [parent.values(*link.source.file_guess or ()) for parent in parents]
    names_a_file = link.source.chooser.names_a_file
    is_by_number = all(map(str.isdecimal, link.source.table.values(link.column)))
    return not is_by_number or 2 * sum(any(map(names_a_file, each)) for each in files) < len(files)


def _parent_link(source: TableChoice, column: str, target: TableChoice) -> Link | None:
    """Find the column of the target that a parent column refers to, such as "id"."""
    given = target.roles.get("key", ())
    keys = [
        key
        for key in target.table.header
        if key != column
        and (key in given or _is_key_name(key) or key in (target.file_guess or ()))
        and headers.fit(key, "parent") is None
    ]

    def merit(link: Link) -> tuple[bool, bool, int]:
        # "parent_identifier" refers to "identifier", and AtoM's "parentId" to "legacyId".
        is_namesake = column_key(column).endswith(column_key(link.key).removeprefix("legacy"))
        return link.key in given, is_namesake, link.matches

    if target.table.is_standard:
        keys = list(given)
    links = (Link(source, column, target, key, is_to_parent=True) for key in keys)
    return max((link for link in links if link.matches), key=merit, default=None)


def _how_it_names_files(choice: TableChoice) -> int:
    """Tell whether a table has a column for files, an identifier that names some, or neither."""
    if not choice.file_guess:
        return _NO_FILES
    values = choice.table.samples.get(column := choice.file_guess[0], ())
    is_for_files = headers.fit(column, "file") in (USUAL, POSSIBLE) or are_file_names(values)
    if choice.table.is_standard or (values and is_for_files):
        return _LISTS_FILES
    is_named = "file" in choice.roles or any(map(choice.chooser.names_a_file, values))
    return _NAMES_FILES if is_named else _NO_FILES


def _join(source: TableChoice, target: TableChoice, files: dict[TableChoice, int]) -> Link | None:
    """Find the column by which the source's rows refer to the target's, if they do."""
    is_alike = files[source] == files[target] and source.caption_role == target.caption_role
    are_complete = all(files[table] and table.caption_role for table in (source, target))
    if files[target] > files[source] or (is_alike and files[source] == _LISTS_FILES):
        return None
    if source.table.is_standard and target.table.is_standard:
        return None

    @cache
    def is_unique(table: TableChoice, column: str) -> bool:
        values = list(table.table.values(column))
        return len(set(values)) >= 0.9 * len(values)

    def rank(column: str, key: str) -> int | None:
        """Rank two columns as a link by their names, from 0, or return None if they are none."""
        is_same, are_keys = (
            column_key(column) == column_key(key),
            _is_key_name(column) and _is_key_name(key),
        )
        are_files = [column] == (source.file_guess or [])[:1] and [key] == (
            target.file_guess or []
        )[:1]
        if column in source.roles.get("key", ()) and key in target.roles.get("key", ()):
            # Of the two tables' keys, some may be for other links.
            return 0 if is_same and column_key(key) != "id" else 1 if _refers(column, target) else 2
        if is_alike and source.caption_role and (is_unique(source, column) or are_files):
            return (
                None  # They are more of the same, unless many rows belong to each of the other's.
            )
        if are_files and files[target] == _LISTS_FILES:
            return 4
        if not (is_unique(target, key) or (are_keys and is_unique(source, column))):
            return None
        if are_complete and files[target] == _LISTS_FILES:
            return None
        if are_keys and is_same and column_key(key) != "id":
            return 3
        if are_keys and not is_same and _refers(column, target):
            return 5 if headers.fit(key, "identifier") == USUAL else None
        if are_keys and not is_same:
            values = source.table.samples[column]
            return None if all(map(str.isdecimal, values)) else 6
        # Any two tables may number their rows in a column "id".
        if are_keys:
            return None if files[target] == _LISTS_FILES or (are_complete and not are_files) else 7
        is_lookup = files[target] != _LISTS_FILES and not (is_alike and source.caption_role)
        return 8 if is_same and is_lookup else None

    pairs = itertools.product(source.table.header, target.table.header)
    ranked = [(at, *pair) for pair in pairs if (at := rank(*pair)) is not None]
    for _, group in itertools.groupby(sorted(ranked, key=lambda r: r[0]), key=lambda r: r[0]):
        links = [Link(source, column, target, key) for _, column, key in group]
        best = max(
            links, key=lambda link: (link.matches > 0, is_unique(target, link.key), link.matches)
        )
        if best.matches:
            return best
    return None


def _is_key_name(column: str) -> bool:
    return headers.fit(column, "identifier") is not None or headers.fit(column, "link") == USUAL


def _refers(column: str, target: TableChoice) -> bool:
    """Tell whether a column's name points at a table, as "object_id" does at "objects.csv"."""
    name = column_key(target.table.sheet or PurePosixPath(target.table.path.name).stem)[:5]
    words = (name, *(_OBJECT_WORDS if target.caption_role else ()))
    return any(word and word in column_key(column) for word in words)
