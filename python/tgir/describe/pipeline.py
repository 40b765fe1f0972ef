"""The one path from pixels to stored columns, for gallery pictures and queries, on any device."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tgir import ops
from tgir.arrays import Array, DeviceArray, Floats, Pixels
from tgir.errors import DeviceMemoryError, NonFiniteError
from tgir.localise.grids import heatmap_grids
from tgir.ops.heatmaps import resized
from tgir.runtimes import Network
from tgir.runtimes.base import require_finite
from tgir.runtimes.device import Device, Job
from tgir.stopwatch import Stopwatch

if TYPE_CHECKING:
    from tgir.recipe import Part

logger = logging.getLogger(__name__)

NetworkInputs = Mapping[int, Pixels]
"""One picture at each input size, from `Device.staged`."""
Columns = dict[str, Array]
"""(N, C) float16 unit vectors, by column name."""
Pending = Callable[[], Columns]
"""Waits for a batch. Call it once."""


@dataclass(frozen=True)
class Guidance:
    network: str
    blur: float
    encode: Callable[[Sequence[str]], Floats]


class Pipeline:
    def __init__(
        self,
        device: Device,
        networks: Mapping[str, Network],
        parts: Sequence[Part],
        guidance: Guidance | None,
    ) -> None:
        self._device, self._networks = device, networks
        self._parts, self._guidance = parts, guidance
        self.batch_size = device.batch_size
        """It shrinks when the device runs out of memory."""

    def restore_batch_size(self) -> None:
        self.batch_size = self._device.batch_size

    def submit(
        self,
        pictures: Sequence[NetworkInputs],
        captions: Sequence[str],
        stopwatch: Stopwatch | None = None,
    ) -> Pending:
        """Each row depends on its own picture and caption alone. A caption may be empty."""
        for network in self._networks.values():
            network.runner("image")  # no smaller batch helps if the weights do not fit

        def queued() -> Pending:
            return self._queue_what_fits(pictures, captions, stopwatch)

        first_try = queued()

        def finite_columns() -> Columns:
            try:
                return first_try()
            except NonFiniteError:
                for network in self._networks.values():
                    network.widen()
                return queued()()

        return finite_columns

    def _queue_what_fits(
        self,
        pictures: Sequence[NetworkInputs],
        captions: Sequence[str],
        stopwatch: Stopwatch | None,
    ) -> Pending:
        if len(pictures) <= self.batch_size:
            try:
                return self._queue(pictures, captions, stopwatch)
            except DeviceMemoryError:
                if len(pictures) == 1:
                    raise
            self.batch_size = len(pictures) // 2
            logger.warning("The GPU is short of memory: batches shrink to %d.", self.batch_size)
            self._device.free_unused_memory()
        halves = slice(len(pictures) // 2), slice(len(pictures) // 2, None)
        # One at a time, so that the first's memory is free for the second.
        done = [self.submit(pictures[half], captions[half], stopwatch)() for half in halves]
        return lambda: {name: np.concatenate([half[name] for half in done]) for name in done[0]}

    def _queue(
        self,
        pictures: Sequence[NetworkInputs],
        captions: Sequence[str],
        stopwatch: Stopwatch | None,
    ) -> Pending:
        # Captioned pictures go first, so that the localiser reads one dense slice of the batch.
        captioned = [at for at, caption in enumerate(captions) if caption.strip()]
        order = [*captioned, *(at for at, caption in enumerate(captions) if not caption.strip())]
        sides = {name: network.model.card.size for name, network in self._networks.items()}
        with self._device.job("describing pictures", stopwatch) as job:
            pixels = {
                side: job.stack([pictures[at][side] for at in order]) for side in {*sides.values()}
            }
            # This waits for the device, so it comes after the uploads and before the long work.
            phrases = self._phrases(job, [captions[at] for at in captioned])
            layers = {}
            for name, network in self._networks.items():
                with job.timing(name):
                    layers[name] = network.runner("image").enqueue(job, pixels=pixels[sides[name]])
            heatmaps = self._heatmaps(job, layers, phrases)
            with job.timing("pool"):
                fetch = job.finish(self._pooled(layers, heatmaps))
        # The kernels turn any non-finite feature or heat into a row of NaN.
        return lambda: self._columns(require_finite(fetch(), "A network"), np.argsort(order))

    def _phrases(self, job: Job, captions: Sequence[str]) -> DeviceArray | None:
        if not (self._guidance and captions):
            return None
        with job.timing("text"):
            return job.upload(self._guidance.encode(captions)[:, None])

    def _heatmaps(
        self, job: Job, layers: Mapping[str, Mapping[str, DeviceArray]], phrases: DeviceArray | None
    ) -> DeviceArray | None:
        if phrases is None or self._guidance is None:
            return None
        name, blur = self._guidance.network, self._guidance.blur
        with job.timing("localiser"):
            tokens = layers[name]["tokens"][: len(phrases)]
            return heatmap_grids(job, self._networks[name], tokens, phrases, blur)

    def _pooled(
        self, layers: Mapping[str, Mapping[str, DeviceArray]], heatmaps: DeviceArray | None
    ) -> dict[str, DeviceArray]:
        pooled = {}
        for part in self._parts:
            features = layers[part.network][part.layer]
            pooled[part.name] = _pool(features, part, None)
            if part.guided_column and heatmaps is not None:
                pooled[part.guided_column] = _pool(features[: len(heatmaps)], part, heatmaps)
        return pooled

    def _columns(self, pooled: Mapping[str, Array], rows: Array) -> Columns:
        columns = {}
        for part in self._parts:
            plain = columns[part.name] = pooled[part.name]
            if part.guided_column:  # with no caption, guided is exactly unguided
                guided = pooled.get(part.guided_column, plain[:0])
                columns[part.guided_column] = np.concatenate([guided, plain[len(guided) :]])
        return {name: column[rows].astype(np.float16) for name, column in columns.items()}


def _pool(features: DeviceArray, part: Part, heatmaps: DeviceArray | None) -> DeviceArray:
    """`features` is (N, C) if the part has no pooling, and (N, H, W, C) if it has."""
    if part.pooling is None:
        return ops.pool(features.reshape(*features.shape, 1, 1), check=False)
    _, height, width, _ = features.shape
    if heatmaps is not None and heatmaps.shape[1:] != (height, width):
        heatmaps = resized(heatmaps, height, width)
    maps = features.transpose(0, 3, 1, 2)  # a view: the kernel reads tokens where they lie
    return ops.pool(
        maps, part.pooling, heatmaps, part.beta, p=part.p, sigma=part.sigma, check=False
    )
