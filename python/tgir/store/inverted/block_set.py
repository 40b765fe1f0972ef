"""Bringing the blocks up to a commit, at a cost that follows the change."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

import numpy as np

from tgir.store.derived import EXTENDING, Derived, TierWriter
from tgir.store.inverted.block import Block
from tgir.store.inverted.building import BlockBuilder
from tgir.store.inverted.index import InvertedIndex
from tgir.store.log import ChangeLog
from tgir.store.tier_arrays import DamagedTierError

VERSION = "inverted-3"
CONTENT = "block"
CHANGES_PER_READ = 2000
# Fewer changes are quicker to read again than to save. A search merges only small blocks.
FEWEST_SAVED, MOST_MERGED_IN_A_SEARCH = 32, 4096
MOST_OVERRULED = 0.25

Opening = Callable[[], AbstractContextManager[ChangeLog]]


class BlockSet:
    """An index shares one with its restricted views. Older blocks are larger, as in an LSM tree."""

    def __init__(self, derived: Derived) -> None:
        self._derived, self._files = derived, derived.inverted_files(VERSION)
        self._lock = threading.Lock()
        self._held: Sequence[Block] = ()
        self._stamps: dict[str, object] = {}
        self._latest: tuple[str, InvertedIndex] | None = None

    def at(self, log: ChangeLog, patiently: bool) -> InvertedIndex | None:
        """That of this transaction's commit. Unless `patiently`, it is None if that takes long.

        It takes no lock: a writer may be waiting for this transaction, and others for the writer.
        """
        if any(self._files.stamps(name) not in ({}, then) for name, then in self._stamps.items()):
            self._held, self._stamps, self._latest = (), {}, None  # to be checked again
        if (latest := self._latest) and latest[0] == log.version:
            return latest[1]
        blocks = _of_this_index(self._held, log)
        if not patiently and log.count_after(_last(blocks), FEWEST_SAVED) >= FEWEST_SAVED:
            return None
        rest = _built(lambda: nullcontext(log), _last(blocks), TierWriter())
        self._latest = log.version, (found := InvertedIndex.of([*blocks, *rest]))
        return found

    def catch_up(self, opening: Opening, thoroughly: bool = False) -> None:
        """Saves blocks for the latest changes, in short reads. `thoroughly` merges large ones."""
        with self._lock:
            erasure = self._derived.last_erasure()
            blocks = self._furthest(opening, self._listed(), () if thoroughly else self._held)
            if _first_to_build(opening, blocks, thoroughly) is not None:
                blocks = self._files.write(EXTENDING, partial(self._extend, opening, thoroughly))
            if erasure != self._derived.last_erasure():  # it may have saved erased words
                self._derived.delete([self._files.folder])
            names = [block.content.tier for block in blocks]
            self._stamps = {n: self._stamps.get(n) or self._files.stamps(n) for n in names}
            if list(blocks) != list(self._held):
                self._held, self._latest = blocks, None

    def _extend(self, opening: Opening, thoroughly: bool, writer: TierWriter) -> Sequence[Block]:
        """No list on disk may name a block that only this process has."""
        blocks = self._furthest(opening, self._listed(), () if writer.keeps else self._held)
        if (start := _first_to_build(opening, blocks, thoroughly)) is not None:
            blocks = [*blocks[:start], *_built(opening, _last(blocks[:start]), writer)]
            writer.publish({block.content.tier: {CONTENT: block.content} for block in blocks})
        return blocks

    def _furthest(self, opening: Opening, *choices: Sequence[Block]) -> Sequence[Block]:
        with opening() as log:
            return max((_of_this_index(blocks, log) for blocks in choices), key=_last)

    def _listed(self) -> list[Block]:
        """Up to the first that is damaged."""
        known, blocks = {block.content.tier: block for block in self._held}, []
        with suppress(DamagedTierError):
            for name, arrays in self._files.listed().items():
                blocks.append(known.get(name) or Block(self._files.mapped(name, arrays)[CONTENT]))
        return blocks


def _last(blocks: Sequence[Block]) -> int:
    return blocks[-1].last_change if blocks else 0


def _of_this_index(blocks: Sequence[Block], log: ChangeLog) -> Sequence[Block]:
    """None, after the database has been replaced, as by a backup."""
    return blocks if blocks and log.has_had(blocks[-1].commit) else ()


def _first_to_build(opening: Opening, blocks: Sequence[Block], thoroughly: bool) -> int | None:
    """The blocks from this one on are made afresh, with the new changes. None leaves all."""
    with opening() as log:
        size = log.count_after(_last(blocks))
        ends = [0, *(block.last_change for block in blocks)] if thoroughly else []
        live = -np.diff([log.count_after(end) for end in ends])
    if size < FEWEST_SAVED and not thoroughly:
        return None
    start, is_behind = len(blocks), size >= FEWEST_SAVED
    most = np.inf if thoroughly else MOST_MERGED_IN_A_SEARCH
    for at in reversed(range(len(blocks))):
        if blocks[at].is_full or size + len(blocks[at]) > most:
            break
        if len(blocks[at]) <= 2 * size:
            start = at
        size += len(blocks[at])
    stale = (at for at, count in enumerate(live) if count < (1 - MOST_OVERRULED) * len(blocks[at]))
    start = min(start, next(stale, start))
    return start if is_behind or start < len(blocks) else None


def _built(opening: Opening, after: int, writer: TierWriter) -> Iterator[Block]:
    """A record that changes between two reads moves past `end`, so none comes twice."""
    builder, commit = BlockBuilder(), ""

    def block() -> Block:
        (draft := writer.draft()).write_whole(**{CONTENT: builder.content(after, commit)})
        return Block(draft.arrays[CONTENT])

    with opening() as log:
        end = log.last_change
    while after < end:
        with opening() as log:
            changes, commit = log.changes(after, end, CHANGES_PER_READ), log.commit
        for change in changes:
            if builder.is_full:
                yield block()
                builder = BlockBuilder()
            builder.add(change)
            after = change.number
        after = after if changes else end
    if len(builder):
        yield block()
