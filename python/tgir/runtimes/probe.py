"""Checking a runner's outputs against float32 on the CPU, on made-up inputs."""

from collections.abc import Mapping, Sequence

import numpy as np

from tgir.arrays import Array, unit_length
from tgir.errors import NonFiniteError
from tgir.models.graph import BATCH_AXIS, TensorType
from tgir.runtimes.base import Runner
from tgir.runtimes.cpu import OnnxCpuRunner
from tgir.runtimes.device import Cpu

ROWS = 4
OTHER_AXES = 3
# Descriptors must reach 0.99 on any picture, so a handful of made-up ones must do better.
LEAST_COSINE = 0.995
SMALLEST_VOCABULARY = 32


def probe_fault(runner: Runner, batches: Sequence[int]) -> str | None:
    """Run made-up inputs at each batch size in `batches`, and compare with float32 on the CPU.

    Returns:
        A clause that describes the first fault, or None if every output is finite and each of its
        rows has a cosine of at least `LEAST_COSINE` with the reference.
    """
    signature, rng = runner.graph.signature(), np.random.default_rng(0)
    lengths = dict.fromkeys(signature.dynamic_axes(), OTHER_AXES) | {BATCH_AXIS: ROWS}
    inputs = {name: _made_up(tensor, lengths, rng) for name, tensor in signature.inputs.items()}
    expected = OnnxCpuRunner(runner.graph, Cpu()).run_once(inputs)
    for batch in batches:
        rows = np.arange(batch) % ROWS
        try:
            outputs = runner.run_once({name: array[rows] for name, array in inputs.items()})
        except NonFiniteError:
            return "it gives non-finite values"
        for name, right in expected.items():
            ours, theirs = (a.reshape(batch, -1) for a in (outputs[name], right[rows]))
            cosines = (unit_length(ours) * unit_length(theirs)).sum(1)
            if (cosine := cosines.min()) < LEAST_COSINE:
                return f"its {name!r} has cosine {cosine:.3f} with float32 on the CPU"
    return None


def _made_up(tensor: TensorType, lengths: Mapping[str, int], rng: np.random.Generator) -> Array:
    """Make a random input for a tensor: pictures for uint8, token ids for int64, else noise."""
    shape = tensor.shape(lengths)
    if tensor.dtype == np.uint8:
        return _pictures(shape, rng)
    if tensor.dtype == np.int64:
        return rng.integers(SMALLEST_VOCABULARY, size=shape)
    return rng.standard_normal(shape).astype(tensor.dtype)


def _pictures(shape: tuple[int, ...], rng: np.random.Generator) -> Array:
    """Make four (H, W, C) test pictures: one in colour, one grey, one bordered and one blank.

    Flat areas make a transformer's values large, and so expose overflow.
    """
    count, height, width, channels = shape
    blocks = rng.integers(256, size=(count, 12, 12, channels), dtype=np.uint8)
    pictures = blocks[:, np.arange(height) * 12 // height][:, :, np.arange(width) * 12 // width]
    pictures[1:] = pictures[1:, :, :, :1]
    pictures[2, : height // 3] = pictures[2, :, : width // 3] = 0
    pictures[3] = 255
    return np.ascontiguousarray(pictures)
