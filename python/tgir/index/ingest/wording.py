"""A record's caption and metadata: what a run makes of them, whatever becomes of its picture."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tgir.describe.captions import changes_guidance
from tgir.io.record import Author, Record
from tgir.io.source import Source
from tgir.recipe import Recipe
from tgir.store import Provenance, StoredRecord

_NOWHERE = Source(None, None)


def reworded(record: Record, stored: StoredRecord | None, recipe: Recipe) -> StoredRecord:
    """`stored` with the record's wording, and deferred if its vectors no longer fit that."""
    old = stored or StoredRecord(
        record.id, "", {}, _NOWHERE, (0, 0), provenance=Provenance(record.author)
    )
    given_by, takes_back = old.provenance, is_unlisted(record)
    if record.author == "file":
        return _from_file(record, old, recipe) if given_by.caption == "file" else old

    def author(is_same: bool, before: Author) -> Author:
        """A caller who hands a catalogue's value back has not made it their own."""
        return before if is_same and record.author != "catalogue" else record.author

    if record.caption is None:
        caption = "" if takes_back and given_by.caption == "catalogue" else old.caption
        caption_by = given_by.caption
    else:
        caption = record.caption
        caption_by = author(caption == old.caption, given_by.caption)

    if record.metadata is None:
        authors = {name: given_by.of_field(name) for name in old.metadata}
        metadata = {
            name: value
            for name, value in old.metadata.items()
            if not (takes_back and authors[name] == "catalogue")
        }
    else:
        metadata = json.loads(json.dumps(dict(record.metadata)))  # as it will be read back
        authors = {
            name: author((name, value) in old.metadata.items(), given_by.of_field(name))
            for name, value in metadata.items()
        }
    return _with(old, caption, metadata, caption_by, authors, recipe)


def _from_file(record: Record, old: StoredRecord, recipe: Recipe) -> StoredRecord:
    """A file's own wording never replaces a field that a catalogue or a program gave."""
    caption, given_by = record.caption or "", old.provenance
    kept = {k: v for k, v in old.metadata.items() if given_by.of_field(k) != "file"}
    metadata = {**(record.metadata or {}), **kept}
    authors = {name: given_by.of_field(name) if name in kept else "file" for name in metadata}
    return _with(old, caption, metadata, "file", authors, recipe)


def restated(record: StoredRecord, twin: StoredRecord, recipe: Recipe) -> StoredRecord:
    """`twin`, in an index with this recipe, with all the wording of `record`."""
    given_by = record.provenance
    return _with(twin, record.caption, record.metadata, given_by.caption, given_by.fields, recipe)


def afresh(stored: StoredRecord) -> StoredRecord:
    """So that the next run describes its picture again."""
    return replace(stored, source=replace(stored.source, stamp=None, fingerprint=""))


def _with(
    old: StoredRecord,
    caption: str,
    metadata: dict[str, Any],
    caption_by: Author,
    authors: Mapping[str, Author],
    recipe: Recipe,
) -> StoredRecord:
    return replace(
        old,
        caption=caption,
        metadata=metadata,
        deferred=old.deferred or changes_guidance(recipe, old.caption, caption),
        provenance=Provenance(
            caption_by, {k: by for k, by in authors.items() if by != "catalogue"}
        ),
    )


def is_unlisted(record: Record) -> bool:
    """Whether a catalogue was given that has no row for it."""
    return record.author == "catalogue" and record.caption is None and record.metadata is None


def is_catalogued(stored: StoredRecord) -> bool:
    """Whether it holds anything that a catalogue gave it."""
    given_by = stored.provenance
    has_caption = bool(stored.caption) and given_by.caption == "catalogue"
    return has_caption or any(given_by.of_field(name) == "catalogue" for name in stored.metadata)


def differs(before: StoredRecord, after: StoredRecord) -> bool:
    """As `!=`, but it also sees who gave what, and that True is not 1."""
    return (
        before != after
        or before.provenance != after.provenance
        or json.dumps(before.metadata, sort_keys=True) != json.dumps(after.metadata, sort_keys=True)
    )
