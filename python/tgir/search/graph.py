"""The mutual nearest-neighbour graph, and re-ranking by a walk on it."""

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


def _affinity(cosines: Floats) -> Floats:
    """Cubed, so that near neighbours count for much more than fair ones."""
    cubed: Floats = cosines.clip(min=0) ** 3
    return cubed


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
        neighbours: int,
        progress: ProgressCallback,
        device: Callable[[], Device] = Cpu,
    ) -> Self:
        """Links two pictures only if each is among the other's nearest, which keeps hubs out."""
        count = len(vectors)
        if count >= FEWEST_FOR_A_GPU and isinstance(gpu := device(), CudaDevice):
            nearest = all_nearest(gpu, vectors.rows, count, neighbours + 1)
        else:
            nearest = _all_nearest_on_cpu(vectors, neighbours + 1)
        blocks, done = [], 0
        for found, cosines in nearest:
            own = np.arange(done, done := done + len(found))
            weights = np.where(found == own[:, None], np.float32(0), _affinity(cosines))
            starts = np.arange(0, found.size + 1, found.shape[1])
            blocks.append(
                sparse.csr_array((weights.ravel(), found.ravel(), starts), (len(own), count))
            )
            progress(Progress("Linking neighbours", done, count))
        directed = sparse.vstack(blocks, format="csr")
        mutual = directed.minimum(directed.T).tocsr()
        mutual.eliminate_zeros()
        return cls(mutual.data, mutual.indices.astype(np.int32), mutual.indptr)

    def closeness(self, seeds: Ints, cosines: Floats, settings: DiffusionSettings) -> Floats:
        """In [0, 1] for each node: how surely a walk from it ends at the query's seeds."""
        weights = _affinity(cosines)
        restart = np.zeros((1, len(self._degree)), np.float32)
        # The kernel pushes scores outwards, which favours well-linked nodes. On a symmetric graph,
        # scaling by degree before and after gives the walk towards the seeds, which does not.
        restart[0, seeds] = weights / max(weights.sum(), 1e-30) * self._degree[seeds]
        scores = ops.diffuse(self._affinity, restart, settings.alpha, settings.iterations)[0]
        # Scores fall off geometrically with each hop. The root brings them to a cosine's scale.
        closeness: Floats = np.sqrt(np.sqrt(scores / self._degree))
        return closeness
