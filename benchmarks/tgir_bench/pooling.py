"""Fused guided sum pooling against PyTorch."""

import numpy as np
import torch
from torch.nn.functional import normalize

import tgir
from tgir.cores import usable_cores
from tgir_bench.timing import Row, interleaved

BETA = 0.5


def measure_pooling(maps: int, rounds: int) -> list[Row]:
    torch.set_num_threads(usable_cores())
    generator = torch.Generator().manual_seed(0)
    tokens = torch.randn(maps, 16, 16, 768, generator=generator).permute(0, 3, 1, 2)
    planes = torch.randn(maps, 512, 8, 8, generator=generator)
    return [
        _compare(f"{maps} × 256 tokens × 768", tokens, rounds),
        _compare(f"{maps} × 512 × 8 × 8", planes, rounds),
    ]


def _compare(name: str, features: torch.Tensor, rounds: int) -> Row:
    count, _, height, width = features.shape
    heatmap = torch.rand(count, height, width, generator=torch.Generator().manual_seed(1))
    features_array, heatmap_array = features.numpy(), heatmap.numpy()

    def fused() -> torch.Tensor:
        return torch.from_numpy(tgir.ops.pool(features_array, "sum", heatmap_array, BETA))

    def eager() -> torch.Tensor:
        return normalize((features * (1 + BETA * heatmap[:, None])).sum((2, 3)))

    def bmm() -> torch.Tensor:
        weights = (1 + BETA * heatmap).view(count, 1, -1)
        return normalize(torch.bmm(weights, features.flatten(2).transpose(1, 2))[:, 0])

    for baseline in (eager, bmm):
        if not np.allclose(fused().numpy(), baseline().numpy(), atol=1e-4):
            raise tgir.Error(f"tgir and {baseline.__name__} disagree on {name}. Report this fault.")
    times = interleaved({"tgir": fused, "eager": eager, "bmm": bmm}, rounds)
    return {
        "maps": name,
        **{f"{side}_ms": time for side, time in times.items()},
        "eager_ratio": times["eager"] / times["tgir"],
        "bmm_ratio": times["bmm"] / times["tgir"],
    }
