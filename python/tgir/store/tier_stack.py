"""The one way in which derived data is loaded, merged and published.

The gallery's tables and the inverted index are both log-structured, like an LSM tree: a stack of
immutable tiers, the oldest and largest first. A change adds a small tier on top, and small tiers
merge. A `TierStack` keeps one process's mapped tiers in step with the list on disk. Its owner
decides only what a tier holds, and when a new one is needed.
"""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Generic, Protocol, TypeVar

from tgir.store.derived import TierFiles, TierWriter
from tgir.store.tier_arrays import DamagedTierError, TierArray


class Stacked(Protocol):
    """Anything that is stored as one tier: the name of its folder, and its arrays."""

    name: str
    arrays: Mapping[str, TierArray]


T = TypeVar("T", bound=Stacked)


class TierStack(Generic[T]):
    """The tiers of one folder, as this process has mapped or made them. Threads may share it.

    Args:
        files: The folder in which the tiers are published.
        wrap: Makes the owner's object from a tier's name and arrays.
        damaged: The names of tiers that have failed a checksum, and so are never loaded.
    """

    def __init__(
        self,
        files: TierFiles,
        wrap: Callable[[str, Mapping[str, TierArray]], T],
        damaged: frozenset[str] = frozenset(),
    ) -> None:
        self.files, self._wrap, self._damaged = files, wrap, damaged
        self.held: Sequence[T] = []
        """The tiers that were last loaded or made. Reading this takes no lock."""
        self._listed: list[str] = []
        self._stamps: dict[str, object] = {}
        self._lock = threading.RLock()

    def is_touched(self) -> bool:
        """Tell whether a held file has been written to, so that its checks no longer count.

        The owner then starts a new stack. A file that was only deleted stays mapped and sound.
        """
        return any(self.files.stamps(name) not in ({}, then) for name, then in self._stamps.items())

    def load(self) -> Sequence[T]:
        """Return the newest tiers, mapping those that other processes have published.

        While the list on disk is unchanged, the result includes any tiers that this process could
        not save. A damaged tier is left out with all later ones, since they build on it.
        """
        with self._lock:
            listed = self.files.listed()
            if list(listed) != self._listed:
                known, tiers = {tier.name: tier for tier in self.held}, []
                with suppress(DamagedTierError):
                    for name in takewhile(lambda name: name not in self._damaged, listed):
                        if name not in known:
                            known[name] = self._wrap(name, self.files.mapped(name, listed[name]))
                        tiers.append(known[name])
                self._hold(tiers, list(listed))
            return self.held

    def load_published(self) -> Sequence[T]:
        """Return the newest tiers, less any that only this process has."""
        with self._lock:
            return list(takewhile(lambda tier: tier.name in self._listed, self.load()))

    def update(
        self, kind: str, revise: Callable[[Sequence[T], TierWriter], Sequence[T] | None]
    ) -> Sequence[T]:
        """Replace the tiers by what `revise` makes of them, and publish those if the disk allows.

        Args:
            kind: FITTING or EXTENDING. Processes take turns at work of one kind.
            revise: Takes the newest tiers and a writer for drafts, and returns the whole new stack.
                It returns None if another process has done the work meanwhile. It is called again
                with another writer if the disk fails.

        Returns:
            The tiers that `revise` made, or else those that it was given.
        """

        def work(writer: TierWriter) -> Sequence[T]:
            # A list on disk must never name a tier that only this process has.
            before = self.load_published() if writer.keeps else self.load()
            if (tiers := revise(before, writer)) is None:
                return before
            is_published = writer.publish({tier.name: tier.arrays for tier in tiers})
            with self._lock:
                self._hold(tiers, [tier.name for tier in tiers] if is_published else self._listed)
            return tiers

        return self.files.write(kind, work)

    def _hold(self, tiers: Sequence[T], listed: list[str]) -> None:
        self.held, self._listed = tiers, listed
        self._stamps = {
            tier.name: self._stamps.get(tier.name) or self.files.stamps(tier.name) for tier in tiers
        }


def count_to_merge(sizes: Sequence[int], new_size: int) -> int:
    """Return how many of the last tiers should be merged with a new one.

    Afterwards each tier is over twice the size of all later ones together. So the number of tiers,
    and the number of times that a row is copied, grow only as the logarithm of the rows.

    Args:
        sizes: The rows in each tier that may be merged, oldest first.
        new_size: The rows in the new tier.
    """
    for at, size in enumerate(sizes):
        if size <= 2 * (sum(sizes[at + 1 :]) + new_size):
            return len(sizes) - at
    return 0
