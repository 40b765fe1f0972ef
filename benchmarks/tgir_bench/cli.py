"""The `tgir-bench` command."""

import importlib.util
import platform
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tgir
from tgir.cli import options
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import new_app, print_json, print_table, run, say
from tgir.cores import usable_cores
from tgir.runtimes import select_runtime
from tgir.runtimes.cuda_device import CudaDevice
from tgir_bench import made_up
from tgir_bench.indexing import measure_indexing
from tgir_bench.matching import measure_matching
from tgir_bench.queries import measure_queries
from tgir_bench.timing import Row

NEEDS_TORCH = "The baselines need PyTorch. In tgir's checkout, run: pip install '.[bench]'"

app = new_app("Measure tgir and its baselines in one run.")


class Suite(StrEnum):
    POOLING = "pooling"
    MATCHING = "matching"
    INDEXING = "indexing"
    QUERIES = "queries"
    GPU = "gpu"


@app.command()
def bench(
    suites: Annotated[list[Suite] | None, Argument(help="By default, all but gpu.")] = None,
    images: Annotated[Path | None, Option(help="Index these pictures, not made-up ones.")] = None,
    captions: options.Captions = None,
    count: Annotated[int, Option(min=1, help="How many pictures to index.")] = 48,
    existing: Annotated[
        Path | None, Option("--index", help="Query this index, not a made-up gallery.")
    ] = None,
    gallery: Annotated[int, Option(min=1, help="Size of the made-up gallery.")] = 30_000,
    maps: Annotated[
        int | None, Option(min=1, help="Feature maps to pool at once: 256, or 2,048 on a GPU.")
    ] = None,
    nodes: Annotated[int, Option(min=2, help="Size of the graph on the GPU.")] = 1_000_000,
    repeats: Annotated[int, Option(min=1, help="Queries of a kind, and kernel rounds.")] = 15,
    preset: options.PresetName = "default",
    device: options.Device = "auto",
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Measure the kernels against PyTorch and NumPy, indexing by stage, and query latency."""
    chosen = set(suites or set(Suite) - {Suite.GPU})
    results: dict[str, list[Row]] = {"machine": [_machine()]}
    if Suite.POOLING in chosen:
        if importlib.util.find_spec("torch"):
            from tgir_bench.pooling import measure_pooling

            results["pooling"] = measure_pooling(maps or 256, repeats)
        elif suites:
            raise tgir.Error(NEEDS_TORCH)
        else:
            say(f"Pooling is left out. {NEEDS_TORCH}")
    if Suite.MATCHING in chosen:
        results["matching"] = measure_matching(gallery, repeats)
    if Suite.GPU in chosen:
        results |= _gpu_suite(device, maps or 2048, nodes, repeats)

    with progress_bars() as progress, tempfile.TemporaryDirectory(prefix="tgir-") as scratch:
        if Suite.INDEXING in chosen or (Suite.QUERIES in chosen and not existing):
            records = (
                tgir.read_collection(images, captions)[:count] if images else made_up.records(count)
            )
            with tgir.Index.create(
                scratch, preset, device=device, models=models, progress=progress
            ) as index:
                results["machine"][0]["runner"] = index.runtime
                if Suite.INDEXING in chosen:
                    results["indexing"] = measure_indexing(index, records)
                else:
                    index.add(records[:1])
        if Suite.QUERIES in chosen:
            with tgir.Index.open(
                existing or scratch, device=device, models=models, progress=progress
            ) as index:
                if not existing and len(index):
                    made_up.pad_gallery(index.path, gallery)
                results["queries"] = measure_queries(index, repeats)

    if as_json:
        print_json(results)
        return
    for rows in results.values():
        cells = ([f"{v:,.2f}" if isinstance(v, float) else v for v in row.values()] for row in rows)
        print_table([name.replace("_per_", "/").replace("_", " ") for name in rows[0]], cells)
        print()


def _gpu_suite(device: str, maps: int, nodes: int, rounds: int) -> dict[str, list[Row]]:
    runtime = select_runtime("cuda" if device == "auto" else device)
    if not isinstance(runtime.device, CudaDevice):
        raise tgir.InputError("The suite 'gpu' runs on a GPU. Leave out --device.")
    if not importlib.util.find_spec("torch"):
        raise tgir.Error(NEEDS_TORCH)
    from tgir_bench import gpu

    return gpu.measure(runtime, runtime.device.gpu.index, maps, nodes, rounds)


def _machine() -> Row:
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "threads": usable_cores(),
        "simd": tgir.ops.simd_path(),
    }


def main() -> None:
    run(app)
