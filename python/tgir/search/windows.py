"""Region search's first stage: one short signature for each part of each picture."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from tgir import ops
from tgir.arrays import Array, Ints, Mask, Pixels

WINDOWS_ACROSS = 5
WINDOW_SIDE = 0.25
"""As a share of the picture's."""


def whole_signatures(cells: Pixels) -> Pixels:
    """(N, S, S, B) cells to (N, B): each bit as most of a picture's cells have it."""
    return _majorities(cells, np.ones((1, cells.shape[1]), np.float32))[:, 0]


def window_signatures(cells: Pixels) -> Pixels:
    """(N, S, S, B) cells to (N, windows, B)."""
    side = cells.shape[1]
    length = max(1, round(WINDOW_SIDE * side))
    starts = np.unique(np.linspace(0, side - length, WINDOWS_ACROSS).round())
    offsets = np.arange(side) - starts[:, None]
    return _majorities(cells, ((offsets >= 0) & (offsets < length)).astype(np.float32))


def _majorities(cells: Pixels, spans: Array) -> Pixels:
    windows = np.kron(spans, spans)
    half = windows.sum(1, keepdims=True) / 2
    rows = cells.reshape(len(cells), -1, cells.shape[-1])
    return np.stack([np.packbits(windows @ np.unpackbits(r, axis=1) > half, axis=1) for r in rows])


class Windows:
    def __init__(self, signatures: Sequence[Pixels], rows: Ints) -> None:
        """`rows` has each position's row, among the arrays of `signatures` end to end."""
        self._signatures, self._rows = signatures, rows

    def nearest(self, cells: Pixels, k: int, allowed: Mask) -> Ints:
        """Up to `k` allowed pictures, with the windows that are most like any of these queries."""
        queries, positions = whole_signatures(cells), np.flatnonzero(allowed)
        found = np.concatenate([ops.match_cells(queries, part)[0] for part in self._signatures])
        distances = reduce(np.minimum, found.T)[self._rows[positions]]
        ranks = distances.astype(np.int64) * len(allowed) + positions
        nearest: Ints = np.sort(np.partition(ranks, k)[:k] if k < len(ranks) else ranks)
        return nearest % len(allowed)
