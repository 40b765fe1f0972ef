"""The k-nearest-neighbour graph of the gallery, and diffusion over it.

Each tier links its own pictures to their nearest neighbours among all pictures so far, with weights
that grow with the cosine. Given some seed pictures, a random walk with restart (also called
personalised PageRank, or diffusion) then scores every picture by how well it is connected to them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from tgir.arrays import Array, Floats, Ints
from tgir.ops.diffusion import csr_arrays, diffuse_near
from tgir.progress import Progress
from tgir.recipe import DiffusionSettings, Recipe
from tgir.runtimes.cuda_device import CudaDevice
from tgir.runtimes.neighbours import all_nearest
from tgir.search import parameters
from tgir.search.bit_planes import QUERIES_AT_ONCE
from tgir.search.gallery.derivations import DESCRIPTORS, Derivation, NewTier
from tgir.search.gallery.gallery import Gallery, VectorIndex
from tgir.search.gallery.tiers import SOURCES, TARGETS, WEIGHTS, Slots
from tgir.settings import setting

RADIUS = "radius"
"""The name of the array that has each picture's cosine with its farthest neighbour."""
NEAREST = "nearest"
"""The name of the array that has the slots of each picture's nearest few, or -1 for none."""
LINKING = "Linking neighbours"
LEAST_DEGREE = 1e-9
# The cosine of two pictures may be rounded differently when either of them is the query.
MARGIN = 1e-6


@dataclass(frozen=True)
class KnnGraph(Derivation):
    """The derivation of a k-NN graph over `DESCRIPTORS`.

    Attributes:
        neighbours: How many neighbours each picture links to.
        power: The exponent that turns a cosine into a link's weight.
        mutual: Whether a link needs each end to be among the other's neighbours.
        is_symmetric: Whether every link also runs the other way.
    """

    neighbours: int
    power: float
    mutual: bool
    is_symmetric: bool

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        """Return the graph that a recipe diffuses on, or the usual one if it does not diffuse."""
        settings = recipe.diffusion or DiffusionSettings()
        is_symmetric = settings.method == "blend" or settings.mutual
        return cls(settings.neighbours, settings.power, settings.mutual, is_symmetric)

    def affinity(self, cosines: Floats) -> Floats:
        """Turn cosines into link weights. A power over 1 favours near neighbours strongly."""
        raised: Floats = cosines.clip(min=0) ** np.float32(self.power)
        return raised

    def write(self, new: NewTier) -> None:
        """Find the new pictures' neighbours, and store the links to and from them."""
        slots, kept = new.slots(), parameters.BACKGROUND_NEIGHBOURS + 1
        blocks = _nearest(new, slots, max(self.neighbours + 1, kept))
        found, cosines = map(np.concatenate, zip(*blocks, strict=True))
        nearest = np.full((len(found), kept), -1, np.int32)
        nearest[:, : found.shape[1]] = np.where(found < 0, -1, slots.of_position[found])[:, :kept]
        found, cosines = found[:, : self.neighbours + 1], cosines[:, : self.neighbours + 1]
        new.draft.write_whole(**{RADIUS: cosines[:, -1], NEAREST: nearest})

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


def _nearest(new: NewTier, slots: Slots, k: int) -> Iterator[tuple[Ints, Floats]]:
    """Yield the new pictures' `k` nearest positions (their own too) and cosines, in blocks."""
    count, done = len(new.positions), 0
    suits_a_gpu = not new.earlier and count >= setting("gpu_graph_from")
    if suits_a_gpu and isinstance(gpu := new.device(), CudaDevice):
        # The first tier's rows are the snapshot's positions.
        for found, cosines in all_nearest(gpu, new.draft.arrays[DESCRIPTORS.name].whole(), k):
            yield found, cosines
            new.progress(Progress(LINKING, done := done + len(found), count))
        return
    vectors = VectorIndex(slots, DESCRIPTORS.name, is_for_graph=True)

    def search(part: slice) -> tuple[Ints, Floats]:
        return vectors.nearest(vectors.rows(new.positions[part]), k)

    with new.in_blocks(LINKING, search, QUERIES_AT_ONCE) as blocks:
        yield from blocks


def walk(
    gallery: Gallery, seeds: Ints, restart: Floats, alpha: float, iterations: int, inwards: bool
) -> tuple[Ints, Floats]:
    """Score the pictures by a random walk on the gallery's graph that restarts at the seeds.

    Outwards, the scores solve f = alpha * f @ P + (1 - alpha) * restart, where P is the transition
    matrix. That favours well-linked pictures. Inwards, with P @ f, it does not.

    Args:
        gallery: A gallery whose tiers have a `KnnGraph`.
        seeds: The positions at which the walk restarts.
        restart: The weight of each seed.
        alpha: The chance that the walk goes on at each step, and does not restart.
        iterations: How many steps are taken.
        inwards: Whether to walk inwards, which needs a symmetric graph.

    Returns:
        The positions that the walk has reached, and their scores. All others score 0.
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
    scores = values[is_live] / (degrees[reached[is_live]] if inwards else 1)
    return positions[is_live], scores.astype(np.float32)


def _live_degrees(slots: Slots) -> Array:
    """Return each slot's weight of links to live slots, so that a walk ignores dead ones."""
    is_live = slots.positions >= 0
    degrees, live = np.zeros(len(is_live)), is_live.astype(np.float32)
    for tier in slots.tiers:
        own = tier.degrees if is_live.all() else tier.links @ live[: tier.links.shape[1]]
        degrees[: len(own)] += own
    return np.where(is_live, degrees.clip(min=LEAST_DEGREE), 0)
