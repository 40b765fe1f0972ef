"""Testing that a GPU runtime works. One that loads may still lack a library that it opens later."""

import numpy as np

from tgir import ops
from tgir.arrays import Array
from tgir.errors import DeviceError
from tgir.runtimes.base import Runtime
from tgir.runtimes.probe import ROWS, probe_fault
from tgir.runtimes.step import text_graph

# The convolution and the product bring in cuDNN and cuBLAS, where a runtime uses them.
TEXT = """
self_test (uint8[batch, 16, 16, 3] pixels) => (float[batch, 8, 4, 8] features) {
    values = Cast <to = 1> (pixels)
    planes = Transpose <perm = [0, 3, 1, 2]> (values)
    patches = Conv <strides = [4, 4]> (planes, kernel)
    features = MatMul (patches, projection)
}
"""


def _weights() -> dict[str, Array]:
    rng, shapes = np.random.default_rng(0), {"kernel": (8, 3, 4, 4), "projection": (4, 8)}
    return {name: rng.standard_normal(shape, np.float32) / 16 for name, shape in shapes.items()}


SELF_TEST = text_graph("self-test", TEXT, _weights)


def self_test(runtime: Runtime) -> None:
    """Run a pooling kernel and a tiny network, and raise `DeviceError` if either is wrong."""
    with runtime.device.job("testing tgir's kernels and cuBLAS") as job:
        pooled = ops.pool(job.upload(np.ones((2, 4, 2, 2), np.float32)), check=False)
        fetch = job.finish({"cosines": pooled @ pooled.T})
    if not np.allclose(fetch()["cosines"], 1):
        raise DeviceError("tgir's kernels give wrong results on this GPU. Report this fault.")
    if fault := probe_fault(runtime.load(SELF_TEST), [ROWS]):
        raise DeviceError(f"{runtime.name} fails its self-test: {fault}. Reinstall it.")
