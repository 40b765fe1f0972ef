"""The terms in which each XML format is described: a table of paths, and what they are read as."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from tgir.catalogue.xml.elements import Element, local_name, text

Values = dict[str, list[str]]
"""A record's values, by the name of their column."""


class Field(NamedTuple):
    """One line of a format's table: where a column's values are, and how they are read."""

    column: str
    """The column's name. One that starts with "_" is not stored, and only serves to find files."""
    paths: str
    """Paths from the record, such as "did/unittitle", with spaces between. "." is the record."""
    read: Callable[[Element], str | Iterable[str]] = text
    """Gives the value, or the values, of an element. Empty ones are dropped."""
    when: Callable[[Element], object] | None = None
    """A test that the element must pass."""
    is_fallback: bool = False
    """Whether the field is used only if no earlier line gave the column a value."""


@dataclass
class _Step:
    """A node in the trie of a format's paths."""

    fields: list[int] = field(default_factory=list)
    following: dict[str, "_Step"] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Format:
    """An XML format for catalogues. No name in it has a namespace, so any namespace will do."""

    name: str
    records: Sequence[str]
    """The tags of the elements that are records."""
    fields: Sequence[Field]
    is_record: Callable[[Element], bool] = lambda element: True
    """Tells a record from another element that has the same tag."""
    is_wrapper: Callable[[str], bool] = lambda name: False
    """Tells whether a tag only groups other elements, and so is left out of paths."""
    step_of: Callable[[Element], str] = lambda element: local_name(element.tag)
    """Gives the name that an element has in a path."""

    @cached_property
    def columns(self) -> list[str]:
        """The names of all the columns, in the table's order."""
        return list(dict.fromkeys(each.column for each in self.fields))

    def read(self, record: Element) -> Values:
        """Return a record's values, without repeats."""
        found: dict[int, list[str]] = defaultdict(list)
        for at, element in self._reached(record, self._trie):
            _, _, read, when, _ = self.fields[at]
            if (not when or when(element)) and (said := read(element)):
                found[at] += [said] if isinstance(said, str) else filter(None, said)
        values: Values = {}
        for at in sorted(found):
            column, _, _, _, is_fallback = self.fields[at]
            if found[at] and not (is_fallback and column in values):
                values[column] = list(dict.fromkeys([*values.get(column, ()), *found[at]]))
        return values

    @cached_property
    def _trie(self) -> _Step:
        root = _Step()
        for at, each in enumerate(self.fields):
            for path in each.paths.split():
                step = root
                for name in path.split("/") if path != "." else ():
                    step = step.following.setdefault(name, _Step())
                step.fields.append(at)
        return root

    def _reached(self, record: Element, root: _Step) -> list[tuple[int, Element]]:
        """Walk a record once, and list each field's number with each element that it reaches."""
        reached = [(at, record) for at in root.fields]

        def walk(parent: Element, step: _Step) -> None:
            for child in parent:
                if following := step.following.get(name := self.step_of(child)):
                    reached.extend([(at, child) for at in following.fields])
                    if following.following:
                        walk(child, following)
                elif self.is_wrapper(name):
                    walk(child, step)

        walk(record, root)
        return reached


def unless(test: Callable[[Element], object]) -> Callable[[Element], bool]:
    """Return the opposite of a test."""
    return lambda element: not test(element)
