"""Sharpening a heatmap with another network's sense of which cells belong together."""

import numpy as np

from tgir.arrays import Array, DeviceArray
from tgir.ops.heatmaps import resized
from tgir.runtimes import Network
from tgir.runtimes.device import Job
from tgir.runtimes.step import Step, text_graph

LAYER = "tokens"
SHARPNESS = 6.0

# Each cell takes the mean heat of all cells, weighted by the softmax of their cosines with it.
GRAPH = """
sharpening (float[batch, {side}, {side}, {width}] tokens, float[batch, count, {side}, {side}] heat)
    => (float[batch, count, {side}, {side}] sharpened) {{
    rows = Reshape (tokens, as_rows)
    lengths = ReduceL2 (rows, last)
    safe_lengths = Max (lengths, tiny)
    units = Div (rows, safe_lengths)
    columns = Transpose <perm = [0, 2, 1]> (units)
    cosines = MatMul (units, columns)
    logits = Mul (cosines, sharpness)
    shares = Softmax <axis = 1> (logits)
    flat = Reshape (heat, as_flat)
    mixed = MatMul (flat, shares)
    sharpened = Reshape (mixed, as_grids)
}}"""


class Sharpener:
    def __init__(self, network: Network) -> None:
        side, _, width = network.model.card.layers[LAYER]
        network.layers.add(LAYER)

        def constants() -> dict[str, Array]:
            return {
                "as_rows": np.array([0, side * side, width], np.int64),
                "as_flat": np.array([0, 0, side * side], np.int64),
                "as_grids": np.array([0, 0, side, side], np.int64),
                "last": np.array([2], np.int64),
                "tiny": np.array(1e-4, np.float32),
                "sharpness": np.array(SHARPNESS, np.float32),
            }

        text = GRAPH.format(side=side, width=width)
        self.network = network
        self.step = Step(network.runtime, text_graph("sharpening", text, constants))

    def sharpened(self, job: Job, tokens: DeviceArray, heat: DeviceArray) -> DeviceArray:
        """(N, P, H, W) maps, on the grid of the (N, S, S, C) tokens."""
        if (grid := tokens.shape[1:3]) != heat.shape[2:]:
            fitted = resized(heat.reshape(-1, *heat.shape[2:]), *grid)
            heat = fitted.reshape(*heat.shape[:2], *grid)
        return self.step.enqueue(job, tokens=tokens, heat=heat)["sharpened"]
