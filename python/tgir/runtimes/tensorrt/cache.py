"""Engines and kernel timings on disk. Losing them costs only time."""

import hashlib
import json
import logging
import platform
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from tgir.errors import explain
from tgir.models.graph import Graph
from tgir.ops.cuda.driver import Gpu
from tgir.runtimes.device import LONGEST_OTHER_AXIS
from tgir.runtimes.tensorrt.builder import Precision
from tgir.runtimes.tensorrt.profiles import PROFILES
from tgir.settings import setting

logger = logging.getLogger(__name__)

# Raise this when the builder or the float16 conversion changes, so that engines are rebuilt.
BUILD_VERSION = 1
CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    return Path(setting("engines")).expanduser()


class EngineCache:
    """Each file is its content's SHA-256, then the content: TensorRT trusts what it is given."""

    def __init__(self, trt: Any, gpu: Gpu) -> None:
        self._folder = cache_folder()
        library, system = (trt.__name__, trt.__version__), (platform.system(), platform.machine())
        self._machine = _key(library, system, gpu.name, gpu.capability)
        self.timings = self._folder / f"{self._machine}.timings"

    def engine(self, graph: Graph, precision: Precision) -> Path:
        structure = hashlib.sha256(graph.weightless().SerializeToString()).hexdigest()
        settings = BUILD_VERSION, repr(PROFILES), LONGEST_OTHER_AXIS
        key = _key(self._machine, structure, graph.revision, settings)
        return self._folder / f"{graph.path.stem}-{key}.{precision}.engine"

    def read(self, path: Path) -> memoryview | None:
        try:
            stored = memoryview(path.read_bytes())
        except OSError:
            return None
        checksum, content = stored[:CHECKSUM_BYTES], stored[CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(content).digest():
            logger.warning("The cached file %s is damaged, so it is made again.", path)
            return None
        return content

    def write(self, path: Path, content: bytes) -> None:
        """Call it while `building`. A reader sees the old file or the new one, whole."""
        try:
            with tempfile.NamedTemporaryFile(dir=self._folder, suffix=".draft", delete=False) as f:
                f.write(hashlib.sha256(content).digest())
                f.write(content)
            Path(f.name).replace(path)
        except OSError as error:
            logger.warning(
                "Cannot save %s: %s. It will be built again next time. "
                "Set TGIR_ENGINES to a folder that can be written.",
                path,
                explain(error),
            )

    @contextmanager
    def building(self) -> Iterator[None]:
        """Processes take turns, so that several that start together build each engine once."""
        with ExitStack() as stack:
            with suppress(OSError):  # `write` will say so
                # Private, as an engine is code that the next run executes.
                self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(FileLock(self._folder / "building.lock"))
                stack.callback(self._sweep)
            yield

    def _sweep(self) -> None:
        with suppress(OSError):
            for draft in self._folder.glob("*.draft"):
                draft.unlink()


def _key(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]
