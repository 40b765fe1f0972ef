"""Fused pooling, guided or under masks, against PyTorch, and against only reading the maps."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import normalize

import tgir
from tgir.ops import PoolingName
from tgir.ops.pooling import rmac_regions
from tgir.settings import usable_cores
from tgir_bench.timing import Row, contest, require_agreement

BETA = 0.5
MASKS = 32


def _spoc(x: Tensor) -> Tensor:
    """Sum (N, C, H, W) maps over their cells, weighted by a centred Gaussian (SPoC)."""
    squares = [(torch.arange(side) - (side - 1) / 2) ** 2 for side in x.shape[2:]]
    prior = torch.exp(-(squares[0][:, None] + squares[1]) / (2 * (min(x.shape[2:]) / 3) ** 2))
    return (x * prior).sum((2, 3))


def _crow(x: Tensor) -> Tensor:
    """Sum (N, C, H, W) maps with CroW's spatial and channel weights. This overwrites `x`."""
    positive = x.relu_()
    shares = (positive > 0).sum((2, 3)) / x[0, 0].numel() + 1e-6
    pooled = (positive * positive.sum(1, keepdim=True).sqrt()).sum((2, 3))
    return pooled * (shares.sum(1, keepdim=True) / shares).log()


def _rmac(x: Tensor) -> Tensor:
    """Sum the normalised maxima of (N, C, H, W) maps over a grid of regions (R-MAC)."""
    regions = (x[:, :, y : y + h, at : at + w] for y, at, h, w in rmac_regions(*x.shape[2:]))
    return torch.stack([normalize(region.amax((2, 3))) for region in regions]).sum(0)


EAGER: dict[PoolingName, Callable[[Tensor], Tensor]] = {
    "sum": lambda x: x.sum((2, 3)),
    "max": lambda x: x.amax((2, 3)),
    "spoc": _spoc,
    "crow": _crow,
    "rmac": _rmac,
    "gem": lambda x: x.relu_().pow_(3).mean((2, 3)).pow(1 / 3),
}


def feature_maps(maps: int) -> dict[str, Tensor]:
    """Make two named batches of random feature maps, each shaped (maps, C, H, W).

    One is stored with channels last, as a transformer's tokens are, and one with channels first, as
    a convolutional network's maps are.
    """
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randn(maps, 16, 16, 768, generator=generator).permute(0, 3, 1, 2)
    planes = torch.randn(maps, 512, 8, 8, generator=generator)
    return {f"{maps} × 256 tokens × 768": tokens, f"{maps} × 512 × 8 × 8": planes}


def region_masks(features: Tensor) -> dict[str, Tensor]:
    """Make two named batches of random masks for (N, C, H, W) maps, each shaped (N, MASKS, H, W).

    Hard masks give each cell to one region, as clustering does. Soft masks weigh every cell. Each
    mask sums to 1 unless it is empty, so that one `torch.bmm` gives the means with no division.
    """
    count, _, height, width = features.shape
    scores = torch.randn(count, MASKS, height, width, generator=torch.Generator().manual_seed(1))
    kinds = {"hard": (scores == scores.amax(1, keepdim=True)).float(), "soft": scores.softmax(1)}
    return {
        f"{MASKS} {kind} masks": masks / masks.sum((2, 3), keepdim=True).clamp(min=1e-9)
        for kind, masks in kinds.items()
    }


def means_by_bmm(features: Tensor, masks: Tensor, out: Tensor | None = None) -> Tensor:
    """Pool (N, C, H, W) maps under masks that each sum to 1, reading the maps where they lie."""
    return torch.bmm(masks.flatten(2), features.flatten(2).transpose(1, 2), out=out)


def measure_pooling(maps: int, rounds: int) -> list[Row]:
    """Time every kind of pooling against PyTorch, on `maps` feature maps in each memory layout."""
    torch.set_num_threads(usable_cores())
    rows = []
    for name, features in feature_maps(maps).items():
        for method in EAGER:
            rows += _compare(name, features, method, rounds)
        for kind, masks in region_masks(features).items():
            rows += _compare_masks(f"{kind}, {name}", features, masks, rounds)
    return rows


def _compare_masks(work: str, features: Tensor, masks: Tensor, rounds: int) -> list[Row]:
    """Check pooling under masks against `torch.bmm`, then time them both."""
    fused = partial(tgir.ops.pool_masks, features.numpy(), masks.numpy())
    bmm = partial(means_by_bmm, features, masks)
    agrees = torch.allclose(torch.from_numpy(fused()), bmm(), atol=1e-4)
    require_agreement(agrees, "torch.bmm", work)

    # Page faults on a new result cost PyTorch much, so it is also timed with a result to reuse.
    reused = torch.empty(*masks.shape[:2], features.shape[1])
    in_place = partial(means_by_bmm, features, masks, reused)
    return contest(work, fused, {"torch.bmm": bmm, "torch.bmm, out=": in_place}, rounds)


def _compare(name: str, features: Tensor, method: PoolingName, rounds: int) -> list[Row]:
    """Check one method of guided pooling against its PyTorch baselines, then time them all."""
    count, _, height, width = features.shape
    heatmap = torch.rand(count, height, width, generator=torch.Generator().manual_seed(1))
    fused = partial(tgir.ops.pool, features.numpy(), method, heatmap.numpy(), BETA)

    def eager() -> Tensor:
        return normalize(EAGER[method](features * (1 + BETA * heatmap[:, None])))

    def bmm() -> Tensor:
        weights = (1 + BETA * heatmap).view(count, 1, -1)
        return normalize(torch.bmm(weights, features.flatten(2).transpose(1, 2))[:, 0])

    work = f"{method}, {name}"
    baselines = {"eager PyTorch": eager} | ({"torch.bmm": bmm} if method == "sum" else {})
    for baseline, call in baselines.items():
        agrees = torch.allclose(torch.from_numpy(fused()), call(), atol=1e-4)
        require_agreement(agrees, baseline, work)
    if method in ("sum", "max", "spoc"):
        baselines["one plain read"] = features.as_strided((features.numel(),), (1,)).sum
    return contest(work, fused, baselines, rounds)
