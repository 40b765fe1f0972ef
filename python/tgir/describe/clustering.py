"""Divides a picture into regions, by clustering the cells of its feature map.

A grid of tokens goes in, and a soft mask for each region comes out. The method is spherical k-means
on the tokens less their mean. Its seeds are chosen farthest first, so that a small thing that is
unlike the rest of the picture gets a region of its own. One round follows, as more gain nothing.

Stored regions depend on all of this. A change needs the next `Versions.regions`.
"""

from dataclasses import replace

import numpy as np

from tgir.arrays import Array
from tgir.models.graph import Graph
from tgir.runtimes.step import text_graph

SHARPNESS = 10.0
"""The inverse temperature of the softmax that shares each cell out among the regions."""

# Only the cells' cosines are needed, as a cell's cosine with a centroid is a sum of those.
# The mean is a product because ONNX Runtime's ReduceMean rounds differently in another batch.
GRAPH = """
clustering (float[batch, {side}, {side}, {width}] tokens)
    => (float[batch, {count}, {side}, {side}] masks, float[batch, {side}, {side}] labels) {{
    rows = Reshape (tokens, as_rows)
    mean = MatMul (averaging, rows)
    centred = Sub (rows, mean)
    lengths = ReduceL2 (centred, last)
    safe_lengths = Max (lengths, tiny)
    units = Div (centred, safe_lengths)
    columns = Transpose <perm = [0, 2, 1]> (units)
    cosines = MatMul (units, columns)

    seed0 = Gather <axis = 1> (cosines, centre)
    nearest0 = Identity (seed0)
    {seeding}
    seeds = Concat <axis = 1> ({seeds})
    first_logits = Mul (seeds, sharpness)
    first_shares = Softmax <axis = 1> (first_logits)

    first_sizes = ReduceSum (first_shares, last)
    safe_sizes = Max (first_sizes, tiny)
    weights = Div (first_shares, safe_sizes)
    products = MatMul (weights, cosines)
    own_products = Mul (products, weights)
    squares = ReduceSum (own_products, last)
    safe_squares = Max (squares, tiny)
    centroid_lengths = Sqrt (safe_squares)
    similarities = Div (products, centroid_lengths)
    logits = Mul (similarities, sharpness)
    shares = Softmax <axis = 1> (logits)

    masks = Reshape (shares, as_masks)
    winners = ArgMax <axis = 1, keepdims = 0> (masks)
    labels = Cast <to = 1> (winners)
}}"""
# A seed is its row of cosines. The next is the cell that is least like its nearest seed so far.
NEXT_SEED = """
    farthest{next} = ArgMin <axis = 2> (nearest{last})
    seed{next} = GatherND <batch_dims = 1> (cosines, farthest{next})
    nearest{next} = Max (nearest{last}, seed{next})"""


def clustering_graph(side: int, width: int, count: int) -> Graph:
    """Return the graph that clusters a `side` × `side` grid of tokens into `count` regions.

    It gives the regions' `masks`, which add up to 1 in each cell, and the `labels` that say which
    region has the largest share of each cell.
    """
    constants: dict[str, Array] = {
        "as_rows": np.array([0, side * side, width], np.int64),
        "as_masks": np.array([0, count, side, side], np.int64),
        "centre": np.array([side // 2 * (side + 1)], np.int64),
        "averaging": np.full((1, side * side), 1 / side**2, np.float32),
        "last": np.array([2], np.int64),
        "tiny": np.array(1e-4, np.float32),
        "sharpness": np.array(SHARPNESS, np.float32),
    }
    text = GRAPH.format(
        side=side,
        width=width,
        count=count,
        seeding="".join(NEXT_SEED.format(last=at - 1, next=at) for at in range(1, count)),
        seeds=", ".join(f"seed{at}" for at in range(count)),
    )
    return replace(text_graph("clustering", text, lambda: constants), needs_float32=True)
