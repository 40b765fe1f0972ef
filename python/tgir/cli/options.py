"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

IndexPath = Annotated[Path, Argument(metavar="INDEX", help="The index folder.")]
Captions = Annotated[Path | None, Option(help="A CSV or TSV catalogue, with a row per picture.")]
Device = Annotated[str, Option(help="Where the networks run: auto, cpu, cuda or cuda:N.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Models = Annotated[
    Path | None,
    Option(envvar="TGIR_MODELS", help="A folder of models. With it, nothing is downloaded."),
]
PresetName = Annotated[str, Option(help="default, fast, or a recipe's TOML file.")]
Rerank = Annotated[bool, Option(help="Re-rank by diffusion.")]
