"""Reads and writes safetensors files without copying their tensors.

A file is an 8-byte length, a JSON header of that length, and the tensors' bytes. Reading gives
arrays that point into a memory map, and writing streams the tensors in blocks. The format's own
library would copy every tensor.
"""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from tgir.arrays import Array

DTYPES = {
    "F16": "<f2",
    "F32": "<f4",
    "F64": "<f8",
    "I64": "<i8",
    "I32": "<i4",
    "I8": "|i1",
    "U8": "|u1",
}
CACHE_LINE = 64


@dataclass(frozen=True)
class TensorSpan:
    """One tensor's type, its shape, and where its bytes lie in the file."""

    dtype: str
    """The format's name for the type, such as "F16"."""
    shape: tuple[int, ...]
    offset: int
    """The number of bytes before the tensor, from the start of the file."""
    length: int
    """The tensor's size in bytes."""

    def within(self, content: Any) -> Array:
        """Return the tensor as an array that shares the memory of `content`, the whole file."""
        return np.ndarray(self.shape, DTYPES[self.dtype], content, self.offset)


class Column(NamedTuple):
    """A tensor to be written, which need not be in memory all at once."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    blocks: Iterable[Array]

    @classmethod
    def of(cls, values: Array) -> Self:
        """Wrap an array that is already in memory, as a single block."""
        return cls(values.dtype, values.shape, [values])


def tensor_spans(content: memoryview) -> dict[str, TensorSpan]:
    """Read from a safetensors file's header where each tensor lies, by the tensor's name."""
    header_end = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(bytes(content[8:header_end]))
    header.pop("__metadata__", None)
    spans = {}
    for name, entry in header.items():
        start, end = entry["data_offsets"]
        shape = tuple(entry["shape"])
        spans[name] = TensorSpan(entry["dtype"], shape, header_end + start, end - start)
    return spans


def tensors_in(content: memoryview) -> dict[str, Array]:
    """Return a safetensors file's tensors by name, as arrays that share the memory of `content`."""
    return {name: span.within(content) for name, span in tensor_spans(content).items()}


def serialised(columns: Mapping[str, Column]) -> Iterator[memoryview]:
    """Return the bytes of a safetensors file that holds these tensors, as a stream of pieces."""
    lengths = {name: c.dtype.itemsize * math.prod(c.shape) for name, c in columns.items()}
    # In this order every tensor is aligned, and those that fill whole cache lines start on one.
    names = sorted(columns, key=lambda name: (-math.gcd(lengths[name], CACHE_LINE), name))
    header, end, type_names = {}, 0, {code: name for name, code in DTYPES.items()}
    for name in names:
        dtype, shape, _ = columns[name]
        offsets = end, end + lengths[name]
        end += lengths[name]
        header[name] = {"dtype": type_names[dtype.str], "shape": shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * (-(8 + len(text)) % CACHE_LINE)
    blocks = (np.ascontiguousarray(b).data for name in names for b in columns[name].blocks)
    return itertools.chain([memoryview(len(text).to_bytes(8, "little") + text)], blocks)
