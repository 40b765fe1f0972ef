"""tgir info, verify and backup."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import tgir
from tgir.cli import options
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import print_facts, print_json, print_table, printable, say_some


def info(path: options.IndexPath, as_json: options.Json = False) -> None:
    """Say what an index holds. With --json, also its whole recipe."""
    with tgir.Index.open(path) as archive:
        facts = asdict(held := archive.info())
        if as_json:
            facts["recipe"] = archive.recipe.model_dump(mode="json")
        else:
            facts["failed"] = len(held.failed)
            facts["models"] = [f"{n.model} ({n.revision:.12})" for n in archive.recipe.networks]
            if (localiser := archive.recipe.localiser) and localiser.trained:
                facts["localiser"] = f"{localiser.trained} ({localiser.revision:.12})"
    print_facts(facts, as_json)
    if held.failed and not as_json:
        print()
        print_table(("failed", "reason"), ((each.id, each.reason) for each in held.failed))


def verify(
    path: options.IndexPath,
    repair: Annotated[
        bool, Option("--repair", help="Make damaged vectors again from the original pictures.")
    ] = False,
    max_megapixels: options.MaxMegapixels = None,
    device: options.Device = "auto",
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Check an index's checksums, and rebuild what can be derived."""
    with (
        progress_bars() as progress,
        tgir.Index.open(path, device=device, models=models, progress=progress) as archive,
    ):
        found = archive.verify(repair=repair)
    if as_json:
        print_json({"ok": found.ok, **asdict(found)})
    else:
        for line in (*found.mended, *found.faults):
            print(printable(line))
        print(f"The index of {found.records:,} records is {'whole' if found.ok else 'damaged'}.")
    if found.damaged:
        say_some(f"Damaged records ({len(found.damaged):,})", found.damaged)
    if not found.ok:
        raise typer.Exit(1)


def backup(
    path: options.IndexPath,
    copy: Annotated[Path, Argument(metavar="COPY", help="A new or empty folder.")],
) -> None:
    """Copy an index consistently, even while it is searched and written."""
    with progress_bars() as progress, tgir.Index.open(path, progress=progress) as archive:
        archive.backup(copy)
    with tgir.Index.open(copy) as copied:
        print(printable(f"Copied {len(copied):,} records to {copy}."))
