"""The nearest-neighbour graph, and re-ranking by a walk on it."""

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
from tgir.search.vectors import Vectors

QUERIES_PER_SEARCH = 1024
# Below this, the CPU needs only seconds, which is not worth starting a GPU for.
FEWEST_FOR_A_GPU = 10_000


def _affinity(cosines: Floats, settings: DiffusionSettings) -> Floats:
    """A power over 1 makes near neighbours count for much more than fair ones."""
    raised: Floats = cosines.clip(min=0) ** np.float32(settings.power)
    return raised


def _all_nearest_on_cpu(vectors: Vectors, k: int) -> Iterator[tuple[Ints, Floats]]:
    for start in range(0, len(vectors), QUERIES_PER_SEARCH):
        own = np.arange(start, min(start + QUERIES_PER_SEARCH, len(vectors)))
        yield vectors.nearest_many(vectors.rows(own), k)


class NeighbourGraph:
    def __init__(self, data: Array, indices: Array, indptr: Array) -> None:
        self.arrays = {"data": data, "indices": indices, "indptr": indptr}
        self._affinity = sparse.csr_array((data, indices, indptr), shape=(len(indptr) - 1,) * 2)
        self._degree = np.maximum(self._affinity.sum(1), 1e-9)

    @classmethod
    def build(
        cls,
        vectors: Vectors,
        settings: DiffusionSettings,
        progress: ProgressCallback,
        device: Callable[[], Device] = Cpu,
    ) -> Self:
        count, neighbours = len(vectors), settings.neighbours
        if count >= FEWEST_FOR_A_GPU and isinstance(gpu := device(), CudaDevice):
            nearest = all_nearest(gpu, vectors.rows, count, neighbours + 1)
        else:
            nearest = _all_nearest_on_cpu(vectors, neighbours + 1)
        blocks, done = [], 0
        for found, cosines in nearest:
            own = np.arange(done, done := done + len(found))
            weights = np.where(found == own[:, None], np.float32(0), _affinity(cosines, settings))
            starts = np.arange(0, found.size + 1, found.shape[1])
            blocks.append(
                sparse.csr_array((weights.ravel(), found.ravel(), starts), (len(own), count))
            )
            progress(Progress("Linking neighbours", done, count))
        links = sparse.vstack(blocks, format="csr")
        if settings.mutual:  # each must be among the other's nearest, which keeps hubs out
            links = links.minimum(links.T).tocsr()
        elif settings.method == "blend":  # which needs a symmetric graph
            links = links.maximum(links.T).tocsr()
        links.eliminate_zeros()
        return cls(links.data, links.indices.astype(np.int32), links.indptr)

    def closeness(self, seeds: Ints, cosines: Floats, settings: DiffusionSettings) -> Floats:
        """In [0, 1] for each node: how surely a walk joins it to the query's seeds."""
        weights = _affinity(cosines, settings)
        restart = np.zeros((1, len(self._degree)), np.float32)
        # The kernel pushes scores outwards, which favours well-linked nodes. On a symmetric graph,
        # scaling by degree before and after gives the walk towards the seeds, which does not.
        degree = self._degree if settings.method == "blend" else np.ones_like(self._degree)
        restart[0, seeds] = weights / max(weights.sum(), 1e-30) * degree[seeds]
        scores = ops.diffuse(self._affinity, restart, settings.alpha, settings.iterations)[0]
        # Scores fall off geometrically with each hop. The root brings them to a cosine's scale.
        closeness: Floats = np.sqrt(np.sqrt(scores / degree))
        return closeness
