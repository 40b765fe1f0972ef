"""tgir index and remove."""

import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import tgir
from tgir.cli import options
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import print_json, say, say_some

SOME_FAILED = 3


def index(
    images: options.Images,
    path: options.IndexPath,
    captions: options.Captions = None,
    image_column: options.ImageColumn = None,
    caption_column: options.CaptionColumns = None,
    encoding: options.Encoding = "utf-8",
    prefix: Annotated[str, Option(help="Put before each id, to tell two folders apart.")] = "",
    moved_from: Annotated[
        Path | None, Option(help="Where IMAGES was when it was last indexed.")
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
    max_megapixels: options.MaxMegapixels = None,
    preset: Annotated[str | None, Option(help=f"For a new index: {options.PRESET_HELP}")] = None,
    settings: options.Settings = None,
    localiser: options.Localiser = None,
    device: options.Device = "auto",
    models: options.Models = None,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS|local", help="Spread the work over a Ray cluster.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Build an index, or bring one up to date. Only new and changed pictures are described."""
    started, changes = time.monotonic(), options.changes(settings, localiser)
    recipe = tgir.load_preset(preset or "default", changes) if changes else preset
    collection = tgir.read_collection(
        images,
        captions,
        image_column=image_column,
        caption_columns=caption_column or (),
        encoding=encoding,
        prefix=prefix,
    )
    gaps = report_gaps(collection)
    with (
        progress_bars() as progress,
        tgir.Index.open_or_create(
            path, recipe, device=device, models=models, progress=progress
        ) as archive,
    ):
        if moved_from:
            archive.repoint(moved_from, images)
        report = archive.add(collection, prune=prune, defer=defer_captions, ray=ray)
        archive.refit()
        size, runtime = len(archive), "Ray" if ray else archive.runtime

    if as_json:
        print_json({**asdict(report), "images": size, **gaps})
    else:
        print(
            f"{report.added:,} added, {report.updated:,} updated, {report.unchanged:,} unchanged, "
            f"{len(report.failed):,} failed, {f'{report.removed:,} removed, ' * prune}"
            f"in {time.monotonic() - started:.1f} s on {runtime}. The index holds {size:,}."
        )
    if report.missing:
        advice = (
            "Their folders are empty or unreadable, as if unmounted; `tgir remove` drops them"
            if prune
            else "--prune removes them"
        )
        say_some(
            f"Records kept without their files ({len(report.missing):,}). {advice}", report.missing
        )
    exit_if_any_failed(report.failed)


def exit_if_any_failed(failures: Sequence[tgir.Failure]) -> None:
    for failure in failures:
        say(f"Failed: {failure.id}: {failure.reason}")
    if failures:
        raise typer.Exit(SOME_FAILED)


def report_gaps(collection: tgir.Collection) -> dict[str, Sequence[str]]:
    gaps: dict[str, Sequence[str]] = {
        "rows_without_file": [f"{r.image} (line {r.line})" for r in collection.rows_without_file],
        "ambiguous_rows": [f"{r.image} (line {r.line})" for r in collection.ambiguous_rows],
        "files_without_row": collection.files_without_row,
        "other_files": [
            f"{n} {suffix or 'without suffix'}"
            for suffix, n in collection.other_files.most_common()
        ],
    }
    headings = (
        f"Catalogue rows without a file ({len(collection.rows_without_file):,})",
        f"Catalogue rows not used, as each fits several files ({len(collection.ambiguous_rows):,})",
        f"Files without a catalogue row ({len(collection.files_without_row):,})",
        "Files passed over, as they are not in a picture format that tgir reads",
    )
    for heading, items in zip(headings, gaps.values(), strict=True):
        if items:
            say_some(heading, items)
    return gaps


def remove(
    path: options.IndexPath,
    ids: Annotated[list[str], Argument(metavar="ID...", help="The records to remove.")],
    missing_ok: Annotated[
        bool, Option("--missing-ok", help="Pass over ids that are not in the index.")
    ] = False,
) -> None:
    """Remove records from an index. Their files are not touched."""
    with progress_bars() as progress, tgir.Index.open(path, progress=progress) as archive:
        removed = archive.remove(ids, missing_ok=missing_ok)
        archive.refit()
        size = len(archive)
    print(f"{removed:,} removed. The index holds {size:,}.")
