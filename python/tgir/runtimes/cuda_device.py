"""A GPU: one stream that computes, and one that uploads beside it."""

import importlib
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any

from tgir.arrays import Array, DeviceArray
from tgir.ops.cuda.driver import Gpu
from tgir.ops.cuda.libraries import cupy, extension, gpu_failures
from tgir.runtimes.device import Device, Fetch, Job
from tgir.stopwatch import Stopwatch


@cache
def cuda_device(gpu: Gpu) -> "CudaDevice":
    """One for each process, as CuPy keeps freed memory apart for each stream."""
    return CudaDevice(gpu)


class CudaDevice(Device):
    batch_size = 64
    # A first layer may have 64 values for each, and TensorRT has refused tensors of over 2^31.
    pixels_per_batch = 1 << 24
    batches_ahead = 1

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        extension()
        with gpu_failures("starting"), cupy().cuda.Device(gpu.index):
            self.compute = cupy().cuda.Stream(non_blocking=True)
            self.uploads = cupy().cuda.Stream(non_blocking=True)

    @cached_property
    def beside(self) -> "CudaDevice":
        return CudaDevice(self.gpu)

    @contextmanager
    def current(self, doing: str) -> Iterator[None]:
        """Makes this GPU and its compute stream the calling thread's."""
        with gpu_failures(doing), cupy().cuda.Device(self.gpu.index), self.compute:
            yield

    def staged(self, array: Array) -> Array:
        with self.current("pinning memory"):
            pinned = _pinned_like(array)
        pinned[...] = array
        return pinned

    @contextmanager
    def job(self, doing: str, stopwatch: Stopwatch | None = None) -> Iterator["CudaJob"]:
        with self.current(doing):
            job = CudaJob(self, doing, stopwatch or Stopwatch())
            try:
                yield job
            except BaseException:
                job.release()
                raise

    def free_unused_memory(self) -> None:
        """TensorRT and ONNX Runtime cannot allocate from what CuPy keeps in reserve."""
        with self.current("freeing memory"):
            cupy().get_default_memory_pool().free_all_blocks()


class CudaJob(Job):
    def __init__(self, device: CudaDevice, doing: str, stopwatch: Stopwatch) -> None:
        self._device, self._doing, self._stopwatch = device, doing, stopwatch
        self._timers: list[tuple[str, Any, Any]] = []
        # What the streams still read or write. Freed early, it could be reused under them.
        self._in_use: list[object] = []
        self.release = weakref.finalize(self, _wait_and_drop, device, self._in_use)

    def keep_alive(self, thing: object) -> None:
        self._in_use.append(thing)

    def upload(self, array: Array) -> DeviceArray:
        return self.stack([self._device.staged(array)])[0]

    def stack(self, rows: Sequence[Array]) -> DeviceArray:
        with self._device.uploads as uploads:
            batch = cupy().empty((len(rows), *rows[0].shape), rows[0].dtype)
            self._in_use += [batch, *rows]
            for at, row in enumerate(rows):
                batch[at].set(row)
            self._device.compute.wait_event(uploads.record())
        return batch

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = self._device.compute.record()
        yield
        self._timers.append((stage, start, self._device.compute.record()))

    def finish(self, results: Mapping[str, DeviceArray]) -> Fetch:
        landing = {name: _pinned_like(result) for name, result in results.items()}
        self.keep_alive(landing)
        for name, result in results.items():
            result.get(out=landing[name], blocking=False)
        # Blocking: the waiting thread sleeps, and leaves its core to the decoders.
        done = self._device.compute.record(cupy().cuda.Event(block=True))

        def fetch() -> dict[str, Array]:
            with self._device.current(self._doing):
                done.synchronize()
                for stage, start, end in self._timers:
                    self._stopwatch.add(stage, cupy().cuda.get_elapsed_time(start, end) / 1000)
            self.release.detach()
            self._in_use.clear()
            return {name: array.copy() for name, array in landing.items()}

        return fetch


def _pinned_like(array: Array | DeviceArray) -> Array:
    pinned: Array = importlib.import_module("cupyx").empty_pinned(array.shape, array.dtype)
    return pinned


def _wait_and_drop(device: CudaDevice, in_use: list[object]) -> None:
    """For a job that failed, or that nobody fetched."""
    with suppress(RuntimeError):  # a GPU that has faulted runs nothing more
        device.uploads.synchronize()
        device.compute.synchronize()
    in_use.clear()
