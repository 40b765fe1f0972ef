"""The commands `tgir info`, `tgir verify`, `tgir backup` and `tgir upgrade`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import tgir
from tgir.cli import options
from tgir.cli.building import exit_if_any_failed
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import print_facts, print_json, print_table, printable, say, say_some
from tgir.describe.orientation import Probe
from tgir.presets import reranked
from tgir.store.roles import joined_roles
from tgir.text.spelling import counted


def info(path: options.IndexPath, as_json: options.Json = False) -> None:
    """Say what an index holds. With --json, also its whole recipe."""
    with tgir.Index.open(path) as archive:
        held = archive.info()
        facts, roles = asdict(held), archive.roles()
        if as_json:
            facts["roles"] = [{"root": root, "roles": own} for root, own in roles.items()]
            facts["recipe"] = archive.recipe.model_dump(mode="json")
        else:
            facts["failed"] = len(held.failed)
            if examples := facts.pop("unread_date_examples"):
                facts["unread_dates"] = f"{held.unread_dates:,}, such as {repr(examples)[1:-1]}"
            facts |= {f"{role} from": names for role, names in joined_roles(roles.values()).items()}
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
        state = "whole" if found.ok else "damaged"
        print(f"The index of {counted(found.records, 'record')} is {state}.")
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
        print(printable(f"Copied {counted(len(copied), 'record')} to {copy}."))


def upgrade(
    path: options.IndexPath,
    new: Annotated[
        Path | None, Argument(metavar="[NEW]", help="Build this index, and leave INDEX as it is.")
    ] = None,
    preset: Annotated[
        str | None, Option(help=f"{options.PRESET_HELP} By default, the one that INDEX names.")
    ] = None,
    changes: options.Changes = None,
    allow_mass_removal: options.AllowMassRemoval = False,
    max_megapixels: options.MaxMegapixels = None,
    device: options.Device = "auto",
    models: options.Models = None,
) -> None:
    """Adopt a preset's ranking in place, or build NEW with another recipe from INDEX's records."""
    with progress_bars() as progress:
        opening: dict[str, Any] = {"device": device, "models": models, "progress": progress}
        with tgir.Index.open(path, **opening) as archive:
            before, given = archive.recipe, options.changes(changes)
            # Changes alone apply to the index's own recipe.
            wanted = tgir.load_preset(preset or (before if given else before.name), given)
            if new is None:
                archive.adopt_ranking(wanted if preset or not given else reranked(before, given))
                archive.refit()
                _say_what_was_adopted(before, archive.recipe, wanted)
                return
            report = archive.upgrade(new, wanted, allow_mass_removal=allow_mass_removal)
        with tgir.Index.open(new, **opening) as built:
            built.refit()
            size = len(built)
    counts = f"{report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged"
    counts += f", {len(report.failed):,} failed, {report.removed:,} removed"
    print(printable(f"{counts}. {new} holds {size:,}."))
    exit_if_any_failed(report.failed)


def _say_what_was_adopted(before: tgir.Recipe, after: tgir.Recipe, wanted: tgir.Recipe) -> None:
    """Say which of the recipe's tables changed, and if `wanted` would store other vectors."""
    tables = [key for key, value in after if value != getattr(before, key)]
    print(f"The ranking has changed: {', '.join(tables)}." if tables else "The ranking is current.")
    stored = after.extraction()
    # A preset leaves some nested keys, such as its models' revisions, to be filled in later.
    stated = {k: v for k, v in wanted.extraction().items() if v is not None or "." not in k}
    if not Probe.of(after):  # These networks cannot tell which way up a picture is.
        stated.pop("upright", None)
    if any(stored.get(key) != value for key, value in stated.items()):
        say(
            f"{wanted.name!r} also stores other vectors. To gain from those: tgir upgrade INDEX NEW"
        )
