"""tgir eval."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import tgir
from tgir.cli import options
from tgir.cli.progress_bars import progress_bars
from tgir.cli.terminal import print_facts
from tgir.evaluate import (
    Layout,
    detect_layout,
    pointing_game,
    read_phrases,
    read_retrieval_set,
    score_retrieval,
)


def evaluate(
    folder: Annotated[Path, Argument(metavar="DATASET", help="The data set's folder.")],
    layout: Annotated[Layout | None, Option(help="By default, told from the files.")] = None,
    groups: Annotated[Path | None, Option(help="A table of image and group.")] = None,
    captions: options.Captions = None,
    preset: options.PresetName = "default",
    keep: Annotated[
        Path | None, Option("--index", help="Keep the set's index here, and reuse it next time.")
    ] = None,
    rerank: options.Rerank = True,
    device: options.Device = "auto",
    models: options.Models = None,
    as_json: options.Json = False,
) -> None:
    """Measure mAP, or play the pointing game, on a data set with ground truth."""
    layout = layout or (Layout.GROUPS if groups else detect_layout(folder))
    with progress_bars() as progress, tempfile.TemporaryDirectory(prefix="tgir-") as scratch:
        if layout is Layout.POINTING:
            localiser = tgir.Localiser.load(preset, device=device, models=models, progress=progress)
            scores = pointing_game(localiser, read_phrases(folder), progress)
        else:
            data = read_retrieval_set(folder, layout, groups=groups, captions=captions)
            with tgir.Index.open_or_create(
                keep or scratch, preset, device=device, models=models, progress=progress
            ) as index:
                scores = score_retrieval(index, data, rerank=rerank, progress=progress)
    print_facts({"layout": layout, "preset": preset, **scores}, as_json)
