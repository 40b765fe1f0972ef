"""The `tgir` command, which only parses arguments, calls the public API and prints."""

from importlib import metadata
from typing import Annotated

import typer

from tgir.cli import (
    building,
    cataloguing,
    doctor,
    duplicates,
    evaluation,
    export,
    searching,
    serving,
    training,
    upkeep,
)
from tgir.cli.terminal import new_app, run
from tgir.settings import usable_cores
from tgir.thread_pools import limit_blas_and_openmp

__all__ = ["app", "main"]

app: typer.Typer = new_app("Text-guided image retrieval for photographic archives.")
app.command()(building.index)
app.command()(searching.search)
app.command()(searching.locate)
app.command()(serving.serve)
app.command()(duplicates.duplicates)
app.command()(cataloguing.suggest)
app.command()(cataloguing.audit)
app.command()(upkeep.info)
app.command()(building.remove)
app.command()(upkeep.verify)
app.command()(upkeep.backup)
app.command()(upkeep.upgrade)
app.command("eval")(evaluation.evaluate)
app.command()(export.export)
app.command()(training.train)
app.command()(doctor.doctor)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"tgir {metadata.version('tgir')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    # Some commands, such as `eval`, also multiply matrices outside any call to an Index.
    context.with_resource(limit_blas_and_openmp("numpy", usable_cores()))


def main() -> None:
    """Run the `tgir` command on this process's arguments, and exit with its status."""
    run(app)
