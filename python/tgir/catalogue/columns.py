"""Chooses a table's file and caption columns, and turns its cells into rows.

Each format's reader hands over a header and the cells below it. Unless a column was named or is
remembered, the caption column is guessed from its name (see `headers`), and the file column from
how many of its values name files that exist. A tie is an error, never a guess.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tgir.catalogue import headers
from tgir.catalogue.choices import ChosenColumns, TableColumns
from tgir.catalogue.paths import NamedPath
from tgir.errors import InputError
from tgir.pictures.suffixes import SUFFIXES
from tgir.text.spelling import column_key, folded

HEADER_SEARCH_LINES = 50
SAMPLED_ROWS = 2000

Cells = Mapping[int, Sequence[str]]
"""A row's values, by the number of their column."""
_Entry = dict[str, list[str]]
"""A row's values, by the name of their column."""

_EXCELS_CONTROL = re.compile("_x00([01][0-9A-F])_")


@dataclass(frozen=True)
class Row:
    """What a catalogue says of one file."""

    line: int
    """The row's line in the catalogue, from 1. In a JSON file, it is the entry's number."""
    image: str
    """The file's name as the catalogue spells it, which may be empty or list several files."""
    caption: str
    """The text of the caption columns, joined by line breaks."""
    metadata: dict[str, str | list[str]]
    """The values of every other column that is neither empty nor skipped, by the column's name."""


@dataclass(frozen=True)
class ColumnChooser:
    """Chooses the columns of each table in the catalogue at `path`, and makes its rows.

    A column that the user has named comes first, then the one that the index has `remembered`. Only
    when there is neither is one guessed.
    """

    path: NamedPath
    image: str | None
    """The file column that the user has named, if any."""
    captions: Sequence[str]
    """The caption columns that the user has named, if any."""
    skipped: Sequence[str] | None = None
    """The columns that the user wants left out. None skips those that were skipped before."""
    names_a_file: Callable[[str], bool] = lambda cell: False
    """Tells whether a cell's text could name one of the folder's files."""
    remembered: ChosenColumns = field(default_factory=ChosenColumns)
    chosen: list[TableColumns] = field(default_factory=list)
    """Collects the choice that is made for each table."""
    notes: list[str] = field(default_factory=list)
    """Collects sentences for the user, on what was chosen and what was left out."""
    seen: list[str] = field(default_factory=list)
    """Collects the name of every column met so far, including hidden ones."""

    def require_none_named(self) -> None:
        """Raise InputError if the user has named a column, for a file format that has none."""
        if self.image or self.captions or self.skipped:
            raise InputError(f"{self.path} is not a table with a header. Name no columns for it.")

    def require_skipped_seen(self) -> None:
        """Raise InputError if a column to skip is in no table, as a typo would publish it."""
        for name in self.skipped or ():
            if not any(_covers(name, column) for column in self.seen):
                raise self._choice_error("skip", f"has no column {name!r}", self.seen)

    def is_named(self, column: str) -> bool:
        """Tell whether the user has named this column as the file column or a caption column."""
        return column_key(column) in [column_key(n) for n in (self.image, *self.captions) if n]

    def count_roles(self, cells: Sequence[str]) -> int:
        """Count how many of the file and caption roles, from 0 to 2, a possible header can fill.

        A role is filled by a name that the user gave. If none was given, a usual or remembered name
        fills it. A line with fewer than two names is no header, and counts 0.
        """
        if sum(map(bool, map(column_key, cells))) < 2:
            return 0

        def is_filled(role: str, asked: Sequence[str], rank: Callable[[str], int | None]) -> bool:
            if asked:
                return any(_called(cells, name) for name in asked if name)
            stored = (name for t in self.remembered.tables for name in t.roles.get(role, ()))
            has_usual_name = any(rank(cell) is not None for cell in cells)
            return has_usual_name or any(_called(cells, name) for name in stored)

        has_file = is_filled("file", [self.image] if self.image else [], headers.image_rank)
        return has_file + is_filled("title", self.captions, headers.caption_rank)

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

    def rows(self, header: Sequence[str], body: Iterable[tuple[int, Cells]]) -> list[Row]:
        """Choose the columns of one table, note the choice, and return the table's rows.

        Columns that share a name become one field with several values. A line that repeats the
        header is dropped, and a line with several values in its file column gives a row for each.

        Args:
            header: The name of each column. A column without one is called "column 3" or the like.
            body: The number and the cells of each line below the header.

        Raises:
            InputError: A column cannot be chosen, or one that was named or remembered is absent.
        """
        self.seen.extend(header)
        first: dict[str, str] = {}
        names = {
            at: first.setdefault(folded(name), name) if name else f"column {at + 1}"
            for at, name in enumerate(header)
        }
        self.seen.extend(name for at, name in names.items() if not header[at])
        whole_header = list(dict.fromkeys(filter(None, header)))
        stored = self.remembered.for_table(whole_header)
        skipped = self._skipped_columns(stored.get("skipped", ()), list(names.values()))
        names = {at: n for at, n in names.items() if not any(_covers(s, n) for s in skipped)}
        lines, entries = [], list[_Entry]()
        for line, given in body:
            cells = {at: kept for at, values in given.items() if (kept := _tidy(values))}
            # An empty line, or the header repeated as on a printed page, is no row.
            if not all(values == [header[at]] for at, values in cells.items()):
                entry: _Entry = defaultdict(list)
                for at in sorted(cells.keys() & names.keys()):
                    entry[names[at]] += cells[at]
                lines.append(line)
                entries.append(dict(entry))

        columns = list(dict.fromkeys(name for at, name in names.items() if header[at]))
        captions = (
            [self._asked(columns, name, "caption") for name in self.captions]
            or [self._as_before(columns, name, "caption") for name in stored.get("title", ())]
            or self._columns_of_stored_captions(columns, entries)
            or [self._new_caption_column(columns, entries)]
        )
        if self.image:
            image = self._asked(columns, self.image, "image")
        elif stored.get("file"):
            image = self._as_before(columns, stored["file"][0], "image")
        else:
            image = self._file_column(columns, captions, entries)
        roles = {"file": [image], "title": captions, "skipped": skipped}
        self.chosen.append(TableColumns(whole_header, roles))
        note = f"Files are named by {image!r}, and captions by {' and '.join(map(repr, captions))}."
        if skipped and self.skipped is None:
            note += f" As before, it skips {' and '.join(map(repr, skipped))}."
        if note not in self.notes:
            self.notes.append(note)

        rows = []
        for line, entry in zip(lines, entries, strict=True):
            caption = "\n".join(text for name in captions for text in entry.get(name, ()))
            metadata: dict[str, str | list[str]] = {
                name: values[0] if len(values) == 1 else values
                for name, values in entry.items()
                if name != image and name not in captions
            }
            rows += [Row(line, file, caption, metadata) for file in entry.get(image, [""])]
        return rows

    def _asked(self, columns: Sequence[str], name: str, kind: str) -> str:
        """Find the column that the user calls `name`. `kind` names the option in the error."""
        if not (found := _called(columns, name)):
            raise self._choice_error(kind, f"has no column {name!r}", columns)
        return self._only(found, kind, columns)

    def _as_before(self, columns: Sequence[str], name: str, kind: str) -> str:
        if not (found := _called(columns, name)):
            cause = f"no longer has {name!r}, which was its {kind} column"
            raise self._choice_error(kind, cause, columns)
        return self._only(found, kind, columns)

    def _skipped_columns(self, stored: Sequence[str], columns: Sequence[str]) -> list[str]:
        """Return the names to skip in this table."""
        if self.skipped is not None:
            return [name for name in self.skipped if any(_covers(name, c) for c in columns)]
        for name in stored:
            # It may only have been renamed, and would then be published under its new name.
            if not any(_covers(name, column) for column in self.seen):
                cause = f"no longer has {name!r}, which was skipped (--skip-column '' skips none)"
                raise self._choice_error("skip", cause, columns)
        return list(stored)

    def _columns_of_stored_captions(
        self, columns: Sequence[str], entries: Sequence[_Entry]
    ) -> list[str]:
        """Find the caption columns of an index that was built before the choice was stored."""
        if not (captions := self.remembered.captions):
            return []
        lines = {line for caption in captions for line in caption.splitlines()}
        held = {
            column: lines
            & {ln for e in entries for v in e.get(column, ()) for ln in v.splitlines()}
            for column in columns
            if folded(column) not in self.remembered.fields
        }
        found, covered = set(), set[str]()
        for column in sorted(held, key=lambda column: -len(held[column])):
            # A column that repeats a caption now and then is no caption column.
            if 4 * len(held[column] - covered) >= len(lines):
                found.add(column)
                covered |= held[column]
        return [column for column in columns if column in found]

    def _new_caption_column(self, columns: Sequence[str], entries: Sequence[_Entry]) -> str:
        """Guess the caption column, but refuse one that the index has held as a field."""
        if folded(column := self._caption_column(columns, entries)) in self.remembered.fields:
            cause = f"no longer has the column that gave its captions, and {column!r} is a field"
            raise self._choice_error("caption", cause, columns)
        return column

    def _caption_column(self, columns: Sequence[str], entries: Sequence[_Entry]) -> str:
        """Guess the caption column from the names, preferring columns that are not empty."""
        ranks = {c: rank for c in columns if (rank := headers.caption_rank(c)) is not None}
        filled = {column: sum(column in entry for entry in entries) for column in ranks}
        ranks = {column: rank for column, rank in ranks.items() if filled[column]} or ranks
        best = [column for column, rank in ranks.items() if rank == min(ranks.values())]
        titles = [column for column in best if headers.element(column) in headers.TITLES]
        # Dublin Core and CollectionBuilder give every item a title, and some a description too.
        if titles and (headers.has_schema(titles[0]) or "objectid" in map(column_key, columns)):
            best = titles
        elif best and ranks[best[0]] == 1 and not titles:
            # The best is a description. A fuller column such as "Object title" makes that doubtful.
            best += [c for c, rank in ranks.items() if rank < 4 and filled[c] > filled[best[0]]]
        return self._only(best, "caption", columns)

    def _file_column(
        self, header: Sequence[str], captions: Sequence[str], entries: Sequence[_Entry]
    ) -> str:
        """Guess the file column: the one whose values name the most files.

        A column's name decides between close contenders, or alone if no value names a file. A
        sample of the rows is tried first, and all of them only if it names too few files.
        """
        columns = [column for column in header if column not in captions]
        ranks = {column: headers.image_rank(column) for column in columns}
        for sample in (entries[:: len(entries) // SAMPLED_ROWS + 1], entries):
            values = {c: {value for entry in sample for value in entry.get(c, ())} for c in columns}
            naming = {c: list(filter(self.names_a_file, values[c])) for c in columns}
            most = max(map(len, naming.values()), default=0)
            if 2 * most >= len(sample) or len(sample) == len(entries):
                break

        def is_file_name(column: str) -> bool:
            return any(suffix in v.lower() for v in naming[column][:9] for suffix in SUFFIXES)

        def doubt(column: str) -> tuple[bool, bool, bool, int]:
            """List the reasons against a column, the gravest first, so that the least wins."""
            # Row numbers may name any number of files by chance.
            rank = 4 if (given := ranks[column]) is None else given
            is_chance = rank > 2 and all(map(str.isdecimal, naming[column]))
            is_chance = is_chance and any(
                is_file_name(c) or (naming[c] and ranks[c] in (0, 1, 2)) for c in columns
            )
            return is_chance, 2 * len(naming[column]) < most, not is_file_name(column), rank

        candidates = [c for c in columns if (naming[c] if most else ranks[c] is not None)]
        least = min(map(doubt, candidates), default=None)
        best = [column for column in candidates if doubt(column) == least]
        best = [c for c in best if len(naming[c]) == max(len(naming[rival]) for rival in best)]
        # Columns that name the same items in each row, such as a master and its JPEG, are no tie.
        stems = [[[Path(v).stem for v in e.get(c, ())] for e in sample] for c in best]
        are_alike = most and all(each == stems[0] for each in stems)
        return self._only(best[:1] if are_alike else best, "image", header)

    def _only(self, found: Sequence[str], kind: str, columns: Sequence[str]) -> str:
        """Return the one column that was found, or raise an error that asks the user to choose."""
        if len(found) == 1:
            return found[0]
        several = f"has several columns that could be meant ({', '.join(found)})"
        raise self._choice_error(kind, several if found else "has none with a usual name", columns)

    def _choice_error(self, kind: str, cause: str, columns: Sequence[str]) -> InputError:
        return InputError(
            f"Choose a column with --{kind}-column: {self.path} {cause}. "
            f"Its columns are: {', '.join(dict.fromkeys(filter(None, columns))):.2000}."
        )


def _called(columns: Sequence[str], name: str) -> list[str]:
    """List the columns with exactly this name, or else with it in another case or punctuation."""
    exact = [column for column in columns if column == name]
    return exact or [column for column in columns if column_key(column) == column_key(name)]


def _covers(skipped: str, column: str) -> bool:
    """Tell whether skipping a name skips this column, as `donor` does JSON's `donor.name`."""
    is_nested = folded(column).startswith(f"{folded(skipped)}.")
    return is_nested or column_key(column) == column_key(skipped)


def _tidy(values: Iterable[str]) -> list[str]:
    """Trim a cell's values, put them in NFC, and drop the empty ones.

    Excel spells control characters like `_x000B_`, and its exports keep that, so these are turned
    back into line breaks or spaces.
    """
    plain = (_EXCELS_CONTROL.sub(_control, v) if "_x00" in v else v for v in values)
    stripped = (value.rstrip("\0").strip() for value in plain)
    return [unicodedata.normalize("NFC", text) for text in stripped if text]


def _control(found: re.Match[str]) -> str:
    return {"0D": "", "0A": "\n", "0B": "\n"}.get(found[1], " ")
