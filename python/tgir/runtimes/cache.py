"""A disk cache of what is prepared once for a machine, such as engines and int8 weights.

Everything in it can be made again, so losing it costs only time.
"""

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
    """Return the folder of cached engines and weights, which the setting `engines` names."""
    return Path(setting("engines")).expanduser()


def cache_key(*facts: object) -> str:
    """Hash JSON-serialisable values into 24 hexadecimal digits, for use in a file name."""
    return hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:24]


class FileCache:
    """Checksummed files in the cache folder, which several processes can share.

    Each file starts with the checksum of its content, because kernels trust what they are given.
    Each `kind` of file has its own lock, so that making one kind may need another.
    """

    def __init__(self, kind: str = "draft") -> None:
        self.folder, self._kind = cache_folder(), kind

    def read(self, path: Path) -> memoryview | None:
        """Return a file's content, or None if the file is missing, unreadable or damaged.

        The content is memory-mapped, so that processes share it.
        """
        try:
            stored = np.memmap(path, np.uint8, "r").data
        except OSError:
            return None
        except ValueError:  # An empty file cannot be mapped.
            stored = memoryview(b"")
        if stored[:CACHE_LINE] != _checksum(content := stored[CACHE_LINE:]):
            logger.warning("The cached file %s is damaged, so it is made again.", path)
            return None
        return content

    def write(self, path: Path, content: bytes) -> None:
        """Save a file atomically, or log a warning if it cannot be saved.

        Call this inside `building`. A reader sees either the old file or the new one, whole.
        """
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
        """Hold this kind's lock, so that processes that start together build each file once.

        If the folder cannot be written, the block runs without the lock.
        """
        from filelock import FileLock  # This imports asyncio, which would slow every start.

        with ExitStack() as stack:
            with suppress(OSError):  # `write` reports a folder that cannot be written.
                # The folder is private, as an engine is code that the next run executes.
                self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                stack.enter_context(FileLock(self.folder / f"{self._kind}.lock"))
                stack.callback(self._sweep)
            yield

    def tensors(self, name: str, make: Callable[[], Mapping[str, Array]]) -> dict[str, Array]:
        """Return the arrays cached under `name`, calling `make` and saving its result if needed.

        `name` must change whenever the result of `make` would.
        """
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
        """Delete the temporary files that interrupted writes left behind."""
        with suppress(OSError):
            for draft in self.folder.glob(f"*.{self._kind}"):
                draft.unlink()


def _checksum(content: bytes | memoryview) -> bytes:
    return xxhash.xxh3_128_hexdigest(content).encode().ljust(CACHE_LINE)
