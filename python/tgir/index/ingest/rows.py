"""Holding each file to the catalogue row that it has had.

A file whose own row is left out of an export would fall back on a row that fits it more loosely,
such as its sibling's, and so become as public as that is. The index therefore remembers how
closely each file's row fitted it, also after the record has gone, and refuses a looser one. It also
remembers that a row had parents, so that leaving a closed series out of an export opens nothing.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tgir.catalogue.choices import RowFit
from tgir.index.ingest.wording import CAPTION, changed_cells, without_row
from tgir.sources.record import Record
from tgir.store import Reader, StoredRecord


@dataclass
class RowGuard:
    """Judges the rows of one run's records."""

    is_rematched: Callable[[str], bool]
    """Whether the user lets this id take whatever row fits it now."""
    fits: dict[str, RowFit] = field(default_factory=dict)
    """By id, what the index must now remember in place of what it did."""
    refused: list[str] = field(default_factory=list)
    _unchanged_rows: set[str] = field(default_factory=set)

    def survey(self, reader: Reader, records: Sequence[Record]) -> None:
        """Note the rows that some record holds already, before any of the run's is judged.

        Only an index from before format 4 needs this, as it has no rows remembered.
        """
        fits = _fits(records)
        remembered = reader.row_fits(list(fits))
        stored = reader.records_by_id([name for name in fits if name not in remembered])
        for record in records:
            if record.id in stored and changed_cells(record, stored[record.id]) == set():
                self._unchanged_rows.update(fits[record.id].names)

    def judged(self, reader: Reader, records: Sequence[Record]) -> list[Record]:
        """Return the records, but each without its row if that is not to be taken."""
        fits = _fits(records)
        remembered = reader.row_fits(list(fits))
        changed = {name for name, fit in fits.items() if remembered.get(name) != fit}
        stored = reader.records_by_id(list(changed))
        judged = []
        for record in records:
            name = record.id
            if name in changed and record.entry and self._has_lost_parent(name, fits, remembered):
                fits[name] = replace(fits[name], levels=remembered[name].levels)
                record = replace(record, entry=replace(record.entry, has_lost_parent=True))
            if name in changed and not self._admits(
                record, fits[name], remembered.get(name), stored.get(name)
            ):
                self.refused.append(name)
                record = without_row(record)
            judged.append(record)
        return judged

    def _has_lost_parent(
        self, name: str, fits: Mapping[str, RowFit], remembered: Mapping[str, RowFit]
    ) -> bool:
        """Tell whether a record's row still names a parent that it had, but which has gone."""
        has_fewer = name in remembered and fits[name].levels < remembered[name].levels
        return has_fewer and fits[name].is_orphan and not self.is_rematched(name)

    def _admits(
        self, record: Record, fit: RowFit, earlier: RowFit | None, stored: StoredRecord | None
    ) -> bool:
        """Decide on a row that does not fit just as the last one did, and note what to remember."""
        changes = changed_cells(record, stored) if stored else None
        if self.is_rematched(record.id):
            is_admitted = True
        elif earlier is None:
            is_admitted = not (fit.is_borrowed and changes and self._is_anothers(fit, changes))
            if not is_admitted:  # From now on, only a closer row will do.
                self.fits[record.id] = replace(fit, names=(), distance=(*fit.distance[:-1], -1))
        elif fit.distance <= earlier.distance:
            is_admitted = True
        elif set(fit.names) & set(earlier.names):
            return True  # It is the same row, and the folder has moved or its files have changed.
        else:
            # An export may respell all its names, as with 42 for 0042.jpg, and say the same.
            is_new = not set(fit.names) & set(earlier.other_names)
            is_admitted = is_new and not fit.is_borrowed and changes == set()
        if is_admitted:
            self.fits[record.id] = fit
        return is_admitted

    def _is_anothers(self, fit: RowFit, changes: set[str]) -> bool:
        """Tell a record's loss of its own row from an edit, where that row was not remembered."""
        is_rewritten = CAPTION in changes and len(changes) > 1
        return is_rewritten or not self._unchanged_rows.isdisjoint(fit.names)


def _fits(records: Sequence[Record]) -> dict[str, RowFit]:
    return {r.id: r.entry.fit for r in reversed(records) if r.entry and r.entry.fit}
