"""Segment files: immutable safetensors files with one tensor for each named column."""

import hashlib
import itertools
import math
import mmap
import os
import uuid
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from tgir.arrays import Array, Ints
from tgir.errors import StoreError, explain
from tgir.tensors import DTYPES, Column, TensorSpan, serialised, tensor_spans
from tgir.threads import on_each_core

SEGMENTS = "segments"
SUFFIX = ".segment"
RECORD_KEYS, ORIGINS = "_record", "_origin"
BLOCK_BYTES, MOST_HEADER_BYTES = 8 << 20, 1 << 20


@dataclass(frozen=True)
class SegmentEntry:
    """A row of the `segments` table."""

    key: int
    file: str
    rows: int
    sha256: str


def write_segment(index_folder: Path, columns: Mapping[str, Column]) -> tuple[str, str]:
    """Put a new file safely on disk, and return its name and checksum."""
    path = index_folder / SEGMENTS / f"{uuid.uuid4().hex}{SUFFIX}"
    return path.name, _write_safely(path, serialised(columns))


def _write_safely(path: Path, blocks: Iterable[bytes | memoryview]) -> str:
    """Write a file and sync it to disk, and return its SHA-256."""
    path.parent.mkdir(exist_ok=True)  # Some ways of copying an index drop empty folders.
    checksum = hashlib.sha256()
    try:
        with path.open("wb") as file:
            for block in blocks:
                file.write(block)
                checksum.update(block)
            file.flush()
            os.fsync(file.fileno())
    except BaseException:
        path.unlink(missing_ok=True)  # Otherwise it would keep a full disk full.
        raise
    sync_folder(path.parent)
    return checksum.hexdigest()


def sync_folder(folder: Path) -> None:
    """Sync a folder to disk, so that its files' names outlive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Segment:
    """An open segment. It stays readable after a writer has compacted the file away.

    Searches map it. Checks, copies and merges read it in blocks, which bounds their memory.
    """

    def __init__(self, index_folder: Path, entry: SegmentEntry) -> None:
        self.entry, self._is_verified = entry, False
        self._path = index_folder / SEGMENTS / Path(entry.file).name
        try:
            self._descriptor = os.open(self._path, os.O_RDONLY)
        except (OSError, ValueError) as error:
            raise self.damaged(explain(error)) from error
        weakref.finalize(self, os.close, self._descriptor)
        self._size = os.fstat(self._descriptor).st_size

    @property
    def row_bytes(self) -> int:
        """The bytes in a row: a slight overestimate, as it counts the file's header too."""
        return max(1, self._size // self.entry.rows)

    def verify(self) -> None:
        """Raise StoreError if the file fails its checksum. A file is read for this only once."""
        if not self._is_verified:
            checksum = hashlib.sha256()
            for block in self._blocks():
                checksum.update(block)
            self._require_checksum(checksum.hexdigest())

    def copy_to(self, index_folder: Path) -> None:
        """Copy the file into another index, and raise StoreError if it fails its checksum."""
        path = index_folder / SEGMENTS / self._path.name
        self._require_checksum(_write_safely(path, self._blocks()))

    @cached_property
    def columns(self) -> dict[str, Array]:
        """The memory-mapped columns that describe the pictures, by name."""
        spans = {k: v for k, v in self._spans.items() if k not in (RECORD_KEYS, ORIGINS)}
        try:
            content = mmap.mmap(self._descriptor, 0, access=mmap.ACCESS_READ)
        except OSError as error:
            raise StoreError(
                f"Cannot map {self._path}: {explain(error)}. Raise this process's limits on "
                "address space and open files."
            ) from error
        return {name: span.within(content) for name, span in spans.items()}

    @cached_property
    def keys(self) -> Ints:
        """The key of each row's record."""
        return self._rows(RECORD_KEYS, 0, self.entry.rows)

    @cached_property
    def origins(self) -> Ints:
        """For each row, the start of the checksum of the segment that first held it."""
        if ORIGINS in self._spans:
            return self._rows(ORIGINS, 0, self.entry.rows)
        return np.broadcast_to(np.int64(int(self.entry.sha256[:15], 16)), self.entry.rows)

    def live_rows(self, dead: Sequence[int]) -> Ints:
        """Return the numbers of the rows that are not `dead`, in order."""
        rows = np.arange(len(self.keys))
        return rows[~np.isin(rows, dead)]

    def streamed(self, rows: Ints) -> dict[str, Column]:
        """Return every column of these sorted rows, as streams that are read a block at a time."""

        def blocks(name: str) -> Iterator[Array]:
            step = max(1, BLOCK_BYTES * self.entry.rows // max(1, self._spans[name].length))
            for start in range(0, self.entry.rows, step):
                first, last = np.searchsorted(rows, [start, start + step])
                if first < last:
                    wanted = rows[first:last]
                    yield self._rows(name, start, int(wanted[-1]) + 1)[wanted - start]

        columns = {
            name: Column(np.dtype(DTYPES[span.dtype]), (len(rows), *span.shape[1:]), blocks(name))
            for name, span in self._spans.items()
        }
        return columns | {ORIGINS: Column.of(self.origins[rows])}

    def damaged(self, reason: str) -> StoreError:
        """Return the error that says why this file cannot be used."""
        return StoreError(
            f"Cannot use {self._path}: {reason}. "
            "Restore it from a backup, or run `tgir verify --repair`."
        )

    @cached_property
    def _spans(self) -> dict[str, TensorSpan]:
        try:
            header_end = 8 + int.from_bytes(self._read(0, 8), "little")
            spans = tensor_spans(memoryview(self._read(0, min(header_end, MOST_HEADER_BYTES))))
            if RECORD_KEYS in spans and all(map(self._fits, spans.values())):
                return spans
        except (ValueError, TypeError, LookupError, AttributeError):
            pass
        raise self.damaged("its header is damaged, so its checksum is wrong")

    def _fits(self, span: TensorSpan) -> bool:
        length = np.dtype(DTYPES[span.dtype]).itemsize * math.prod(span.shape)
        return span.shape[0] == self.entry.rows and 0 <= span.length == length <= (
            self._size - span.offset
        )

    def _rows(self, name: str, start: int, end: int) -> Array:
        span = self._spans[name]
        each = span.length // self.entry.rows
        content = self._read(span.offset + start * each, (end - start) * each)
        return np.frombuffer(content, DTYPES[span.dtype]).reshape(end - start, *span.shape[1:])

    def _blocks(self) -> Iterator[bytes]:
        return (self._read(start, BLOCK_BYTES) for start in range(0, self._size, BLOCK_BYTES))

    def _read(self, start: int, length: int) -> bytes:
        try:
            return os.pread(self._descriptor, length, start)
        except OSError as error:
            raise self.damaged(explain(error)) from error

    def _require_checksum(self, found: str) -> None:
        if found != self.entry.sha256:
            raise self.damaged("its checksum is wrong")
        self._is_verified = True


def verify_segments(segments: Sequence[Segment]) -> None:
    """Check several files on all cores, and raise StoreError for the first that fails."""
    with on_each_core(Segment.verify, segments, "tgir-checking", len(segments)) as checked:
        list(checked)


def joined(parts: Sequence[Mapping[str, Column]]) -> dict[str, Column]:
    """Concatenate several segments' streamed columns, end to end, without reading them."""
    return {
        name: Column(
            first.dtype,
            (sum(part[name].shape[0] for part in parts), *first.shape[1:]),
            itertools.chain.from_iterable([part[name].blocks for part in parts]),
        )
        for name, first in parts[0].items()
    }
