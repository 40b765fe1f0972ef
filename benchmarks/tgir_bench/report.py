"""Results as tables and as a plot, and two runs side by side."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import tgir
from tgir.cli.terminal import print_table
from tgir.errors import explain
from tgir.render.plot import can_plot
from tgir_bench.timing import Results, Row


def print_tables(results: Results) -> None:
    """Print each table of the results under its name."""
    for suite, rows in results.items():
        names = list(dict.fromkeys(name for row in rows for name in row))
        print(suite.replace("_", " ").capitalize())
        headers = [name.replace("_per_", "/").replace("_", " ") for name in names]
        print_table(headers, ([_shown(row.get(name, "")) for name in names] for row in rows))
        print()


def _shown(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:,{'.2f' * isinstance(value, float)}}"


def read_results(path: Path) -> Results:
    """Read a results.json that `--out` wrote, or raise `InputError`."""
    try:
        results = json.loads(path.read_bytes())
        return {suite: [dict(row) for row in results[suite]] for suite in ["machine", *results]}
    except (OSError, ValueError, TypeError, KeyError) as error:
        raise tgir.InputError(
            f"Cannot read {path}: {explain(error)}. Give a results.json that --out wrote."
        ) from error


def compared(before: Results, after: Results) -> Results:
    """Return tables of both machines, and of every measurement that both runs have.

    Raises:
        InputError: The runs have no measurement in common, apart from memory.
    """
    rows: list[Row] = []
    for suite in after:
        earlier = {_label(row): row for row in before.get(suite, [])}
        for row in after[suite]:
            for name, new in row.items():
                if isinstance(old := earlier.get(_label(row), {}).get(name), float) and old:
                    values: Row = {
                        "before": old,
                        "after": new,
                        "after_per_before": float(new) / old,
                    }
                    rows.append({"suite": suite, "work": _label(row), "measure": name, **values})
    if not any(row["suite"] != "memory" for row in rows):
        raise tgir.InputError("The two runs measured nothing in common. Run the same suites.")
    runs = ("before", before), ("after", after)
    return {
        "machine": [{"run": name, **run["machine"][0]} for name, run in runs],
        "comparison": rows,
    }


def _label(row: Row) -> str:
    """Name a row by what it measured, which is all of its values but the floats."""
    return ", ".join(_shown(value) for value in row.values() if not isinstance(value, float))


def plot(results: Results, path: Path) -> None:
    """Draw the main measures as bars into the file `path`, if the extra `plot` is installed."""
    if not can_plot(path):
        return
    import matplotlib
    from matplotlib.figure import Figure

    panels = {
        "Times as fast as the baseline": _values(results, "ratio"),
        "Indexing, ms an image": _values(results, "ms_per_image"),
        "Latency at p50, ms (query, gallery, clients)": _values(results, "p50_ms"),
        "Latency at p99, ms (query, gallery, clients)": _values(results, "p99_ms"),
        "Peak private memory, GB": _values(results, "peak_private_GB"),
        "After, over before": _values(results, "after_per_before"),
    }
    panels = {title: values for title, values in panels.items() if values}
    heights = [1 + 0.22 * len(values) for values in panels.values()]
    with matplotlib.rc_context({"text.parse_math": False}):  # A preset's name may hold a "$".
        figure = Figure((11, sum(heights)), layout="constrained")
        grid = figure.add_gridspec(len(panels), height_ratios=heights)
        for at, (title, values) in enumerate(panels.items()):
            axes = figure.add_subplot(grid[at])
            bars = axes.barh(range(len(values)), list(values.values()), tick_label=list(values))
            axes.bar_label(bars, fmt="%.2f", padding=3)
            axes.set(title=title, ylim=(len(values) - 0.4, -0.6))
            axes.margins(x=0.12)
        figure.savefig(path, dpi=100)


def _values(results: Mapping[str, Sequence[Row]], name: str) -> dict[str, float]:
    """Collect the measure `name` from every row that has it, keyed by the row's label."""
    rows = (row for suite in results.values() for row in suite if name in row)
    return {_label(row): float(row[name]) for row in rows}
