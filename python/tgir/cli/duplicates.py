"""The command `tgir duplicates`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import BadParameter, Exit, Option

import tgir
from tgir.cli import options
from tgir.cli.pictures import check_output, require_new, save
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import box_text, print_json, print_table, say
from tgir.progress import ProgressCallback
from tgir.render import duplicates_sheet
from tgir.text.spelling import id_spelling
from tgir.text.tables import write_table

HEADERS = ("group", "id", "kind", "of", "agreement", "box", "caption", "alterations", "print")
HOLDING_HEADERS = ("image", "answer", "records", "alterations", "print")


def duplicates(
    path: options.IndexPath,
    table: options.NewTable = None,
    sheet: Annotated[Path | None, Option(metavar="OUT.png", help="Write a contact sheet.")] = None,
    image: Annotated[
        Path | None,
        Option(metavar="FILE|FOLDER", help="Say of each of these prints whether it is held."),
    ] = None,
    possible: Annotated[
        bool | None,
        Option(
            "--possible/--no-possible",
            help="List doubtful pairs too. By default, only in the printed table.",
        ),
    ] = None,
    as_json: options.Json = False,
    max_megapixels: options.MaxMegapixels = None,
    device: options.Device = "auto",
    models: options.Models = None,
) -> None:
    """List the groups of reprints, crops and rescans, or say whether some prints are held."""
    check_output(sheet)
    require_new(table, "--csv")
    if image and sheet:
        raise BadParameter(
            "--sheet draws groups. For one print, use `tgir search --image --sheet`."
        )
    with (
        progress_bars() as progress,
        tgir.Index.open(path, device=device, models=models, progress=progress) as archive,
    ):
        if image:
            answers = list(_holdings(archive, image, progress))
        else:
            groups = archive.duplicates(
                possible=not (as_json or table) if possible is None else possible
            )
            if sheet:
                save(duplicates_sheet(archive, groups), sheet)
    if image:
        _report_holdings(answers, table, as_json)
        return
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


def _holdings(
    archive: tgir.Index, place: Path, progress: ProgressCallback
) -> Iterator[tuple[str, tgir.Holding | tgir.ImageError]]:
    """Look up a print or a folder of prints, and yield each one's name and answer or error."""
    name = id_spelling(place.name) or str(place)
    prints = tgir.read_collection(place) if place.is_dir() else [tgir.Record(name, place)]
    for done, each in enumerate(prints, 1):
        try:
            scan = (
                tgir.read_picture(each.image, page=each.page).decoded if each.page else each.image
            )
            yield each.id, archive.holds(scan)
        except tgir.ImageError as error:
            yield each.id, error
        progress(tgir.Progress("Searching", done, len(prints)))


def _report_holdings(
    answers: list[tuple[str, tgir.Holding | tgir.ImageError]], table: Path | None, as_json: bool
) -> None:
    """Print whether each print is held, and exit with status 3 if any was unreadable.

    An unreadable print is never answered with "no". A row names only the records with the best
    verdict, and lists their alterations in the same order. A page has a row for each print.
    """
    rows, objects = list[tuple[str, ...]](), []
    for name, found in answers:
        if isinstance(found, tgir.Holding):
            # A page's own row is needed only for a record that no print's row names.
            named = {hit.id for each in found.prints for hit in each.hits}
            is_needed = not found.prints or any(hit.id not in named for hit in found.hits)
            rows += [_holding_row(name, each) for each in [found] * is_needed + found.prints]
            objects.append({"image": name, **asdict(found)})
        else:
            rows.append((name, "unreadable", str(found), "", ""))
            objects.append({"image": name, "answer": "unreadable", "reason": str(found)})
    if table:
        write_table(table, [HOLDING_HEADERS, *rows])
        say(f"Wrote {table}")
    if as_json:
        print_json(objects)
    else:
        print_table(HOLDING_HEADERS, rows)
    if any(answer == "unreadable" for _, answer, *_ in rows):
        raise Exit(3)


def _row(group: int, member: tgir.Duplicate) -> tuple[object, ...]:
    """Return the cells under `HEADERS` for one member of a numbered group."""
    agreement = "" if member.agreement is None else f"{member.agreement:.2f}"
    relation = member.kind, member.of or "", agreement, box_text(member.box)
    ways = " ".join(member.alterations)
    return group, member.id, *relation, member.caption, ways, box_text(member.print)


def _holding_row(name: str, found: tgir.Holding) -> tuple[str, ...]:
    best = [hit for hit in found.hits if hit.match == found.hits[0].match]
    ids, ways = [hit.id for hit in best], [" ".join(hit.alterations) for hit in best]
    return name, found.answer, "; ".join(ids), "; ".join(ways) * any(ways), box_text(found.box)
