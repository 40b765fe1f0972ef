"""Finds the column by which two tables are joined, or that they are only more of the same."""

import itertools
from dataclasses import dataclass, replace
from enum import IntEnum, auto
from functools import cache, cached_property, lru_cache
from pathlib import PurePosixPath

from tgir.catalogue.file_columns import are_file_names
from tgir.catalogue.links.link import Link, is_key_name
from tgir.catalogue.table_choice import TableChoice
from tgir.text import headers
from tgir.text.headers import POSSIBLE, USUAL
from tgir.text.spelling import column_key

# In "object_id" and the like, these words point at the table that has the captions.
_OBJECT_WORDS = ("object", "objekt", "objet", "item", "record", "catalog")


class Files(IntEnum):
    """How a table names files."""

    NONE = 0
    BY_IDENTIFIER = 1
    LISTED = 2
    """The table has a column whose purpose is to name files."""


class _Sign(IntEnum):
    """The signs that two columns hold the same keys, the surest first."""

    SAME_IDENTIFIER = auto()
    SAME_FILES = auto()
    NAMED_AFTER_TABLE = auto()
    SAME_CODES = auto()
    BOTH_CALLED_ID = auto()
    SAME_NAME = auto()
    ONLY_CHOSEN = auto()


def how_it_names_files(choice: TableChoice) -> Files:
    """Tell whether a table has a column for files, an identifier that names some, or neither."""
    if not choice.file_guess:
        return Files.NONE
    values = choice.table.samples.get(column := choice.file_guess[0], ())
    is_for_files = headers.fit(column, "file") in (USUAL, POSSIBLE) or are_file_names(values)
    if choice.table.is_standard or (values and is_for_files):
        return Files.LISTED
    is_named = "file" in choice.roles or any(map(choice.chooser.names_a_file, values))
    return Files.BY_IDENTIFIER if is_named else Files.NONE


@dataclass
class TablePair:
    """Two tables, of which the rows of the `source` may refer to those of the `target`."""

    source: TableChoice
    target: TableChoice
    source_files: Files
    target_files: Files

    def __post_init__(self) -> None:
        self._is_unique = cache(_is_unique)

    def join(self) -> Link | None:
        """Return the likeliest link along which some row finds another, or None.

        Raises:
            InputError: Two columns of numbers could each be the link.
        """
        source, target = self.source, self.target
        are_standard = source.table.is_standard and target.table.is_standard
        are_more_files = self._are_alike and self.target_files == Files.LISTED
        if are_standard or are_more_files or self.target_files > self.source_files:
            return None

        def rank(pair: tuple[str, str]) -> tuple[bool, int]:
            is_chosen = self._is_chosen(*pair)
            return not is_chosen, self._sign(*pair) or (_Sign.ONLY_CHOSEN if is_chosen else 0)

        namesakes = {_plain_name(key): key for key in target.table.header}
        pairs = [
            (c, namesakes[n]) for c in source.table.header if (n := _plain_name(c)) in namesakes
        ]
        pointing = filter(self._points_at_target, source.table.header)
        pairs += itertools.product([*_possible_keys(source), *pointing], _possible_keys(target))
        ranks = {pair: found for pair in pairs if (found := rank(pair))[1]}
        for least in sorted(set(ranks.values())):
            links = [Link(source, c, target, k) for (c, k), at in ranks.items() if at == least]
            if useful := [link for link in links if link.matches]:
                best = max(useful, key=lambda it: (self._is_unique(target, it.key), it.matches))
                if least == (True, _Sign.BOTH_CALLED_ID):
                    self._require_no_rival(best)
                return best
        # A table of closed items, say, may be empty for now.
        chosen = [Link(source, c, target, k) for c, k in ranks if self._is_chosen(c, k)]
        return chosen[0] if chosen and not target.table.entries else None

    def _require_no_rival(self, link: Link) -> None:
        """Refuse to join by "id" if that may only number the rows, and another column fits too."""
        table = self.source.table
        if not self._is_unique(self.source, link.column):
            return
        for column in (c for c in table.header if c not in self.source.roles["parent"]):
            values = list(table.values(column))
            is_number = is_key_name(column) and headers.fit(column, "file") is None
            is_other = is_number and values != list(table.values(link.column))
            if is_other and replace(link, column=column).matches >= max(link.matches, len(values)):
                cause = f"could be joined to {self.target.table} by {link.column!r} or {column!r}"
                raise self.source.error("key", cause)

    @cached_property
    def _are_alike(self) -> bool:
        is_same_kind = self.source.caption_role == self.target.caption_role
        return is_same_kind and self.source_files == self.target_files

    @cached_property
    def _are_complete(self) -> bool:
        """Whether each table names files and has captions, and so needs no other."""
        has_captions = self.source.caption_role and self.target.caption_role
        return bool(has_captions and self.source_files and self.target_files)

    def _is_chosen(self, column: str, key: str) -> bool:
        """Tell whether the user has named both columns as keys, or the index remembers them."""
        ours, theirs = self.source.roles, self.target.roles
        if ours["parent"] and theirs["parent"]:
            return False  # Each table has a key for the sake of its own children.
        if "key" not in self.source.named_roles:
            return column in ours.get("key", ()) and key in theirs.get("key", ())
        # Of two names, the one that both tables have is the target's. One name may be enough.
        own = [name for name in ours["key"] if name not in theirs.get("key", ())] or ours["key"]
        if "key" in self.target.named_roles:
            return column in own and key in theirs["key"]
        is_of_objects = self.target.caption_role == "title"
        return column in own and is_of_objects and headers.fit(key, "identifier") == USUAL

    def _sign(self, column: str, key: str) -> _Sign | None:
        """Judge whether a column of the source may refer to one of the target."""
        source, target = self.source, self.target
        is_same = _plain_name(column) == _plain_name(key)
        are_keys = is_key_name(key) and (is_key_name(column) or self._points_at_target(column))
        are_files = [column, key] == [
            *(source.file_guess or [])[:1],
            *(target.file_guess or [])[:1],
        ]
        if not (is_same or are_keys or are_files):
            return None
        are_siblings = self._are_alike and bool(source.caption_role)
        if are_siblings and (are_files or self._is_unique(source, column)):
            return (
                None  # Only if many rows belong to each of the target's is that a table of series.
            )
        if self.target_files == Files.LISTED and (are_files or self._are_complete):
            return _Sign.SAME_FILES if are_files else None
        if not (self._is_unique(target, key) or (are_keys and self._is_unique(source, column))):
            return None
        if not are_keys:
            is_lookup = self.target_files != Files.LISTED and not are_siblings
            return _Sign.SAME_NAME if is_lookup and (is_same or are_files) else None
        if is_same and _plain_name(key) != "id":
            return _Sign.SAME_IDENTIFIER
        if is_same:  # Any two tables may number their rows in such a column.
            is_chance = self.target_files == Files.LISTED or (self._are_complete and not are_files)
            return None if is_chance else _Sign.BOTH_CALLED_ID
        if self._points_at_target(column) and headers.fit(key, "identifier") == USUAL:
            return _Sign.NAMED_AFTER_TABLE
        return None if all(map(str.isdecimal, source.table.samples[column])) else _Sign.SAME_CODES

    def _points_at_target(self, column: str) -> bool:
        """Tell whether a column's name points at the target, as "object_id" does at objects.csv."""
        table = self.target.table
        stem = column_key(table.sheet or PurePosixPath(table.path.name).stem)
        words = (stem[:5], *(_OBJECT_WORDS if self.target.caption_role else ()))
        plain = _plain_name(column)
        is_bare = plain.rstrip("s") in (*words, stem.rstrip("s"))
        return is_bare or (is_key_name(column) and any(word and word in plain for word in words))


_plain_name = lru_cache(1 << 12)(column_key)


def _possible_keys(choice: TableChoice) -> list[str]:
    """Return the columns that may be joined to one of another name."""
    given = [*choice.roles.get("key", ()), *(choice.file_guess or ())]
    return [column for column in choice.table.header if column in given or is_key_name(column)]


def _is_unique(choice: TableChoice, column: str) -> bool:
    """Tell whether a column's values are unique, but for a few slips."""
    values = list(choice.table.values(column))
    return len(set(values)) >= 0.9 * len(values)
