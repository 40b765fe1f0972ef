"""Building one block of the inverted index from a run of logged changes.

Catalogues repeat themselves, so Python handles each distinct cell, and each distinct run of letters
between spaces, only once. Products of sparse incidence matrices (terms by cells, times cells by
records) then give the postings.
"""

import json
import re
from array import array
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from tgir.arrays import Array
from tgir.store.filters import comparable, items_of
from tgir.store.inverted.block import (
    CAPTION,
    DISPUTED,
    ID,
    LACKING,
    PER_VALUE,
    SPAN,
    ValueKind,
    hashes,
    span_field,
)
from tgir.store.inverted.field_types import FIELD_TYPES
from tgir.store.inverted.packing import as_bytes, incidence, ints, numbering, packed
from tgir.store.inverted.word_postings import word_arrays
from tgir.store.log import LogEntry
from tgir.store.rows import LETTERING
from tgir.tensors import Column, serialised
from tgir.text.headers import date_spans, is_named_for_dates
from tgir.text.lists import terms_of

# These bound the memory that building a block takes.
MOST_CHANGES, MOST_LETTERS = 250_000, 48_000_000

Cell = tuple[int, str, bool, int]
"""A field's number, a text, whether a catalogue gave the text, and the number of its source."""
_Value = tuple[int, ValueKind, int, str]
"""A field's number, the kind of value, the number of its source, and its comparable text."""


class BlockBuilder:
    """A block under construction, which takes changes in the log's order."""

    def __init__(self) -> None:
        self._fields, self._cells = numbering(str), numbering(tuple)
        self._names: dict[str, int] = {}
        self._date_names: set[str] = set()
        self._changed, self._keys, self._caption_cells = array("q"), array("q"), array("q")
        self._held, self._held_ends, self._letters = array("q"), array("q", [0]), 0
        self._caption, self._id = self._fields[CAPTION], self._fields[ID]

    def __len__(self) -> int:
        return len(self._changed)

    @property
    def is_full(self) -> bool:
        """Whether the block has reached its limit, and should be given no more changes."""
        return len(self) >= MOST_CHANGES or self._letters >= MOST_LETTERS

    def add(self, change: LogEntry) -> None:
        """Add a record's present text and values, or the fact that it was removed."""
        self._changed.append(change.key)
        if change.id is None:
            return
        cells = [(self._caption, change.caption, False), (self._id, change.id, False)]
        for name, value in change.metadata.items():
            if name not in self._names:
                self._names[name] = self._fields[comparable(name)]
                self._date_names.update([name] if is_named_for_dates(name) else [])
            is_catalogued = name not in change.uncatalogued
            cells += [(self._names[name], str(item), is_catalogued) for item in items_of(value)]
        for start, end in _spans(frozenset(self._date_names.intersection(change.metadata))):
            field = self._fields[span_field(comparable(start), comparable(end))]
            ends = zip(
                items_of(change.metadata[start]), items_of(change.metadata[end]), strict=False
            )
            cells += [(field, f"{a}..{b}", False) for a, b in ends if a and b and a != b]
        cells += [(self._fields[LETTERING], line, False) for line in change.lettering]
        for name, values in change.disputes.items():
            field = self._fields[(DISPUTED if values else LACKING) + comparable(name)]
            cells += [(field, str(value), False) for value in items_of(values or "")]
        self._keys.append(change.key)
        self._held.extend([self._cells[(*cell, change.source)] for cell in cells])
        self._caption_cells.append(self._held[self._held_ends[-1]])
        self._held_ends.append(len(self._held))
        self._letters += sum(len(text) for _, text, _ in cells)

    def content(self, last_change: int, commit: str) -> Array:
        """Return the finished block, as the bytes of a safetensors file.

        Args:
            last_change: The number of the last change that the block covers.
            commit: The token of the latest commit that was read.
        """
        keys, cells = ints(self._keys), list(self._cells)
        owners = keys.repeat(np.diff(ints(self._held_ends)))
        holders = incidence(ints(self._held), owners, (len(cells), keys.max(initial=0) + 1))
        words, lengths = word_arrays([cell[:2] for cell in cells], holders, list(self._fields))
        header = {"fields": list(self._fields), "last_change": last_change, "commit": commit}
        arrays = {
            "header": as_bytes(json.dumps(header | {"is_full": self.is_full}).encode()),
            "changed": ints(self._changed),
            "keys": keys,
            "caption_lengths": lengths[ints(self._caption_cells)].clip(max=255).astype(np.uint8),
            **words,
            **_value_arrays(cells, holders, list(self._fields)),
        }
        return as_bytes(
            b"".join(serialised({n: Column.of(values) for n, values in arrays.items()}))
        )


@lru_cache(256)
def _spans(names: frozenset[str]) -> list[tuple[str, str]]:
    return date_spans(sorted(names))


def _value_arrays(
    cells: Sequence[Cell], holders: sparse.csr_array, fields: Sequence[str]
) -> dict[str, Array]:
    """Return the arrays of each field's distinct values, as each type reads them, and of keys."""

    def values_in(field: int, text: str, is_catalogued: bool, source: int) -> Iterator[_Value]:
        if (name := fields[field]) != CAPTION:
            terms = terms_of(name, text) if is_catalogued else []
            whole = ValueKind.SPAN if name.startswith(SPAN) else ValueKind.PLAIN
            yield field, ValueKind.COMPOUND if terms else whole, source, comparable(text)
            yield from ((field, ValueKind.TERM, source, comparable(term)) for term in terms)

    found = [(value, at) for at, cell in enumerate(cells) for value in values_in(*cell)]
    numbers = {value: at for at, value in enumerate(sorted({value for value, _ in found}))}
    value_at, cell_at = ints(numbers[v] for v, _ in found), ints(at for _, at in found)
    postings = incidence(value_at, cell_at, (len(numbers), len(cells))) @ holders
    postings.sort_indices()
    texts = [text for *_, text in numbers]
    # An id is a name, which no type reads unless it is a plain number.
    has_digits = [
        text.isdecimal() if fields[field] == ID else bool(re.search(r"\d", text))
        for field, *_, text in numbers
    ]
    per_value = {
        "hashes": hashes(texts),
        "kinds": np.array([kind for _, kind, *_ in numbers], np.uint8),
        "sources": ints(source for *_, source, _ in numbers).astype(np.int32),
        "has_digits": np.array(has_digits, np.uint8),
    }
    for field_type in FIELD_TYPES:
        per_value |= field_type.read(texts, has_digits)
    letters, starts = packed(texts)
    return {
        **{PER_VALUE + name: values for name, values in per_value.items()},
        "field_starts": ints(f for f, *_ in numbers).searchsorted(np.arange(len(fields) + 1)),
        "key_starts": postings.indptr.astype(np.int64),
        "field_keys": postings.indices.astype(np.int32),
        "text_letters": letters,
        "text_starts": starts,
    }
