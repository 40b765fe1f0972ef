"""The one path from pixels to stored columns, for gallery pictures and queries, on any device.

A batch of resized pictures and their captions goes in. The networks make feature maps, the captions
make heatmaps, and pooling turns both into descriptors, which come out as columns with a row for
each picture. On a GPU, all of a batch's work is queued before any of it is waited for.
"""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tgir.arrays import Array, DeviceArray, Pixels
from tgir.describe.captions import CaptionGuide
from tgir.describe.columns import GROUNDING, LOCAL_DESCRIPTORS, Columns
from tgir.describe.local_descriptors import LocalDescriptorMaker
from tgir.describe.parts import PartMaker, Sizes
from tgir.describe.region_guidance import RegionGuide
from tgir.describe.regions import RegionMaker
from tgir.errors import DeviceMemoryError
from tgir.localise.grids import Layers
from tgir.pictures.canvas import Canvas
from tgir.runtimes import Network
from tgir.runtimes.base import MayOverflow, require_finite, retrying_in_float32
from tgir.runtimes.device import Device
from tgir.stopwatch import Stopwatch

logger = logging.getLogger(__name__)

Pending = Callable[[], Columns]
"""A function that waits for a batch and returns its columns. Call it only once."""


@dataclass(frozen=True)
class NetworkInputs:
    """One picture, resized and ready for the networks."""

    pixels: Mapping[Canvas, Pixels]
    """The picture on each network's canvas, shaped (side, side, 3), from `Device.staged`."""
    size: tuple[int, int]
    """The width and height of the picture before it was fitted to the canvases."""
    ready: Mapping[str, Array] = field(default_factory=dict)
    """The picture's row of each column that needs no network, by column name."""
    is_blank: bool = False
    """Whether the picture was judged to show nothing."""


class Pipeline:
    """The networks and poolings that turn batches of pictures and captions into columns.

    Args:
        device: Where the work is done.
        makers: A maker for each part of the descriptor.
        guide: What makes heatmaps from captions, or None if captions weight no pooling.
        cells: What makes local descriptors, or None if there are none.
        regions: What makes region embeddings, or None if there are none.
        region_guide: What guides a part by those regions, or None if none is.

    Attributes:
        device: Where the work is done.
        networks: The networks that every picture passes through.
        canvases: The canvases that each picture is needed on, including the guide's.
        batch_size: The most pictures that are queued at once.
    """

    def __init__(
        self,
        device: Device,
        makers: Sequence[PartMaker],
        guide: CaptionGuide | None,
        cells: LocalDescriptorMaker | None = None,
        regions: RegionMaker | None = None,
        region_guide: RegionGuide | None = None,
    ) -> None:
        self.device, self._makers, self._guide, self._cells = device, makers, guide, cells
        self._regions, self._region_guide = regions, region_guide
        networks = [network for maker in makers for network in maker.networks]
        networks += [maker.network for maker in (cells, regions) if maker]
        self.networks = list(dict.fromkeys(networks))
        self.canvases = {network.canvas for network in self._rows(1, captioned=1)}
        self._side = max(canvas.side for canvas in self.canvases)
        self.restore_batch_size()

    def restore_batch_size(self) -> None:
        """Reset `batch_size` to the device's usual one. It shrinks when memory runs out."""
        self.batch_size: int = self.device.batch_of(self._side)

    def submit(
        self,
        pictures: Sequence[NetworkInputs],
        captions: Sequence[str],
        stopwatch: Stopwatch | None = None,
    ) -> Pending:
        """Start describing a batch, and return a function that waits for its columns.

        The rows are in the order of `pictures`, and each depends on its own picture and caption
        alone. A caption may be empty. A batch that overflows float16 is run again in float32, and
        one that does not fit in the device's memory is split.
        """
        for network in self._rows(1, captioned=any(map(str.strip, captions))):
            network.runner("image")  # Load now: no smaller batch helps if the weights do not fit.

        def start(share: slice) -> Pending:
            queued = partial(self._queue_what_fits, pictures[share], captions[share], stopwatch)
            first_try = queued()
            return lambda: retrying_in_float32(first_try, parts, again=lambda: queued()())

        parts: list[MayOverflow] = [*self.networks, *([self._guide] if self._guide else [])]
        shares = self.device.share_out(len(pictures), self._side, start)
        return lambda: _joined([wait() for wait in shares])

    def _rows(self, pictures: int, captioned: int) -> dict[Network, int]:
        """Return how many of a batch's pictures each network must see.

        A network that only guides sees only the `captioned` ones, and is left out if there are
        none.
        """
        rows = dict.fromkeys(self.networks, pictures)
        for network in self._guide.guidance.networks if self._guide and captioned else ():
            rows.setdefault(network, captioned)
        return rows

    def _queue_what_fits(
        self,
        pictures: Sequence[NetworkInputs],
        captions: Sequence[str],
        stopwatch: Stopwatch | None,
    ) -> Pending:
        """Queue the batch whole if it fits in memory, and otherwise describe it in two halves."""
        if len(pictures) <= self.batch_size:
            try:
                return self._queue(pictures, captions, stopwatch)
            except DeviceMemoryError:
                if len(pictures) == 1:
                    raise
            self.batch_size = len(pictures) // 2
            logger.warning("The GPU is short of memory: batches shrink to %d.", self.batch_size)
            self.device.free_unused_memory()
        both = slice(len(pictures) // 2), slice(len(pictures) // 2, None)
        # The halves run one at a time, so that the first's memory is free for the second.
        done = [self.submit(pictures[half], captions[half], stopwatch)() for half in both]
        return lambda: _joined(done)

    def _queue(
        self,
        pictures: Sequence[NetworkInputs],
        captions: Sequence[str],
        stopwatch: Stopwatch | None,
    ) -> Pending:
        """Queue one job with the batch's uploads, networks, heatmaps and pooling."""
        # Captioned pictures go first, so that the localiser reads one dense slice of the batch.
        captioned = [at for at, caption in enumerate(captions) if caption.strip()]
        order = [*captioned, *(at for at, caption in enumerate(captions) if not caption.strip())]
        rows, sizes = self._rows(len(order), len(captioned)), [pictures[at].size for at in order]
        guide, words, uploaded = self._guide, [captions[at] for at in captioned], None
        with self.device.job("describing pictures", stopwatch) as job:
            pixels = {
                canvas: job.stack([pictures[at].pixels[canvas] for at in order])
                for canvas in {network.canvas for network in rows}
            }
            if guide and words:
                with (stopwatch or Stopwatch()).timing("text"):
                    uploaded = guide.upload(job, words)
            layers = {}
            for network, count in rows.items():
                with job.timing(network.stage):
                    batch = pixels[network.canvas][:count]
                    layers[network] = network.runner("image").enqueue(job, pixels=batch)
            heatmaps, results = None, dict[str, DeviceArray]()
            if guide and uploaded:
                with job.timing("localiser"):
                    heatmaps, results = guide.queue(job, layers, uploaded)
            with job.timing("pool"):
                if self._cells:
                    results[LOCAL_DESCRIPTORS] = self._cells.queue(job, layers)
                results |= self._queue_parts(layers, heatmaps)
            if self._regions:
                with job.timing("regions"):
                    results |= self._regions.queue(job, layers)
            fetch = job.finish(results)

        # A GPU works on the pictures meanwhile.
        region_guide, encoded = self._region_guide, None
        if region_guide and words:
            with (stopwatch or Stopwatch()).timing("text"):
                encoded = region_guide.encode(captions)
        ready = {name: np.stack([p.ready[name] for p in pictures]) for name in pictures[0].ready}

        def columns() -> Columns:
            # The kernels turn any non-finite feature or heat into a row of NaN.
            fetched = require_finite(fetch(), "A network")
            with (stopwatch or Stopwatch()).timing("pool"):
                made = self._columns(fetched, sizes, [captions[at] for at in order])
                made = {name: column[np.argsort(order)] for name, column in made.items()}
                if region_guide:
                    made |= region_guide.columns(made.__getitem__, captions, encoded)
            return ready | made

        return columns

    def _queue_parts(self, layers: Layers, heatmaps: DeviceArray | None) -> dict[str, DeviceArray]:
        """Queue every part's work, and return the arrays to fetch, keyed as "part/name"."""
        results = {}
        for maker in self._makers:
            part = maker.part
            maps = [layers[network][part.layer] for network in maker.networks]
            queued = maker.queue(maps, heatmaps if part.beta and part.pooling else None)
            results.update({f"{part.name}/{key}": array for key, array in queued.items()})
        return results

    def _columns(
        self, fetched: Mapping[str, Array], sizes: Sizes, captions: Sequence[str]
    ) -> Columns:
        """Turn a job's fetched arrays into columns, with the captioned pictures still first."""
        columns = (
            {LOCAL_DESCRIPTORS: fetched[LOCAL_DESCRIPTORS].astype(np.uint8)} if self._cells else {}
        )
        if self._guide:
            columns |= self._guide.columns(fetched.get(GROUNDING), captions)
        if self._regions:
            columns |= self._regions.columns(fetched)
        for maker in self._makers:
            prefix = f"{maker.part.name}/"
            own = {k.removeprefix(prefix): a for k, a in fetched.items() if k.startswith(prefix)}
            columns |= maker.columns(own, sizes)
        return columns


def _joined(shares: Sequence[Columns]) -> Columns:
    """Concatenate the columns of consecutive shares of a batch."""
    if len(shares) == 1:
        return shares[0]
    return {name: np.concatenate([share[name] for share in shares]) for name in shares[0]}
