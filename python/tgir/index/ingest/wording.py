"""A record's caption and metadata: what a run makes of them, whatever becomes of its picture.

Three authors give wording: a catalogue, a program (the "caller"), and the picture's own file.
A catalogue's row is applied by a three-way merge, whose base is that row as it was last read. So
a program's change to a cell stays until the catalogue changes that same cell.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from tgir.catalogue.choices import Disputes, digest_of, disputes_over, values_of
from tgir.describe.captions import changes_guidance
from tgir.recipe import Recipe
from tgir.sources.record import Author, Record
from tgir.sources.source import InMemory
from tgir.store import Provenance, StoredRecord

CAPTION = "\0caption"
"""The name of the caption among a record's cells. No catalogue's column can have it."""

# Before format 4, an index kept nothing of a cell that a program had changed.
_UNKNOWN = "?"
_NOWHERE = InMemory()


@dataclass
class _Wording:
    """A record's caption and fields as one set of cells. An empty caption is no cell."""

    cells: dict[str, Any]
    authors: dict[str, Author]
    """Who gave each cell, or took it away."""
    digests: Mapping[str, str] | None
    disputes: dict[str, Any]

    @classmethod
    def of(cls, stored: StoredRecord) -> Self:
        given_by = stored.provenance
        authors = {name: given_by.of_field(name) for name in (*stored.metadata, *given_by.fields)}
        authors[CAPTION] = given_by.caption
        cells = _cells(stored.caption, stored.metadata)
        return cls(cells, authors, given_by.digests, dict(given_by.disputes))

    def last_row(self) -> Mapping[str, str] | None:
        """Return the digests of its catalogue row as last read, or None if it never had one."""
        if self.digests is not None:
            return self.digests
        if not (own := {k: v for k, v in self.cells.items() if self.authors[k] == "catalogue"}):
            return None
        changed = (name for name in self.cells if self.authors[name] == "caller")
        return dict.fromkeys(changed, _UNKNOWN) | _digests(own, self.disputes)

    def put_into(self, old: StoredRecord, recipe: Recipe) -> StoredRecord:
        metadata, authors = dict(self.cells), dict(self.authors)
        caption, caption_by = metadata.pop(CAPTION, ""), authors.pop(CAPTION)
        provenance = Provenance(
            caption=caption_by,
            fields={name: author for name, author in authors.items() if author != "catalogue"},
            digests=self.digests,
            disputes=self.disputes,
        )
        return _with(old, caption, metadata, provenance, recipe)


def reworded(record: Record, stored: StoredRecord | None, recipe: Recipe) -> StoredRecord:
    """Return `stored` with the record's wording, and deferred if its vectors no longer fit that."""
    old = stored or StoredRecord(
        record.id, "", {}, _NOWHERE, (0, 0), provenance=Provenance(record.author)
    )
    wording = _Wording.of(old)
    if record.author == "file":
        _take_from_file(wording, record)
    elif record.author == "caller":
        _take_from_program(wording, record)
    elif is_unlisted(record):
        _take_row_away(wording)
    else:
        _merge_row(wording, record)
    return wording.put_into(old, recipe)


def _take_from_file(wording: _Wording, record: Record) -> None:
    """Apply a file's own wording, which never replaces what a catalogue or a program gave."""
    if wording.authors[CAPTION] != "file":
        return
    own = _cells(record.caption, record.metadata)
    others: dict[str, Author] = {k: by for k, by in wording.authors.items() if by != "file"}
    kept = {name: value for name, value in wording.cells.items() if name in others}
    wording.cells = {name: value for name, value in own.items() if name not in others} | kept
    wording.authors = dict.fromkeys([CAPTION, *own], "file")
    wording.authors |= others


def _take_from_program(wording: _Wording, record: Record) -> None:
    """Apply a program's wording. A value that it only hands back stays its first author's."""
    last_row, before = wording.last_row(), wording.cells
    if last_row is None and "file" in wording.authors.values():
        last_row = {}  # This remembers that a change overrides the file, even if it leaves no cell.
    kept = {name: value for name, value in before.items() if not _speaks_of(record, name)}
    wording.cells = after = kept | _cells(record.caption, record.metadata)
    for name in before.keys() | after.keys():
        if name in before and name in after and before[name] == after[name]:
            continue
        wording.authors[name], wording.digests = "caller", last_row
        wording.disputes.pop(name, None)
        if name not in after and name != CAPTION and name not in (last_row or ()):
            del wording.authors[name]  # No row would bring it back.

    if record.entry and record.entry.rows:
        # It keeps its wording for want of a row of its own, but other rows can still close it.
        given = {k: v for k, v in after.items() if wording.authors[k] == "catalogue"}
        given.pop(CAPTION, None)
        for name, values in disputes_over(given, record.entry.rows).items():
            earlier = wording.disputes.get(name, [])
            is_hopeless = values is None or earlier is None
            wording.disputes[name] = None if is_hopeless else sorted({*earlier, *(values or ())})


def _take_row_away(wording: _Wording) -> None:
    """Drop what the catalogue gave, but remember the row, in case it comes back unchanged."""
    wording.digests, wording.disputes = wording.last_row(), {}
    wording.cells = {k: v for k, v in wording.cells.items() if wording.authors[k] != "catalogue"}


def _merge_row(wording: _Wording, record: Record) -> None:
    """Apply a catalogue's row, except where a program has changed a cell that the row has not."""
    last_row, row = wording.last_row() or {}, _cells(record.caption, record.metadata)
    disputes = _disputes(record)
    if record.entry and record.entry.has_lost_parent:  # It may have gone because it is closed.
        disputes = {**disputes, **{k: v for k, v in wording.disputes.items() if k in row}}
    digests = _digests(row, disputes)
    cells: dict[str, Any] = {}
    authors: dict[str, Author] = {}
    for name in dict.fromkeys([*row, *wording.authors]):
        author, own = wording.authors.get(name, "catalogue"), wording.cells.get(name)
        is_changed = author == "caller" and (name in wording.cells, own) != (
            name in row,
            row.get(name),
        )
        if not _speaks_of(record, name):
            digests |= {name: last_row[name]} if name in last_row else {}
        elif not (is_changed and last_row.get(name) in (digests.get(name), _UNKNOWN)):
            cells |= {name: row[name]} if name in row else {}
            authors[name] = "catalogue"
            continue
        elif last_row.get(name) == _UNKNOWN and name in row and name != CAPTION:
            # Nothing tells which of the two is newer, so an access rule must pass both.
            own = [*values_of(own), *(v for v in values_of(row[name]) if v not in values_of(own))]
        cells |= {name: own} if name in wording.cells else {}
        authors[name] = author

    wording.cells, wording.authors = cells, authors
    wording.digests = digests if "caller" in authors.values() else None
    if record.metadata is not None:
        wording.disputes = {k: v for k, v in disputes.items() if authors[k] == "catalogue"}


def changed_cells(record: Record, stored: StoredRecord) -> set[str] | None:
    """Return the cells in which a row differs from the stored record's last, if that had a row."""
    if not (last_row := _Wording.of(stored).last_row()):
        return None
    row = _digests(_cells(record.caption, record.metadata), _disputes(record))
    names = row.keys() | last_row.keys()
    return {name for name in names if last_row.get(name) not in (row.get(name), _UNKNOWN)}


def restated(record: StoredRecord, twin: StoredRecord, recipe: Recipe) -> StoredRecord:
    """Return `twin`, which is in an index with this recipe, with all the wording of `record`."""
    return _with(twin, record.caption, record.metadata, record.provenance, recipe)


def merged(
    before: StoredRecord, after: StoredRecord, now: StoredRecord, recipe: Recipe
) -> StoredRecord:
    """Return the record as it is `now`, with the change of wording from `before` to `after`.

    A cell that a program has changed since `before` keeps that change, as if it had come last.
    """
    old, edited = _cells(before.caption, before.metadata), _cells(now.caption, now.metadata)
    changed = old.keys() ^ edited.keys()
    changed |= {name for name in old.keys() & edited.keys() if old[name] != edited[name]}
    if changed:
        planned = _cells(after.caption, after.metadata)
        cells = {name: value for name, value in planned.items() if name not in changed}
        cells |= {name: value for name, value in edited.items() if name in changed}
        after = reworded(Record(now.id, b"", cells.pop(CAPTION, ""), cells), after, recipe)
    return restated(after, now, recipe)


def afresh(stored: StoredRecord) -> StoredRecord:
    """Return the record marked so that the next run describes its picture again."""
    return replace(stored, source=replace(stored.source, stamp=None, fingerprint=""))


def is_unlisted(record: Record) -> bool:
    """Tell whether a catalogue was given that has no row for the record."""
    return record.author == "catalogue" and record.caption is None and record.metadata is None


def without_row(record: Record) -> Record:
    """Return a record from a catalogue as it would be had it found no row."""
    assert record.entry
    return replace(
        record,
        caption=None,
        metadata=None,
        author="caller" if record.entry.reading.unlisted == "keep" else "catalogue",
        entry=replace(record.entry, fit=None),
    )


def is_catalogued(stored: StoredRecord) -> bool:
    """Tell whether the record holds anything that a catalogue gave it."""
    given_by = stored.provenance
    has_caption = bool(stored.caption) and given_by.caption == "catalogue"
    return has_caption or any(given_by.of_field(name) == "catalogue" for name in stored.metadata)


def overrides_its_source(stored: StoredRecord) -> bool:
    """Tell whether a program has changed what the record's row, or else its file, says of it."""
    wording = _Wording.of(stored)
    changed = {name for name, author in wording.authors.items() if author == "caller"}
    if last_row := wording.last_row():
        return not changed.isdisjoint(last_row)
    return bool(changed) and (last_row is not None or "file" in wording.authors.values())


def differs(before: StoredRecord, after: StoredRecord) -> bool:
    """Compare as `!=` does, but also see who gave what, and that True is not 1."""
    return (
        before != after
        or before.provenance != after.provenance
        or json.dumps(before.metadata, sort_keys=True) != json.dumps(after.metadata, sort_keys=True)
    )


def _with(
    old: StoredRecord,
    caption: str,
    metadata: dict[str, Any],
    provenance: Provenance,
    recipe: Recipe,
) -> StoredRecord:
    deferred = old.deferred or changes_guidance(recipe, old.caption, caption)
    return replace(
        old, caption=caption, metadata=metadata, deferred=deferred, provenance=provenance
    )


def _cells(caption: str | None, metadata: Mapping[str, Any] | None) -> dict[str, Any]:
    # The round trip gives the values as they will be read back, with lists for tuples.
    cells: dict[str, Any] = json.loads(json.dumps(dict(metadata or {})))
    return cells | {CAPTION: caption} if caption else cells


def _speaks_of(record: Record, name: str) -> bool:
    """Tell whether the record gives this cell or takes it away. A None leaves its cells alone."""
    return (record.caption if name == CAPTION else record.metadata) is not None


def _disputes(record: Record) -> Disputes:
    if not (record.entry and record.entry.has_several_rows):
        return {}
    return disputes_over(record.metadata or {}, record.entry.rows)


def _digests(cells: Mapping[str, Any], disputes: Disputes) -> dict[str, str]:
    """Hash each cell together with what other rows say against it."""
    return {name: digest_of([value, disputes.get(name, [])]) for name, value in cells.items()}
