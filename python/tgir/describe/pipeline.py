"""The one path from pixels to stored columns, for gallery pictures and queries, on any device."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tgir.arrays import Array, DeviceArray, Pixels
from tgir.describe.columns import Columns
from tgir.describe.parts import PartMaker, Sizes
from tgir.errors import DeviceMemoryError, NonFiniteError
from tgir.io.canvas import Canvas
from tgir.localise.grids import Guidance
from tgir.runtimes import Network
from tgir.runtimes.base import require_finite
from tgir.runtimes.device import Device, Job
from tgir.stopwatch import Stopwatch

logger = logging.getLogger(__name__)

Pending = Callable[[], Columns]
"""Waits for a batch. Call it once."""
Layers = Mapping[Network, Mapping[str, DeviceArray]]


@dataclass(frozen=True)
class NetworkInputs:
    """One picture."""

    pixels: Mapping[Canvas, Pixels]
    """From `Device.staged`."""
    size: tuple[int, int]


class Pipeline:
    def __init__(
        self, device: Device, makers: Sequence[PartMaker], guidance: Guidance | None
    ) -> None:
        self._device, self._makers, self._guidance = device, makers, guidance
        self._networks = list(dict.fromkeys(n for maker in makers for n in maker.networks))
        self.canvases = {network.canvas for network in self._rows(1, captioned=1)}
        self.restore_batch_size()

    def restore_batch_size(self) -> None:
        """`batch_size` shrinks when the device runs out of memory."""
        self.batch_size: int = self._device.batch_of(max(canvas.side for canvas in self.canvases))

    def submit(
        self,
        pictures: Sequence[NetworkInputs],
        captions: Sequence[str],
        stopwatch: Stopwatch | None = None,
    ) -> Pending:
        """Each row depends on its own picture and caption alone. A caption may be empty."""
        for network in self._rows(1, captioned=any(map(str.strip, captions))):
            network.runner("image")  # no smaller batch helps if the weights do not fit

        def queued() -> Pending:
            return self._queue_what_fits(pictures, captions, stopwatch)

        first_try = queued()

        def finite_columns() -> Columns:
            try:
                return first_try()
            except NonFiniteError:
                for network in self._networks:
                    network.widen()
                if self._guidance:
                    self._guidance.widen()
                return queued()()

        return finite_columns

    def _rows(self, pictures: int, captioned: int) -> dict[Network, int]:
        """How many of a batch each network sees. One that only guides needs only the captioned."""
        rows = dict.fromkeys(self._networks, pictures)
        if self._guidance and captioned:
            rows.setdefault(self._guidance.backbone, captioned)
        return rows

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
        rows, sizes = self._rows(len(order), len(captioned)), [pictures[at].size for at in order]
        with self._device.job("describing pictures", stopwatch) as job:
            pixels = {
                canvas: job.stack([pictures[at].pixels[canvas] for at in order])
                for canvas in {network.canvas for network in rows}
            }
            # This waits for the device, so it comes after the uploads and before the long work.
            phrases = self._phrases(job, [captions[at] for at in captioned])
            layers = {}
            for network, count in rows.items():
                with job.timing(network.stage):
                    batch = pixels[network.canvas][:count]
                    layers[network] = network.runner("image").enqueue(job, pixels=batch)
            heatmaps = self._heatmaps(job, layers, phrases)
            with job.timing("pool"):
                fetch = job.finish(self._queue_parts(layers, heatmaps))

        def columns() -> Columns:
            # The kernels turn any non-finite feature or heat into a row of NaN.
            fetched = require_finite(fetch(), "A network")
            with (stopwatch or Stopwatch()).timing("pool"):
                return self._columns(fetched, sizes, np.argsort(order))

        return columns

    def _phrases(self, job: Job, captions: Sequence[str]) -> DeviceArray | None:
        if not (self._guidance and captions):
            return None
        with job.timing("text"):
            return job.upload(self._guidance.encode(captions)[:, None])

    def _heatmaps(
        self, job: Job, layers: Layers, phrases: DeviceArray | None
    ) -> DeviceArray | None:
        if phrases is None or (guidance := self._guidance) is None:
            return None
        with job.timing("localiser"):
            maps = layers[guidance.backbone][guidance.layer][: len(phrases)]
            return guidance.grids(job, maps, phrases)

    def _queue_parts(self, layers: Layers, heatmaps: DeviceArray | None) -> dict[str, DeviceArray]:
        results = {}
        for maker in self._makers:
            part = maker.part
            maps = [layers[network][part.layer] for network in maker.networks]
            queued = maker.queue(maps, heatmaps if part.beta else None)
            results.update({f"{part.name}/{key}": array for key, array in queued.items()})
        return results

    def _columns(self, fetched: Mapping[str, Array], sizes: Sizes, rows: Array) -> Columns:
        by_part: dict[str, dict[str, Array]] = {maker.part.name: {} for maker in self._makers}
        for key, array in fetched.items():
            part, _, name = key.partition("/")
            by_part[part][name] = array
        return {
            name: column[rows]
            for maker in self._makers
            for name, column in maker.columns(by_part[maker.part.name], sizes).items()
        }
