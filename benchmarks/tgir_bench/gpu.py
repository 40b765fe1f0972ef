"""The CUDA kernels against PyTorch on the same GPU, and the pipeline against its bare networks."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import normalize

import tgir
from tgir.ops import PoolingName
from tgir.runtimes import Runtime
from tgir_bench import random_models
from tgir_bench.timing import Row, interleaved

BETA, ALPHA, ITERATIONS = 0.5, 0.9, 20
QUERIES, SEEDS, NEIGHBOURS, GROUP = 64, 5, 20, 250
# Queued back to back, so that the GPU does not wait for Python between calls.
CALLS_PER_SAMPLE = 10

EAGER: dict[PoolingName, Callable[[Tensor], Tensor]] = {
    "sum": lambda x: x.sum((2, 3), dtype=torch.float32),
    "max": lambda x: x.amax((2, 3)).float(),
    "gem": lambda x: x.float().clamp(min=0).pow(3).mean((2, 3)).pow(1 / 3),
}


def measure(runtime: Runtime, gpu: int, maps: int, nodes: int, rounds: int) -> dict[str, list[Row]]:
    if not torch.cuda.is_available():
        raise tgir.DeviceError("This PyTorch cannot use the GPU. Install a CUDA build of it.")
    with torch.cuda.device(gpu):
        return {
            "gpu_pooling": measure_pooling(maps, rounds, CALLS_PER_SAMPLE),
            "gpu_diffusion": measure_diffusion(nodes, rounds),
            "gpu_pipeline": measure_pipeline(runtime, runtime.device.batch_size, 8, rounds),
        }


def _timed(calls: Mapping[str, Callable[[], object]], rounds: int, each: int) -> dict[str, float]:
    def sample(call: Callable[[], object]) -> None:
        for _ in range(each):
            call()
        torch.cuda.synchronize()

    times = interleaved({name: partial(sample, call) for name, call in calls.items()}, rounds)
    return {name: time / each for name, time in times.items()}


def _require_agreement(ours: Tensor, theirs: Tensor, tolerance: float, work: str) -> None:
    if not torch.allclose(ours.cpu(), theirs.cpu(), atol=tolerance):
        raise tgir.Error(f"tgir and PyTorch disagree on {work}. Report this fault.")


def measure_pooling(maps: int, rounds: int, each: int) -> list[Row]:
    """`maps` of tokens, and as many bytes of channel-first maps."""
    generator = torch.Generator().manual_seed(0)
    values = torch.randn(maps, 16, 16, 768, generator=generator)
    rows = []
    for dtype in (torch.float32, torch.float16):
        stored = values.to(dtype).cuda()
        layouts = {
            "256 tokens × 768": stored.permute(0, 3, 1, 2),
            "512 × 8 × 8": stored.view(-1, 512, 8, 8),
        }
        for name, features in layouts.items():
            heatmap = torch.rand(features[:, 0].shape, generator=generator).cuda()
            title = f"{len(features)} × {name}, {str(dtype).removeprefix('torch.')}"
            rows += [_pooling(title, features, heatmap, m, rounds, each) for m in EAGER]
    return rows


def _pooling(
    title: str, features: Tensor, heatmap: Tensor, method: PoolingName, rounds: int, each: int
) -> Row:
    def fused() -> Tensor:
        pooled: Tensor = tgir.ops.pool(features, method, heatmap, BETA, check=False)
        return pooled

    def eager() -> Tensor:
        return normalize(EAGER[method](features * (1 + BETA * heatmap[:, None]).to(features.dtype)))

    _require_agreement(fused(), eager(), 1e-3, f"{method} of {title}")
    spare = torch.empty_like(features)
    copy = partial(spare.copy_, features)
    times = _timed({"tgir": fused, "eager": eager, "copy": copy}, rounds, each)
    return {
        "maps": title,
        "pooling": method,
        "tgir_ms": times["tgir"],
        "GB_per_s": features.nbytes / times["tgir"] / 1e6,
        # A copy moves each byte twice, and shows the bandwidth that this GPU really has.
        "share_of_bandwidth": times["copy"] / 2 / times["tgir"],
        "eager_ratio": times["eager"] / times["tgir"],
    }


def measure_diffusion(nodes: int, rounds: int) -> list[Row]:
    """On a graph of overlapping groups, as an archive gives, and on one with no structure."""
    return [
        _diffusion(kind, nodes, reach, rounds)
        for kind, reach in (("groups", GROUP), ("random", nodes))
    ]


def _diffusion(kind: str, nodes: int, reach: int, rounds: int) -> Row:
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(nodes)  # neighbours are not stored side by side
    sources = np.arange(nodes).repeat(NEIGHBOURS // 2)
    targets = (sources + rng.integers(1, reach, len(sources))) % nodes
    weights = rng.uniform(0.1, 1, len(sources)).astype(np.float32)
    half = sparse.csr_array((weights, (shuffled[sources], shuffled[targets])), (nodes, nodes))
    affinity = (half + half.T).tocsr()
    seeds = np.zeros((QUERIES, nodes), np.float32)
    near = rng.integers(nodes, size=(QUERIES, 1)) + rng.integers(reach, size=(QUERIES, SEEDS))
    seeds[np.arange(QUERIES)[:, None], shuffled[near % nodes]] = 1 / SEEDS
    restart, graph = torch.from_numpy(seeds).cuda(), tgir.ops.DeviceGraph(affinity)

    pulling = (sparse.diags_array(1 / affinity.sum(1)) @ affinity).T.tocsr()
    transposed = torch.sparse_csr_tensor(
        torch.from_numpy(pulling.indptr.astype(np.int32)),
        torch.from_numpy(pulling.indices.astype(np.int32)),
        torch.from_numpy(pulling.data.astype(np.float32)),
        (nodes, nodes),
        check_invariants=False,
    ).cuda()

    def ours() -> Tensor:
        scores: Tensor = tgir.ops.diffuse(graph, restart, ALPHA, ITERATIONS, check=False)
        return scores

    def theirs() -> Tensor:
        scores = start = restart.T.contiguous()
        for _ in range(ITERATIONS):
            scores = torch.addmm(start, transposed, scores, beta=1 - ALPHA, alpha=ALPHA)
        return scores.T

    _require_agreement(ours(), theirs(), 1e-6, "diffusion")
    times = _timed({"tgir": ours, "sparse": theirs}, rounds, 1)
    return {
        "graph": kind,
        "nodes": nodes,
        "tgir_ms": times["tgir"],
        "torch_sparse_ms": times["sparse"],
        "ratio": times["sparse"] / times["tgir"],
    }


def measure_pipeline(runtime: Runtime, batch: int, batches: int, rounds: int) -> list[Row]:
    """Decoded pictures through the whole pipeline, and the networks on a batch already uploaded."""
    device, networks = runtime.device, random_models.networks(runtime)
    pipeline = random_models.pipeline(runtime, networks)
    pictures = random_models.pictures(batch, [canvas.side for canvas in pipeline.canvases], device)

    def whole() -> None:
        running = [pipeline.submit(pictures, ["a caption"] * batch)]
        for _ in range(batches - 1):
            running.append(pipeline.submit(pictures, ["a caption"] * batch))
            running.pop(0)()
        running.pop()()

    def bare() -> None:
        with device.job("measuring") as job:
            pixels = {c: job.stack([p.pixels[c] for p in pictures]) for c in pipeline.canvases}
            for _ in range(batches):
                for network in networks.values():
                    network.runner("image").enqueue(job, pixels=pixels[network.canvas])
            fetch = job.finish({})
        fetch()

    times = interleaved({"whole": whole, "bare": bare}, rounds)
    return [
        {
            "runner": runtime.name,
            "images_per_s": 1000 * batch * batches / times["whole"],
            "bare_images_per_s": 1000 * batch * batches / times["bare"],
            "share_of_bare": times["bare"] / times["whole"],
        }
    ]
