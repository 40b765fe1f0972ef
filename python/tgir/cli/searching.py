"""The commands `tgir search` and `tgir locate`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, cast
from urllib.parse import quote

from typer import Argument, BadParameter, Option

import tgir
from tgir.cli import options
from tgir.cli.pictures import check_output, require_new, save
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import print_facts, print_json, print_table, say
from tgir.pictures.boxes import parse_box
from tgir.render import hits_csv, overlay, results_sheet
from tgir.render.iiif import hits_manifest
from tgir.search.request import Using
from tgir.search.verdicts import MATCHES, WEAK


def search(
    path: options.IndexPath,
    image: Annotated[Path | None, Option(help="Find pictures like this file.")] = None,
    record_id: Annotated[str | None, Option("--id", help="Find pictures like this record.")] = None,
    box: Annotated[
        str | None, Option(metavar="X0,Y0,X1,Y1", help="Use only this region, in pixels.")
    ] = None,
    text: Annotated[
        str | None, Option(help="Words to search for, or to point at a thing in the picture.")
    ] = None,
    like: Annotated[
        list[str] | None, Option(metavar="ID|FILE", help="An example of what is wanted. Repeat it.")
    ] = None,
    unlike: Annotated[
        list[str] | None, Option(metavar="ID|FILE", help="An example of what is not. Repeat it.")
    ] = None,
    without: Annotated[
        list[str] | None, Option(metavar="WORDS", help="Things that the hits should not show.")
    ] = None,
    correct: Annotated[bool, Option(help="Also look for near spellings of unknown words.")] = True,
    literal: Annotated[
        bool, Option("--literal", help="Read no period, exclusion or phrase in the text.")
    ] = False,
    where: options.Where = None,
    k: Annotated[int, Option("-k", min=1, help="How many hits.")] = 10,
    start: Annotated[int, Option(min=0, help="How many hits to pass over.")] = 0,
    sort: Annotated[
        str | None, Option(metavar="FIELD", help="Order the hits above weak. -FIELD reverses it.")
    ] = None,
    rerank: options.Rerank = True,
    using: options.Using = None,
    at_least: Annotated[
        str, Option(metavar="MATCH", help=f"Only hits this sure: {', '.join(MATCHES)}.")
    ] = "weak",
    changes: options.RankingChanges = None,
    as_json: options.Json = False,
    table: Annotated[
        Path | None, Option("--csv", metavar="OUT.csv", help="Write the hits to a new file.")
    ] = None,
    iiif: Annotated[
        Path | None,
        Option(
            metavar="OUT.json", help="Write a new IIIF manifest of the hits that came from IIIF."
        ),
    ] = None,
    iiif_url: Annotated[
        str | None, Option(metavar="URL", help="Where that manifest will be published: its id.")
    ] = None,
    sheet: Annotated[Path | None, Option(metavar="OUT.png", help="Write a contact sheet.")] = None,
    max_megapixels: options.MaxMegapixels = None,
    device: options.Device = "auto",
    models: options.Models = None,
) -> None:
    """Search by picture, region, words, or a picture and words together."""
    if image is None and record_id is None and text is None and not (where or like):
        raise BadParameter("give --image, --id, --text, --like or --where.")
    if image is not None and record_id is not None:
        raise BadParameter("give --image or --id, not both.")
    if box is not None and image is None and record_id is None:
        raise BadParameter("--box needs --image or --id.")
    try:
        region, conditions = parse_box(box), options.conditions(where)
    except tgir.InputError as error:
        raise BadParameter(f"--box: {error}") from None
    check_output(sheet, image)
    require_new(table, "--csv")
    require_new(iiif, "--iiif")
    if iiif_url and not iiif:
        raise BadParameter("--iiif-url needs --iiif.")
    evidence = cast("Using | None", using and using.lower())
    with (
        progress_bars() as progress,
        tgir.Index.open(
            path, ranking=options.changes(changes), device=device, models=models, progress=progress
        ) as archive,
    ):
        query: dict[str, object] = {"image": image, "id": record_id, "box": region, "text": text}
        query |= {"like": _examples(archive, like), "unlike": _examples(archive, unlike)}
        query |= {"without": without, "correct": correct, "start": start, "sort": sort}
        query |= {"using": evidence, "at_least": at_least.lower()}
        (hits,) = archive.search_many(
            [query], where=conditions, k=k, rerank=rerank, literal=literal
        )
        request = archive.interpret(text, literal=literal, using=evidence) if text else None
        if iiif:
            _write_manifest(archive, hits, iiif, iiif_url, text)
        if sheet:
            words = text
            if request and (image or record_id):  # The sheet shows where they point in the picture.
                words = request.words or None
            drawn = results_sheet(archive, hits, image=image, id=record_id, box=region, text=words)
            save(drawn, sheet)
    if table:
        table.parent.mkdir(parents=True, exist_ok=True)
        table.write_bytes(hits_csv(hits))
    if request and request.chips:
        parts = "; ".join(f"{chip.kind} {chip.label!r}" for chip in request.chips)
        say(f"Read as: {parts}. --literal turns that off.")
    for typed, word in dict.fromkeys(pair for hit in hits for pair in hit.corrected.items()):
        say(f"Corrected {typed!r} to {word!r}. --no-correct turns that off.")
    # The table has no room for `why`, but a reader must learn that no record holds a name.
    if hits and all(hit.match == "weak" for hit in hits):
        for why in dict.fromkeys(hit.why for hit in hits if hit.why != WEAK.why):
            say(f"These hits are all weak. {why}")
    if as_json:
        print_json([asdict(hit) for hit in hits])
    elif hits:
        _print_hits(hits, first_rank=start + 1)
    else:
        say("Nothing found.")


def _print_hits(hits: list[tgir.Hit], first_rank: int) -> None:
    """Print a table of hits, which has a column of boxes only if some hit has one."""
    has_boxes, rows = any(hit.box for hit in hits), []
    for rank, hit in enumerate(hits, first_rank):
        box = [",".join(f"{edge:.0f}" for edge in hit.box or ())] if has_boxes else []
        rows.append((rank, f"{hit.score:.3f}", hit.match, hit.id, *box, hit.caption))
    print_table(("#", "score", "match", "id", *(["box"] if has_boxes else []), "caption"), rows)


def _write_manifest(
    archive: tgir.Index, hits: list[tgir.Hit], path: Path, address: str | None, text: str | None
) -> None:
    """Write the hits as a IIIF manifest whose id is `address` and whose label is `text`."""
    address = address or f"http://localhost/{quote(path.name, errors='replace')}"
    manifest = hits_manifest(archive, hits, address, label=text or "Search results")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(manifest, indent=1, ensure_ascii=False), "utf-8")
    left_out = len(hits) - len(manifest["items"])
    note = f". Hits left out, as no open IIIF server has them: {left_out}." if left_out else ""
    say(f"Wrote {path}{note}")


def _examples(archive: tgir.Index, names: list[str] | None) -> list[str | Path]:
    """Take each `--like` or `--unlike` name for a record's id, or failing that for a file."""
    return [n if n in archive or not Path(n).is_file() else Path(n) for n in names or ()]


def locate(
    image: Annotated[Path, Argument(metavar="IMAGE", help="The picture.")],
    text: Annotated[str, Argument(metavar="TEXT", help="The thing to find in it.")],
    out: Annotated[
        Path | None, Option(metavar="OVERLAY.png", help="Write the heatmap over the picture.")
    ] = None,
    preset: options.PresetName = "default",
    localiser: options.Localiser = None,
    as_json: options.Json = False,
    max_megapixels: options.MaxMegapixels = None,
    device: options.Device = "auto",
    models: options.Models = None,
) -> None:
    """Say where in a picture the words point."""
    check_output(out, image)
    with progress_bars() as progress:
        heatmap = tgir.Localiser.load(
            preset, trained=localiser, device=device, models=models, progress=progress
        ).locate(image, text)
    if out:
        save(overlay(image, heatmap), out)
    if not heatmap.found:
        say("The picture does not seem to show that.")
    facts = {"found": heatmap.found, "peak": list(heatmap.peak), "size": list(heatmap.size)}
    print_facts(facts, as_json)
