"""The nearest-neighbour graph, and re-ranking by a walk on it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Self

import numpy as np
from scipy import sparse

from tgir import ops
from tgir.arrays import Array, Floats, Ints
from tgir.progress import Progress, ProgressCallback
from tgir.recipe import DiffusionSettings
from tgir.runtimes.cuda_device import CudaDevice
from tgir.runtimes.device import Cpu, Device
from tgir.runtimes.neighbours import all_nearest
from tgir.search.vectors import Searchable

QUERIES_PER_SEARCH = 1024
# Below this, the CPU needs only seconds, which is not worth starting a GPU for.
FEWEST_FOR_A_GPU = 10_000
LEAST_DEGREE = 1e-9


def affinity(cosines: Floats, settings: DiffusionSettings) -> Floats:
    """A power over 1 makes near neighbours count for much more than fair ones."""
    raised: Floats = cosines.clip(min=0) ** np.float32(settings.power)
    return raised


def seed_shares(cosines: Floats, settings: DiffusionSettings) -> Floats:
    weights = affinity(cosines, settings)
    shares: Floats = weights / max(weights.sum(), 1e-30)
    return shares


def fourth_root(scores: Array) -> Floats:
    """Scores fall off geometrically with each hop. This brings them to a cosine's scale."""
    root: Floats = np.sqrt(np.sqrt(scores))
    return root


def nearest_lists(
    vectors: Searchable,
    positions: Ints,
    settings: DiffusionSettings,
    progress: ProgressCallback,
    device: Callable[[], Device],
) -> Iterator[tuple[Ints, Floats]]:
    """For consecutive blocks of `positions`: their neighbours and themselves, and the cosines."""
    count, k, done = len(positions), settings.neighbours + 1, 0
    is_all_pairs = vectors.is_exact and count == len(vectors)
    if is_all_pairs and count >= FEWEST_FOR_A_GPU and isinstance(gpu := device(), CudaDevice):
        blocks = all_nearest(gpu, vectors.rows, count, k)
    else:
        blocks = (
            vectors.nearest_many(vectors.rows(positions[start : start + QUERIES_PER_SEARCH]), k)
            for start in range(0, count, QUERIES_PER_SEARCH)
        )
    for found, cosines in blocks:
        yield found, cosines
        progress(Progress("Linking neighbours", done := done + len(found), count))


class Walkable(ABC):
    @abstractmethod
    def closeness(self, seeds: Ints, cosines: Floats, settings: DiffusionSettings) -> Floats:
        """In [0, 1] for each position: how surely a walk joins it to the query's seeds."""


class NeighbourGraph(Walkable):
    def __init__(self, data: Array, indices: Array, indptr: Array) -> None:
        self.arrays = {"data": data, "indices": indices, "indptr": indptr}
        self._affinity = sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1,) * 2)
        self._degree = np.maximum(self._affinity.sum(1), LEAST_DEGREE)

    @classmethod
    def build(
        cls,
        vectors: Searchable,
        settings: DiffusionSettings,
        progress: ProgressCallback,
        device: Callable[[], Device] = Cpu,
    ) -> Self:
        count, blocks, done = len(vectors), [], 0
        for found, cosines in nearest_lists(vectors, np.arange(count), settings, progress, device):
            own = np.arange(done, done := done + len(found))
            weights = np.where(found == own[:, None], np.float32(0), affinity(cosines, settings))
            starts = np.arange(0, found.size + 1, found.shape[1])
            blocks.append(
                sparse.csr_array((weights.ravel(), found.ravel(), starts), (len(own), count))
            )
        links = sparse.vstack(blocks, format="csr")
        if settings.mutual:  # each must be among the other's nearest, which keeps hubs out
            links = links.minimum(links.T).tocsr()
        elif settings.method == "blend":  # which needs a symmetric graph
            links = links.maximum(links.T).tocsr()
        links.eliminate_zeros()
        return cls(links.data, links.indices.astype(np.int32), links.indptr)

    def closeness(self, seeds: Ints, cosines: Floats, settings: DiffusionSettings) -> Floats:
        restart = np.zeros((1, len(self._degree)), np.float32)
        # The kernel pushes scores outwards, which favours well-linked nodes. On a symmetric graph,
        # scaling by degree before and after gives the walk towards the seeds, which does not.
        degree = self._degree if settings.method == "blend" else np.ones_like(self._degree)
        restart[0, seeds] = seed_shares(cosines, settings) * degree[seeds]
        walked = ops.diffuse(
            self._affinity, restart, settings.alpha, settings.iterations, exact=True
        )
        return fourth_root(walked[0] / degree)
