"""Region embeddings, by which words find a thing that fills only a part of a picture.

An image-text network's tokens go in. They are clustered, pooled under each cluster's mask, and put
through the network's head, which gives vectors in the space of its text embeddings. Out come their
mean, each region's difference from that mean at two bits a value, and a map of the regions.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from tgir import ops
from tgir.arrays import Array, DeviceArray, Floats, Ints, unit_length
from tgir.describe.clustering import clustering_graph
from tgir.describe.columns import REGION_CODES, REGION_MAP, REGION_MEAN, REGION_SCALES, Columns
from tgir.localise.grids import Layers
from tgir.runtimes import Network
from tgir.runtimes.device import Job
from tgir.runtimes.step import Step

LAYER = "tokens"
EMBEDDINGS = "region embeddings"
"""The name under which the embeddings are fetched from the device."""
_SHIFTS = np.arange(0, 8, 2, dtype=np.uint8)[:, None]


def quantised(vectors: Floats) -> tuple[Array, Array]:
    """Round vectors to two bits a value, in the form that `ops.match_regions` reads.

    The four levels are one standard deviation apart, which is best for normal values. The scale
    makes a vector's product with its own code exact, so that good matches are not underrated.

    Args:
        vectors: Vectors whose values are centred on zero, shaped (..., width).

    Returns:
        The uint8 codes, shaped (..., width / 4), and a float16 scale for each vector.
    """
    squares = np.einsum("...c,...c->...", vectors, vectors)
    step = np.sqrt(squares / vectors.shape[-1])[..., None]
    codes = (vectors >= -step).view(np.uint8) + (vectors >= 0) + (vectors >= step)
    products = np.einsum("...c,...c->...", vectors, codes - np.float32(1.5))
    quarters = codes.reshape(*codes.shape[:-1], 4, -1) << _SHIFTS
    scales = squares / np.where(products > 0, products, 1)
    return np.bitwise_or.reduce(quarters, axis=-2), scales.astype(np.float16)


@dataclass(frozen=True)
class StoredRegions:
    """The regions of some pictures. A region's embedding is its picture's mean plus its residual.

    Attributes:
        means: The mean of each picture's region embeddings, shaped (pictures, width).
        codes: The residuals at two bits a value, shaped (pictures, regions, width / 4).
        scales: The residuals' scales, shaped (pictures, regions).
    """

    means: Array
    codes: Array
    scales: Array

    @classmethod
    def read(cls, column: Callable[[str], Array]) -> Self:
        """Read the regions, given a function from a column's name to some pictures' rows."""
        return cls(column(REGION_MEAN), column(REGION_CODES), column(REGION_SCALES))

    def residuals(self) -> Floats:
        """Decode the residuals, into an array shaped (pictures, regions, width)."""
        levels = (self.codes[..., None, :] >> _SHIFTS & 3) - np.float32(1.5)
        levels *= self.scales.astype(np.float32)[..., None, None]
        return np.asarray(levels.reshape(*self.scales.shape, -1))

    def products(self, queries: Floats) -> Floats:
        """Return some vectors' products with all residuals, as (queries, pictures, regions)."""
        codes, scales = self.codes.reshape(self.scales.size, 1, -1), self.scales.reshape(-1, 1)
        return ops.match_regions(queries, codes, scales)[0].reshape(-1, *self.scales.shape)

    def best(self, queries: Floats) -> tuple[Floats, Ints]:
        """Find each picture's best region for each of some vectors, shaped (queries, width).

        Returns:
            The vectors' products with those regions' embeddings, and the regions' numbers. Both are
            shaped (queries, pictures).
        """
        products, regions = ops.match_regions(queries, self.codes, self.scales)
        return products + ops.products(queries, self.means), regions.astype(np.int64)


class RegionMaker:
    """A maker of the regions' columns, in two steps: `queue` on the device, then `columns`.

    Args:
        network: The image-text network.
        count: How many regions a picture gets, if its feature map has that many cells.
    """

    def __init__(self, network: Network, count: int) -> None:
        side, _, width = network.model.card.layers[LAYER]
        network.layers.add(LAYER)
        self.network = network
        self.step = Step(network.runtime, clustering_graph(side, width, min(count, side**2)))

    def queue(self, job: Job, layers: Layers) -> dict[str, DeviceArray]:
        """Queue a batch's clustering, pooling and head, and return the arrays to fetch."""
        tokens = layers[self.network][LAYER]
        clusters = self.step.enqueue(job, tokens=tokens)
        pooled = ops.pool_masks(tokens.transpose(0, 3, 1, 2), clusters["masks"], check=False)
        (embeddings,) = self.network.runner("head").enqueue(job, pooled=pooled).values()
        return {EMBEDDINGS: embeddings, REGION_MAP: clusters["labels"]}

    def columns(self, fetched: Mapping[str, Array]) -> Columns:
        """Turn the host's copies of the arrays that `queue` returned into columns."""
        embeddings = unit_length(fetched[EMBEDDINGS])
        means = embeddings.mean(1)
        codes, scales = quantised(embeddings - means[:, None])
        return {
            REGION_MEAN: means.astype(np.float16),
            REGION_CODES: codes,
            REGION_SCALES: scales,
            REGION_MAP: fetched[REGION_MAP].astype(np.uint8),
        }
