"""Finding or building an engine that passes a numerical check, in float16 where that is safe."""

import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tgir.arrays import DeviceArray
from tgir.errors import DeviceError, DeviceMemoryError
from tgir.models.graph import BATCH_AXIS, Graph
from tgir.ops.cuda.libraries import INSTALL_EXTRA, required
from tgir.runtimes.base import Runner, Runtime
from tgir.runtimes.cuda_device import CudaDevice
from tgir.runtimes.device import Job
from tgir.runtimes.probe import ROWS, probe_fault
from tgir.runtimes.tensorrt.builder import Built, Precision, build
from tgir.runtimes.tensorrt.cache import EngineCache
from tgir.runtimes.tensorrt.engine import Engine
from tgir.runtimes.tensorrt.profiles import PROFILES

logger = logging.getLogger(__name__)

OLDEST_VERSION = 11
# The check runs a batch in each profile, as each profile has its own kernels.
PROBE_BATCHES = (ROWS, *(profile.largest_batch + 1 for profile in PROFILES[:-1]))


class _WrongEngineError(DeviceError):
    # A float16 engine failed its numerical check, now or when it was first built.
    pass


class TensorRtRuntime(Runtime):
    """The runtime that runs graphs as TensorRT engines, which it builds once and caches on disk.

    Create it only for a GPU that the driver has listed: without one, TensorRT may crash.

    Raises:
        DeviceError: TensorRT is missing or too old.
    """

    device: CudaDevice

    def __init__(self, device: CudaDevice) -> None:
        self._trt = trt = required("tensorrt", "TensorRT", INSTALL_EXTRA)
        if int(trt.__version__.partition(".")[0]) < OLDEST_VERSION:
            raise DeviceError(f"TensorRT {trt.__version__} is too old. {INSTALL_EXTRA}")
        self.name, self.device = f"tensorrt {trt.__version__} on {device.gpu}", device
        self._cache = EngineCache(trt, device.gpu)

    def load(self, graph: Graph) -> Runner:
        """Return a runner for the graph in float16, or in float32 if float16 proves wrong."""
        if graph.needs_float32:
            return self._engine(graph, "float32")
        try:
            half = self._engine(graph, "float16")
        except _WrongEngineError as error:
            logger.warning("%s It runs in float32 instead.", error)
            return self._engine(graph, "float32")
        return _WidenableEngine(half, lambda: self._engine(graph, "float32"))

    def _engine(self, graph: Graph, precision: Precision) -> Engine:
        """Load the cached engine, or else build it while holding the cache's lock."""
        path = self._cache.engine(graph, precision)
        was_there = os.access(path, os.R_OK)
        if engine := self._cached_engine(graph, path):
            return engine
        with self._cache.building():
            built_meanwhile = None if was_there else self._cached_engine(graph, path)
            return built_meanwhile or self._new_engine(graph, precision, path)

    def _cached_engine(self, graph: Graph, path: Path) -> Engine | None:
        """Load the engine cached at `path`, or return None if it is missing or stale.

        Raises:
            _WrongEngineError: An earlier build of this engine was rejected.
        """
        if fault := self._cache.read(path.with_suffix(".rejected")):
            raise _WrongEngineError(str(fault, "utf-8"))
        if plan := self._cache.read(path):
            try:
                return Engine(self._trt, plan, graph, self.device)
            except DeviceMemoryError:
                raise
            except DeviceError as error:
                logger.warning("The cached engine %s is stale, so it is rebuilt. %s", path, error)
        return None

    def _new_engine(self, graph: Graph, precision: Precision, path: Path) -> Engine:
        """Build an engine, check its results, and cache it at `path`.

        A float16 engine that fails the check is recorded as rejected, so it is not built again.
        """
        logger.info("Building the %s engine of %s. This is done once.", precision, graph)
        cache = self._cache
        built = self._build(graph, precision, bytes(cache.read(cache.timings) or b""))
        cache.write(cache.timings, built.timings)
        engine = Engine(self._trt, built.plan, graph, self.device)
        most = PROFILES[-1].lengths(engine.signature)[-1][BATCH_AXIS]
        if fault := probe_fault(engine, [min(batch, most) for batch in PROBE_BATCHES]):
            message = f"The {precision} engine of {graph} is wrong: {fault}."
            if precision == "float32":
                raise DeviceError(f"{message} Set TGIR_RUNNER=onnxruntime-gpu.")
            cache.write(path.with_suffix(".rejected"), message.encode())
            raise _WrongEngineError(message)
        cache.write(path, built.plan)
        return engine

    def _build(self, graph: Graph, precision: Precision, timings: bytes) -> Built:
        """Build an engine on another thread, and cancel the build if this thread is interrupted.

        On the calling thread, Ctrl-C would be raised inside TensorRT's logger and be lost.
        """
        cancelled = threading.Event()

        def work() -> Built:
            self.device.free_unused_memory()
            with self.device.current(f"building the TensorRT engine of {graph}"):
                return build(self._trt, graph, precision, timings, cancelled.is_set)

        with ThreadPoolExecutor(1, "tgir-build") as thread:
            try:
                return thread.submit(work).result()
            finally:
                cancelled.set()


class _WidenableEngine(Runner):
    """A runner that uses a float16 engine until it is told to change to float32 for good."""

    def __init__(self, half: Engine, load_wide: Callable[[], Engine]) -> None:
        super().__init__(half.graph, half.device)
        self._engine, self._load_wide, self._is_half = half, load_wide, True
        self._switching = threading.Lock()

    def enqueue(self, job: Job, **inputs: DeviceArray) -> dict[str, DeviceArray]:
        return self._engine.enqueue(job, **inputs)

    def use_float32(self) -> None:
        with self._switching:
            if self._is_half:
                logger.warning("A batch overflowed float16. %s goes on in float32.", self.graph)
                self._engine, self._is_half = self._load_wide(), False
