"""The blocks of one commit, as one reader may see them."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from tgir.arrays import Array, Floats, Ints, Mask
from tgir.store.filters import Filter
from tgir.store.inverted.block import CAPTION, DISPUTED, ID, LACKING, Block, Postings
from tgir.store.inverted.column import Column

KEPT_COLUMNS = 24
BM25_K1, BM25_B = 1.2, 0.75


class InvertedIndex:
    """It never changes, so it can be used after its transaction. Its masks are by record key."""

    def __init__(
        self,
        blocks: Sequence[tuple[Block, Mask | None]],
        visible: Mask,
        shows: Callable[[str], bool] = lambda field: True,
        whole: "InvertedIndex | None" = None,
    ) -> None:
        """Each block comes with its records that count, or None if all do."""
        self._blocks, self._shows, self.visible = blocks, shows, visible
        self._whole = whole
        self.count = int(np.count_nonzero(visible))
        self.column = lru_cache(KEPT_COLUMNS)(self._column)
        """A field by its comparable name. None, if no record that is visible shows it."""

    @classmethod
    def of(cls, blocks: Sequence[Block]) -> Self:
        """In the log's order."""
        size = 1 + max((int(block.changed.max(initial=0)) for block in blocks), default=0)
        overruled, visible = np.zeros((2, size), bool)
        counted: list[tuple[Block, Mask | None]] = []
        for block in reversed(blocks):
            live = block.keys[~overruled[block.keys]]
            visible[live] = overruled[block.changed] = True
            counted.insert(0, (block, None if len(live) == len(block.keys) else _mask(live, size)))
        return cls(counted, visible)

    def narrowed(self, visible: Mask, shows: Callable[[str], bool]) -> Self:
        """To these records, and to their ids, captions and the fields that it `shows`."""
        blocks = [(b, visible if live is None else visible & live) for b, live in self._blocks]
        return type(self)(blocks, visible, lambda field: self._shows(field) and shows(field), self)

    def wholly_passing(self, rule: Filter) -> Mask:
        """Return the records that an access rule opens.

        A record must have each of the rule's fields, and every value there must surely pass. So
        must the values of any other catalogue row that may mean its file.
        """
        passing = self.visible.copy()
        for condition in rule.conditions:
            if not (column := self.column(condition.field)):
                return np.zeros_like(passing)
            passing &= column.holders() & ~column.failing(condition, column.is_date)
            if disputed := self.column(DISPUTED + condition.field):
                passing &= ~disputed.failing(condition, column.is_date)
            if lacking := self.column(LACKING + condition.field):
                passing &= ~lacking.holders()
        return passing

    @cached_property
    def fields(self) -> list[str]:
        """The comparable names of those that some visible record shows, in order."""
        held = (
            name
            for block, live in self._blocks
            for name in block.fields
            if not name.startswith((DISPUTED, LACKING))
            if self._shows(name) and (found := block.values(name, live)) and len(found[0].keys)
        )
        return sorted(set(held))

    @cached_property
    def caption_lengths(self) -> Array:
        """In words, up to 255."""
        lengths = np.zeros(len(self.visible), np.uint8)
        for block, _ in self._blocks:
            lengths[block.keys] = block.caption_lengths
        return lengths

    @cached_property
    def brevity(self) -> Floats:
        """BM25's factor for the length of each caption, up to 1."""
        lengths = self.caption_lengths
        mean = max(lengths.sum(where=self.visible) / max(self.count, 1), 1)
        factors = 1 / (1 + BM25_K1 * (1 - BM25_B + BM25_B * np.arange(256) / mean))
        return np.asarray(factors / factors[0], np.float32).take(lengths)

    def postings(self, term: int, field: str | None = None) -> list[Postings]:
        """In that field, or in all. None is empty, and a record may be in several."""
        runs: dict[Postings, list[Array]] = defaultdict(list)
        for block, live in self._blocks:
            for each in block.postings(term):
                if field in (None, each.field) and (
                    each.field in (CAPTION, ID) or self._shows(each.field)
                ):
                    runs[each] += [
                        run if live is None else run[live.take(run)] for run in each.runs
                    ]
        return list(filter(len, (replace(each, runs=own) for each, own in runs.items())))

    def caption_holders(self, term: int) -> Postings:
        """The captions that hold it in any form, each once."""
        found = self.postings(term, CAPTION)
        if len(found) == 1:
            return found[0]
        keys = np.concatenate([np.empty(0, np.int64), *(each.keys for each in found)])
        is_few = 50 * len(keys) < len(self.visible)
        keys = np.unique(keys) if is_few else np.flatnonzero(_mask(keys, len(self.visible)))
        return Postings(CAPTION, None, False, [keys])

    def words_holding(self, part: str) -> set[str]:
        """Spellings that some record has had. Only `postings` tells whether a reader may know."""
        return {word for block, _ in self._blocks for word in block.words_holding(part)}

    def words_near(self, word: str, edits: int) -> set[str]:
        """The same, within so many edits."""
        return {near for block, _ in self._blocks for near in block.words_near(word, edits)}

    def _column(self, name: str) -> Column | None:
        found = (block.values(name, live) for block, live in self._blocks if self._shows(name))
        pieces = [piece for piece in found if piece and len(piece[0].keys)]
        if not pieces:
            return None
        column = Column(name, pieces, len(self.visible))
        if self._whole and (whole := self._whole.column(name)):
            column.is_split = whole.is_split  # as `tgir index` has said
        return column


def _mask(keys: Ints, size: int) -> Mask:
    mask = np.zeros(size, bool)
    mask[keys] = True
    return mask
