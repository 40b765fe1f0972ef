"""A reference from the rows of one table to other rows, as a foreign key is in a database."""

import itertools
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, lru_cache

from tgir.catalogue.table import Entry
from tgir.catalogue.table_choice import TableChoice
from tgir.pictures.suffixes import SUFFIXES
from tgir.text import headers
from tgir.text.spelling import folded, plain_number

NO_PARENT = "0"
"""What some systems give as the parent of a top-level row."""


@dataclass(frozen=True, eq=False)
class Link:
    """A column of one table, whose values are found in the `key` column of a `target` table."""

    source: TableChoice
    column: str
    target: TableChoice
    key: str
    is_to_parent: bool = False

    @property
    def is_by_prefix(self) -> bool:
        """Whether a row's own code holds its parent's, as "A/1/2" does "A/1"."""
        return self.source is self.target and self.column == self.key

    def follow(self, entry: Entry) -> list[Entry]:
        """Return the entries that one refers to. Those of its own file come before any others."""
        found: list[Entry] = []
        for value in entry.values(self.column):
            for by_origin in (self._entries[key] for key in self._keys_in(value)):
                found += by_origin.get(entry.origin) or itertools.chain(*by_origin.values())
        return found

    def misses(self, entry: Entry) -> bool:
        """Tell whether an entry refers to a row that is not there."""
        values = entry.values(self.column)
        if self.is_by_prefix:
            return any(keys[0] not in self._entries for keys in map(prefixes, values) if keys)
        return any(not self._keys_in(value) for value in values)

    @cached_property
    def matches(self) -> int:
        """The number of values that refer to some entry of the target."""
        return sum(map(bool, map(self._keys_in, self.source.table.values(self.column))))

    def _keys_in(self, value: str) -> list[str]:
        """Return the target's keys that a value refers to, as a whole or as a list."""
        if self.is_by_prefix:
            return [key for key in prefixes(value) if key in self._entries][:1]
        if (key := key_of(value)) in self._entries:
            return [key]
        return [key for key in map(key_of, re.split(r"[|;\n]", value)) if key in self._entries]

    @cached_property
    def _entries(self) -> dict[str, dict[str, list[Entry]]]:
        """The target's entries by their key, and then by the file that they came from."""
        found: dict[str, dict[str, list[Entry]]] = defaultdict(dict)
        # Items often have the title of their series, so only a row with no file is known by it.
        files = self.target.file_guess or () if self.is_to_parent and is_title(self.key) else ()
        for entry in (each for each in self.target.table.entries if not each.values(*files)):
            for value in entry.values(self.key):
                found[key_of(value)].setdefault(entry.origin, []).append(entry)
        return found


@lru_cache(1 << 12)
def key_of(value: str) -> str:
    """Return a key as it is compared: without letter case, leading zeros or a picture's suffix."""
    key = plain_number(folded(value))
    key = key.rpartition(".")[0] if key.endswith(SUFFIXES) else key
    return key.lstrip("0") or "0" if key.isdecimal() else key


def prefixes(code: str) -> list[str]:
    """Return the keys of the codes that a reference code is part of, the nearest first."""
    return [key_of(code[: cut.start()]) for cut in re.finditer("[/.-]", code[:200])][::-1]


def is_title(column: str) -> bool:
    """Tell whether a column has a title's usual name."""
    return headers.fit(column, "title") == headers.USUAL


def is_key_name(column: str) -> bool:
    """Tell whether a column's name is that of an identifier or a permanent link."""
    return (
        headers.fit(column, "identifier") is not None
        or headers.fit(column, "link") == headers.USUAL
    )
