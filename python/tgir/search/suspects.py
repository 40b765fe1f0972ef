"""The few pairs of pictures that may be copies, found without comparing all pairs."""

from collections.abc import Callable

import faiss
import numpy as np
from scipy import fft

from tgir.arrays import Ints, Pixels
from tgir.describe.columns import CELLS, THUMBNAIL
from tgir.search.gallery import Gallery
from tgir.search.windows import whole_signatures

NEIGHBOURS = 4
LINKS, SEARCH_BREADTH = 16, 128
FREQUENCIES = 16


def suspects(gallery: Gallery, positions: Ints) -> Ints:
    """(pairs, 2) of these positions, the lower first. At most 3 * NEIGHBOURS a picture."""
    snapshot = gallery.snapshot

    def signed(sign: Callable[[Ints], Pixels]) -> Pixels:
        return np.concatenate([sign(rows) for rows in snapshot.blocks(positions)])

    looks = signed(lambda rows: np.packbits(gallery.descriptors().rows(rows) > 0, axis=1))
    spectra = signed(lambda rows: _spectra(snapshot.read(THUMBNAIL, rows)))
    wholes = signed(lambda rows: whole_signatures(snapshot.read(CELLS, rows)))
    pairs = [
        _near(looks, looks[:, None]),  # reprints and rescans
        _near(spectra, spectra[:, None]),  # turned and inverted ones
        _near(wholes, gallery.window_signatures()[positions]),  # small crops
    ]
    return np.unique(np.sort(positions[np.concatenate(pairs)], axis=1), axis=0)


def _spectra(thumbnails: Pixels) -> Pixels:
    """Bits that no turn, mirroring or inversion changes: is a wave stronger than the next one?"""
    waves = abs(fft.dctn(thumbnails.astype(np.float32), axes=(1, 2)))
    waves = waves[:, :FREQUENCIES, :FREQUENCIES]
    waves = waves + waves.transpose(0, 2, 1)
    rising = np.arange(1, FREQUENCIES + 1, dtype=np.float32)
    waves *= np.hypot(rising, rising[:, None])
    waves[:, 0, 0] = 0
    return np.packbits((waves[:, 1:] > waves[:, :-1]).reshape(len(waves), -1), axis=1)


def _near(queries: Pixels, signatures: Pixels) -> Ints:
    """Each picture with the others that own the nearest of the (N, some, B) `signatures`."""
    count, each, width = signatures.shape
    graph = faiss.IndexBinaryHNSW(8 * width, LINKS)
    graph.hnsw.efSearch = SEARCH_BREADTH
    graph.add(signatures.reshape(-1, width))
    _, found = graph.search(queries, min((NEIGHBOURS + 1) * each, count * each))
    pairs = [
        (own, other)
        for own, row in enumerate(found // each)
        for other in [at for at in dict.fromkeys(row.tolist()) if 0 <= at != own][:NEIGHBOURS]
    ]
    return np.array(pairs, np.int64).reshape(-1, 2)
