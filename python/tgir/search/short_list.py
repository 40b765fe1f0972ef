"""Matching a query's cells with those of the few pictures that may hold it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Pixels
from tgir.search.placement import Placement, place
from tgir.search.sought import TURNS

# What a lead over the median is worth. It orders the many hits of a thing that is often pictured.
MIDDLING_SHARE = 1 / 8


def match(query: Pixels, pictures: Pixels) -> tuple[Floats, Array]:
    """For (S, S, B) and (N, S, S, B) cells, the best matches' cosines and numbers, (N, S, S)."""
    width = query.shape[-1]
    flat = pictures.reshape(len(pictures), query.size // width, width)
    distances, nearest = ops.match_cells(query.reshape(-1, width), flat)
    cosines = 1 - distances.astype(np.float32) / (4 * width)
    return cosines.reshape(pictures.shape[:3]), nearest.reshape(pictures.shape[:3])


@dataclass(frozen=True)
class ShortList:
    positions: Ints
    """In rising order."""
    cosines: Floats
    """(N, cells), with the cells of the query as it was given."""
    nearest: Array
    """(N, S, S), with the cells of its best turn."""
    turns: Ints

    @classmethod
    def of(cls, positions: Ints, pictures: Pixels, queries: Pixels) -> Self:
        """`queries` has the cells of each turn. Each picture is matched with the one that fits."""
        found = [match(query, pictures) for query in queries]
        cosines = np.stack(
            [np.rot90(c, -t.quarters, (1, 2)) for (c, _), t in zip(found, TURNS, strict=False)]
        ).reshape(len(queries), len(positions), -1)
        turns, rows = cosines.mean(2).argmax(0), np.arange(len(positions))
        nearest = np.stack([nearest for _, nearest in found])
        return cls(positions, cosines[turns, rows], nearest[turns, rows], turns)

    def merits(self, rivals: int) -> Floats:
        """By how much each picture matches the query's cells better than the rest of the list.

        Sky and grass match everywhere, so count for nothing.
        """
        ranked = np.sort(self.cosines, axis=0)
        rival, middling = ranked[-min(rivals + 1, len(ranked))], ranked[(len(ranked) - 1) // 2]
        leads = (self.cosines - rival).clip(min=0)
        merits: Floats = (leads + MIDDLING_SHARE * (self.cosines - middling).clip(min=0)).mean(1)
        return merits

    def placement(self, position: int, query_aspect: float, aspect: float) -> Placement | None:
        if not len(rows := np.flatnonzero(self.positions == position)):
            return None
        is_sideways = TURNS[self.turns[rows[0]]].quarters % 2
        turned_aspect = 1 / query_aspect if is_sideways else query_aspect
        return place(self.nearest[rows[0]], turned_aspect / aspect)
