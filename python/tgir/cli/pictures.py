"""Pictures that a command writes."""

from pathlib import Path

from PIL import Image
from typer import BadParameter

import tgir
from tgir.cli.terminal import say

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")


def check_output(path: Path | None, original: Path | None = None) -> None:
    """Before the slow work, so that a slip costs nothing."""
    if path is None:
        return
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise BadParameter(f"the name {path} must end in one of {', '.join(PICTURE_SUFFIXES)}.")
    if original and path.exists() and original.exists() and path.samefile(original):
        raise tgir.InputError(f"{path} is the query picture itself. Write to another file.")


def require_new(table: Path | None) -> None:
    """For --csv, as a file that is there might be the catalogue."""
    if table and table.exists():
        raise BadParameter(f"{table} already exists. Name a new file for --csv.")


def save(picture: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)
    say(f"Wrote {path}")
