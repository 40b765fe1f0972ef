"""Region search's first stage: one short signature for each part of each picture."""

import faiss
import numpy as np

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
    def __init__(self, signatures: Pixels) -> None:
        _, self._per_picture, width = signatures.shape
        self._index = faiss.IndexBinaryFlat(8 * width)
        self._index.add(signatures.reshape(-1, width))

    def nearest(self, cells: Pixels, k: int, allowed: Mask) -> Ints:
        """Up to `k` allowed pictures, with the windows that are most like any of these queries."""
        options = None
        if not allowed.all():
            bits = np.packbits(allowed.repeat(self._per_picture), bitorder="little")
            options = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bits))
        enough = min(k * self._per_picture, self._index.ntotal)
        distances, found = self._index.search(whole_signatures(cells), enough, params=options)
        in_order = found.ravel()[np.argsort(distances, axis=None, kind="stable")]
        pictures: Ints = in_order[in_order >= 0] // self._per_picture
        return pictures[np.sort(np.unique(pictures, return_index=True)[1])[:k]]
