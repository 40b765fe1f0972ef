"""Safetensors files, mapped and streamed. The format's own library would copy every tensor."""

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
    """One tensor's place in its file."""

    dtype: str
    shape: tuple[int, ...]
    offset: int
    length: int

    def within(self, content: Any) -> Array:
        """Its values, where they lie in the file's content."""
        return np.ndarray(self.shape, DTYPES[self.dtype], content, self.offset)


class Column(NamedTuple):
    """A tensor to be written, which need not be in memory all at once."""

    dtype: np.dtype[Any]
    shape: tuple[int, ...]
    blocks: Iterable[Array]

    @classmethod
    def of(cls, values: Array) -> Self:
        """One that is in memory."""
        return cls(values.dtype, values.shape, [values])


def tensor_spans(content: memoryview) -> dict[str, TensorSpan]:
    """By name, from the file's header."""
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
    """By name, not copied."""
    return {name: span.within(content) for name, span in tensor_spans(content).items()}


def serialised(columns: Mapping[str, Column]) -> Iterator[memoryview]:
    """A file's content, in pieces."""
    lengths = {name: c.dtype.itemsize * math.prod(c.shape) for name, c in columns.items()}
    # In this order each is aligned, and those that fill whole cache lines start on one.
    names = sorted(columns, key=lambda name: (-math.gcd(lengths[name], CACHE_LINE), name))
    header, end, type_names = {}, 0, {code: name for name, code in DTYPES.items()}
    for name in names:
        dtype, shape, _ = columns[name]
        offsets = end, (end := end + lengths[name])
        header[name] = {"dtype": type_names[dtype.str], "shape": shape, "data_offsets": offsets}
    text = json.dumps(header).encode()
    text += b" " * (-(8 + len(text)) % CACHE_LINE)
    blocks = (np.ascontiguousarray(b).data for name in names for b in columns[name].blocks)
    return itertools.chain([memoryview(len(text).to_bytes(8, "little") + text)], blocks)
