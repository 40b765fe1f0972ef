"""Matching a query's cells with those of the few pictures that may hold it."""

import numpy as np

from tgir import ops
from tgir.arrays import Array, Floats, Ints, Pixels
from tgir.describe.columns import ASPECT, CELLS, THUMBNAIL
from tgir.recipe import CellSettings
from tgir.search.placement import Placement, place
from tgir.search.sightings import sighting
from tgir.search.sought import TURNS, Sought
from tgir.store import Snapshot

# What a lead over the median is worth. It orders the many hits of a thing that is often pictured.
MIDDLING_SHARE = 1 / 8
# Enough to put the picture that a query was cut from before those that only resemble it.
LEAST_AGREEMENT, SIGHTING_WEIGHT = 0.8, 30


def match(query: Pixels, pictures: Pixels) -> tuple[Floats, Array]:
    """For (S, S, B) and (N, S, S, B) cells, the best matches' cosines and numbers, (N, S, S)."""
    width = query.shape[-1]
    flat = pictures.reshape(len(pictures), query.size // width, width)
    distances, nearest = ops.match_cells(query.reshape(-1, width), flat)
    cosines = 1 - distances.astype(np.float32) / (4 * width)
    return cosines.reshape(pictures.shape[:3]), nearest.reshape(pictures.shape[:3])


def merits(cosines: Floats, rivals: int) -> Floats:
    """By how much each picture matches the query's cells better than the rest do, from (N, cells).

    Sky and grass match everywhere, so count for nothing.
    """
    ranked = np.sort(cosines, axis=0)
    rival, middling = ranked[-min(rivals + 1, len(ranked))], ranked[(len(ranked) - 1) // 2]
    leads: Floats = (cosines - rival).clip(min=0) + MIDDLING_SHARE * (cosines - middling).clip(
        min=0
    )
    return np.asarray(leads.mean(1))


def match_turns(queries: Pixels, pictures: Pixels) -> tuple[Ints, Floats, Array]:
    """Each picture's best turn, with its cosines and matches.

    The cosines, (N, cells), are turned back, so that all pictures' compare cell for cell.
    """
    found = [match(query, pictures) for query in queries]
    cosines = np.stack(
        [np.rot90(c, -turn.quarters, (1, 2)) for (c, _), turn in zip(found, TURNS, strict=False)]
    ).reshape(len(queries), len(pictures), -1)
    turns, rows = cosines.mean(2).argmax(0), np.arange(len(pictures))
    return turns, cosines[turns, rows], np.stack([nearest for _, nearest in found])[turns, rows]


class ShortList:
    def __init__(
        self,
        snapshot: Snapshot,
        sought: Sought,
        positions: Ints,
        likeness: Floats,
        settings: CellSettings,
    ) -> None:
        self.positions = positions
        self._turns, cosines, self._nearest = match_turns(
            sought.column(CELLS), snapshot.read(CELLS, positions)
        )
        self.merits = settings.weight * merits(cosines, settings.rivals)
        self._stretches = sought.column(ASPECT)[:, 0] / snapshot.read(ASPECT, positions)
        self._sighted: dict[int, Placement] = {}
        leaders = np.argsort(-(likeness + self.merits), kind="stable")[: settings.sightings]
        for row in () if sought.is_stored else leaders.tolist():
            (thumbnail,) = snapshot.read(THUMBNAIL, positions[row : row + 1])
            self._look_for(sought.column(THUMBNAIL), row, thumbnail)

    def placement(self, position: int) -> Placement | None:
        if not len(rows := np.flatnonzero(self.positions == position)):
            return None
        row = int(rows[0])
        stretch = float(self._stretches[row, self._turns[row]])
        return self._sighted.get(row) or place(self._nearest[row], stretch)

    def _look_for(self, queries: Pixels, row: int, thumbnail: Pixels) -> None:
        for turn in dict.fromkeys((int(self._turns[row]), 0)):
            seen = sighting(queries[turn], thumbnail, float(self._stretches[row, turn]))
            if seen and seen.agreement > LEAST_AGREEMENT:
                self.merits[row] += SIGHTING_WEIGHT * (seen.agreement - LEAST_AGREEMENT)
                self._sighted[row] = Placement(seen.box, support=1)
                return
