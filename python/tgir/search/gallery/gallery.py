"""One commit's pictures, ready to rank."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from tgir.arrays import Array, Floats, Ints, Mask
from tgir.recipe import Recipe
from tgir.search.fit.transform import DescriptorTransform
from tgir.search.gallery.knn import top_k
from tgir.search.gallery.tiers import Slots
from tgir.store import Snapshot

T = TypeVar("T")


@dataclass(frozen=True)
class VectorIndex:
    """The tiers' tables of one name, searched as one. Its vectors are addressed by position."""

    slots: Slots
    name: str
    is_for_graph: bool = False
    """An approximate search then reads only the nearest lists, or a graph would be quadratic."""

    def __len__(self) -> int:
        return len(self.slots.of_position)

    @property
    def is_exact(self) -> bool:
        """Whether no tier has codes."""
        return all(tier.table(self.name).is_exact for tier in self.slots.tiers)

    def rows(self, positions: Ints) -> Floats:
        """The vectors."""
        return self.slots.gather(self.name, positions).astype(np.float32)

    def nearest(self, queries: Floats, k: int, allowed: Mask | None = None) -> tuple[Ints, Floats]:
        """(Q, up to k) allowed positions and their cosines, best first. An empty place is -1."""
        slots, places, cosines = self.slots, [], []
        for at, tier in enumerate(slots.tiers):
            passing = slots.passing(at, allowed)
            rows, scores = tier.table(self.name).nearest(queries, k, passing, self.is_for_graph)
            places.append(slots.positions[slots.starts[at] + rows])
            cosines.append(scores)
        positions, best = top_k(np.hstack(places), np.hstack(cosines), k)
        return np.where(best > -np.inf, positions, -1), best

    def cosines(self, query: Floats, positions: Ints) -> Floats:
        """Always exact."""
        cosines = np.empty(len(positions), np.float32)
        for tier, here, rows in self.slots.by_tier(positions):
            cosines[here] = tier.table(self.name).products(query[None], rows)[0]
        return cosines


class Gallery:
    """It is not empty. `derive` brings the tiers up to this commit, when they are first needed."""

    def __init__(
        self, recipe: Recipe, snapshot: Snapshot, blanks: Ints, derive: Callable[[], Slots]
    ) -> None:
        self.recipe, self.snapshot, self._derive = recipe, snapshot, derive
        self.blanks = blanks
        """The positions of pictures that show nothing."""
        self._remembered: dict[str, Any] = {}
        self._lock = threading.RLock()

    def __len__(self) -> int:
        return len(self.snapshot)

    @property
    def slots(self) -> Slots:
        """Where each picture lies among the tiers."""
        return self.once("slots", self._derive)

    @property
    def transform(self) -> DescriptorTransform:
        """As it was fitted for these tiers."""
        return DescriptorTransform(self.recipe, self.slots.tiers[0].parameters)

    def vectors(self, name: str) -> VectorIndex:
        """A derived table of unit vectors."""
        return VectorIndex(self.slots, name)

    def scan(self, name: str, score: Callable[[Array], Array]) -> Array:
        """For each position, what `score` gives for its row of a derived table."""
        scores = [score(tier.arrays[name].whole()) for tier in self.slots.tiers]
        return np.concatenate(scores).take(self.slots.of_position)

    def once(self, name: str, make: Callable[[], T]) -> T:
        """For what all queries on this commit share."""
        with self._lock:
            if name not in self._remembered:
                self._remembered[name] = make()
            return cast("T", self._remembered[name])
