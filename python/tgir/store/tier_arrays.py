"""Writing and mapping a tier's arrays, which are checked as they are first read.

An array has one checksum for the whole and, if it is a table, one for each row. So opening an index
reads nothing, and a search checks only the rows that it needs.
"""

import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from tgir import ops
from tgir.arrays import Array, Ints, mapped
from tgir.errors import StoreError

# Past this share of a table's rows, one pass over it all is quicker than a check for each.
MOST_CHECKED_SINGLY = 0.25
ROWS_CHECKED_AT_ONCE = 512

Seal = tuple[str, list[int], str]
"""What a tier's list says of an array: its dtype, its shape, and the XXH3 of its values."""


class DamagedTierError(StoreError):
    """A file of the named tier is missing or fails a checksum. The catcher rebuilds the tier."""

    def __init__(self, tier: str) -> None:
        super().__init__("The index's derived files keep failing their checksums. Check the disk.")
        self.tier = tier


@dataclass(eq=False)
class TierArray:
    """One array of a tier. Its values are handed out only once they have been checked."""

    tier: str
    seal: Seal
    _values: Array
    _row_checksums: Array | None = None
    _is_checked: bool = False

    def __len__(self) -> int:
        return len(self._values)

    def whole(self) -> Array:
        """Return the array, or raise DamagedTierError if it fails its checksum."""
        if not self._is_checked:
            if xxhash.xxh3_64_hexdigest(self._values.data) != self.seal[2]:
                raise DamagedTierError(self.tier)
            self._is_checked = True
        return self._values

    def checked_at(self, rows: Ints) -> Array:
        """Check these rows, and return the whole array, of which only they may be read."""
        if self._row_checksums is None or rows.size > MOST_CHECKED_SINGLY * len(self):
            return self.whole()
        if not self._is_checked and len(unchecked := rows[~self._checked_rows[rows]]):
            for start in range(0, len(unchecked), ROWS_CHECKED_AT_ONCE):
                some = unchecked[start : start + ROWS_CHECKED_AT_ONCE]
                if (row_checksums(self._copied(some)) != self._row_checksums[some]).any():
                    raise DamagedTierError(self.tier)
            self._checked_rows[unchecked] = True
        return self._values

    def at(self, rows: Ints) -> Array:
        """Check these rows, and return a copy of them."""
        self.checked_at(rows)
        return self._copied(rows)

    def _copied(self, rows: Ints) -> Array:
        return ops.gather([self._values], np.zeros_like(rows), rows)

    def require_sound(self) -> None:
        """Raise DamagedTierError if the array, or the checksum of any of its rows, is damaged."""
        values, sums = self.whole(), self._row_checksums
        if sums is not None and (row_checksums(values) != sums).any():
            raise DamagedTierError(self.tier)

    def __post_init__(self) -> None:
        self._checked_rows = np.zeros(0 if self._row_checksums is None else len(self), bool)


class TierDraft:
    """A tier that is being made: in a new folder under `home`, or in memory if that is None."""

    def __init__(self, home: Path | None) -> None:
        self.name = uuid.uuid4().hex
        self.arrays: dict[str, TierArray] = {}
        self.folder = home and home / self.name
        if self.folder:
            self.folder.mkdir()

    def write(self, name: str, blocks: Iterable[Array], rows: int) -> None:
        """Add an array of so many `rows`, which arrive in consecutive blocks.

        The blocks are streamed to the file, since a full disk would kill a process that writes to a
        mapping. Nothing is synced: whatever a power cut tears fails its checksum.
        """
        checksum, sums = xxhash.xxh3_64(), []

        def summed(block: Array) -> Array:
            checksum.update((block := np.ascontiguousarray(block)).data)
            if block.ndim > 1:
                sums.append(row_checksums(block))
            return block

        values = self._store(f"{name}.npy", map(summed, blocks), rows)
        if sums and self.folder:
            self._store(f"{name}.rows.npy", sums, rows)
        seal = values.dtype.str, list(values.shape), checksum.hexdigest()
        self.arrays[name] = TierArray(self.name, seal, values, _is_checked=True)

    def write_whole(self, **arrays: Array) -> None:
        """Add arrays that are already in memory, each under its keyword."""
        for name, array in arrays.items():
            self.write(name, [array], len(array))

    def _store(self, file_name: str, blocks: Iterable[Array], rows: int) -> Array:
        if not self.folder:
            return np.concatenate(list(blocks))
        with (path := self.folder / file_name).open("xb") as file:
            for block in blocks:
                if not file.tell():
                    shape = rows, *block.shape[1:]
                    header = {"descr": block.dtype.str, "fortran_order": False, "shape": shape}
                    np.lib.format.write_array_header_1_0(file, header)
                file.write(block.data)
        return mapped(path)


def map_array(folder: Path, name: str, seal: Seal) -> TierArray:
    """Map an array from a tier's folder, reading only its header.

    Raises:
        DamagedTierError: The file is missing, or its type or shape differs from the seal.
    """
    try:
        values = mapped(folder / f"{name}.npy")
        sums = mapped(folder / f"{name}.rows.npy") if values.ndim > 1 else None
    except Exception as error:  # Damage makes NumPy raise nearly anything.
        raise DamagedTierError(folder.name) from error
    is_sealed = (values.dtype.str, list(values.shape)) == (seal[0], seal[1])
    has_sums = sums is None or (sums.dtype == np.uint64 and sums.shape == values.shape[:1])
    if not (is_sealed and has_sums and values.flags.c_contiguous):
        raise DamagedTierError(folder.name)
    return TierArray(folder.name, seal, values, sums)


def row_checksums(rows: Iterable[Array]) -> Array:
    """Return the XXH3 of each row, as uint64."""
    return np.fromiter((xxhash.xxh3_64_intdigest(row.data) for row in rows), np.uint64)
