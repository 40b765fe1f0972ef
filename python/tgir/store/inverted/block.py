"""The words and values of one run of changed records, as flat arrays."""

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
from tgir.text.words import stem

# No field's comparable name holds a NUL.
CAPTION, ID = "\0caption", "\0id"
DISPUTED, LACKING = "\0disputed ", "\0lacking "
"""Before a field's name, these name the two columns that hold its `Disputes`, for access rules."""
# Past this share of the words, one scan of them all is quicker than reading each.
MOST_READ_SINGLY = 0.01
_ODD_MULTIPLIER = np.int64(0x5851F42D4C957F2D)


class Kind(IntEnum):
    """Of a value. A cell that may be a list is kept both whole and as its terms."""

    PLAIN, COMPOUND, TERM = range(3)


@dataclass(frozen=True)
class Postings:
    """The records that hold one term, in one spelling and one field."""

    field: str
    spelling: str | None
    """None for a number, a pair of words, or a letter of an unspaced script."""
    is_in_name: bool
    """It has a capital, and so has a word beside it."""
    runs: Sequence[Array] = dataclasses.field(compare=False)
    """Of keys, each in order. A word such as "the" is mostly just counted, so they stay apart."""

    def __len__(self) -> int:
        return sum(map(len, self.runs))

    @cached_property
    def keys(self) -> Ints:
        """Of all the runs."""
        return np.concatenate(self.runs, dtype=np.int64)

    def also_in(self, others: Iterable["Postings"]) -> Self:
        """Cut down to the records that are in any of those."""

        def shared(ours: Array) -> Array:
            is_held = np.zeros(len(ours), bool)
            for theirs in runs:
                if len(ours) and ours[0] <= theirs[-1] and theirs[0] <= ours[-1]:
                    is_held |= theirs.take(theirs.searchsorted(ours), mode="clip") == ours
            return ours[is_held]

        runs = [run for each in others for run in each.runs if len(run)]
        return dataclasses.replace(self, runs=list(map(shared, self.runs)))


def hashes(texts: Iterable[str]) -> Ints:
    """64 bits stand for a term or a value."""
    digests = (xxhash.xxh3_64_intdigest(text.encode(errors="replace")) for text in texts)
    return np.fromiter(digests, np.uint64).view(np.int64)


def word_term(spelling: str) -> int:
    """The same for all words with one stem."""
    return int(hashes([stem(spelling)])[0])


def code_term(code: str) -> int:
    """For a whole reference, as `codes_of` gives it."""
    return int(hashes([f"#{code}"])[0])


def pair_terms(words: Sequence[int] | Ints) -> Ints:
    """From the terms of words in a row, that of each with the next."""
    terms = np.asarray(words, np.int64)
    return terms[:-1] * _ODD_MULTIPLIER + terms[1:]


def letter_set(word: str) -> int:
    """A bit for each letter. One edit changes at most two."""
    return sum({1 << (ord(letter) % 31) for letter in word})


class Texts:
    """Strings in one buffer, each followed by a line break."""

    def __init__(self, letters: Array, starts: Ints) -> None:
        self._letters, self.starts = letters.data, starts

    def __getitem__(self, at: int) -> str:
        return str(self._letters[self.starts[at] : self.starts[at + 1] - 1], "utf-8")

    def holding(self, part: str) -> Ints:
        """The numbers of those that hold it."""
        pattern = re.compile(re.escape(part.encode(errors="replace")) + b".*")
        found = pattern.finditer(self._letters, int(self.starts[0]), int(self.starts[-1]))
        places = np.fromiter(map(re.Match.start, found), np.int64)
        return np.searchsorted(self.starts, places, "right") - 1


class Values(NamedTuple):
    """One field's distinct values, with the keys of each one's records in a row."""

    hashes: Ints
    kinds: Array
    numbers: Array
    first_days: Array
    last_days: Array
    """Before the first day, if it is no date."""
    notations: Array
    is_whole_date: Array
    """Its days account for all of its text."""
    lengths: Array
    counts: Ints
    keys: Array


class Block:
    """A record that changes later is found again in a later block, which overrules this one."""

    def __init__(self, content: TierArray) -> None:
        self.content = content
        self._arrays = arrays = tensors_in(content.whole().data)
        header = json.loads(arrays["header"].tobytes())
        self.fields: list[str] = header["fields"]
        self.last_change: int = header["last_change"]
        self.commit: str = header["commit"]
        """The latest one when it was read. An index that never had this commit is another one."""
        self.is_full: bool = header["is_full"]
        self.changed, self.keys = arrays["changed"], arrays["keys"]
        """The keys of all its records, and of those that had not been removed."""
        self.caption_lengths = arrays["caption_lengths"]
        self._words = Texts(arrays["word_letters"], arrays["word_starts"])
        self._field_numbers = {name: at for at, name in enumerate(self.fields)}

    def __len__(self) -> int:
        return len(self.changed)

    def postings(self, term: int) -> Iterator[Postings]:
        """Of a word's stem, a pair or a code."""
        arrays = self._arrays
        terms, starts = arrays["entry_terms"], arrays["entry_starts"]
        for at in range(terms.searchsorted(term), terms.searchsorted(term, "right")):
            field, is_in_name = divmod(int(arrays["entry_places"][at]), 2)
            word = int(arrays["entry_words"][at])
            yield Postings(
                self.fields[field],
                None if word < 0 else self._words[word],
                bool(is_in_name),
                [arrays["entry_keys"][starts[at] : starts[at + 1]]],
            )

    def words_holding(self, part: str) -> Iterator[str]:
        """Spellings."""
        letters = np.int32(letter_set(part))
        near = np.flatnonzero(self._arrays["letter_sets"] & letters == letters)
        if len(near) > MOST_READ_SINGLY * len(self._words.starts):
            near = self._words.holding(part)
        return (word for word in map(self._words.__getitem__, near.tolist()) if part in word)

    def words_near(self, word: str, edits: int) -> Iterator[str]:
        """Spellings within that optimal string alignment distance."""
        differing = np.bitwise_count(self._arrays["letter_sets"] ^ np.int32(letter_set(word)))
        near = np.flatnonzero(differing <= 2 * edits)
        lengths = self._words.starts[near + 1] - self._words.starts[near] - 1
        near = near[abs(lengths - len(word.encode())) <= edits * (1 if word.isascii() else 3)]
        others = map(self._words.__getitem__, near.tolist())
        return (other for other in others if OSA.distance(word, other, score_cutoff=edits) <= edits)

    def values(self, field: str, shown: Mask | None) -> tuple[Values, Texts] | None:
        """With only the records that are `shown`, by key. None, if it lacks the field."""
        if (number := self._field_numbers.get(field)) is None:
            return None
        arrays = self._arrays
        first, end = arrays["field_starts"][number : number + 2]
        starts, text_starts = (arrays[n][first : end + 1] for n in ("value_starts", "text_starts"))
        keys, counts = arrays["value_keys"][starts[0] : starts[-1]], np.diff(starts)
        if shown is not None and len(keys):
            is_shown = shown.take(keys)
            keys = keys[is_shown]
            counts = np.add.reduceat(is_shown, starts[:-1] - starts[0], dtype=np.int64)
        own: Mapping[str, Array] = {n: arrays[f"value_{n}"][first:end] for n in Values._fields[:7]}
        values = Values(**own, lengths=np.diff(text_starts), counts=counts, keys=keys)
        return values, Texts(arrays["text_letters"], text_starts)
