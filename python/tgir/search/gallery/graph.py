"""The k-NN graph: how a tier adds its links, and a random walk with restart on it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy

from tgir.arrays import Array, Floats, Ints
from tgir.ops.diffusion import csr_arrays, diffuse_near
from tgir.progress import Progress
from tgir.runtimes.cuda_device import CudaDevice
from tgir.runtimes.neighbours import all_nearest
from tgir.search.gallery.derivations import DESCRIPTORS, Derivation, NewTier
from tgir.search.gallery.gallery import Gallery, VectorIndex
from tgir.search.gallery.tiers import SOURCES, TARGETS, WEIGHTS, Slots, Tier
from tgir.settings import setting

RADIUS = "radius"
"""The cosine of each picture's farthest neighbour."""
QUERIES_PER_SEARCH = 1024
LEAST_DEGREE = 1e-9
# A cosine may be rounded differently from its other end.
MARGIN = 1e-6


@dataclass(frozen=True)
class KnnGraph(Derivation):
    """Over `DESCRIPTORS`. A `mutual` link needs each end to be among the other's nearest."""

    neighbours: int
    power: float
    mutual: bool
    is_symmetric: bool

    def affinity(self, cosines: Floats) -> Floats:
        """A power over 1 makes near neighbours count for much more than fair ones."""
        raised: Floats = cosines.clip(min=0) ** np.float32(self.power)
        return raised

    def write(self, new: NewTier) -> None:
        slots = Slots(new.snapshot, [*new.earlier, Tier(new.draft.name, new.draft.arrays)])
        found, cosines = map(np.concatenate, zip(*self._nearest(new, slots), strict=True))
        new.draft.write_whole(**{RADIUS: cosines[:, -1]})

        sources = np.broadcast_to(slots.of_position[new.positions, None], found.shape)
        targets = slots.of_position[found]
        radii = np.concatenate([tier.arrays[RADIUS].whole() for tier in slots.tiers])
        is_link = (found >= 0) & (sources != targets) & (cosines > 0)
        is_mutual = is_link & (cosines >= radii[targets] - MARGIN)

        def links(chosen: Array) -> scipy.sparse.csr_array:
            ends = sources[chosen].astype(np.int32), targets[chosen].astype(np.int32)
            return scipy.sparse.csr_array(
                (self.affinity(cosines[chosen]), ends), (slots.starts[-1],) * 2
            )

        outward = links(is_mutual if self.mutual else is_link)
        # In a directed graph, an earlier picture links to a new one that is among its nearest.
        both = outward.maximum((outward if self.is_symmetric else links(is_mutual)).T).tocoo()
        rows, columns = both.row.astype(np.int32), both.col.astype(np.int32)
        new.draft.write_whole(**{SOURCES: rows, TARGETS: columns, WEIGHTS: both.data})

    def _nearest(self, new: NewTier, slots: Slots) -> Iterator[tuple[Ints, Floats]]:
        """For consecutive blocks of the new rows: their neighbours and themselves, with cosines."""
        vectors = VectorIndex(slots, DESCRIPTORS.name, is_for_graph=True)
        count, k, done = len(new.positions), self.neighbours + 1, 0
        suits_a_gpu = vectors.is_exact and len(vectors) == count >= setting("gpu_graph_from")
        if suits_a_gpu and isinstance(gpu := new.device(), CudaDevice):
            blocks = all_nearest(gpu, vectors.rows, count, k)
        else:
            starts = range(0, count, QUERIES_PER_SEARCH)
            some = (new.positions[start : start + QUERIES_PER_SEARCH] for start in starts)
            blocks = (vectors.nearest(vectors.rows(positions), k) for positions in some)
        for found, cosines in blocks:
            yield found, cosines
            new.progress(Progress("Linking neighbours", done := done + len(found), count))


def walk(
    gallery: Gallery, seeds: Ints, restart: Floats, alpha: float, iterations: int, inwards: bool
) -> Floats:
    """For each position, its score after a random walk that restarts at the seeds.

    Outwards, it is f = alpha * f @ P + (1 - alpha) * restart, which favours well-linked pictures.
    Inwards, on a symmetric graph, it is the same with P @ f, which does not.
    """
    slots = gallery.slots
    degrees = gallery.once("degrees", lambda: _live_degrees(slots))
    starts = slots.of_position[seeds]
    # The kernel pushes outwards. Scaling by degree before and after turns that round.
    weights = (restart * (degrees[starts] if inwards else 1)).astype(np.float32)
    graphs = [csr_arrays(tier.links) for tier in slots.tiers]
    exact = not inwards or len(gallery) < setting("local_diffusion_from")
    reached, values = diffuse_near(graphs, degrees, starts, weights, alpha, iterations, exact)
    is_live = (positions := slots.positions[reached]) >= 0
    scores = np.zeros(len(gallery), np.float32)
    scores[positions[is_live]] = values[is_live] / (degrees[reached[is_live]] if inwards else 1)
    return scores


def _live_degrees(slots: Slots) -> Array:
    """With these, a walk goes as if the dead slots had no links."""
    is_live = slots.positions >= 0
    degrees, live = np.zeros(len(is_live)), is_live.astype(np.float32)
    for tier in slots.tiers:
        own = tier.degrees if is_live.all() else tier.links @ live[: tier.links.shape[1]]
        degrees[: len(own)] += own
    return np.where(is_live, degrees.clip(min=LEAST_DEGREE), 0)
