"""One commit's pictures, ready to rank."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from tgir.arrays import Array, Floats, Ints, Mask
from tgir.recipe import Recipe
from tgir.search.fit.transform import DescriptorTransform
from tgir.search.gallery.derivations import DESCRIPTORS
from tgir.search.gallery.knn import top_k
from tgir.search.gallery.tiers import Slots
from tgir.store import Snapshot

T = TypeVar("T")


@dataclass(frozen=True)
class VectorIndex:
    """All the tiers' vector tables of one name, searched as one and addressed by position."""

    slots: Slots
    name: str
    is_for_graph: bool = False
    """Whether an approximate search reads only the nearest lists, to build a graph quickly."""

    def __len__(self) -> int:
        return len(self.slots.of_position)

    def rows(self, positions: Ints) -> Floats:
        """Return the vectors at these positions, as float32 shaped (positions, dimensions)."""
        return self.slots.gather(self.name, positions).astype(np.float32)

    def nearest(self, queries: Floats, k: int, allowed: Mask | None = None) -> tuple[Ints, Floats]:
        """Find the `k` nearest pictures to each query, which in a large tier is approximate.

        Args:
            queries: Unit vectors, shaped (queries, dimensions).
            k: How many to find.
            allowed: A mask, by position, of the pictures that may be found. None allows all.

        Returns:
            Positions and exact cosines, best first, each shaped (queries, up to k). A place that
            could not be filled has position -1.
        """
        slots, places, cosines = self.slots, [], []
        for at, tier in enumerate(slots.tiers):
            passing = slots.passing(at, allowed)
            rows, scores = tier.table(self.name).nearest(queries, k, passing, self.is_for_graph)
            places.append(slots.positions[slots.starts[at] + rows])
            cosines.append(scores)
        positions, best = top_k(np.hstack(places), np.hstack(cosines), k)
        return np.where(best > -np.inf, positions, -1), best

    def cosines(self, query: Floats, positions: Ints) -> Floats:
        """Return the exact cosine of one query vector with the picture at each position."""
        cosines = np.empty(len(positions), np.float32)
        for tier, here, rows in self.slots.by_tier(positions):
            cosines[here] = tier.table(self.name).products(query[None], rows)[0]
        return cosines


class Gallery:
    """The pictures of one commit, with all that is derived from them. It is never empty.

    Args:
        recipe: The recipe to rank by.
        snapshot: The pictures' stored columns. A picture's row in it is its position.
        blanks: The positions of the pictures that show nothing.
        derive: Brings the tiers up to this commit. It is called when they are first needed.
    """

    def __init__(
        self, recipe: Recipe, snapshot: Snapshot, blanks: Ints, derive: Callable[[], Slots]
    ) -> None:
        self.recipe, self.snapshot, self._derive = recipe, snapshot, derive
        self.blanks = blanks
        self._remembered: dict[str, Any] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self.snapshot)

    @property
    def slots(self) -> Slots:
        """The tiers, and where each picture lies in them. Its first use may have to derive them."""
        return self.once("slots", self._derive)

    @property
    def transform(self) -> DescriptorTransform:
        """The transform from columns to descriptors, as it was fitted for these tiers."""
        return DescriptorTransform(self.recipe, self.slots.tiers[0].parameters)

    def vectors(self, name: str) -> VectorIndex:
        """Return the derived `VectorTable` of this name, ready to search."""
        return VectorIndex(self.slots, name)

    def descriptors(self, positions: Ints) -> Floats:
        """Return stored pictures' whitened descriptors, from their table if there is one."""
        if DESCRIPTORS.name in self.slots.tiers[0].arrays:
            return self.vectors(DESCRIPTORS.name).rows(positions)
        return self.transform.apply(self.transform.stored(self.snapshot, positions))

    def scan(self, name: str, score: Callable[[Array], Array]) -> Array:
        """Score every row of a derived table, and return the scores by position.

        `score` is given one tier's whole table at a time, and returns a number for each row.
        """
        return self.slots.by_position(
            [score(each.arrays[name].whole()) for each in self.slots.tiers]
        )

    def once(self, name: str, make: Callable[[], T]) -> T:
        """Return what `make` gives, calling it only once for all queries on this gallery."""
        with self._lock:
            if name not in self._remembered:
                self._remembered[name] = make()
            return cast("T", self._remembered[name])
