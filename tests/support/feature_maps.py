"""Random feature maps and masks, and the ways in which a map may lie in memory."""

import numpy as np


def stored_as(order):
    return lambda x: np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))


def inside_nans(layout):
    """A window on a larger array, so that any read past the map's edge is noticed."""
    pad = [(0, 0), (1, 1), (1, 1), (1, 1)]
    return lambda x: layout(np.pad(x, pad, constant_values=np.nan))[:, 1:-1, 1:-1, 1:-1]


LAYOUTS = {
    "channel-first": np.ascontiguousarray,
    "channel-last": stored_as((0, 2, 3, 1)),
    "column-major": stored_as((3, 2, 1, 0)),
    "columns-swapped": stored_as((0, 1, 3, 2)),
    "window-channel-first": inside_nans(np.ascontiguousarray),
    "window-channel-last": inside_nans(stored_as((0, 2, 3, 1))),
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "every-other": lambda x: x.repeat(2, 1).repeat(2, 3)[:, ::2, :, ::2],
}


def maps(shape, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=shape) * (rng.random(shape) > 0.3)
    return features.astype(np.float32), rng.random((shape[0], *shape[2:]), np.float32)


MASK_KINDS = ("partition", "sparse", "windows", "soft", "mixed")


def masks_for(features, count, kind, seed=0):
    """(N, count, H, W) weights. The kinds take the kernels' different ways through a map."""
    rng = np.random.default_rng(seed)
    maps, _, height, width = features.shape
    weights = rng.random((maps, count, height, width), np.float32)
    if kind == "partition":
        labels = rng.integers(count, size=(maps, 1, height, width))
        return (labels == np.arange(count)[:, None, None]).astype(np.float32)
    if kind == "sparse":  # Some cells lie under no mask, and some under several.
        return weights * (rng.random(weights.shape) < 0.8 / count)
    if kind == "windows":
        top, left = (rng.integers(side, size=(maps, count, 1, 1)) for side in (height, width))
        y, x = np.ogrid[:height, :width]
        return weights * (abs(y - top) <= height // 3) * (abs(x - left) <= width // 3)
    if kind == "mixed":  # The upper half is a partition, and the lower half is soft.
        upper = np.s_[:, :, : height // 2]
        weights[upper] = masks_for(features, count, "partition", seed)[upper]
    return weights
