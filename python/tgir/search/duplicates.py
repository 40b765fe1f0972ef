"""Groups of pictures that come from one exposure."""

from collections.abc import Callable
from dataclasses import dataclass

import faiss
import numpy as np
from scipy import fft
from scipy.cluster.hierarchy import DisjointSet

from tgir.arrays import Ints, Pixels, unit_length
from tgir.describe.columns import ASPECT, LOCAL_DESCRIPTORS, THUMBNAIL
from tgir.io.boxes import WHOLE, Box, area
from tgir.progress import Progress, ProgressCallback
from tgir.search.gallery import Gallery
from tgir.search.gallery.derivations import DESCRIPTORS
from tgir.search.geometry import Alignment, aligned, detail, hough_vote, match, orientations
from tgir.search.rerank.regions import SIGNATURES, whole_signatures

NEIGHBOURS = 4
LINKS, SEARCH_BREADTH = 16, 128
FREQUENCIES = 16
LEAST_AGREEMENT = 0.9
"""Lower, and many views that were taken from one spot would pass."""
LARGEST_CROP = 0.75
"""By area. Two scans of one print are seldom framed alike."""
# Below these, a pair is not worth aligning.
LEAST_OUTLINE, LEAST_LOCAL_COSINE, LEAST_SUPPORT = 0.35, 0.35, 0.45


@dataclass(frozen=True)
class Link:
    """Two positions that come from one exposure."""

    copy: int
    source: int
    agreement: float
    box: Box | None
    """Of a crop, in its source's normalised coordinates."""


def linked_groups(
    gallery: Gallery, positions: Ints, progress: ProgressCallback
) -> list[list[Link]]:
    """Among these pictures alone. Each group's links join its pictures as a tree."""
    pairs, read = candidate_pairs(gallery, positions), gallery.snapshot.read
    aspects = read(ASPECT)[:, 0].tolist()
    groups, links = DisjointSet(range(len(aspects))), []
    for done, pair in enumerate(pairs, 1):
        first, second = pair.tolist()
        if not groups.connected(first, second):
            thumbnails = read(THUMBNAIL, pair)
            link = _as_wholes(first, second, thumbnails) or _as_crop(
                first,
                second,
                thumbnails,
                read(LOCAL_DESCRIPTORS, pair),
                aspects[second] / aspects[first],
            )
            if link:
                groups.merge(first, second)
                links.append(link)
        progress(Progress("Comparing", done, len(pairs), "pairs"))
    by_group: dict[int, list[Link]] = {}
    for link in links:
        by_group.setdefault(groups[link.copy], []).append(link)
    return list(by_group.values())


def _as_wholes(first: int, second: int, thumbnails: Pixels) -> Link | None:
    source, copy = thumbnails
    ours, theirs = detail(copy, scale=3), unit_length(detail(source, scale=3).ravel())
    outlines = abs(unit_length(np.reshape(orientations(ours), (8, -1))) @ theirs)
    if outlines.max() < LEAST_OUTLINE:
        return None
    found = _same_exposure(orientations(copy)[outlines.argmax()], source, WHOLE)
    return (
        Link(second, first, found.agreement, None)
        if found and area(found.box) > LARGEST_CROP
        else None
    )


def _as_crop(
    first: int, second: int, thumbnails: Pixels, local: Pixels, stretch: float
) -> Link | None:
    """`stretch` is the second's aspect ratio over the first's. Either may be the crop."""
    for part, whole in ((1, 0), (0, 1)):
        cosines, nearest = match(local[part], local[whole][None])
        if cosines.mean() < LEAST_LOCAL_COSINE:
            continue
        vote = hough_vote(nearest[0], stretch if part else 1 / stretch)
        if vote.support < LEAST_SUPPORT:
            continue
        ours = thumbnails[part][:, ::-1] if vote.mirrored else thumbnails[part]
        if found := _same_exposure(ours, thumbnails[whole], vote.box):
            copy, source = (second, first) if part else (first, second)
            return Link(
                copy,
                source,
                found.agreement,
                found.box if area(found.box) <= LARGEST_CROP else None,
            )
    return None


def _same_exposure(part: Pixels, whole: Pixels, box: Box) -> Alignment | None:
    found = aligned(part, whole, box)
    if found and found.agreement >= LEAST_AGREEMENT:
        return found if area(found.box) < 1 / LARGEST_CROP else None
    return None


def candidate_pairs(gallery: Gallery, positions: Ints) -> Ints:
    """(pairs, 2) of these positions, the lower first. HNSW finds a few for each."""
    snapshot = gallery.snapshot

    def signed(sign: Callable[[Ints], Pixels]) -> Pixels:
        return np.concatenate([sign(rows) for rows in snapshot.blocks(positions)])

    looks = signed(
        lambda rows: np.packbits(gallery.vectors(DESCRIPTORS.name).rows(rows) > 0, axis=1)
    )
    spectra = signed(lambda rows: _spectra(snapshot.read(THUMBNAIL, rows)))
    wholes = signed(lambda rows: whole_signatures(snapshot.read(LOCAL_DESCRIPTORS, rows)))
    pairs = [
        _near(looks, looks[:, None]),  # reprints and rescans
        _near(spectra, spectra[:, None]),  # turned and inverted ones
        _near(wholes, gallery.slots.gather(SIGNATURES.name, positions)),  # small crops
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
