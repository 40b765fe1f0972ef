"""Gives each row what its parents, and the rows that it is joined to, say and it does not.

A condition of access is never lost on the way down. A row that has its own keeps it, but a view
must pass its parents' too, so an open item in a closed series stays closed.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from tgir.catalogue.choices import values_of
from tgir.catalogue.links.link import NO_PARENT, Link, key_of
from tgir.catalogue.roles import PART_OF
from tgir.catalogue.table import Entry, as_cell
from tgir.catalogue.table_choice import TableChoice
from tgir.errors import InputError
from tgir.text import headers
from tgir.text.lists import is_access_term

MOST_LEVELS = 100
MOST_PARENTS = 1000

_INHERITED_WHOLE = ("title", "description", "date", "creator", "place", "subject")
_FLAGS = {"0", "1", "y", "n", "j", "ja", "nein", "nee", "oui", "non", "si", "x"}


class Inheritance:
    """Completes the entries of linked tables in place, whatever their order.

    Attributes:
        conditions: For an entry, the values of access columns that its parents have and it has not.
        levels: The number of levels above each entry that has been completed.
        parents: The entries that have children.
        joined: The entries that have become part of another table's.
        orphans: The entries with a parent, at any level, that is not in the catalogue.
    """

    def __init__(self, links: Sequence[Link]) -> None:
        self._links: dict[TableChoice, list[Link]] = defaultdict(list)
        for link in links:
            self._links[link.source].append(link)
        self.conditions: dict[Entry, dict[str, list[str]]] = {}
        self.parents, self.joined, self.orphans = set[Entry](), set[Entry](), set[Entry]()
        self.levels: dict[Entry, int] = {}
        self._is_inherited = cache(_is_inherited)
        self._needed_links = cache(lambda table: _needed_links(table, self._links[table]))

    def complete(self, table: TableChoice, entry: Entry, depth: int = 0) -> int:
        """Give an entry all that it inherits, and return how many levels lie above it.

        Raises:
            InputError: The entry is its own ancestor, or has too many.
        """
        if entry in self.levels or not (self._links[table] or table.roles["parent"]):
            return self.levels.get(entry, 0)
        levels, followed = 0, set[str]()
        for link in self._links[table]:
            others = [] if link.is_to_parent and link.column in followed else link.follow(entry)
            if not others or entry in others:  # Some systems make a top-level row its own parent.
                continue
            followed.add(link.column)
            if len(others) > MOST_PARENTS:
                raise table.error("key", f"links line {entry.line} to over {MOST_PARENTS:,} rows")
            if depth <= MOST_LEVELS:
                levels += 1 + max(self.complete(link.target, other, depth + 1) for other in others)
            if max(depth, levels) > MOST_LEVELS:
                raise InputError(
                    f"Line {entry.line} of {entry.origin} is its own ancestor, or one of over "
                    f"{MOST_LEVELS} levels. Correct its {link.column!r}."
                )
            self._inherit(entry, others, link)
        for column, links in self._needed_links(table).items():
            refers = any(key_of(value) != NO_PARENT for value in entry.values(column))
            if refers and all(link.misses(entry) for link in links):
                self.orphans.add(entry)
        self.levels[entry] = levels
        return levels

    def _inherit(self, entry: Entry, others: Sequence[Entry], link: Link) -> None:
        (self.parents if link.is_to_parent else self.joined).update(others)
        if not self.orphans.isdisjoint(others):
            self.orphans.add(entry)
        # An item with a year of its own must not also get its series' span from another column.
        roles = [role for role in _INHERITED_WHOLE if entry.values(*link.source.roles[role])]
        said = {c for role in roles for c in link.target.roles[role] if link.is_to_parent}
        offered = _merged(others)
        titles = [
            title
            for column in link.target.roles["title"]
            if column in said or column in entry.cells
            for title in values_of(offered.get(column, []))
        ]
        if wholes := [*entry.values(PART_OF), *titles, *values_of(offered.get(PART_OF, []))]:
            entry.cells[PART_OF] = as_cell(list(dict.fromkeys(wholes)))
        if not link.is_to_parent:
            _set_aside_the_scans(entry, link)
        prose = *link.target.roles["title"], *link.target.roles["description"]
        for name, cell in offered.items():
            if not self._is_inherited(link, name):
                continue
            if name not in entry.cells and name not in said:
                entry.cells[name] = cell
            elif name in entry.cells and entry.cells[name] != cell and name not in prose:
                self._require(entry, name, values_of(cell))
        for other in others:
            for name, values in self.conditions.get(other, {}).items():
                self._require(entry, name, values)

    def _require(self, entry: Entry, name: str, values: Sequence[str]) -> None:
        """Note a parent's values for a column in which the entry differs, if it is about access."""
        own = entry.values(name)
        if (unmet := [value for value in values if value not in own]) and (
            headers.is_named_like_access(name) or _are_about_access([*own, *unmet])
        ):
            held = self.conditions.setdefault(entry, {})
            held[name] = list(dict.fromkeys([*held.get(name, ()), *unmet]))


def _set_aside_the_scans(entry: Entry, link: Link) -> None:
    """Rename a scan's date or maker in a table of media, if the object's has the same name."""
    for role in ("date", "creator"):
        for name in link.target.roles[role]:
            if name in entry.cells and not link.source.roles[role] and name in link.source.columns:
                entry.cells.setdefault(f"{name} of scan", entry.cells.pop(name))


def _needed_links(table: TableChoice, links: Sequence[Link]) -> dict[str, list[Link]]:
    """Return the columns that should lead to a parent or an object, each with its links to those.

    A table without titles, such as one of keywords, need not have a row for everything.
    """
    needed: dict[str, list[Link]] = {column: [] for column in table.roles["parent"]}
    for link in links:
        if link.is_to_parent or link.target.roles["title"]:
            needed.setdefault(link.column, []).append(link)
    return needed


def _merged(entries: Sequence[Entry]) -> dict[str, str | list[str]]:
    """Return the cells of several entries as those of one."""
    if len(entries) == 1:
        return entries[0].cells
    merged: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in entries:
        for name, cell in entry.cells.items():
            merged[name].update(dict.fromkeys(values_of(cell)))
    return {name: as_cell(list(values)) for name, values in merged.items()}


def _is_inherited(link: Link, column: str) -> bool:
    """Tell whether a column says something of a row's children, and not only of the row itself."""
    roles = link.target.roles
    ours = link.source.roles
    if column in (*roles["parent"], *ours["parent"], *ours["file"]):
        return False
    if column == link.key:
        return column in roles["title"]
    if not link.is_to_parent or headers.is_named_like_access(column):
        return True
    is_own = any(
        headers.fit(column, kind) == headers.USUAL
        for kind in ("file", "identifier", "level", "extent")
    )
    return not (is_own or column in (*link.target.table.own, *roles["file"], *roles["link"]))


def _are_about_access(values: Sequence[str]) -> bool:
    """Tell whether a column's values are those of a switch, or any is a word such as "closed"."""
    are_flags = all(value.lower() in _FLAGS for value in values)
    return are_flags or any(is_access_term(value[:200]) for value in values)
