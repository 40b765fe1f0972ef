"""A reference from the rows of one table to other rows, as a foreign key is in a database."""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from tgir.catalogue.columns import TableChoice
from tgir.catalogue.table import Entry
from tgir.pictures.suffixes import SUFFIXES
from tgir.text import headers
from tgir.text.spelling import folded, plain_number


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


def is_key_name(column: str) -> bool:
    """Tell whether a column's name is that of an identifier or a permanent link."""
    return (
        headers.fit(column, "identifier") is not None
        or headers.fit(column, "link") == headers.USUAL
    )
