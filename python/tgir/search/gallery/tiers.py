"""Tiers, which hold what is derived from some rows and never change, and where a row is in them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import scipy

from tgir.arrays import Array, Ints, Mask
from tgir.search.fit.transform import Parameters, unpack_parameters
from tgir.search.gallery.knn import Table
from tgir.store import Snapshot, TierArray

# With these, a tier knows a stored row. The first tier also has the fitted parameters.
KEYS, ORIGINS, PARAMETERS = "keys", "origins", "parameters"
# These have a row for each link of the k-NN graph that the tier's pictures brought.
SOURCES, TARGETS, WEIGHTS = "sources", "targets", "weights"
CODES = ".faiss"
"""After a table's name, its product codes."""


class Tier:
    """Named arrays, most of them with a row for each of its pictures."""

    def __init__(self, name: str, arrays: Mapping[str, TierArray]) -> None:
        self.name, self.arrays = name, arrays
        self._tables: dict[str, Table] = {}

    def __len__(self) -> int:
        return len(self.arrays[KEYS])

    def table(self, name: str) -> Table:
        """The array, ready for k-NN search."""
        return self._tables.setdefault(
            name, Table(self.arrays[name], self.arrays.get(name + CODES))
        )

    @cached_property
    def parameters(self) -> Parameters:
        """Only the first tier has them."""
        return unpack_parameters(self.arrays[PARAMETERS].whole().tobytes())

    @cached_property
    def links(self) -> "scipy.sparse.csr_array":
        """Between slots."""
        sources, targets, weights = (self.arrays[n].whole() for n in (SOURCES, TARGETS, WEIGHTS))
        side = int(max(sources.max(initial=0), targets.max(initial=0))) + 1
        links = scipy.sparse.csr_array((weights, (sources, targets)), (side, side))
        links.indptr = links.indptr.astype(np.int64)  # once, and not for each query
        return links

    @cached_property
    def degrees(self) -> Array:
        """The weight of each slot's links."""
        return np.bincount(self.arrays[SOURCES].whole(), self.arrays[WEIGHTS].whole())


class Slots:
    """The tiers' rows, end to end, are slots. That of a removed or replaced row is dead.

    A position is a row's number in a snapshot.
    """

    def __init__(self, snapshot: Snapshot, tiers: Sequence[Tier]) -> None:
        self.tiers = tiers
        self.starts: Ints = np.cumsum([0, *map(len, tiers)])
        self.of_position = np.full(len(snapshot), -1)
        self.positions = np.full(self.starts[-1], -1)
        self._live: list[Mask | None] = []
        for start, tier in zip(self.starts, tiers, strict=False):
            keys, origins = tier.arrays[KEYS].whole(), tier.arrays[ORIGINS].whole()
            found = np.searchsorted(snapshot.keys, keys).clip(max=len(snapshot) - 1)
            is_live = (snapshot.keys[found] == keys) & (snapshot.origins[found] == origins)
            rows = np.flatnonzero(is_live)
            self.of_position[found[rows]], self.positions[start + rows] = start + rows, found[rows]
            self._live.append(None if is_live.all() else is_live)
        self.missing: Ints = np.flatnonzero(self.of_position < 0)
        """The positions that no tier holds."""

    @property
    def drift(self) -> float:
        """The rows added and removed since the parameters were fitted, over those fitted."""
        if not self.tiers:
            return np.inf
        fitted = len(self.tiers[0])
        added = len(self.of_position) - np.count_nonzero(self.positions[:fitted] >= 0)
        return float(added + np.count_nonzero(self.positions < 0)) / fitted

    def passing(self, tier: int, allowed: Mask | None) -> Mask | None:
        """Which of a tier's rows are live and allowed. None means all."""
        live = self._live[tier]
        if allowed is None:
            return live
        passing: Mask = allowed[self.positions[self.starts[tier] : self.starts[tier + 1]]]
        return passing if live is None else passing & live

    def by_tier(self, positions: Ints) -> Iterator[tuple[Tier, Mask, Ints]]:
        """Each tier, which of `positions` it holds, and in which of its rows."""
        slots = self.of_position[positions]
        for tier, start, end in zip(self.tiers, self.starts, self.starts[1:], strict=False):
            if (here := (slots >= start) & (slots < end)).any():
                yield tier, here, slots[here] - start

    def gather(self, name: str, positions: Ints) -> Array:
        """These positions' rows of an array that every tier has."""
        dtype, shape, _ = self.tiers[0].arrays[name].seal
        rows = np.empty((len(positions), *shape[1:]), dtype)
        for tier, here, own in self.by_tier(positions):
            rows[here] = tier.arrays[name].checked_at(own)[own]
        return rows
