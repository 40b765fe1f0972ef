"""The CUDA kernels against PyTorch on the same GPU, and indexing from files to rows."""

import tempfile
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import normalize

import tgir
from tgir.ops import PoolingName
from tgir.ops.cuda.driver import Driver
from tgir.progress import silent
from tgir.runtimes import Runtime
from tgir.runtimes.cuda_device import cuda_device
from tgir.runtimes.neighbours import all_nearest
from tgir_bench import made_up, random_models
from tgir_bench.pooling import means_by_bmm, region_masks
from tgir_bench.timing import Row, interleaved

BETA, ALPHA, ITERATIONS = 0.5, 0.9, 20
QUERIES, SEEDS, NEIGHBOURS, GROUP = 64, 5, 20, 250
# Queued back to back, so that the GPU does not wait for Python between calls.
CALLS_PER_SAMPLE = 10
PICTURES = 4096
# The stages that are timed by events on the compute stream.
ON_THE_GPU = ("dinov2", "siglip", "regions")

EAGER: dict[PoolingName, Callable[[Tensor], Tensor]] = {
    "sum": lambda x: x.sum((2, 3), dtype=torch.float32),
    "max": lambda x: x.amax((2, 3)).float(),
    "gem": lambda x: x.float().clamp(min=0).pow(3).mean((2, 3)).pow(1 / 3),
}


def measure(runtime: Runtime, gpu: int, maps: int, nodes: int, rounds: int) -> dict[str, list[Row]]:
    """Measure pooling, diffusion and indexing on GPU number `gpu`, and return a table for each.

    Raises:
        DeviceError: The installed PyTorch cannot use the GPU.
    """
    if not torch.cuda.is_available():
        raise tgir.DeviceError("This PyTorch cannot use the GPU. Install a CUDA build of it.")
    with torch.cuda.device(gpu):
        return {
            "gpu_pooling": measure_pooling(maps, rounds, CALLS_PER_SAMPLE),
            "gpu_masks": measure_masks(maps, rounds, CALLS_PER_SAMPLE),
            "gpu_diffusion": measure_diffusion(nodes, rounds),
            "gpu_graph": measure_graph(gpu, nodes),
            "gpu_pipeline": measure_pipeline(runtime, PICTURES, rounds),
        }


def _timed(calls: Mapping[str, Callable[[], object]], rounds: int, each: int) -> dict[str, float]:
    """Return each call's median milliseconds, from samples of `each` calls and one GPU wait."""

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
    """Time guided pooling against eager PyTorch, in two memory layouts and two precisions.

    One layout has `maps` grids of tokens, and the other as many bytes of channel-first maps. A
    timed sample queues `each` calls.
    """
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
    """Check one method against eager PyTorch, and time it against that and a plain copy."""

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


def measure_masks(maps: int, rounds: int, each: int) -> list[Row]:
    """Time pooling under hard and soft masks against `torch.bmm`, in two precisions.

    There are `maps` grids of tokens, and a timed sample queues `each` calls. In float16,
    `torch.bmm` gets float16 masks and writes float16, while tgir keeps both in float32.
    """
    values = torch.randn(maps, 16, 16, 768, generator=torch.Generator().manual_seed(0))
    rows: list[Row] = []
    for dtype in (torch.float32, torch.float16):
        features = values.to(dtype).cuda().permute(0, 3, 1, 2)
        title = f"{maps} × 256 tokens × 768, {str(dtype).removeprefix('torch.')}"
        for kind, masks in region_masks(features).items():
            fused = partial(_means_by_tgir, features, masks.cuda())
            bmm = partial(means_by_bmm, features, masks.to(dtype).cuda())
            _require_agreement(fused(), bmm().float(), 1e-2, f"{kind} of {title}")
            times = _timed({"tgir": fused, "bmm": bmm}, rounds, each)
            measures = {"tgir_ms": times["tgir"], "bmm_ms": times["bmm"]}
            ratio = times["bmm"] / times["tgir"]
            rows.append({"maps": title, "masks": kind, **measures, "ratio": ratio})
    return rows


def _means_by_tgir(features: Tensor, masks: Tensor) -> Tensor:
    means: Tensor = tgir.ops.pool_masks(features, masks, check=False)
    return means


def measure_diffusion(nodes: int, rounds: int) -> list[Row]:
    """Time diffusion against torch.sparse, on two graphs of `nodes` nodes.

    One has overlapping groups, as an archive's graph has, and the other has no structure.
    """
    return [
        _diffusion(kind, nodes, reach, rounds)
        for kind, reach in (("groups", GROUP), ("random", nodes))
    ]


def _diffusion(kind: str, nodes: int, reach: int, rounds: int) -> Row:
    """Check and time diffusion on a random graph whose links span fewer than `reach` nodes."""
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(nodes)  # This keeps neighbours from being stored side by side.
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


def measure_graph(gpu: int, count: int, width: int = 2304) -> list[Row]:
    """Time the k-NN graph of `count` float16 descriptors, from and to the host's memory.

    PyTorch multiplies in float16 and calls `topk`, with the whole table on the GPU. Recall is
    measured on a sample of the vectors, against an exact search on the CPU.
    """
    generator, blocks = torch.Generator().manual_seed(0), []
    noise = torch.randn(min(count, 1 << 14), width, generator=generator).cuda()
    for start in range(0, count, len(noise)):
        mixed = noise + noise[torch.randperm(len(noise), generator=generator)].roll(start + 1, 1)
        blocks.append(normalize(mixed).half().cpu())
    vectors, found = torch.cat(blocks)[:count], {}
    device = cuda_device(Driver().usable_gpu(gpu))

    def ours() -> None:
        blocks = all_nearest(device, vectors.numpy(), NEIGHBOURS)
        found["tgir"] = np.concatenate([rows for rows, _ in blocks])

    def theirs() -> None:
        table = vectors.cuda()
        rows = [(block @ table.T).topk(NEIGHBOURS).indices for block in torch.split(table, 2048)]
        found["torch"] = torch.cat(rows).cpu().numpy()

    seconds = {}
    for name, call in {"torch": theirs, "tgir": ours}.items():
        began = time.perf_counter()
        call()
        seconds[name] = time.perf_counter() - began
    sample = np.arange(0, count, max(1, count // 256))
    cosines = tgir.ops.products(vectors.numpy()[sample], vectors.numpy())
    least = np.partition(cosines, -NEIGHBOURS)[:, -NEIGHBOURS, None]
    recalls = {
        f"{name}_recall": float((np.take_along_axis(cosines, rows[sample], 1) >= least).mean())
        for name, rows in found.items()
    }
    times = {f"{name}_s": each for name, each in seconds.items()}
    return [{"pictures": count, **times, "ratio": seconds["torch"] / seconds["tgir"], **recalls}]


def measure_pipeline(runtime: Runtime, count: int, rounds: int) -> list[Row]:
    """Time the indexing of `count` captioned JPEG files, with networks of random weights.

    Returns:
        One row with the pictures committed a second, and the share of the time that the GPU spent
        in the networks and the regions.
    """
    from tgir.index.ingest.indexer import Indexer
    from tgir.store import Store

    describer, samples = random_models.describer(runtime), []
    library: Any = SimpleNamespace(progress=silent)
    indexer = Indexer(describer.recipe, lambda: describer, library, "cuda")
    with tempfile.TemporaryDirectory(prefix="tgir-") as scratch:
        records = made_up.files(Path(scratch), count)
        for turn in range(1 + rounds):  # The first turn builds the engines, and is not counted.
            assert describer.text
            describer.text.forget()
            with Store.create(Path(scratch, f"{turn}.tgir"), "{}").writing() as writer:
                start = time.perf_counter()
                report = indexer.index(writer, records)
                seconds = time.perf_counter() - start
                if writer.count() != count:
                    raise tgir.Error(f"Only {writer.count()} of {count} rows were committed.")
            busy = sum(report.seconds[stage] for stage in ON_THE_GPU)
            samples.append((count / seconds, busy / seconds))
    rate, share = np.median(samples[1:], axis=0).tolist()
    return [{"runner": runtime.name, "pictures": count, "images_per_s": rate, "gpu_busy": share}]
