"""One block of the inverted index: the words and values of a run of changed records.

A block is a set of flat, memory-mapped arrays. For each term (a stem, a pair of stems or a
reference code) it has postings: the keys of the records that hold the term, by field and spelling.
For each metadata field it has the distinct values, and the keys of each value's records.
"""

import bisect
import dataclasses
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import xxhash
from rapidfuzz.distance import OSA

from tgir.arrays import Array, Ints, Mask
from tgir.store.tier_arrays import TierArray
from tgir.tensors import tensors_in
from tgir.text.gaps import Gap
from tgir.text.words import stem

CONTENT = "block"
"""The name of a block's one stored array, whose bytes are a safetensors file."""
PER_VALUE = "value_"
"""The prefix of each array in that file that has a place for each distinct value."""
# Captions and ids are indexed as fields. No real field's comparable name holds a NUL.
CAPTION, ID = "\0caption", "\0id"
DISPUTED, LACKING = "\0disputed ", "\0lacking "
"""Prefixes that turn a field's name into those of the hidden fields that hold its `Disputes`."""
SPAN = "\0span "
"""The prefix of each hidden field that joins a column of start dates with one of end dates."""
# Past this share of the words, one scan of them all is quicker than reading each.
MOST_READ_SINGLY = 0.01
_ODD_MULTIPLIER = np.int64(0x5851F42D4C957F2D)


class ValueKind(IntEnum):
    """What a value is.

    It is a plain cell, a whole cell that may be a list, a term of such a cell, or the span from the
    date in one cell to that in another.
    """

    PLAIN, COMPOUND, TERM, SPAN = range(4)


@dataclass(frozen=True)
class Postings:
    """The records that hold one term, in one spelling and one field."""

    field: str
    spelling: str | None
    """The word as spelt. It is None for a number, a pair, or a letter of an unspaced script."""
    is_in_name: bool
    """Whether the word and one beside it both have capitals, as in a proper name."""
    runs: Sequence[Array] = dataclasses.field(compare=False)
    """Sorted runs of record keys. They stay apart, as a word such as "the" is only counted."""
    gap: Gap = Gap.SPACE
    """For a pair, how its first word stands to its second."""

    def __len__(self) -> int:
        return sum(map(len, self.runs))

    @cached_property
    def keys(self) -> Ints:
        """The keys of all the runs, joined."""
        return np.concatenate(self.runs, dtype=np.int64)

    def also_in(self, others: Iterable["Postings"]) -> Self:
        """Return these postings, cut down to the records that any of the others also has."""
        return self._cut(others, keeps_shared=True)

    def not_in(self, others: Iterable["Postings"]) -> Self:
        """Return these postings, without the records that any of the others has."""
        return self._cut(others, keeps_shared=False)

    def _cut(self, others: Iterable["Postings"], keeps_shared: bool) -> Self:
        def kept(ours: Array) -> Array:
            is_held = np.zeros(len(ours), bool)
            for theirs in runs:
                if len(ours) and ours[0] <= theirs[-1] and theirs[0] <= ours[-1]:
                    is_held |= theirs.take(theirs.searchsorted(ours), mode="clip") == ours
            return ours[is_held if keeps_shared else ~is_held]

        runs = [run for each in others for run in each.runs if len(run)]
        return dataclasses.replace(self, runs=list(map(kept, self.runs)))


def hashes(texts: Iterable[str]) -> Ints:
    """Return a 64-bit hash of each text, by which blocks know a term or a value."""
    digests = (xxhash.xxh3_64_intdigest(text.encode(errors="replace")) for text in texts)
    return np.fromiter(digests, np.uint64).view(np.int64)


def span_field(start: str, end: str) -> str:
    """Name the hidden field that holds the spans between two fields of dates."""
    return f"{SPAN}{start}\0{end}"


def word_term(spelling: str) -> int:
    """Return a word's term, which all words with the same stem share."""
    return int(hashes([stem(spelling)])[0])


def code_term(code: str) -> int:
    """Return the term of a whole reference code, or of a run of initials."""
    return int(hashes([f"#{code}"])[0])


def pair_terms(words: Sequence[int] | Ints) -> Ints:
    """Return the term of each pair of adjacent words (bigram), given the words' own terms."""
    terms = np.asarray(words, np.int64)
    return terms[:-1] * _ODD_MULTIPLIER + terms[1:]


def letter_set(word: str) -> int:
    """Return a bit mask of a word's letters. One edit changes at most two of its bits."""
    return sum({1 << (ord(letter) % 31) for letter in word})


class Texts:
    """A list of strings in one UTF-8 buffer, each followed by a line break."""

    def __init__(self, letters: Array, starts: Ints) -> None:
        self._letters, self.starts = letters.data, starts

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, at: int) -> str:
        return str(self._letters[self.starts[at] : self.starts[at + 1] - 1], "utf-8")

    def starting(self, start: str) -> list[str]:
        """Return the strings that begin with `start`. The list must be sorted."""
        first = bisect.bisect_left(self, start)
        end = bisect.bisect_left(self, f"{start}\U0010ffff", first)
        return str(self._letters[self.starts[first] : self.starts[end]], "utf-8").split("\n")[:-1]

    def holding(self, part: str) -> Ints:
        """Return the numbers of the strings that contain `part`."""
        pattern = re.compile(re.escape(part.encode(errors="replace")) + b".*")
        found = pattern.finditer(self._letters, int(self.starts[0]), int(self.starts[-1]))
        places = np.fromiter(map(re.Match.start, found), np.int64)
        return np.searchsorted(self.starts, places, "right") - 1


class BlockValues(NamedTuple):
    """One field's values in one block. A value has a place for each source that has it."""

    field: str
    texts: Texts
    arrays: Mapping[str, Array]
    """Named arrays that have a place for each value."""
    counts: Ints
    """How many records have each value."""
    keys: Array
    """The keys of the first value's records, then those of the second, and so on."""

    def only(self, chosen: Mask) -> "BlockValues":
        """Return the same places, with records only for the chosen values."""
        if chosen.all():
            return self
        return self._replace(
            counts=self.counts * chosen, keys=self.keys[chosen.repeat(self.counts)]
        )

    def unsplit(self) -> "BlockValues":
        """Return the values of a column that holds no lists, with each cell as a plain one."""
        kinds = self.arrays["kinds"]
        plain = np.where(kinds == ValueKind.COMPOUND, np.uint8(ValueKind.PLAIN), kinds)
        return self.only(kinds != ValueKind.TERM)._replace(arrays={**self.arrays, "kinds": plain})


class Block:
    """A stored block, checked and ready to read.

    A record that changes later is found again in a later block, which overrules this one.
    """

    def __init__(self, name: str, stored: Mapping[str, TierArray]) -> None:
        self.name, self.arrays = name, stored
        self._arrays = arrays = tensors_in(stored[CONTENT].whole().data)
        header = json.loads(arrays["header"].tobytes())
        self.fields: list[str] = header["fields"]
        self.last_change: int = header["last_change"]
        self.commit: str = header["commit"]
        """The latest commit when the block was built. It is valid only where that has happened."""
        self.is_full: bool = header["is_full"]
        self.changed, self.keys = arrays["changed"], arrays["keys"]
        """The keys of all records that the block covers, and of those that were not removed."""
        self.caption_lengths = arrays["caption_lengths"]
        self._words = Texts(arrays["word_letters"], arrays["word_starts"])
        self._field_numbers = {name: at for at, name in enumerate(self.fields)}

    def __len__(self) -> int:
        return len(self.changed)

    def postings(self, term: int) -> Iterator[Postings]:
        """Yield a term's postings: one for each field and spelling in which the block has it."""
        arrays = self._arrays
        terms, starts = arrays["entry_terms"], arrays["entry_starts"]
        for at in range(terms.searchsorted(term), terms.searchsorted(term, "right")):
            place, gap = divmod(int(arrays["entry_places"][at]), len(Gap))
            field, is_in_name = divmod(place, 2)
            word = int(arrays["entry_words"][at])
            yield Postings(
                self.fields[field],
                None if word < 0 else self._words[word],
                bool(is_in_name),
                [arrays["entry_keys"][starts[at] : starts[at + 1]]],
                Gap(gap),
            )

    def caption_runs(self, terms: Ints) -> Iterator[tuple[int, Array]]:
        """Yield the keys of the captions that hold a term in one spelling, after its number."""
        arrays, field = self._arrays, self._field_numbers.get(CAPTION)
        starts, places = arrays["entry_starts"], arrays["entry_places"]
        bounds = (arrays["entry_terms"].searchsorted(terms, side) for side in ("left", "right"))
        for number, (first, end) in enumerate(zip(*(b.tolist() for b in bounds), strict=True)):
            for at, place in enumerate(places[first:end].tolist(), first):
                if place // (2 * len(Gap)) == field:
                    yield number, arrays["entry_keys"][starts[at] : starts[at + 1]]

    def words_starting(self, start: str) -> list[str]:
        """Return the block's words that begin with `start`."""
        return self._words.starting(start)

    def words_holding(self, part: str) -> Iterator[str]:
        """Yield the block's words that contain `part`."""
        letters = np.int32(letter_set(part))
        near = np.flatnonzero(self._arrays["letter_sets"] & letters == letters)
        if len(near) > MOST_READ_SINGLY * len(self._words):
            near = self._words.holding(part)
        return (word for word in map(self._words.__getitem__, near.tolist()) if part in word)

    def words_near(self, word: str, edits: int) -> Iterator[str]:
        """Yield the block's words within so many `edits` of a word, where a swap counts as one."""
        differing = np.bitwise_count(self._arrays["letter_sets"] ^ np.int32(letter_set(word)))
        near = np.flatnonzero(differing <= 2 * edits)
        lengths = self._words.starts[near + 1] - self._words.starts[near] - 1
        near = near[abs(lengths - len(word.encode())) <= edits * (1 if word.isascii() else 3)]
        others = map(self._words.__getitem__, near.tolist())
        return (other for other in others if OSA.distance(word, other, score_cutoff=edits) <= edits)

    def values(self, field: str, shown: Mask | None) -> BlockValues | None:
        """Return a field's values, counting only the records that are `shown` (a mask by key).

        The result is None if none of those records has the field.
        """
        if (number := self._field_numbers.get(field)) is None:
            return None
        arrays = self._arrays
        first, end = arrays["field_starts"][number : number + 2]
        starts, text_starts = (arrays[n][first : end + 1] for n in ("key_starts", "text_starts"))
        keys, counts = arrays["field_keys"][starts[0] : starts[-1]], np.diff(starts)
        if shown is not None and len(keys):
            is_shown = shown.take(keys)
            keys = keys[is_shown]
            counts = np.add.reduceat(is_shown, starts[:-1] - starts[0], dtype=np.int64)
        if not len(keys):
            return None
        own = {
            name.removeprefix(PER_VALUE): array[first:end]
            for name, array in arrays.items()
            if name.startswith(PER_VALUE)
        }
        texts = Texts(arrays["text_letters"], text_starts)
        return BlockValues(field, texts, own | {"lengths": np.diff(text_starts)}, counts, keys)
