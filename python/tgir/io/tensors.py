"""Where tensors lie in a safetensors file. The library's own readers return copies."""

import json
from dataclasses import dataclass


@dataclass(frozen=True)
class TensorSpan:
    """One tensor's place in its file."""

    dtype: str
    shape: tuple[int, ...]
    offset: int
    length: int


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
