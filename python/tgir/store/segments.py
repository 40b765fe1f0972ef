"""Segment files: immutable safetensors files with one tensor for each named column."""

import hashlib
import os
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import safetensors.numpy

from tgir.arrays import Array, Ints
from tgir.errors import StoreError, explain
from tgir.io.tensors import tensor_spans

SEGMENTS = "segments"
SUFFIX = ".segment"
RECORD_KEYS, ORIGINS = "_record", "_origin"
_DTYPES = {"F16": "<f2", "F32": "<f4", "I64": "<i8", "U8": "u1"}


@dataclass(frozen=True)
class SegmentEntry:
    """A row of the `segments` table."""

    key: int
    file: str
    rows: int
    sha256: str


def write_segment(index_folder: Path, columns: Mapping[str, Array]) -> tuple[str, str]:
    """Put a new file safely on disk, and return its name and checksum."""
    content = safetensors.numpy.save({k: np.ascontiguousarray(v) for k, v in columns.items()})
    path = index_folder / SEGMENTS / f"{uuid.uuid4().hex}{SUFFIX}"
    _write_safely(path, content)
    return path.name, hashlib.sha256(content).hexdigest()


def _write_safely(path: Path, content: bytes | memoryview) -> None:
    path.parent.mkdir(exist_ok=True)  # some ways of copying drop empty folders
    try:
        with path.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        path.unlink(missing_ok=True)  # or it would keep a full disk full
        raise
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Segment:
    """A mapped segment. It stays readable after a writer has compacted the file away."""

    def __init__(self, index_folder: Path, entry: SegmentEntry) -> None:
        self.entry, self._is_verified = entry, False
        self._path = index_folder / SEGMENTS / Path(entry.file).name
        try:
            self._content = np.memmap(self._path, np.uint8, "r")
        except (OSError, ValueError) as error:
            raise self.damaged(explain(error)) from error

    @property
    def row_bytes(self) -> int:
        """Roughly, as it counts the header too."""
        return len(self._content) // self.entry.rows

    def verify(self) -> None:
        if (
            not self._is_verified
            and hashlib.sha256(self._content.data).hexdigest() != self.entry.sha256
        ):
            raise self.damaged("its checksum is wrong")
        self._is_verified = True

    def copy_to(self, index_folder: Path) -> None:
        self.verify()
        _write_safely(index_folder / SEGMENTS / self._path.name, self._content.data)

    @cached_property
    def columns(self) -> dict[str, Array]:
        """Those that describe the pictures."""
        return {k: v for k, v in self._tensors.items() if k not in (RECORD_KEYS, ORIGINS)}

    @property
    def keys(self) -> Ints:
        return self._tensors[RECORD_KEYS]

    @property
    def origins(self) -> Ints:
        """For each row, the start of the checksum of the segment that first held it."""
        own = np.int64(int(self.entry.sha256[:15], 16))
        return self._tensors.get(ORIGINS, np.broadcast_to(own, self.entry.rows))

    @cached_property
    def _tensors(self) -> dict[str, Array]:
        try:
            tensors: dict[str, Array] = {
                name: np.ndarray(span.shape, _DTYPES[span.dtype], self._content, span.offset)
                for name, span in tensor_spans(self._content.data).items()
            }
            if {len(tensor) for tensor in tensors.values()} == {
                len(tensors[RECORD_KEYS]),
                self.entry.rows,
            }:
                return tensors
        except (ValueError, TypeError, LookupError):
            pass
        raise self.damaged("its header is damaged, so its checksum is wrong")

    def damaged(self, reason: str) -> StoreError:
        return StoreError(
            f"Cannot use {self._path}: {reason}. "
            "Restore it from a backup, or run `tgir verify --repair`."
        )
