"""Where each live row of a commit lies among the tiers."""

from collections.abc import Iterator, Sequence

import numpy as np

from tgir.arrays import Array, Ints, Mask
from tgir.store import Snapshot, TierArray


class Slots:
    """The tiers' rows, end to end, are slots. That of a removed or replaced row is dead."""

    def __init__(self, snapshot: Snapshot, tiers: Sequence[tuple[Ints, Ints]]) -> None:
        """Each tier is given as its rows' keys and origins."""
        self.starts: Ints = np.cumsum([0, *(len(keys) for keys, _ in tiers)])
        self.of_position = np.full(len(snapshot), -1)
        self.positions = np.full(self.starts[-1], -1)
        self._live: list[Mask | None] = []
        for start, (keys, origins) in zip(self.starts, tiers, strict=False):
            found = np.searchsorted(snapshot.keys, keys).clip(max=len(snapshot) - 1)
            is_live = (snapshot.keys[found] == keys) & (snapshot.origins[found] == origins)
            rows = np.flatnonzero(is_live)
            self.of_position[found[rows]], self.positions[start + rows] = start + rows, found[rows]
            self._live.append(None if is_live.all() else is_live)

    def missing(self) -> Ints:
        """The positions that no tier holds."""
        return np.flatnonzero(self.of_position < 0)

    def dead(self) -> Ints:
        return np.flatnonzero(self.positions < 0)

    def passing(self, tier: int, allowed: Mask | None) -> Mask | None:
        """Which of a tier's rows are live and allowed. None means all."""
        live = self._live[tier]
        if allowed is None:
            return live
        passing: Mask = allowed[self.positions[self.starts[tier] : self.starts[tier + 1]]]
        return passing if live is None else passing & live

    def by_tier(self, positions: Ints) -> Iterator[tuple[int, Mask, Ints]]:
        """Each tier's number, which of `positions` it holds, and in which of its rows."""
        slots = self.of_position[positions]
        for tier, (start, end) in enumerate(zip(self.starts, self.starts[1:], strict=False)):
            if (here := (slots >= start) & (slots < end)).any():
                yield tier, here, slots[here] - start

    def gather(self, arrays: Sequence[TierArray], positions: Ints) -> Array:
        """From an array for each tier, these positions' rows."""
        dtype, shape, _ = arrays[0].seal
        rows = np.empty((len(positions), *shape[1:]), dtype)
        for tier, here, own in self.by_tier(positions):
            rows[here] = arrays[tier].checked_at(own)[own]
        return rows
