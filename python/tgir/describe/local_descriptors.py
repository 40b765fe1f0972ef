"""Binary local descriptors: each token's signs under a random projection, as in SimHash.

A network's grid of tokens goes in, and 384 bits for each token come out. The Hamming distance
between two descriptors estimates the angle between their tokens.
"""

import hashlib
from functools import cache

import numpy as np

from tgir.arrays import Array, DeviceArray, Floats
from tgir.localise.grids import Layers
from tgir.runtimes import Network
from tgir.runtimes.device import Job
from tgir.runtimes.step import Step, text_graph

LAYER = "tokens"
BITS = 384

# The bits are packed on the device, so that only an eighth as many values come back.
GRAPH = """
cells (float[batch, {side}, {side}, {width}] tokens) => (float[batch, {side}, {side}, 48] bytes) {{
    projected = MatMul (tokens, projection)
    is_positive = Greater (projected, zero)
    bits = Where (is_positive, one, zero)
    octets = Reshape (bits, as_octets)
    worth = Mul (octets, place_values)
    bytes = ReduceSum <keepdims = 0> (worth, last)
}}"""


@cache
def projection(width: int) -> Floats:
    """Return the fixed orthogonal matrix that tokens are projected by, shaped (width, BITS).

    Stored descriptors depend on it, so it must never change. It comes from a hash, as NumPy does
    not promise the same random numbers in every release.
    """
    noise = np.frombuffer(hashlib.shake_256(b"tgir cells").digest(width * BITS), np.uint8)
    left, _, right = np.linalg.svd(noise.reshape(width, BITS) - 127.5, full_matrices=False)
    orthogonal: Floats = (left @ right).astype(np.float32)
    return orthogonal


class LocalDescriptorMaker:
    """A maker of binary local descriptors from one network's tokens, on that network's device."""

    def __init__(self, network: Network) -> None:
        side, _, width = network.model.card.layers[LAYER]
        network.layers.add(LAYER)

        def constants() -> dict[str, Array]:
            return {
                "projection": projection(width),
                "zero": np.array(0, np.float32),
                "one": np.array(1, np.float32),
                "as_octets": np.array([0, side, side, BITS // 8, 8], np.int64),
                "place_values": 2 ** np.arange(7, -1, -1, dtype=np.float32),
                "last": np.array([4], np.int64),
            }

        text = GRAPH.format(side=side, width=width)
        self.network = network
        self.step = Step(network.runtime, text_graph("cells", text, constants))

    def queue(self, job: Job, layers: Layers) -> DeviceArray:
        """Queue the projection of a batch's tokens, and return their packed bits on the device.

        The result is shaped (pictures, side, side, BITS / 8). Each byte is held as a float.
        """
        return self.step.enqueue(job, tokens=layers[self.network][LAYER])["bytes"]
