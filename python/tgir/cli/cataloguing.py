"""The commands `tgir suggest` and `tgir audit`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

import tgir
from tgir.cli import options
from tgir.cli.pictures import require_new
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import box_text, print_json, print_table, say, say_some
from tgir.text.spelling import counted
from tgir.text.tables import write_table

SUGGESTION_HEADERS = ("id", "series", "print", "role", "value", "sure", "sources", "why")
FINDING_HEADERS = ("kind", "ids", "why")


def suggest(
    path: options.IndexPath,
    folder: Annotated[
        Path | None,
        Argument(metavar="[FOLDER]", help="New scans. Without it, the records with empty roles."),
    ] = None,
    table: options.NewTable = None,
    where: options.Where = None,
    as_json: options.Json = False,
    max_megapixels: options.MaxMegapixels = None,
    device: options.Device = "auto",
    models: options.Models = None,
) -> None:
    """Propose titles, dates, places and subjects from the archive's own records.

    --where chooses the records to complete, or with FOLDER those that values may come from.
    """
    require_new(table, "--csv")
    conditions = options.conditions(where)
    with (
        progress_bars() as progress,
        tgir.Index.open(path, device=device, models=models, progress=progress) as archive,
    ):
        if folder:
            scans = tgir.read_collection(folder)
            drafts = archive.suggest_many(scans, where=conditions)
            drafts += [tgir.Draft(name, [], error=why) for name, why in scans.unread.items()]
        else:
            drafts = archive.suggest_many(archive.incomplete(conditions))
    rows = [row for draft in drafts for row in _rows(draft)]
    _report(SUGGESTION_HEADERS, rows, table, [asdict(each) for each in drafts] if as_json else None)
    helped = [draft for draft in drafts if draft.suggestions]
    sure = sum(any(each.sure for each in draft.suggestions) for draft in helped)
    total = counted(len(drafts), "picture")
    say(f"Suggestions for {len(helped):,} of {total}, sure ones for {sure:,}.")
    if unreadable := [draft.id for draft in drafts if draft.error]:
        say_some("Could not be read", unreadable)
        raise Exit(3)


def audit(
    path: options.IndexPath,
    table: options.NewTable = None,
    where: options.Where = None,
    as_json: options.Json = False,
    device: options.Device = "auto",
) -> None:
    """List conflicting dates and places, values that a copy could give, and wrongly made scans."""
    require_new(table, "--csv")
    with (
        progress_bars() as progress,
        tgir.Index.open(path, device=device, progress=progress) as archive,
    ):
        findings = archive.audit(options.conditions(where))
    rows = [(each.kind, "; ".join(each.ids), each.why) for each in findings]
    _report(FINDING_HEADERS, rows, table, [asdict(each) for each in findings] if as_json else None)
    say(f"{counted(len(findings), 'finding')}.")


def _rows(draft: tgir.Draft) -> list[Sequence[object]]:
    """Return the cells under `SUGGESTION_HEADERS`. A scan with no suggestion still has a row."""
    rows: list[Sequence[object]] = []
    for each in draft.suggestions:
        said = (
            each.role,
            each.value,
            "yes" if each.sure else "no",
            "; ".join(each.sources),
            each.why,
        )
        rows.append((draft.id, draft.series, box_text(each.print), *said))
    why = draft.error or "The archive gives no ground for a suggestion."
    return rows or [(draft.id, draft.series or "", "", "", "", "", "", why)]


def _report(
    headers: Sequence[str], rows: Sequence[Sequence[object]], table: Path | None, objects: object
) -> None:
    """Write the rows to `table`, or else print them. `objects` are printed as JSON unless None."""
    if table:
        write_table(table, [headers, *rows])
        say(f"Wrote {table}")
    if objects is not None:
        print_json(objects)
    elif rows and not table:
        print_table(headers, rows)
