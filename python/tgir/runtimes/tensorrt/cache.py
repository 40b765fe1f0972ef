"""The names of engines and kernel timings on disk."""

import hashlib
import platform
from pathlib import Path
from typing import Any

from tgir.models.graph import Graph
from tgir.ops.cuda.driver import Gpu
from tgir.runtimes.cache import FileCache, cache_key
from tgir.runtimes.device import LONGEST_OTHER_AXIS
from tgir.runtimes.tensorrt.builder import Precision
from tgir.runtimes.tensorrt.profiles import PROFILES

# Raise this when the builder or the float16 conversion changes, so that engines are rebuilt.
BUILD_VERSION = 2


class EngineCache(FileCache):
    """The cached engines for one model of GPU, TensorRT version and operating system.

    Attributes:
        timings: The path of the kernel timings, which all of these engines' builds share.
    """

    def __init__(self, trt: Any, gpu: Gpu) -> None:
        super().__init__()
        library, system = (trt.__name__, trt.__version__), (platform.system(), platform.machine())
        self._machine = cache_key(library, system, gpu.name, gpu.capability, BUILD_VERSION)
        self.timings = self.folder / f"{self._machine}.timings"

    def engine(self, graph: Graph, precision: Precision) -> Path:
        """Return the path at which the graph's engine is cached, whether or not it exists yet.

        The name changes with the graph's structure, its weights' revision and the profiles.
        """
        structure = hashlib.sha256(graph.weightless().SerializeToString()).hexdigest()
        settings = repr(PROFILES), LONGEST_OTHER_AXIS
        key = cache_key(self._machine, structure, graph.revision, settings)
        return self.folder / f"{graph.path.stem}-{key}.{precision}.engine"
