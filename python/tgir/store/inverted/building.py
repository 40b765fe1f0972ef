"""Building one block of the inverted index from a run of logged changes.

Catalogues repeat themselves, so Python handles each distinct cell, and each distinct run of letters
between spaces, only once. Products of sparse incidence matrices (terms by cells, times cells by
records) then give the postings.
"""

import itertools
import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import TypeVar

import numpy as np
from scipy import sparse

from tgir.arrays import Array, Ints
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
    letter_set,
    pair_terms,
    span_field,
)
from tgir.store.inverted.field_types import FIELD_TYPES
from tgir.store.log import LogEntry
from tgir.store.rows import LETTERING
from tgir.tensors import Column, serialised
from tgir.text.headers import date_spans, is_named_for_dates
from tgir.text.lists import terms_of
from tgir.text.words import codes_of, has_digit, is_unspaced, spellings, stem, words_of

# These bound the memory that building a block takes.
MOST_CHANGES, MOST_LETTERS = 250_000, 48_000_000

T = TypeVar("T")
Cell = tuple[int, str, bool, int]
"""A field's number, a text, whether a catalogue gave the text, and the number of its source."""
_Value = tuple[int, ValueKind, int, str]
"""A field's number, the kind of value, the number of its source, and its comparable text."""


def _numbering(kind: type[T]) -> dict[T, int]:
    """Return a dictionary that gives each new key the next number, from zero."""
    return defaultdict(itertools.count().__next__)


class BlockBuilder:
    """A block under construction, which takes changes in the log's order."""

    def __init__(self) -> None:
        self._fields, self._cells = _numbering(str), _numbering(tuple)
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
        keys, cells = _ints(self._keys), list(self._cells)
        owners = keys.repeat(np.diff(_ints(self._held_ends)))
        holders = _incidence(_ints(self._held), owners, (len(cells), keys.max(initial=0) + 1))
        words, lengths = _word_arrays(cells, holders, list(self._fields))
        header = {"fields": list(self._fields), "last_change": last_change, "commit": commit}
        arrays = {
            "header": _bytes(json.dumps(header | {"is_full": self.is_full}).encode()),
            "changed": _ints(self._changed),
            "keys": keys,
            "caption_lengths": lengths[_ints(self._caption_cells)].clip(max=255).astype(np.uint8),
            **words,
            **_value_arrays(cells, holders, list(self._fields)),
        }
        return _bytes(b"".join(serialised({n: Column.of(values) for n, values in arrays.items()})))


@lru_cache(256)
def _spans(names: frozenset[str]) -> list[tuple[str, str]]:
    return date_spans(sorted(names))


def _word_arrays(
    cells: Sequence[Cell], holders: sparse.csr_array, fields: Sequence[str]
) -> tuple[dict[str, Array], Ints]:
    """Return the arrays of postings for words, pairs and codes, and each cell's number of words.

    `holders` is the incidence matrix of cells by record keys.
    """
    # A chunk is what stands between spaces.
    chunk_numbers, stream, sizes = _numbering(str), array("q"), array("q")
    for field, text, *_ in cells:
        chunks = [] if fields[field].startswith((DISPUTED, LACKING, SPAN)) else text.split()
        # An id is also found without its suffix or folder. The NUL marks these as codes only.
        if fields[field] == ID:
            bare = text.rpartition(".")[0] or text
            chunks += [f"\0{name}" for name in {bare, bare.rpartition("/")[2]} - {text}]
        stream.extend(map(chunk_numbers.__getitem__, chunks))
        sizes.append(len(chunks))
    chunks, chunk_at = list(chunk_numbers), _ints(stream)
    cell_at = np.arange(len(cells)).repeat(sizes)

    # A chunk's words stand in a row, and so form pairs. Its other spellings and codes form none.
    tokens = _numbering(str)
    in_a_row, beside = _Ragged(), _Ragged()
    for chunk in chunks:
        forms = [] if chunk[0] == "\0" else list(map(spellings, words_of(chunk)))
        in_a_row.add([tokens[own[0]] for own in forms])
        others = [other for own in forms for other in own[1:]]
        codes = [f"#{code}" for code in codes_of(chunk)] if has_digit(chunk) else []
        beside.add([tokens[each] for each in (*others, *codes)])

    # Two capitalised chunks with no punctuation between them are taken for a proper name.
    capitals = [chunk.lstrip("\"'([")[:1].isupper() for chunk in chunks]
    has_capital = np.array(capitals, bool)[chunk_at]
    runs_on = np.array([chunk[-1].isalnum() for chunk in chunks], bool)[chunk_at]
    joins = has_capital[:-1] & runs_on[:-1] & has_capital[1:] & (cell_at[:-1] == cell_at[1:])
    in_name = np.zeros(len(chunk_at), bool)
    in_name[:-1] = joins
    in_name[1:] |= joins
    # A place packs a field's number with that flag.
    places = 2 * np.array([field for field, *_ in cells], np.int64)[cell_at] + in_name

    token_terms = hashes(token if token[0] == "#" else stem(token) for token in tokens)
    row_tokens, row_at = in_a_row.of(chunk_at)
    other_tokens, other_at = beside.of(chunk_at)
    is_pair = cell_at[row_at[:-1]] == cell_at[row_at[1:]]
    pairs, pair_numbers = np.unique(
        pair_terms(token_terms[row_tokens])[is_pair], return_inverse=True
    )
    pair_places = np.minimum(places[row_at[:-1]], places[row_at[1:]])[is_pair]

    # An entry is a token or pair in one place. Entries are sorted by term, for binary search.
    terms = np.append(token_terms, pairs)
    order, kinds_of_place = np.argsort(terms), places.max(initial=0) + 1
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order))
    found = np.concatenate([row_tokens, other_tokens, len(tokens) + pair_numbers])
    found_places = np.concatenate([places[row_at], places[other_at], pair_places])
    found_cells = cell_at[np.concatenate([row_at, other_at, row_at[1:][is_pair]])]
    entries, entry_at = np.unique(ranks[found] * kinds_of_place + found_places, return_inverse=True)
    postings = _incidence(entry_at, found_cells, (len(entries), len(cells))) @ holders
    postings.sort_indices()

    is_word = [not (t[0] == "#" or has_digit(t) or is_unspaced(t)) for t in tokens]
    words, word_of = list(itertools.compress(tokens, is_word)), np.full(len(terms), -1, np.int32)
    word_of[np.flatnonzero(is_word)] = np.arange(len(words))
    letters, starts = _packed(words)
    arrays = {
        "entry_terms": terms[order[entries // kinds_of_place]],
        "entry_words": word_of[order[entries // kinds_of_place]],
        "entry_places": (entries % kinds_of_place).astype(np.int32),
        "entry_starts": postings.indptr.astype(np.int32),
        "entry_keys": postings.indices.astype(np.int32),
        "word_letters": letters,
        "word_starts": starts,
        "letter_sets": np.fromiter(map(letter_set, words), np.int32),
    }
    return arrays, np.bincount(cell_at[row_at], minlength=len(cells))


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
    value_at, cell_at = _ints(numbers[v] for v, _ in found), _ints(at for _, at in found)
    postings = _incidence(value_at, cell_at, (len(numbers), len(cells))) @ holders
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
        "sources": _ints(source for *_, source, _ in numbers).astype(np.int32),
        "has_digits": np.array(has_digits, np.uint8),
    }
    for field_type in FIELD_TYPES:
        per_value |= field_type.read(texts, has_digits)
    letters, starts = _packed(texts)
    return {
        **{PER_VALUE + name: values for name, values in per_value.items()},
        "field_starts": _ints(f for f, *_ in numbers).searchsorted(np.arange(len(fields) + 1)),
        "key_starts": postings.indptr.astype(np.int64),
        "field_keys": postings.indices.astype(np.int32),
        "text_letters": letters,
        "text_starts": starts,
    }


class _Ragged:
    """A ragged array: a growing list of lists of integers."""

    def __init__(self) -> None:
        self._items, self._ends = array("q"), array("q", [0])

    def add(self, items: list[int]) -> None:
        self._items.extend(items)
        self._ends.append(len(self._items))

    def of(self, lists: Ints) -> tuple[Ints, Ints]:
        """Return the items of the lists with these numbers, end to end, and each item's owner.

        An owner is a place in `lists`.
        """
        ends = _ints(self._ends)
        sizes = np.diff(ends)[lists]
        owners = np.arange(len(lists)).repeat(sizes)
        shifts = ends[lists + 1] - np.cumsum(sizes)
        return _ints(self._items)[np.arange(len(owners)) + shifts[owners]], owners


def _incidence(rows: Ints, columns: Ints, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), bool), (rows, columns)), shape)


def _packed(texts: Sequence[str]) -> tuple[Array, Ints]:
    """Return the buffer and offsets of a `Texts`. No text may hold a line break."""
    letters = _bytes("".join(f"{text}\n" for text in texts).encode(errors="replace"))
    return letters, np.append(0, np.flatnonzero(letters == ord("\n")) + 1)


def _ints(numbers: Iterable[int]) -> Ints:
    return np.array(numbers if isinstance(numbers, array) else list(numbers), np.int64)


def _bytes(content: bytes) -> Array:
    return np.frombuffer(content, np.uint8)
