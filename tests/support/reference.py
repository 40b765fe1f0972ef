"""The kernels' definitions in plain float64 NumPy."""

import numpy as np


def l2(v):
    norm = np.linalg.norm(v, axis=-1, keepdims=True)
    return v / np.where(norm == 0, 1, norm)


def rmac_windows(height, width):
    yield slice(None), slice(None)
    short = min(height, width)
    for level in (1, 2, 3):
        side = max(1, int(2 * short / (level + 1)))
        starts = []
        for length in (height, width):
            n = level
            if length > short:
                tries = np.arange(max(2, level), 500)
                overlap = 1 - (length - side) / (tries - 1) / side
                n = tries[np.abs(overlap - 0.4).argmin()]
            starts.append((np.linspace(0, length - side, n) + 1e-9).astype(int))
        for y in starts[0]:
            for x in starts[1]:
                yield slice(y, y + side), slice(x, x + side)


def pool(features, method, heatmap=None, beta=0.0, p=3.0, sigma=None, prior=None):
    x = features.astype(np.float64)
    if heatmap is not None:
        x = x * (1 + beta * heatmap[:, None].astype(np.float64))
    _, channels, height, width = x.shape
    relu = np.maximum(x, 0)
    if method == "sum":
        return l2(x.sum((2, 3)))
    if method == "max":
        return l2(x.max((2, 3)))
    if method == "gem":
        return l2((relu**p).mean((2, 3)) ** (1 / p))
    if method == "rmac":
        return l2(sum(l2(x[:, :, y, z].max((2, 3))) for y, z in rmac_windows(height, width)))
    if method == "spoc":
        rows, columns = np.indices((height, width)) + 0.5
        distance = np.hypot(rows - height / 2, columns - width / 2)
        gaussian = np.exp(-0.5 * (distance / (sigma or min(height, width) / 3)) ** 2)
        return l2((x * (gaussian if prior is None else prior)).sum((2, 3)))
    spatial = 1 if method == "crow-channel" else np.sqrt(relu.sum(1, keepdims=True))
    share = (relu > 0).mean((2, 3))
    rarity = np.log((channels * 1e-6 + share.sum(1, keepdims=True)) / (1e-6 + share))
    return l2((1 if method == "crow-spatial" else rarity) * (spatial * relu).sum((2, 3)))


def pool_masks(features, masks):
    totals = masks.sum((2, 3), np.float64, keepdims=True)
    shares = masks / np.where(totals == 0, 1, totals)
    return np.einsum("nmyx,ncyx->nmc", shares, features.astype(np.float64))


def diffuse(affinity, restart, alpha, iterations):
    dense = affinity.toarray().astype(np.float64)
    degree = dense.sum(1, keepdims=True)
    transition = dense / np.where(degree == 0, 1, degree)
    scores = restart.astype(np.float64)
    for _ in range(iterations):
        scores = alpha * scores @ transition + (1 - alpha) * restart
    return scores


def patch_distances(query, gallery):
    """(N, Q, P)."""
    differences = query[None, :, None].astype(np.float64) - gallery[:, None].astype(np.float64)
    return np.linalg.norm(differences, axis=-1)


def city_block(query, codes):
    def levels(packed):
        return np.concatenate([packed % 16, packed // 16], axis=-1).astype(int)

    return abs(levels(codes) - levels(query)).sum(-1)


def region_scores(queries, codes, scales):
    """(Q, N, R)."""
    levels = np.concatenate([codes >> shift & 3 for shift in (0, 2, 4, 6)], axis=-1) - 1.5
    return np.einsum("qd,nrd->qnr", queries.astype(np.float64), levels) * scales


def knn_affinity(vectors, neighbours, power, mutual):
    cosines = (vectors @ vectors.T).astype(np.float64)
    np.fill_diagonal(cosines, -1)
    near = cosines >= np.sort(cosines)[:, [-neighbours]]
    return (near & near.T if mutual else near) * cosines.clip(0) ** power


def dense_walk(affinity, restart, inwards, alpha=0.9, iterations=20):
    transition, scores = affinity / affinity.sum(1, keepdims=True).clip(1e-30), restart
    for _ in range(iterations):
        scores = (
            alpha * (transition @ scores if inwards else scores @ transition)
            + (1 - alpha) * restart
        )
    return scores
