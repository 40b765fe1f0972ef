"""Deciding how the inverted index's blocks follow the log of changed records.

Each block covers a run of the log, and is stored as one tier of a `TierStack`. New changes get a
new block. Blocks are merged by reading their run of the log again, which also drops the records
that have been changed or removed since.
"""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import pairwise

from tgir.store.derived import EXTENDING, Derived, TierWriter
from tgir.store.inverted.block import CONTENT, Block
from tgir.store.inverted.building import BlockBuilder
from tgir.store.inverted.field_types import FIELD_TYPES
from tgir.store.inverted.index import InvertedIndex
from tgir.store.log import ChangeLog
from tgir.store.tier_stack import TierStack, count_to_merge

# Raise the number when words or values are read differently, so that saved blocks are rebuilt.
VERSION = " ".join(["inverted-6", *(field_type.name for field_type in FIELD_TYPES)])
CHANGES_PER_READ = 2000
# Fewer changes than this are quicker to read again than to save.
FEWEST_SAVED = 32
MOST_MERGED_IN_A_SEARCH = 4096
# A tidy rebuilds a block once later ones overrule more than this share of it.
MOST_OVERRULED = 0.25

OpenLog = Callable[[], AbstractContextManager[ChangeLog]]
"""Starts a short read transaction, and gives its log."""


class BlockSet:
    """The blocks of one index, which its restricted views share."""

    def __init__(self, derived: Derived) -> None:
        self._derived = derived
        self._stack = TierStack(derived.inverted_files(VERSION), Block)
        self._lock = threading.Lock()
        self._latest: tuple[str, Sequence[Block], InvertedIndex] | None = None

    def at(self, log: ChangeLog, patiently: bool) -> InvertedIndex | None:
        """Return the inverted index of the log's commit, reading the last changes into memory.

        If the blocks are far behind and `patiently` is false, the result is None, and the caller
        should end its transaction and call `catch_up`. This method takes no lock, because a writer
        may be waiting for the transaction, and other threads for the writer.
        """
        if self._stack.is_touched():
            self._stack = TierStack(self._stack.files, Block)
        held = self._stack.held
        if (latest := self._latest) and latest[:2] == (log.version, held):
            return latest[2]
        blocks = _of_this_database(held, log)
        if not patiently and log.count_after(_last_change(blocks), FEWEST_SAVED) >= FEWEST_SAVED:
            return None
        unsaved = _build(lambda: nullcontext(log), _last_change(blocks), TierWriter())
        inverted = InvertedIndex.of([*blocks, *unsaved])
        self._latest = log.version, held, inverted
        return inverted

    def catch_up(self, open_log: OpenLog, thoroughly: bool = False) -> None:
        """Save blocks for the latest changes, in reads so short that they hold up no writer.

        A search merges only small blocks. With `thoroughly`, large and outdated ones are merged
        too, and any that this process could not save before are built again.
        """

        def extend(blocks: Sequence[Block], writer: TierWriter) -> list[Block] | None:
            if (kept := _blocks_to_keep(open_log, blocks, thoroughly)) is None:
                return None
            return [*kept, *_build(open_log, _last_change(kept), writer)]

        with self._lock, self._derived.undone_by_erasure():
            stack = self._stack
            blocks = stack.load_published() if thoroughly else stack.load()
            if _blocks_to_keep(open_log, blocks, thoroughly) is not None:
                stack.update(EXTENDING, extend)


def _last_change(blocks: Sequence[Block]) -> int:
    return blocks[-1].last_change if blocks else 0


def _of_this_database(blocks: Sequence[Block], log: ChangeLog) -> Sequence[Block]:
    """Return the blocks, or none if the database has been replaced since, as by a backup."""
    return blocks if blocks and log.has_had(blocks[-1].commit) else []


def _blocks_to_keep(
    open_log: OpenLog, blocks: Sequence[Block], thoroughly: bool
) -> Sequence[Block] | None:
    """Return the first blocks, after which all is to be built afresh, or None if nothing is."""
    with open_log() as log:
        blocks = _of_this_database(blocks, log)
        new = log.count_after(_last_change(blocks))
        if new < FEWEST_SAVED and not thoroughly:
            return None
        # The log holds only a record's latest change, so these counts tell what is still live.
        later = [
            log.count_after(_last_change(blocks[:at])) for at in range(len(blocks)) if thoroughly
        ]
    room = (math.inf if thoroughly else MOST_MERGED_IN_A_SEARCH) - new
    mergeable: list[int] = []
    for block in reversed(blocks):
        if block.is_full or sum(mergeable) + len(block) > room:
            break
        mergeable.insert(0, len(block))
    keep = len(blocks) - count_to_merge(mergeable, new)
    for at, (from_start, from_end) in enumerate(pairwise([*later, new])):
        if from_start - from_end < (1 - MOST_OVERRULED) * len(blocks[at]):
            keep = min(keep, at)
    return blocks[:keep] if new >= FEWEST_SAVED or keep < len(blocks) else None


def _build(open_log: OpenLog, after: int, writer: TierWriter) -> Iterator[Block]:
    """Yield new blocks for all changes that follow the one numbered `after`."""
    builder, commit = BlockBuilder(), ""

    def finish_block() -> Block:
        draft = writer.draft()
        draft.write_whole(**{CONTENT: builder.content(after, commit)})
        return Block(draft.name, draft.arrays)

    # A record that changes between two reads moves past this end, so none is read twice.
    with open_log() as log:
        end = log.last_change
    while after < end:
        with open_log() as log:
            changes, commit = log.changes(after, end, CHANGES_PER_READ), log.commit
        for change in changes:
            if builder.is_full:
                yield finish_block()
                builder = BlockBuilder()
            builder.add(change)
            after = change.number
        if not changes:
            after = end
    if len(builder):
        yield finish_block()
