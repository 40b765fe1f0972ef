"""The commands `tgir index` and `tgir remove`."""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

import tgir
from tgir.catalogue.roles import ROLES
from tgir.catalogue.rows import Row
from tgir.cli import options
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import print_json, say, say_some
from tgir.describe.lettering import require_rapidocr
from tgir.index.ingest.planning import holdings_of
from tgir.presets import Preset
from tgir.progress import ProgressCallback
from tgir.sources.folders import NoPicturesError
from tgir.sources.iiif.canvas import IiifCanvas
from tgir.sources.remote.address import place_of, resolved
from tgir.store import Store
from tgir.text.spelling import counted

SOME_FAILED = 3


def index(
    images: Annotated[
        str,
        Argument(
            metavar="IMAGES|URL",
            help="A folder of pictures, one in an object store, or a IIIF manifest or collection.",
        ),
    ],
    path: options.IndexPath,
    captions: Annotated[
        list[str] | None,
        Option(metavar="FILE|FOLDER|URL", help=f"{options.CAPTIONS_HELP} Repeat it for several."),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=NAME", help=f"The column for a role: {', '.join(ROLES)}."),
    ] = None,
    image_column: options.ImageColumn = None,
    caption_column: options.CaptionColumns = None,
    skip_column: Annotated[
        list[str] | None,
        Option(help="A column never to store. Repeat it for several. '' stores all again."),
    ] = None,
    encoding: options.Encoding = "utf-8",
    listed_as: Annotated[
        str | None, Option(metavar="FOLDER", help="What the catalogue's paths call IMAGES.")
    ] = None,
    keep_unlisted: Annotated[
        bool, Option("--keep-unlisted", help="A file without a row keeps its caption and metadata.")
    ] = False,
    only_catalogued: Annotated[
        bool,
        Option("--only-catalogued", help="Skip files without a row, and remove their records."),
    ] = False,
    allow_mass_removal: options.AllowMassRemoval = False,
    restore: Annotated[
        list[str] | None, Option(metavar="ID", help="Let a record that was removed come back.")
    ] = None,
    redo: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Read and describe again the ids that fit, as '*.tif'."),
    ] = None,
    rematch: Annotated[
        list[str] | None,
        Option(metavar="PATTERN", help="Let the ids that fit take a looser row than they had."),
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Show the columns, matches and changes. Change nothing.")
    ] = False,
    prefix: Annotated[str, Option(help="Put before each id, to tell two folders apart.")] = "",
    moved_from: Annotated[
        str | None, Option(metavar="FOLDER|URL", help="Where IMAGES was when it was last indexed.")
    ] = None,
    prune: Annotated[
        bool, Option("--prune", help="Remove the records whose files have left IMAGES.")
    ] = False,
    defer_captions: Annotated[
        bool,
        Option(
            "--defer-captions", help="Store changed captions now. A later run redoes their vectors."
        ),
    ] = False,
    ocr: Annotated[
        bool, Option("--ocr", help="Then read signs and inscriptions into the field 'lettering'.")
    ] = False,
    max_megapixels: options.MaxMegapixels = None,
    preset: Annotated[str | None, Option(help=f"For a new index: {options.PRESET_HELP}")] = None,
    settings: options.Changes = None,
    localiser: options.Localiser = None,
    device: options.Device = "auto",
    models: options.Models = None,
    ray: Annotated[
        str | None,
        Option(
            metavar="ADDRESS|local",
            help="Spread the work over a Ray cluster, or this machine's GPUs or cores.",
        ),
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Build an index, or bring one up to date. Only new and changed pictures are described."""
    started, changes = time.monotonic(), options.changes(settings, localiser)
    recipe = tgir.load_preset(preset or "default", changes) if changes else preset
    if ocr:
        require_rapidocr()  # now, and not after hours of indexing
    if dry_run and moved_from:
        raise BadParameter("--moved-from changes the index, so it cannot go with --dry-run.")
    is_iiif = IiifCanvas.owns(place := place_of(images))
    if is_iiif and (
        captions or image_column or caption_column or listed_as or keep_unlisted or only_catalogued
    ):
        raise BadParameter("A IIIF manifest is its own catalogue. Leave out the options for one.")
    holdings = None
    if Store.exists(path):
        root = resolved(place_of(moved_from or images))
        holdings = holdings_of(Store.open(path).reading, root, redo or ())

    def store_wording(without_pictures: tgir.Collection) -> None:
        """Apply a catalogue or manifest all the same, as closing a record waits for no picture."""
        if (captions or is_iiif) and Store.exists(path) and not dry_run:
            with tgir.Index.open(path, device=device, models=models) as archive:
                report = archive.add(without_pictures, allow_mass_removal=allow_mass_removal)
            if changed := report.updated + report.removed:
                say(f"The catalogue's changes to {counted(changed, 'record')} have been stored.")

    try:
        collection = (
            _read_iiif(images, prefix, _columns_by_role(column or ()), skip_column or None)
            if is_iiif
            else tgir.read_collection(
                images,
                captions or None,
                columns=_columns_by_role(column or ()),
                image_column=image_column,
                caption_columns=caption_column or (),
                skip_columns=skip_column or None,
                encoding=encoding,
                prefix=prefix,
                listed_as=listed_as,
                keep_unlisted=keep_unlisted,
                only_catalogued=only_catalogued,
                remembered=holdings.columns if holdings else None,
            )
        )
    except NoPicturesError as error:
        store_wording(error.collection)
        raise
    if holdings:  # Reporting the gaps would otherwise open every object in a bucket.
        collection = collection.for_index(holdings)
    gaps = report_gaps(collection)
    if is_iiif and not (collection or collection.unread):
        store_wording(collection)
        raise tgir.InputError(f"{place} holds no pictures, so none was added or removed.")

    def run(allow_mass_removal: bool) -> tuple[tgir.Report, int, str]:
        with (
            progress_bars() as progress,
            _opened(path, recipe, device, models, progress, dry_run) as archive,
        ):
            if moved_from:
                archive.repoint(moved_from, images)
            report = archive.add(
                collection,
                prune=prune,
                defer=defer_captions,
                ray=ray,
                restore=restore or (),
                redo=redo or (),
                rematch=rematch or (),
                dry_run=dry_run,
                allow_mass_removal=allow_mass_removal,
            )
            if dry_run:
                return report, len(archive) + report.added - report.removed, ""
            archive.refit()
            _say_lists(archive)
            _say_unread_dates(archive.info())
            if ocr:
                _read_lettering(archive, report)
            return report, len(archive), "actors" if ray else archive.runtime

    try:
        report, size, runtime = run(allow_mass_removal)
    except tgir.MassRemovalError as error:
        if not (sys.stdin and sys.stdin.isatty()):
            raise
        say(str(error))
        typer.confirm("Go on?", abort=True, err=True)
        report, size, runtime = run(allow_mass_removal=True)

    removed = f", {report.removed:,} removed" * (prune or only_catalogued)
    counts = (
        f"{report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged, "
        f"{len(report.failed):,} failed{removed}"
    )
    if as_json:
        print_json({**asdict(report), "images": size, "dry_run": dry_run, **gaps})
    elif dry_run:
        print(f"Dry run: {counts}. The index would hold {size:,}.")
    else:
        seconds = time.monotonic() - started
        print(f"{counts}, in {seconds:.1f} s on {runtime}. The index holds {size:,}.")
    _report_losses(report, prune)
    exit_if_any_failed(report.failed)


def _columns_by_role(given: Sequence[str]) -> dict[str, list[str]]:
    """Gather the values of --column, each of which is ROLE=NAME."""
    columns = defaultdict(list)
    for role, equals, name in (each.partition("=") for each in given):
        if not equals:
            raise BadParameter(f"--column takes ROLE=NAME, as in date=Datierung, not {role!r}.")
        columns[role].append(name.strip())
    return columns


def _read_iiif(
    url: str, prefix: str, columns: dict[str, list[str]], skipped: Sequence[str] | None
) -> tgir.Collection:
    with progress_bars() as progress:
        return tgir.read_iiif(
            url, prefix=prefix, columns=columns, skip_columns=skipped, progress=progress
        )


@contextmanager
def _opened(
    path: Path,
    recipe: Preset | None,
    device: str,
    models: Path | None,
    progress: ProgressCallback,
    dry_run: bool,
) -> Iterator[tgir.Index]:
    """Open or create the index. A dry run that finds none gets a temporary one."""
    is_scratch = dry_run and not Store.exists(path)
    with (
        tempfile.TemporaryDirectory() if is_scratch else nullcontext(path) as place,
        tgir.Index.open_or_create(
            place, recipe, device=device, models=models, progress=progress
        ) as archive,
    ):
        yield archive


def _say_lists(archive: tgir.Index) -> None:
    names = set(archive.fields())
    columns = [field for field in archive.field_info() if field.name in names]
    if lists := [repr(field.label) for field in columns if field.kind == "list"]:
        say(f"Columns that hold lists, where a filter matches each term: {', '.join(lists)}.")


def _say_unread_dates(info: tgir.Info) -> None:
    if info.unread_dates:
        heading = f"Dates not understood, which pass no filter by date ({info.unread_dates:,})"
        say_some(heading, list(map(repr, info.unread_date_examples)))


def _read_lettering(archive: tgir.Index, report: tgir.Report) -> None:
    read, failed = archive.read_lettering(), {failure.id for failure in report.failed}
    archive.refit()
    pictures, seconds = counted(read.updated, "picture"), read.seconds["lettering"]
    say(f"Read the lettering of {pictures}, in {seconds:.1f} s.")
    report.failed += [failure for failure in read.failed if failure.id not in failed]
    report.seconds |= read.seconds


def _report_losses(report: tgir.Report, prune: bool) -> None:
    advice = (
        "Their folders or manifests are empty or unreadable; `tgir remove` drops them"
        if prune
        else "--prune removes them"
    )
    for heading, remedy, ids in (
        ("Records removed", "", report.removed_ids),
        ("Records that lost their row", ", and with it their text", report.stripped),
        (
            "Files without the row that they had",
            ". --rematch PATTERN lets one take the looser row that fits it now",
            report.unmatched,
        ),
        (
            "Files left out after `tgir remove`, or pruned with a program's changes",
            ". --restore ID brings one back",
            report.withdrawn,
        ),
        (
            "Records without their files' own captions",
            ". --redo '*' takes them",
            report.uncaptioned,
        ),
        ("Records kept without their files", f". {advice}", report.missing),
        (
            "Pictures that their servers only send too small to be searched well",
            ". Each run asks again",
            report.too_small,
        ),
    ):
        if ids:
            say_some(f"{heading} ({len(ids):,}){remedy}", ids)


def exit_if_any_failed(failures: Sequence[tgir.Failure]) -> None:
    """List the failures, and end the command with the status that says that there were some."""
    for failure in failures:
        say(f"Failed: {failure.id}: {failure.reason}")
    if failures:
        raise typer.Exit(SOME_FAILED)


def report_gaps(collection: tgir.Collection) -> dict[str, Sequence[str]]:
    """Say how the catalogue was read and what did not match, and return the same for --json."""
    gaps: dict[str, Sequence[str]] = {
        "rows_without_file": _row_names(collection.rows_without_file, collection),
        "ambiguous_rows": _row_names(collection.ambiguous_rows, collection),
        "files_without_row": collection.files_without_row,
        "disagreements": collection.disagreements,
        "other_files": [
            f"{n} {suffix or 'without suffix'}"
            for suffix, n in collection.other_files.most_common()
        ],
    }
    headings = (
        f"Catalogue rows without a file ({len(collection.rows_without_file):,})",
        f"Catalogue rows not used, as their file is ambiguous ({len(collection.ambiguous_rows):,})",
        f"Files without a catalogue row ({len(collection.files_without_row):,})",
        f"Files whose rows disagree; a view must pass all ({len(collection.disagreements):,})",
        "Files passed over, as they are not pictures",
    )
    for note in collection.notes:
        say(note)
    for heading, items in zip(headings, gaps.values(), strict=True):
        if items:
            say_some(heading, items)
    by_reason = defaultdict(list)
    for name, reason in collection.skipped:
        by_reason[reason].append(name)
    for reason, names in by_reason.items():
        say_some(f"Skipped, as {reason} ({len(names):,})", names)
    skipped = [f"{name}: {reason}" for name, reason in collection.skipped]
    return gaps | {"skipped": skipped, "notes": collection.notes}


def _row_names(rows: Sequence[Row], collection: tgir.Collection) -> list[str]:
    """Name each row by its file cell and its line, and by its file if the catalogue has several."""
    if collection.findings.has_several_origins:
        return [f"{row.image} (line {row.line} of {row.origin})" for row in rows]
    return [f"{row.image} (line {row.line})" for row in rows]


def remove(
    path: options.IndexPath,
    ids: Annotated[list[str], Argument(metavar="ID...", help="The records to remove.")],
    missing_ok: Annotated[
        bool, Option("--missing-ok", help="Pass over ids that are not in the index.")
    ] = False,
    erase: Annotated[
        bool, Option("--erase", help="Also wipe what is left of them from the index's files.")
    ] = False,
) -> None:
    """Remove records, and keep them out of later runs. Their files are not touched."""
    with progress_bars() as progress, tgir.Index.open(path, progress=progress) as archive:
        removed = archive.remove(ids, missing_ok=missing_ok, erase=erase)
        archive.refit()
        size = len(archive)
    print(f"{removed:,} removed{' and erased' * erase}. The index holds {size:,}.")
