"""A GPU as a `Device`, with one CUDA stream that computes and one that uploads beside it."""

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
    """Return this process's shared device object for a GPU.

    It is shared because CuPy reuses freed memory only on the stream that it came from.
    """
    return CudaDevice(gpu)


class CudaDevice(Device):
    """One GPU, on which the next batch is uploaded while the last one is computed.

    Attributes:
        gpu: The hardware.
        compute: The stream for networks and kernels.
        uploads: The stream for copies from the host.
    """

    batch_size = 64
    # A first layer may have 64 values a pixel, and TensorRT has refused tensors of over 2^31.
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
        """A second device object for the same GPU, with streams of its own."""
        return CudaDevice(self.gpu)

    @contextmanager
    def current(self, doing: str) -> Iterator[None]:
        """Make this GPU and its compute stream current for the calling thread, in a block.

        CuPy's errors in the block become a `DeviceError` that quotes `doing`.
        """
        with gpu_failures(doing), cupy().cuda.Device(self.gpu.index), self.compute:
            yield

    def staged(self, array: Array) -> Array:
        """Copy the array into pinned host memory, from which uploads are asynchronous."""
        with self.current("pinning memory"):
            pinned = _pinned_like(array)
        pinned[...] = array
        return pinned

    @contextmanager
    def job(self, doing: str, stopwatch: Stopwatch | None = None) -> Iterator["CudaJob"]:
        """Open a job on this GPU. If the block fails, wait for the work that it has queued."""
        with self.current(doing):
            job = CudaJob(self, doing, stopwatch or Stopwatch())
            try:
                yield job
            except BaseException:
                job.release()
                raise

    def free_unused_memory(self) -> None:
        """Free CuPy's reserve of memory, which TensorRT and ONNX Runtime cannot allocate from."""
        with self.current("freeing memory"):
            cupy().get_default_memory_pool().free_all_blocks()


class CudaJob(Job):
    """One batch's work on a GPU, which keeps its arrays alive until the streams are done."""

    def __init__(self, device: CudaDevice, doing: str, stopwatch: Stopwatch) -> None:
        self._device, self._doing, self._stopwatch = device, doing, stopwatch
        self._timers: list[tuple[str, Any, Any]] = []
        # The streams still read or write these. Freed early, their memory could be reused.
        self._in_use: list[object] = []
        self.release = weakref.finalize(self, _wait_and_drop, device, self._in_use)

    def keep_alive(self, thing: object) -> None:
        """Hold a reference to `thing` until the job's work on the GPU has ended."""
        self._in_use.append(thing)

    def upload(self, array: Array) -> DeviceArray:
        """Queue a copy of a host array to the GPU, and return the device array."""
        return self.stack([self._device.staged(array)])[0]

    def stack(self, rows: Sequence[Array]) -> DeviceArray:
        """Upload staged arrays as the rows of one batch, which the compute stream waits for."""
        with self._device.uploads as uploads:
            batch = cupy().empty((len(rows), *rows[0].shape), rows[0].dtype)
            self._in_use += [batch, *rows]
            for at, row in enumerate(rows):
                batch[at].set(row)
            self._device.compute.wait_event(uploads.record())
        return batch

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Time the work queued in the block by CUDA events, which are read when it is fetched."""
        start = self._device.compute.record()
        yield
        self._timers.append((stage, start, self._device.compute.record()))

    def finish(self, results: Mapping[str, DeviceArray]) -> Fetch:
        """Queue the download of `results`, and return a function that waits for them."""
        landing = {name: _pinned_like(result) for name, result in results.items()}
        self.keep_alive(landing)
        for name, result in results.items():
            result.get(out=landing[name], blocking=False)
        # A blocking event lets the waiting thread sleep, and leave its core to the decoders.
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
    """Wait for both streams, then release the arrays of a job that failed or was never fetched."""
    with suppress(RuntimeError):  # A GPU that has faulted runs nothing more.
        device.uploads.synchronize()
        device.compute.synchronize()
    in_use.clear()
