"""What is prepared once for a machine, such as engines and int8 weights. Losing it costs time."""

import hashlib
import json
import logging
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import numpy as np
import xxhash

from tgir.arrays import Array
from tgir.errors import explain
from tgir.settings import setting
from tgir.tensors import CACHE_LINE, Column, serialised, tensors_in

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    return Path(setting("engines")).expanduser()


def cache_key(*facts: object) -> str:
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]


class FileCache:
    """Each file is its content's checksum, then the content: kernels trust what they are given."""

    def __init__(self, kind: str = "draft") -> None:
        """Each `kind` has its own lock, so that making one may need another."""
        self.folder, self._kind = cache_folder(), kind

    def read(self, path: Path) -> memoryview | None:
        """Mapped, so that processes share it."""
        try:
            stored = np.memmap(path, np.uint8, "r").data
        except OSError:
            return None
        except ValueError:  # it is empty
            stored = memoryview(b"")
        if stored[:CACHE_LINE] != _checksum(content := stored[CACHE_LINE:]):
            logger.warning("The cached file %s is damaged, so it is made again.", path)
            return None
        return content

    def write(self, path: Path, content: bytes) -> None:
        """Call it while `building`. A reader sees the old file or the new one, whole."""
        try:
            with tempfile.NamedTemporaryFile(
                dir=self.folder, suffix=f".{self._kind}", delete=False
            ) as f:
                f.write(_checksum(content))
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
        """Processes take turns, so that several that start together build each file once."""
        from filelock import FileLock  # it brings in asyncio, which a short command can do without

        with ExitStack() as stack:
            with suppress(OSError):  # `write` will say so
                # Private, as an engine is code that the next run executes.
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.folder / f"{self._kind}.lock"))
                stack.callback(self._sweep)
            yield

    def tensors(self, name: str, make: Callable[[], Mapping[str, Array]]) -> dict[str, Array]:
        """Those that `make` gives. `name` must change whenever they would."""
        path = self.folder / f"{name}.tensors"
        was_there = path.exists()
        if not (content := self.read(path)):
            with self.building():
                if was_there or not (content := self.read(path)):
                    made = b"".join(serialised({k: Column.of(v) for k, v in make().items()}))
                    self.write(path, made)
                    content = self.read(path) or memoryview(made)
        return tensors_in(content)

    def _sweep(self) -> None:
        with suppress(OSError):
            for draft in self.folder.glob(f"*.{self._kind}"):
                draft.unlink()


def _checksum(content: bytes | memoryview) -> bytes:
    return xxhash.xxh3_128_hexdigest(content).encode().ljust(CACHE_LINE)
