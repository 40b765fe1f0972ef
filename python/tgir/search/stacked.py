"""The tiers' tables, searched as one."""

from collections.abc import Sequence

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.search.slots import Slots
from tgir.search.table import Table, leading
from tgir.search.vectors import Searchable


class StackedVectors(Searchable):
    def __init__(self, tables: Sequence[Table], slots: Slots, linking: bool = False) -> None:
        self._tables, self._slots, self._linking = tables, slots, linking
        self.is_exact = all(table.is_exact for table in tables)

    def for_linking(self) -> "StackedVectors":
        return StackedVectors(self._tables, self._slots, linking=True)

    def __len__(self) -> int:
        return len(self._slots.of_position)

    def rows(self, positions: Ints) -> Floats:
        return self._slots.gather([t.halves for t in self._tables], positions).astype(np.float32)

    def nearest_many(
        self, queries: Floats, k: int, allowed: Mask | None = None
    ) -> tuple[Ints, Floats]:
        slots, places, cosines = self._slots, [], []
        for tier, table in enumerate(self._tables):
            rows, scores = table.nearest(queries, k, slots.passing(tier, allowed), self._linking)
            places.append(slots.positions[slots.starts[tier] + rows])
            cosines.append(scores)
        positions, best = leading(np.hstack(places), np.hstack(cosines), k)
        return np.where(best > -np.inf, positions, -1), best

    def cosines(self, query: Floats, positions: Ints) -> Floats:
        cosines = np.empty(len(positions), np.float32)
        for tier, here, rows in self._slots.by_tier(positions):
            cosines[here] = self._tables[tier].products(query[None], rows)[0]
        return cosines
