"""Arguments that several commands share."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context, Option

from tgir.errors import InputError
from tgir.presets import preset_names
from tgir.settings import Settings
from tgir.store.filters import parse_where

PRESET_HELP = f"{', '.join(preset_names())}, or a recipe's TOML file."
LOCALISER_HELP = "A folder from `tgir train`, to use in place of the preset's localiser."
TRAINED = "localiser.trained"


def _limit_pictures(context: Context, megapixels: float | None) -> float | None:
    """Apply `--max-megapixels` until the command ends. Typer calls this as it parses."""
    if megapixels is not None:
        if not megapixels > 0:
            raise BadParameter("it must be over 0.")
        context.with_resource(Settings(max_megapixels=megapixels).applied())
    return megapixels


IndexPath = Annotated[Path, Argument(metavar="INDEX", help="The index folder.")]
Images = Annotated[Path, Argument(metavar="IMAGES", help="The folder of pictures.")]
CAPTIONS_HELP = "A catalogue: CSV, TSV, xlsx, xls, ods, XML, JSON, or a Flickr token file."
Captions = Annotated[Path | None, Option(help=CAPTIONS_HELP)]
Using = Annotated[
    str | None, Option(metavar="picture|catalogue", help="Use only one. By default, both.")
]
ImageColumn = Annotated[str | None, Option(help="The column that names the files.")]
CaptionColumns = Annotated[
    list[str] | None, Option(help="A column of captions. Repeat it to join several.")
]
Encoding = Annotated[str, Option(help="The catalogue's encoding.")]
Device = Annotated[str, Option(help="Where the networks run: auto, cpu, cuda or cuda:N.")]
AllowMassRemoval = Annotated[
    bool,
    Option("--allow-mass-removal", help="Go on though many records go, or lose their rows."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
NewTable = Annotated[
    Path | None, Option("--csv", metavar="OUT.csv", help="Write the table to a new file.")
]
Localiser = Annotated[Path | None, Option(help=LOCALISER_HELP)]
MaxMegapixels = Annotated[
    float | None,
    Option(
        callback=_limit_pictures,
        help="Refuse larger pictures. The default is TGIR_MAX_MEGAPIXELS, or 400.",
    ),
]
Models = Annotated[
    Path | None,
    Option(envvar="TGIR_MODELS", help="A folder of models. With it, nothing is downloaded."),
]
PresetName = Annotated[str, Option(help=PRESET_HELP)]
Rerank = Annotated[bool, Option(help="Re-rank by local matching, expansion and diffusion.")]
RankingChanges = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one of the recipe's ranking keys."),
]
Changes = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change one of the preset's settings."),
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="FIELD=VALUE",
        help="Only records with this. Also FIELD=LOW..HIGH, FIELD~PART and FIELD!=VALUE. "
        "Repeat a field for either value.",
    ),
]


def conditions(where: list[str] | None) -> dict[str, list[object]]:
    """Parse the `--where` options into a filter, with a list of conditions for each field."""
    try:
        return parse_where(where or ())
    except InputError as error:
        raise BadParameter(f"--{error}") from None


def assignments(texts: list[str], option: str, form: str) -> Iterator[tuple[str, str]]:
    """Split each KEY=VALUE text into its case-folded key and its value.

    Args:
        texts: The values that were given for one option.
        option: The option's name, such as "--set", for the usage error.
        form: The form that it takes, such as "KEY=VALUE", for the usage error.
    """
    for text in texts:
        key, equals, value = (piece.strip() for piece in text.partition("="))
        if not (key and equals):
            raise BadParameter(f"{option} takes {form}, not {text!r}.")
        yield key.casefold(), value


def changes(settings: list[str] | None, localiser: Path | None = None) -> dict[str, object]:
    """Turn the `--set` and `--localiser` options into changes to a preset, by key."""
    named: dict[str, object] = {TRAINED: localiser} if localiser else {}
    return named | dict(assignments(settings or [], "--set", "KEY=VALUE"))
