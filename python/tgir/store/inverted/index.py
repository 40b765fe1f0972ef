"""The inverted index of one commit, as one reader may see it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import permutations
from typing import Self, TypeVar

import numpy as np

from tgir.arrays import Array, Floats, Ints, Mask
from tgir.store.filters import Filter
from tgir.store.inverted.block import (
    CAPTION,
    DISPUTED,
    ID,
    LACKING,
    SPAN,
    Block,
    BlockValues,
    Postings,
    span_field,
)
from tgir.store.inverted.field_index import FieldIndex
from tgir.store.inverted.field_values import FieldValues
from tgir.store.memo import Memo

T = TypeVar("T")

KEPT_FIELDS = 24
COMMON_SHARE = 0.02
BM25_K1, BM25_B = 1.2, 0.75

Columns = tuple[tuple[str, frozenset[int] | None], ...]
"""Fields by their comparable names, each with the sources in which it counts, or None for all."""


class InvertedIndex:
    """Postings and field values from all the blocks of one commit.

    It never changes, so it can be used after its transaction has ended. Every mask and array that
    describes records is indexed by record key.

    Args:
        blocks: Each block, with a mask of its records that count, or None if all do.
        visible: The records that exist and that the reader may see.
        shows: Tells whether the reader may see a field.
        whole: The unrestricted index, if this one is a narrowed view of it.
    """

    def __init__(
        self,
        blocks: Sequence[tuple[Block, Mask | None]],
        visible: Mask,
        shows: Callable[[str], bool] = lambda field: True,
        whole: "InvertedIndex | None" = None,
    ) -> None:
        self._blocks, self._shows, self.visible = blocks, shows, visible
        self._whole, self._memo, self._common_holders = whole, Memo(), Memo()
        self.count = int(np.count_nonzero(visible))
        self.field = lru_cache(KEPT_FIELDS)(self._field)
        """Look up a field by its comparable name. Gives None if no visible record shows it."""
        self.joined = lru_cache(KEPT_FIELDS)(self._joined)
        """Join `Columns` into one field of a given name. Gives None if they show no value."""

    @classmethod
    def of(cls, blocks: Sequence[Block]) -> Self:
        """Join blocks that are in the log's order, letting later ones overrule earlier ones."""
        size = 1 + max((int(block.changed.max(initial=0)) for block in blocks), default=0)
        overruled, visible = np.zeros((2, size), bool)
        counted: list[tuple[Block, Mask | None]] = []
        for block in reversed(blocks):
            live = block.keys[~overruled[block.keys]]
            visible[live] = overruled[block.changed] = True
            counted.insert(0, (block, None if len(live) == len(block.keys) else _mask(live, size)))
        return cls(counted, visible)

    def narrowed(self, visible: Mask, shows: Callable[[str], bool]) -> Self:
        """Return a view of the `visible` records' ids, captions, and the fields that it `shows`."""
        blocks = [(b, visible if live is None else visible & live) for b, live in self._blocks]
        return type(self)(blocks, visible, lambda field: self._shows(field) and shows(field), self)

    def shows(self, field: str) -> bool:
        """Tell whether the reader may see a field. Captions and ids always show."""
        return field in (CAPTION, ID) or self._shows(field)

    def wholly_passing(self, rule: Filter) -> Mask:
        """Return the records that an access rule opens.

        A record must have each of the rule's fields, and every value there must surely pass. So
        must the values of any other catalogue row that may mean its file.
        """
        passing = self.visible.copy()
        for condition in rule.conditions:
            if not (field := self.field(condition.field)):
                return np.zeros_like(passing)
            passing &= field.holders() & ~field.failing(condition, field.own_type.name)
            if disputed := self.field(DISPUTED + condition.field):
                passing &= ~disputed.failing(condition, field.own_type.name)
            if lacking := self.field(LACKING + condition.field):
                passing &= ~lacking.holders()
        return passing

    @cached_property
    def field_names(self) -> frozenset[str]:
        """The names of all the blocks' fields, even hidden ones and those of removed records."""
        return frozenset(name for block, _ in self._blocks for name in block.fields)

    @cached_property
    def fields(self) -> list[str]:
        """The sorted comparable names of the fields that some visible record shows."""
        held = (
            name
            for block, live in self._blocks
            for name in block.fields
            if not name.startswith((ID, DISPUTED, LACKING, SPAN))
            if self._shows(name) and block.values(name, live)
        )
        return sorted(set(held))

    @cached_property
    def caption_lengths(self) -> Array:
        """The number of words in each record's caption, capped at 255."""
        lengths = np.zeros(len(self.visible), np.uint8)
        for block, _ in self._blocks:
            lengths[block.keys] = block.caption_lengths
        return lengths

    @cached_property
    def length_normalisation(self) -> Floats:
        """BM25's length normalisation for each caption: 1 if it is empty, and less if longer."""
        lengths = self.caption_lengths
        mean = max(lengths.sum(where=self.visible) / max(self.count, 1), 1)
        factors = 1 / (1 + BM25_K1 * (1 - BM25_B + BM25_B * np.arange(256) / mean))
        return np.asarray(factors / factors[0], np.float32).take(lengths)

    def postings(self, term: int, field: str | None = None) -> list[Postings]:
        """Return a term's postings among the visible records, in one field or by default in all.

        There is one for each field and spelling. None is empty, and a record may be in several.
        """
        runs: dict[Postings, list[Array]] = defaultdict(list)
        for block, live in self._blocks:
            for each in block.postings(term):
                if field in (None, each.field) and self.shows(each.field):
                    runs[each] += [
                        run if live is None else run[live.take(run)] for run in each.runs
                    ]
        return list(filter(len, (replace(each, runs=own) for each, own in runs.items())))

    def caption_holders(self, terms: Ints) -> list[Array]:
        """Return, for each term, the keys of the records whose captions hold it in any spelling."""
        runs: list[list[tuple[Array, Mask | None]]] = [[] for _ in terms]
        for block, live in self._blocks:
            for number, run in block.caption_runs(terms):
                runs[number].append((run, live))
        return [self._holders(term, own) for term, own in zip(terms.tolist(), runs, strict=True)]

    def _holders(self, term: int, runs: Sequence[tuple[Array, Mask | None]]) -> Array:
        """Join a term's runs of keys, each with a mask of the records that count, or None."""
        if len(runs) == 1 and runs[0][1] is None:
            return runs[0][0]

        def keys() -> Array:
            counted = (run if live is None else run[live.take(run)] for run, live in runs)
            return np.concatenate([np.empty(0, np.int32), *counted])

        size = len(self.visible)
        if sum(len(run) for run, _ in runs) < COMMON_SHARE * size:
            return np.unique(keys())
        # A common word is slow to join, and comes up in most captions.
        return self._common_holders.get(
            "", term, lambda: np.flatnonzero(_mask(keys(), size)).astype(np.int32)
        )

    def remembered(self, question: Hashable, answer: Callable[[], T]) -> T:
        """Return what `answer` gives, which is cached under `question` with this index."""
        return self._memo.get("", question, answer)

    def words_starting(self, start: str) -> set[str]:
        """Return the indexed words that begin with `start`, in main and in native spellings.

        They may come from removed or closed records, so check each against `postings` before use.
        """
        return {word for block, _ in self._blocks for word in block.words_starting(start)}

    def words_holding(self, part: str) -> set[str]:
        """Return the indexed words that contain `part`.

        They may come from removed or closed records, so check each against `postings` before use.
        """
        return {word for block, _ in self._blocks for word in block.words_holding(part)}

    def words_near(self, word: str, edits: int) -> set[str]:
        """Return the indexed words within so many `edits` of a word.

        They may come from removed or closed records, so check each against `postings` before use.
        """
        return {near for block, _ in self._blocks for near in block.words_near(word, edits)}

    def _field(self, name: str) -> FieldIndex | None:
        if not (self.shows(name) and (pieces := self._pieces(name))):
            return None
        # A view splits lists as the whole index does, which is what `tgir index` has reported.
        whole = self._whole.field(name) if self._whole else None
        is_split = whole.values.is_split if whole else None
        return FieldIndex(FieldValues(name, pieces, len(self.visible)), is_split)

    def _joined(self, name: str, columns: Columns) -> FieldIndex | None:
        sources_of = {column: sources for column, sources in columns if self.shows(column)}
        pieces, has_lists = [], False
        for column, sources in sources_of.items():
            # Each column keeps its own judgement of whether its cells are lists.
            if field := self.field(column):
                has_lists |= field.values.is_split
                own = self._pieces(column, sources)
                pieces += own if field.values.is_split else [each.unsplit() for each in own]
        for start, end in permutations(sources_of if name == "date" else (), 2):
            if span_field(start, end) in self.field_names:
                both = (sources_of[start] or frozenset()) & (sources_of[end] or frozenset())
                pieces += self._pieces(span_field(start, end), both)
        if not (pieces := [each for each in pieces if len(each.keys)]):
            return None
        return FieldIndex(FieldValues(name, pieces, len(self.visible)), has_lists)

    def _pieces(self, name: str, sources: frozenset[int] | None = None) -> list[BlockValues]:
        """Return each block's values of a field, of some sources or by default of all."""
        found = filter(None, (block.values(name, live) for block, live in self._blocks))
        if sources is None:
            return list(found)
        return [each.only(np.isin(each.arrays["sources"], list(sources))) for each in found]


def _mask(keys: Ints, size: int) -> Mask:
    mask = np.zeros(size, bool)
    mask[keys] = True
    return mask
