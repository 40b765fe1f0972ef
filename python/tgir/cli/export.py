"""tgir export."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tgir
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import print_table, say


def export(
    model: Annotated[
        str,
        Argument(
            metavar="MODEL",
            help="A DINOv2 or SigLIP 2 checkpoint: a built-in name, a repository or a folder.",
        ),
    ],
    out: Annotated[Path, Option(help="The model folder to write.")],
    size: Annotated[int | None, Option(min=16, help="Side of the input, in pixels.")] = None,
    weights: Annotated[bool, Option(help="Copy the weights in, for use offline.")] = True,
) -> None:
    """Turn a PyTorch model into ONNX graphs, and check them against PyTorch."""
    with _quietly(), progress_bars() as progress:
        try:
            from tgir_export import export_model
        except ModuleNotFoundError as error:
            raise tgir.ModelError(
                f"Exporting needs {error.name}. In tgir's checkout, run: pip install '.[export]'"
            ) from error
        errors = export_model(model, out, size=size, weights=weights, progress=progress)
    rows = ((f"{graph}.onnx", f"{error:.1e}") for graph, error in errors.items())
    print_table(("graph", "relative error against PyTorch"), rows)
    say(f"Wrote {out}")


@contextmanager
def _quietly() -> Iterator[None]:
    """torch and transformers chatter about their internals. The comparison is what matters."""
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)
