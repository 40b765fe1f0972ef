"""tgir duplicates."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Option

import tgir
from tgir.cli import options
from tgir.cli.pictures import check_output, save
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import print_json, print_table, say
from tgir.io.tables import write_table
from tgir.render import duplicates_sheet

HEADERS = ("group", "id", "kind", "of", "agreement", "box", "caption")


def duplicates(
    path: options.IndexPath,
    table: Annotated[
        Path | None, Option("--csv", metavar="OUT.csv", help="Write the table to a new file.")
    ] = None,
    sheet: Annotated[Path | None, Option(metavar="OUT.png", help="Write a contact sheet.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the groups of reprints, crops and rescans."""
    check_output(sheet)
    if table and table.exists():  # it might be the catalogue
        raise BadParameter(f"{table} already exists. Name a new file for --csv.")
    with progress_bars() as progress, tgir.Index.open(path, progress=progress) as archive:
        groups = archive.duplicates()
        if sheet:
            save(duplicates_sheet(archive, groups), sheet)
    rows = [_row(number, member) for number, group in enumerate(groups, 1) for member in group]
    if table:
        write_table(table, [HEADERS, *rows])
        say(f"Wrote {table}")
    if as_json:
        print_json([[asdict(member) for member in group] for group in groups])
    elif rows:
        print_table(HEADERS, rows)
    else:
        say("No duplicates found.")


def _row(group: int, member: tgir.Duplicate) -> tuple[object, ...]:
    agreement = "" if member.agreement is None else f"{member.agreement:.2f}"
    box = " ".join(f"{edge:.0f}" for edge in member.box or ())
    return group, member.id, member.kind, member.of or "", agreement, box, member.caption
