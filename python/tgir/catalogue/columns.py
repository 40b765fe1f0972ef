"""Choosing the file and caption columns, and making rows of what they hold."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tgir.catalogue import headers
from tgir.catalogue.choices import ChosenColumns, TableColumns
from tgir.errors import InputError
from tgir.pictures.suffixes import SUFFIXES
from tgir.sources.remote.address import Place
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
    """In a JSON file, the entry's number."""
    image: str
    caption: str
    metadata: dict[str, str | list[str]]


@dataclass(frozen=True)
class Columns:
    """Chooses the columns of each table in the catalogue at `path`, and makes its rows.

    A column that the user has named comes first, then the one that the index has `remembered`.
    Only when there is neither is one guessed.
    """

    path: Place
    image: str | None
    captions: Sequence[str]
    skipped: Sequence[str] | None = None
    """None skips those that were skipped before."""
    names_a_file: Callable[[str], bool] = lambda cell: False
    remembered: ChosenColumns = field(default_factory=ChosenColumns)
    chosen: list[TableColumns] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)

    def require_none_named(self) -> None:
        if self.image or self.captions or self.skipped:
            raise InputError(f"{self.path} is not a table with a header. Name no columns for it.")

    def require_skipped_seen(self) -> None:
        """A slip in such a name would publish the column."""
        for name in self.skipped or ():
            if not any(_covers(name, column) for column in self.seen):
                raise self._unsure("skip", f"has no column {name!r}", self.seen)

    def is_named(self, column: str) -> bool:
        """Whether the user has asked for it as the file's or a caption's."""
        return column_key(column) in [column_key(n) for n in (self.image, *self.captions) if n]

    def named(self, cells: Sequence[str]) -> int:
        """How many of the two kinds of column these cells name, if they could be a header."""
        if sum(map(bool, map(column_key, cells))) < 2:
            return 0
        kinds = (
            ([self.image] * bool(self.image), "file", headers.image_rank),
            (self.captions, "title", headers.caption_rank),
        )
        stored = [table.roles for table in self.remembered.tables]
        return sum(
            any(_called(cells, name) for name in asked if name)
            if asked
            else any(rank(cell) is not None for cell in cells)
            or any(_called(cells, name) for roles in stored for name in roles.get(role, ()))
            for asked, role, rank in kinds
        )

    def header_merit(self, cells: Sequence[str]) -> tuple[int, int]:
        """The header names the most of the wanted columns; failing that, it is the widest."""
        named = self.named(cells)
        return named, 0 if named == 2 else len(cells)

    def no_header(self) -> InputError:
        return InputError(
            f"The catalogue {self.path} is empty. It needs a header and a row per image."
        )

    def rows(self, header: Sequence[str], body: Iterable[tuple[int, Cells]]) -> list[Row]:
        """Columns that share a name are one field."""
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
            if not all(values == [header[at]] for at, values in cells.items()):  # the header again
                entry: _Entry = defaultdict(list)
                for at in sorted(cells.keys() & names.keys()):
                    entry[names[at]] += cells[at]
                lines.append(line)
                entries.append(dict(entry))

        columns = list(dict.fromkeys(name for at, name in names.items() if header[at]))
        captions = [self._asked(columns, name, "caption") for name in self.captions]
        captions = (
            captions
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
        self.notes.extend([note] * (note not in self.notes))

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
        if not (found := _called(columns, name)):
            raise self._unsure(kind, f"has no column {name!r}", columns)
        return self._only(found, kind, columns)

    def _as_before(self, columns: Sequence[str], name: str, kind: str) -> str:
        if not (found := _called(columns, name)):
            cause = f"no longer has {name!r}, which was its {kind} column"
            raise self._unsure(kind, cause, columns)
        return self._only(found, kind, columns)

    def _skipped_columns(self, stored: Sequence[str], columns: Sequence[str]) -> list[str]:
        """Return the names to skip in this table."""
        if self.skipped is not None:
            return [name for name in self.skipped if any(_covers(name, c) for c in columns)]
        for name in stored:
            # It may only have been renamed, and would then be published under its new name.
            if not any(_covers(name, column) for column in self.seen):
                cause = f"no longer has {name!r}, which was skipped (--skip-column '' skips none)"
                raise self._unsure("skip", cause, columns)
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
        """Guess it, but never make captions of what the index has held as a field."""
        if folded(column := self._caption_column(columns, entries)) in self.remembered.fields:
            cause = f"no longer has the column that gave its captions, and {column!r} is a field"
            raise self._unsure("caption", cause, columns)
        return column

    def _caption_column(self, columns: Sequence[str], entries: Sequence[_Entry]) -> str:
        ranks = {c: rank for c in columns if (rank := headers.caption_rank(c)) is not None}
        filled = {column: sum(column in entry for entry in entries) for column in ranks}
        ranks = {column: rank for column, rank in ranks.items() if filled[column]} or ranks
        best = [column for column, rank in ranks.items() if rank == min(ranks.values())]
        titles = [column for column in best if headers.element(column) in headers.TITLES]
        # Dublin Core and CollectionBuilder give every item a title, and some a description too.
        if titles and (headers.has_schema(titles[0]) or "objectid" in map(column_key, columns)):
            best = titles
        elif best and ranks[best[0]] == 1 and not titles:  # a description, where titles may be more
            best += [c for c, rank in ranks.items() if rank < 4 and filled[c] > filled[best[0]]]
        return self._only(best, "caption", columns)

    def _file_column(
        self, header: Sequence[str], captions: Sequence[str], entries: Sequence[_Entry]
    ) -> str:
        """The one whose values name the files. Its name decides only between equals."""
        columns = [column for column in header if column not in captions]
        ranks = {column: headers.image_rank(column) for column in columns}
        for sample in (entries[:: len(entries) // SAMPLED_ROWS + 1], entries):
            naming = {
                column: list(
                    filter(self.names_a_file, {v for e in sample for v in e.get(column, ())})
                )
                for column in columns
            }
            if 2 * (most := max(map(len, naming.values()), default=0)) >= len(sample):
                break
            if len(sample) == len(entries):
                break

        def is_file_name(column: str) -> bool:
            return any(
                suffix in value.lower() for value in naming[column][:9] for suffix in SUFFIXES
            )

        def doubt(column: str) -> tuple[bool, bool, bool, int]:
            """Row numbers may name any number of files by chance."""
            rank = 4 if (given := ranks[column]) is None else given
            is_chance = rank > 2 and all(map(str.isdecimal, naming[column]))
            is_chance = is_chance and any(
                is_file_name(c) or (naming[c] and ranks[c] in (0, 1, 2)) for c in columns
            )
            return is_chance, 2 * len(naming[column]) < most, not is_file_name(column), rank

        candidates = [c for c in columns if (naming[c] if most else ranks[c] is not None)]
        least = min(map(doubt, candidates), default=None)
        best = [column for column in candidates if doubt(column) == least]
        best = [
            column for column in best if len(naming[column]) == max(len(naming[c]) for c in best)
        ]
        stems = [[[Path(v).stem for v in e.get(c, ())] for e in sample] for c in best]
        return self._only(
            best[:1] if most and all(s == stems[0] for s in stems) else best, "image", header
        )

    def _only(self, found: Sequence[str], kind: str, columns: Sequence[str]) -> str:
        if len(found) == 1:
            return found[0]
        several = f"has several columns that could be meant ({', '.join(found)})"
        raise self._unsure(kind, several if found else "has none with a usual name", columns)

    def _unsure(self, kind: str, cause: str, columns: Sequence[str]) -> InputError:
        return InputError(
            f"Choose a column with --{kind}-column: {self.path} {cause}. "
            f"Its columns are: {', '.join(dict.fromkeys(filter(None, columns))):.2000}."
        )


def _called(columns: Sequence[str], name: str) -> list[str]:
    exact = [column for column in columns if column == name]
    return exact or [column for column in columns if column_key(column) == column_key(name)]


def _covers(skipped: str, column: str) -> bool:
    """Skipping `donor` skips JSON's `donor.name` too."""
    return column_key(column) == column_key(skipped) or folded(column).startswith(
        f"{folded(skipped)}."
    )


def _tidy(values: Iterable[str]) -> list[str]:
    """Excel spells control characters as `_x000B_`, and its exports keep that."""
    plain = (_EXCELS_CONTROL.sub(_control, v) if "_x00" in v else v for v in values)
    stripped = (value.rstrip("\0").strip() for value in plain)
    return [unicodedata.normalize("NFC", text) for text in stripped if text]


def _control(found: re.Match[str]) -> str:
    return {"0D": "", "0A": "\n", "0B": "\n"}.get(found[1], " ")
