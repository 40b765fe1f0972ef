"""Making records from a folder's pictures and the rows that were matched to them."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tgir.catalogue.choices import (
    CatalogueEntry,
    CatalogueReading,
    RowFit,
    common_fields,
    disputes_over,
    values_of,
)
from tgir.catalogue.matching import FileNames, PictureRows, match_rows
from tgir.catalogue.rows import Row
from tgir.sources.kinds import kind_of
from tgir.sources.record import Record
from tgir.sources.remote.address import Place
from tgir.sources.source import Source
from tgir.text.spelling import folded

MOST_LINES_NAMED = 20


class CatalogueJoin:
    """A catalogue's rows, matched by `match_rows` to the pictures of one folder.

    Attributes:
        matches: The rows that each picture was given, and those that were given to none.
    """

    def __init__(
        self,
        rows: Sequence[Row],
        files: FileNames,
        roots: Sequence[Place],
        listed_as: str | None,
        reading: CatalogueReading,
    ) -> None:
        self._rows, self._roots, self._listed_as, self._reading = rows, roots, listed_as, reading
        self.matches = match_rows(rows, files, roots, listed_as, _subfolders)
        self._fields_by_cell = {
            cell: common_fields([row.fields_for_access for row in said])
            for cell, said in self.matches.by_cell.items()
        }

    def with_files(self, files: FileNames) -> "CatalogueJoin":
        """Return the same rows matched to another set of pictures in the same folder."""
        return CatalogueJoin(self._rows, files, self._roots, self._listed_as, self._reading)

    def record(self, id: str, name: str, source: Source) -> Record:
        """Return the record of the picture whose id, without its prefix, is `name`."""
        match = self.matches.by_picture.get(name, PictureRows([], None, []))
        is_kept = not match.rows and self._reading.unlisted == "keep"
        return Record(
            id,
            source.image,
            *(_merged(match.rows) if match.rows else (None, None)),
            page=source.page,
            root=source.root,
            author="caller" if is_kept else "catalogue",
            entry=CatalogueEntry(
                self._reading,
                fit=_with_parents(match),
                rows=tuple(self._fields_by_cell[cell] for cell in match.cells),
                has_several_rows=self._has_several_rows(match),
            ),
        )

    def disagreements(self) -> Iterator[str]:
        """Describe each picture whose rows do not agree on a field.

        Rows that differ only in their captions just say more of one picture.
        """
        for name, match in self.matches.by_picture.items():
            if not (match.rows and self._has_several_rows(match)):
                continue
            first: dict[str, str] = {}
            said = ((k, folded(str(v))) for row in match.rows for k, v in row.metadata.items())
            differing = [key for key, value in said if first.setdefault(key, value) != value]
            fields = [self._fields_by_cell[cell] for cell in match.cells]
            if differing := [*differing, *disputes_over(_merged(match.rows)[1], fields)]:
                rows = (row for cell in match.cells for row in self.matches.by_cell[cell])
                lines = sorted({row.line for row in itertools.islice(rows, MOST_LINES_NAMED)})
                yield (
                    f"{name} (lines {', '.join(map(str, lines))}: "
                    f"{', '.join(dict.fromkeys(differing))})"
                )

    def _has_several_rows(self, match: PictureRows) -> bool:
        """Tell whether several rows speak of the picture, counting a parent that closes it."""
        has_conditions = any(row.conditions for row in match.rows)
        return len(match.rows) > 1 or len(match.cells) > 1 or has_conditions


def _with_parents(match: PictureRows) -> RowFit | None:
    """Return how a picture's rows fit it, together with what is known of their parents."""
    levels, is_orphan = sum(r.levels for r in match.rows), any(r.is_orphan for r in match.rows)
    if match.fit and (levels or is_orphan):
        return replace(match.fit, levels=levels, is_orphan=is_orphan)
    return match.fit


def _subfolders(folder: Any) -> list[str]:
    return kind_of(folder).subfolders(folder)


def _merged(rows: Sequence[Row]) -> tuple[str, dict[str, Any]]:
    """Return the caption and fields of a file's rows. Where they differ, a field becomes a list."""
    lists = (cell for cell in rows[0].metadata.values() if isinstance(cell, list))
    if len(rows) == 1 and all(len(set(cell)) == len(cell) > 1 for cell in lists):
        return rows[0].caption, rows[0].metadata  # A copy would double a catalogue's memory.
    fields: dict[str, dict[str, None]] = {}
    for row in rows:
        for name, cell in row.metadata.items():
            fields.setdefault(name, {}).update(dict.fromkeys(values_of(cell)))
    caption = "\n".join(dict.fromkeys(row.caption for row in rows if row.caption))
    return caption, {k: [*v] if len(v) > 1 else next(iter(v)) for k, v in fields.items()}
