"""The command `tgir export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from tgir.cli.extras import torch_extra
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import print_table, say


def export(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL",
            help="A built-in or timm model, alexnet, a repository, a folder or a file.",
        ),
    ],
    out: Annotated[Path, Option(help="The model folder to write.")],
    architecture: Annotated[
        str | None, Option(help="For a file of weights: alexnet, or its model's name in timm.")
    ] = None,
    size: Annotated[int | None, Option(min=16, help="Side of the input, in pixels.")] = None,
    weights: Annotated[bool, Option(help="Copy the weights in, for use offline.")] = True,
) -> None:
    """Turn a PyTorch model into ONNX graphs, and check them against PyTorch."""
    with torch_extra("export"), progress_bars() as progress:
        from tgir_export import export_model

        errors = export_model(
            model, out, architecture=architecture, size=size, weights=weights, progress=progress
        )
    rows = ((f"{graph}.onnx", f"{error:.1e}") for graph, error in errors.items())
    print_table(("graph", "relative error against PyTorch"), rows)
    say(f"Wrote {out}")
