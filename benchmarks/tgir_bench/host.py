"""How fast the host could feed a GPU: indexing with networks that cost nothing."""

import os
import shutil
import statistics
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import numpy as np

import tgir
from tgir.arrays import Array
from tgir.describe.describer import Describer
from tgir.index.facade.handle import Parts
from tgir.models.graph import Graph
from tgir.models.library import ModelLibrary
from tgir.runtimes import Runner, Runtime
from tgir.runtimes.cuda_device import CudaDevice
from tgir.runtimes.device import Cpu, Device, Job
from tgir.settings import Settings, usable_cores
from tgir.stopwatch import Stopwatch
from tgir.store import Store
from tgir_bench.timing import Row, milliseconds


class _FreeDevice(Device):
    """A stand-in for a GPU: it takes batches of a GPU's size, but keeps arrays on the host."""

    batch_size, pixels_per_batch = CudaDevice.batch_size, CudaDevice.pixels_per_batch
    batches_ahead = CudaDevice.batches_ahead

    def staged(self, array: Array) -> Array:
        return array.copy()

    def job(self, doing: str, stopwatch: Stopwatch | None = None) -> AbstractContextManager[Job]:
        return Cpu().job(doing, stopwatch)


class _FreeRunner(Runner):
    """A runner that computes nothing, and returns arrays of ones in the outputs' shapes."""

    def __init__(self, graph: Graph, device: Device) -> None:
        super().__init__(graph, device)
        self._signature = graph.signature()

    def enqueue(self, job: Job, **inputs: Array) -> dict[str, Array]:
        lengths = self._signature.axis_lengths(inputs)
        shapes = {name: tensor.shape(lengths) for name, tensor in self._signature.outputs.items()}
        return {name: np.broadcast_to(np.ones(s[1:], np.float32), s) for name, s in shapes.items()}


class _FreeRuntime(Runtime):
    """A runtime whose networks take no time."""

    name, device = "nothing", _FreeDevice()

    def load(self, graph: Graph) -> Runner:
        return _FreeRunner(graph, self.device)


def measure_host(
    recipe: tgir.Recipe,
    library: ModelLibrary,
    records: Sequence[tgir.Record],
    scratch: Path,
    rounds: int,
) -> list[Row]:
    """Time indexing from files to committed rows, with networks that take no time.

    Returns:
        A row with the milliseconds to turn one file into the networks' inputs, then rows with the
        pictures indexed a second on one core and on all cores.
    """
    describer, path = Describer(recipe, library, _FreeRuntime()), scratch / "host.tgir"

    def prepare(record: tgir.Record) -> None:
        picture = tgir.read_picture(record.image, page=record.page, enough=describer.largest_side)
        describer.prints(picture)
        describer.prepare(picture, describer.frame(picture))

    def rate(threads: int) -> float:
        shutil.rmtree(path, ignore_errors=True)
        store = Store.create(path, recipe.model_dump_json())
        parts = Parts.of(store, recipe, "cpu", _FreeRuntime, library)
        with tgir.Index(parts, Settings(threads=threads)) as index:
            index.add(records[:2])  # This loads the graphs, which must not be timed.
            return 1000 * len(records[2:]) / milliseconds(partial(index.add, records[2:]))

    each = statistics.median(milliseconds(partial(prepare, record)) for record in records[:100])
    cores, rates = sorted(os.sched_getaffinity(0)), {n: list[float]() for n in (1, usable_cores())}
    try:
        for count in rounds * list(rates):
            os.sched_setaffinity(0, cores[:count])  # New threads inherit the affinity.
            rates[count].append(rate(count))
    finally:
        os.sched_setaffinity(0, cores)
    medians = {count: statistics.median(values) for count, values in rates.items()}
    first: Row = {"work": "a file to the networks' inputs", "ms": each}
    return [first] + [
        {"work": "indexing", "cores": n, "images_per_s": rate, "per_one_core": rate / medians[1]}
        for n, rate in medians.items()
    ]
