"""The `tgir-bench` command."""

import json
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option

from tgir.cli import options
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import new_app, print_json, run, say
from tgir_bench import report
from tgir_bench.machine import PeakMemory, machine
from tgir_bench.suites import NEEDS_EXTRA, Bench, Suite, can_run, has_torch
from tgir_bench.timing import Results, Row

ON_REQUEST = {Suite.VERIFICATION, Suite.PAGE, Suite.REGIONS, Suite.SCALE, Suite.GPU}

app = new_app("Measure tgir and its baselines in one run.")


@app.command()
def bench(
    suites: Annotated[
        list[Suite] | None,
        Argument(help="By default, all but verification, page, regions, scale and gpu."),
    ] = None,
    images: Annotated[Path | None, Option(help="Index these pictures, not made-up ones.")] = None,
    captions: options.Captions = None,
    count: Annotated[int, Option(min=1, help="How many pictures to index.")] = 48,
    existing: Annotated[
        Path | None,
        Option("--index", help="Query this index, and make up galleries from its descriptors."),
    ] = None,
    gallery: Annotated[
        list[int] | None, Option(min=2, help="Size of a made-up gallery: 30,000. Repeat it.")
    ] = None,
    maps: Annotated[
        int | None, Option(min=1, help="Feature maps to pool at once: 256, or 2,048 on a GPU.")
    ] = None,
    nodes: Annotated[int, Option(min=20, help="Size of the large graph.")] = 1_000_000,
    repeats: Annotated[int, Option(min=1, help="Queries of a kind; ten times as many by id.")] = 15,
    rounds: Annotated[int, Option(min=1, help="Turns that tgir and a baseline each take.")] = 5,
    clients: Annotated[int, Option(min=1, max=1024, help="The most concurrent clients.")] = 4,
    preset: options.PresetName = "default",
    device: options.Device = "auto",
    models: options.Models = None,
    out: Annotated[Path | None, Option(help="A folder for results.json and plot.png.")] = None,
    compare: Annotated[
        list[Path] | None,
        Option(help="An earlier results.json, to set beside this run. Given twice, nothing runs."),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Measure kernels, decoding, indexing and search against their baselines."""
    runs = [report.read_results(path) for path in compare or []]
    if len(runs) > 2 or (len(runs) == 2 and suites):
        raise BadParameter("Compare two saved runs, or one saved run with a new one.")
    if out:
        out.mkdir(parents=True, exist_ok=True)
    if len(runs) < 2:
        chosen = set(suites or filter(can_run, set(Suite) - ON_REQUEST))
        if not has_torch() and (not suites or Suite.INDEXING in chosen):
            say(f"What runs against PyTorch or OpenVINO is left out. {NEEDS_EXTRA}")
        with progress_bars() as progress, tempfile.TemporaryDirectory(prefix="tgir-") as scratch:
            setting = Path(scratch), progress, preset, device, models, images, captions, existing
            galleries = gallery or [30_000]
            bench = Bench(*setting, count, galleries, maps, nodes, repeats, rounds, clients)
            runs.append(_measure(bench, chosen))
        if out:
            (out / "results.json").write_text(json.dumps(runs[-1], indent=2), encoding="utf-8")

    results = report.compared(*runs) if len(runs) == 2 else runs[0]
    print_json(results) if as_json else report.print_tables(results)
    if out:
        report.plot(results, out / "plot.png")


def _measure(bench: Bench, chosen: set[Suite]) -> Results:
    """Run the chosen suites, and add tables of the machine and of each suite's peak memory."""
    results: Results = {"machine": [machine()]}
    memory: list[Row] = []
    for suite in (suite for suite in Suite if suite in chosen):
        with PeakMemory() as peak:
            results |= bench.run(suite)
        memory.append({"suite": str(suite), "peak_private_GB": peak.gigabytes})
    if bench.runtime:
        results["machine"][0]["runner"] = bench.runtime
    return results | {"memory": memory}


def main() -> None:
    """Run the `tgir-bench` command with this process's arguments."""
    run(app)
