"""Tiers of derived arrays, and the map between their rows and a commit's pictures.

A tier never changes, so it goes on holding the rows of pictures that were removed or replaced.
`Slots` matches its rows with a snapshot's, and masks those that are dead.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
import scipy

from tgir.arrays import Array, Ints, Mask
from tgir.search.fit.transform import Parameters, unpack_parameters
from tgir.search.gallery.knn import Table
from tgir.store import Snapshot, TierArray
from tgir.store.snapshot import matching_rows

# A key and an origin identify a stored row. The first tier also has the fitted parameters.
KEYS, ORIGINS, PARAMETERS = "keys", "origins", "parameters"
# These have a row for each link of the k-NN graph that the tier's pictures brought.
SOURCES, TARGETS, WEIGHTS = "sources", "targets", "weights"


class Tier:
    """The derived arrays of some pictures, by name. Most have a row for each picture."""

    def __init__(self, name: str, arrays: Mapping[str, TierArray]) -> None:
        self.name, self.arrays = name, arrays
        self._tables: dict[str, Table] = {}

    def __len__(self) -> int:
        return len(self.arrays[KEYS])

    def table(self, name: str) -> Table:
        """Return the array of this name, wrapped for k-NN search."""
        if name not in self._tables:
            self._tables.setdefault(name, Table(self.arrays, name))
        return self._tables[name]

    @cached_property
    def rows(self) -> Array:
        """The numbers of its rows, as int32."""
        return np.arange(len(self), dtype=np.int32)

    @cached_property
    def parameters(self) -> Parameters:
        """The fitted parameters, which only the first tier has."""
        return unpack_parameters(self.arrays[PARAMETERS].whole().tobytes())

    @cached_property
    def links(self) -> "scipy.sparse.csr_array":
        """The graph's weighted links that this tier added, as a square matrix over slots."""
        sources, targets, weights = (self.arrays[n].whole() for n in (SOURCES, TARGETS, WEIGHTS))
        side = int(max(sources.max(initial=0), targets.max(initial=0))) + 1
        links = scipy.sparse.csr_array((weights, (sources, targets)), (side, side))
        links.indptr = links.indptr.astype(np.int64)  # Otherwise each query would convert it.
        return links

    @cached_property
    def degrees(self) -> Array:
        """The total weight of this tier's links from each slot."""
        return np.bincount(self.arrays[SOURCES].whole(), self.arrays[WEIGHTS].whole())


class Slots:
    """The map between a snapshot's positions and the rows of a stack of tiers.

    A position is a row's number in the snapshot. A slot is a row's number in all the tiers, laid
    end to end. The slot of a picture that was removed or replaced is dead.

    Attributes:
        tiers: The tiers, oldest first.
        starts: Each tier's first slot, and then the number of slots.
        of_position: Each position's slot, or -1 if no tier holds it.
        positions: Each slot's position, or -1 if it is dead.
        missing: The positions that no tier holds.
    """

    def __init__(self, snapshot: Snapshot, tiers: Sequence[Tier]) -> None:
        self.tiers = tiers
        self.starts: Ints = np.cumsum([0, *map(len, tiers)])
        self.of_position = np.full(len(snapshot), -1)
        self.positions = np.full(self.starts[-1], -1)
        self._live: list[Mask | None] = []
        for start, tier in zip(self.starts, tiers, strict=False):
            keys, origins = tier.arrays[KEYS].whole(), tier.arrays[ORIGINS].whole()
            found = matching_rows(snapshot.keys, snapshot.origins, keys, origins)
            rows = np.flatnonzero(is_live := found >= 0)
            self.of_position[found[rows]], self.positions[start + rows] = start + rows, found[rows]
            self._live.append(None if is_live.all() else is_live)
        self.missing: Ints = np.flatnonzero(self.of_position < 0)

    @property
    def drift(self) -> float:
        """The rows added and removed since the last fit, as a share of the rows that it used."""
        if not self.tiers:
            return np.inf
        fitted = len(self.tiers[0])
        added = len(self.of_position) - np.count_nonzero(self.positions[:fitted] >= 0)
        return float(added + np.count_nonzero(self.positions < 0)) / fitted

    @cached_property
    def _are_positions(self) -> bool:
        """Whether each slot is its own position, as it is until a picture is removed."""
        return np.array_equal(self.of_position, np.arange(len(self.positions)))

    def by_position(self, by_tier: Sequence[Array]) -> Array:
        """Join each tier's values, whose last axis has its rows, and order them by position."""
        joined = by_tier[0] if len(by_tier) == 1 else np.concatenate(by_tier, axis=-1)
        return joined if self._are_positions else joined.take(self.of_position, axis=-1)

    def passing(self, tier: int, allowed: Mask | None) -> Mask | None:
        """Return a mask of a tier's rows that are live and allowed, or None if all of them are.

        `tier` is a place in `tiers`, and `allowed` is a mask by position, or None to allow all.
        """
        live = self._live[tier]
        if allowed is None:
            return live
        own = slice(self.starts[tier], self.starts[tier + 1])
        passing: Mask = allowed[own] if self._are_positions else allowed.take(self.positions[own])
        return passing if live is None else passing & live

    def by_tier(self, positions: Ints) -> Iterator[tuple[Tier, Mask | slice, Ints]]:
        """Yield each tier that holds any of the positions, which of them, and its own rows."""
        slots = self.of_position[positions]
        if len(self.tiers) == 1:
            yield self.tiers[0], slice(None), slots
            return
        for tier, start, end in zip(self.tiers, self.starts, self.starts[1:], strict=False):
            if (here := (slots >= start) & (slots < end)).any():
                yield tier, here, slots[here] - start

    def gather(self, name: str, positions: Ints) -> Array:
        """Return these positions' rows of the derived table of this name, from whichever tiers."""
        if len(self.tiers) == 1:
            return self.tiers[0].arrays[name].at(self.of_position[positions])
        dtype, shape, _ = self.tiers[0].arrays[name].seal
        rows = np.empty((len(positions), *shape[1:]), dtype)
        for tier, here, own in self.by_tier(positions):
            rows[here] = tier.arrays[name].at(own)
        return rows
