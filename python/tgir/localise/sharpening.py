"""Sharpens a heatmap by spreading its heat among the cells that look alike.

A coarse heatmap goes in, with the patch tokens of a self-supervised network such as DINOv2. Each
cell takes a mean of the heat of all cells, weighted by the softmax of their tokens' cosines with
its own. This is one step of a random walk on the patches' affinities, and it makes the heat follow
the outlines of objects.
"""

import numpy as np

from tgir.arrays import Array, DeviceArray
from tgir.ops.heatmaps import resized
from tgir.runtimes import Network
from tgir.runtimes.device import Job
from tgir.runtimes.step import Step, text_graph

LAYER = "tokens"
SHARPNESS = 6.0
"""The inverse temperature of the softmax. A higher one mixes fewer cells."""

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
    """Sharpens heatmaps with the patch tokens of `network`, on that network's device."""

    def __init__(self, network: Network) -> None:
        side, _, width = network.model.card.layers[LAYER]
        network.layers.add(LAYER)
        constants: dict[str, Array] = {
            "as_rows": np.array([0, side * side, width], np.int64),
            "as_flat": np.array([0, 0, side * side], np.int64),
            "as_grids": np.array([0, 0, side, side], np.int64),
            "last": np.array([2], np.int64),
            "tiny": np.array(1e-4, np.float32),
            "sharpness": np.array(SHARPNESS, np.float32),
        }
        text = GRAPH.format(side=side, width=width)
        self.network = network
        self.step = Step(network.runtime, text_graph("sharpening", text, lambda: constants))

    def sharpened(self, job: Job, tokens: DeviceArray, heat: DeviceArray) -> DeviceArray:
        """Queue the sharpening of each picture's heatmaps.

        Args:
            job: The device's job, in which the work is queued.
            tokens: The network's patch tokens, shaped (pictures, side, side, channels).
            heat: Heatmaps on any grid, shaped (pictures, phrases, rows, columns).

        Returns:
            The heatmaps on the tokens' grid, shaped (pictures, phrases, side, side).
        """
        if (grid := tokens.shape[1:3]) != heat.shape[2:]:
            fitted = resized(heat.reshape(-1, *heat.shape[2:]), *grid)
            heat = fitted.reshape(*heat.shape[:2], *grid)
        return self.step.enqueue(job, tokens=tokens, heat=heat)["sharpened"]
