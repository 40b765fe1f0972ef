"""The command `tgir eval`."""

import tempfile
import textwrap
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

import tgir
from tgir import evaluate as ev
from tgir.cli import options
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import print_facts, print_json, print_table, say, shown
from tgir.evaluate import Layout, Trial


def evaluate(
    folder: Annotated[Path, Argument(metavar="DATASET", help="The data set's folder.")],
    layout: Annotated[Layout | None, Option(help="By default, told from the files.")] = None,
    groups: Annotated[
        Path | None, Option(help="A table of image and group, or of lat and lon.")
    ] = None,
    captions: options.Captions = None,
    caption_column: Annotated[str | None, Option(help="The column with the captions.")] = None,
    presets: Annotated[
        list[str] | None, Option("--preset", help=f"{options.PRESET_HELP} Repeat it to compare.")
    ] = None,
    settings: options.Changes = None,
    vary: Annotated[
        list[str] | None,
        Option(metavar="KEY=A,B,...", help="Compare these values. Repeat it to cross settings."),
    ] = None,
    localisers: Annotated[
        list[Path] | None,
        Option("--localiser", help=f"{options.LOCALISER_HELP} Repeat it to compare."),
    ] = None,
    out: Annotated[
        Path | None, Option(help="A new folder, for a table, a plot and grids of hits.")
    ] = None,
    keep: Annotated[
        Path | None, Option("--index", help="Keep the set's index here, and reuse it next time.")
    ] = None,
    as_files: Annotated[
        bool, Option("--as-files", help="Give each query as a picture, not by its id.")
    ] = False,
    using: options.Using = None,
    bare: Annotated[bool, Option("--bare", help="Leave out each query's own caption.")] = False,
    feedback: Annotated[
        bool, Option("--feedback", help="Score the rest after marking each query's first five.")
    ] = False,
    phrases: Annotated[
        Path | None, Option(help="For a trial, lines of + or - and a phrase: shown, or not.")
    ] = None,
    requests: Annotated[
        Path | None, Option(help="For a trial, a TOML file of requests and their right answers.")
    ] = None,
    trial: Annotated[Trial | None, Option(help="Make the queries from the pictures.")] = None,
    others: Annotated[
        list[Path] | None, Option("--with", help="A folder of distractors. Repeatable.")
    ] = None,
    queries: Annotated[int | None, Option(min=1, help="The most queries of a trial.")] = None,
    seed: Annotated[int, Option(help="The seed of a trial's random choices.")] = 0,
    rerank: options.Rerank = True,
    device: options.Device = "auto",
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Measure mAP or pointing, for one recipe or for many in one pass; or run a trial."""
    presets, localisers, axes = presets or ["default"], localisers or [], _axes(vary or [])
    if len(localisers) > 1:
        axes[options.TRAINED] = list(map(str, localisers))
    changes = options.changes(settings, localisers[0] if len(localisers) == 1 else None)
    is_sweep = len(presets) > 1 or bool(axes)
    if trial and (is_sweep or out or layout or groups or as_files):
        raise BadParameter(
            "a trial takes one recipe, and no --out, --layout, --groups or --as-files."
        )
    if not trial and (phrases or requests or queries):
        raise BadParameter("--phrases, --requests and --queries belong to --trial.")
    if trial and (using or bare):
        raise BadParameter("a trial takes no --using or --bare.")
    if not trial:
        layout = layout or (Layout.GROUPS if groups else ev.detect_layout(folder))
    if layout is Layout.POINTING and not rerank:
        raise BadParameter("the pointing game ranks nothing, so it takes no --no-rerank.")
    if feedback and (trial or is_sweep or out or as_files or bare or layout is Layout.POINTING):
        raise BadParameter(
            "--feedback takes a retrieval set and one recipe, and no --out, --as-files or --bare."
        )
    variants = ev.variants(presets, changes, axes, models)
    labels, recipes = [v.labels for v in variants], [v.recipe for v in variants]
    if out:
        ev.require_vacant(out)
    verdicts: list[dict[str, object]] = []
    failures: list[dict[str, object]] = []

    def note_failure(request: str, fault: str) -> None:
        failures.append({"request": textwrap.shorten(request, 120), "fault": fault})

    with progress_bars() as progress, tempfile.TemporaryDirectory(prefix="tgir-") as scratch:
        runtime_options: dict[str, Any] = {"device": device, "models": models, "progress": progress}
        path = keep or Path(scratch, "set.tgir")
        asking: dict[str, Any] = {"rerank": rerank, "using": using, "progress": progress}
        if trial:
            trial_set = ev.read_trial_set(
                trial,
                folder,
                others or [],
                captions,
                phrases,
                requests=requests,
                caption_column=caption_column,
            )
            with tgir.Index.open_or_create(path, recipes[0], **runtime_options) as index:
                result = ev.run_trial(
                    index,
                    trial_set,
                    queries=queries,
                    seed=seed,
                    rerank=rerank,
                    progress=progress,
                    on_failure=note_failure,
                )
            scores = [result]
        elif layout is Layout.POINTING:
            scores = ev.pointing_game(recipes, ev.read_phrases(folder), **runtime_options)
        else:
            assert layout
            data = ev.read_retrieval_set(
                folder,
                layout,
                groups=groups,
                captions=captions,
                others=others or [],
                caption_column=caption_column,
            )
            if is_sweep:
                outcomes = ev.sweep_retrieval(
                    recipes, data, path, as_files=as_files, bare=bare, **(asking | runtime_options)
                )
                scores = [outcome.scores for outcome in outcomes]
            else:
                with tgir.Index.open_or_create(path, recipes[0], **runtime_options) as index:
                    if feedback:
                        scores = [ev.score_feedback(index, data, **asking)]
                    else:
                        one = ev.score_retrieval(
                            index, data, as_files=as_files, bare=bare, **asking
                        )
                        outcomes, scores = [one], [one.scores]
                        verdicts = list(map(asdict, one.verdicts))

    if is_sweep:
        _print_rows([{**names, **row} for names, row in zip(labels, scores, strict=True)], as_json)
    else:
        kind = {"trial": trial} if trial else {"layout": layout}
        tables = {"verdicts": verdicts, "failures": failures}
        _print_scores({**kind, "preset": presets[0], **scores[0]}, tables, as_json)
    if out:
        ev.write_report(out, labels, scores, folder.resolve().name)
        if layout is not Layout.POINTING:
            ev.write_grids(out, labels, outcomes, data)
        say(f"Wrote {out}")


def _axes(vary: list[str]) -> dict[str, list[str]]:
    """Parse the `--vary KEY=A,B` options into the values to try for each key."""
    axes: dict[str, list[str]] = {}
    for key, text in options.assignments(vary, "--vary", "KEY=A,B"):
        axes.setdefault(key, []).extend(filter(None, map(str.strip, text.split(","))))
        if not axes[key]:
            raise BadParameter(f"--vary {key} needs values, such as {key}=A,B.")
    return axes


def _print_scores(
    facts: dict[str, object], tables: dict[str, list[dict[str, object]]], as_json: bool
) -> None:
    """Print one recipe's scores, and then each table that has rows. JSON has all in one object."""
    filled = {name: rows for name, rows in tables.items() if rows}
    print_facts(facts | filled if as_json else facts, as_json)
    if not as_json:
        for rows in filled.values():
            header = [key.replace("_", " ") for key in rows[0]]
            print_table(header, (list(map(shown, row.values())) for row in rows))


def _print_rows(rows: list[dict[str, object]], as_json: bool) -> None:
    """Print a sweep's results, as a list in JSON or as a table with numbered rows."""
    if as_json:
        print_json(rows)
    else:
        numbered = ([number, *map(shown, row.values())] for number, row in enumerate(rows, 1))
        print_table(["#", *(key.replace("_", " ") for key in rows[0])], numbered)
