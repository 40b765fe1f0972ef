"""What is known of a catalogue's columns before it is read, by which readers find its header."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from tgir.catalogue.choices import ChosenColumns
from tgir.catalogue.file_columns import name_rank
from tgir.catalogue.paths import NamedPath
from tgir.catalogue.roles import Roles
from tgir.errors import InputError
from tgir.text import headers
from tgir.text.headers import LOOSE, USUAL
from tgir.text.spelling import column_key, folded

HEADER_SEARCH_LINES = 50


@dataclass(frozen=True)
class ColumnChooser:
    """What is known of a catalogue's columns before it is read, and an account of the reading."""

    path: NamedPath
    """The file that is being read."""
    named: Roles = field(default_factory=dict)
    """The columns that the user has named for each role. An empty list means that none has it."""
    skipped: Sequence[str] | None = None
    """The columns that the user wants left out. None skips those that were skipped before."""
    names_a_file: Callable[[str], bool] = lambda cell: False
    """Tells whether a cell's text could name one of the folder's files."""
    remembered: ChosenColumns = field(default_factory=ChosenColumns)
    notes: list[str] = field(default_factory=list)
    """Collects sentences for the user, on what was chosen and what was left out."""
    seen: list[str] = field(default_factory=list)
    """Collects the name of every column, including hidden ones."""

    def require_none_named(self) -> None:
        """Raise InputError if the user has named a column, for a file format that has none."""
        if any(self.named.values()) or self.skipped:
            raise InputError(f"{self.path} is not a table with a header. Name no columns for it.")

    def is_named(self, column: str) -> bool:
        """Tell whether the user has named this column for a role."""
        return any(called([column], name) for names in self.named.values() for name in names)

    def count_roles(self, cells: Sequence[str]) -> int:
        """Count how many of the file and the caption, from 0 to 2, a possible header can give.

        It gives one by a name that the user gave. If none was given, a usual or remembered name
        does. A line with fewer than two names is no header, and counts 0.
        """
        if sum(map(bool, map(column_key, cells))) < 2:
            return 0

        def is_filled(role: str, is_usual: Callable[[str], bool]) -> bool:
            if asked := self.named.get(role):
                return any(called(cells, name) for name in asked)
            stored = (name for t in self.remembered.tables for name in t.roles.get(role, ()))
            return any(map(is_usual, cells)) or any(called(cells, name) for name in stored)

        has_file = is_filled("file", lambda cell: name_rank(cell) is not None)
        return has_file + is_filled("title", lambda cell: bool(caption_role(cell)))

    def header_merit(self, cells: Sequence[str]) -> tuple[int, int]:
        """Return a key by which the likeliest header among a table's first lines is the greatest.

        The header fills the most roles. Among lines that fill fewer than both, it is the widest.
        """
        roles = self.count_roles(cells)
        return roles, 0 if roles == 2 else len(cells)

    def empty_error(self) -> InputError:
        """Return the error to raise for a catalogue that has nothing in it."""
        return InputError(
            f"The catalogue {self.path} is empty. It needs a header and a row per image."
        )


def caption_role(column: str) -> str | None:
    """Return "title" or "description" if a column's name plainly means one, and otherwise None."""
    if headers.fit(column, "title") in (USUAL, LOOSE):
        return "title"
    return None if headers.fit(column, "description") is None else "description"


def covers(skipped: str, column: str) -> bool:
    """Tell whether skipping a name skips this column, as `donor` does JSON's `donor.name`."""
    is_nested = folded(column).startswith(f"{folded(skipped)}.")
    return is_nested or column_key(column) == column_key(skipped)


def called(columns: Sequence[str], name: str) -> list[str]:
    """List the columns with exactly this name, or else with it in another case or punctuation."""
    exact = [column for column in columns if column == name]
    return exact or [column for column in columns if column_key(column) == column_key(name)]
