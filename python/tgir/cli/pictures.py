"""Checks and writes the files that a command is asked to make."""

from pathlib import Path

from PIL import Image
from typer import BadParameter

import tgir
from tgir.cli.terminal import say

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")


def check_output(path: Path | None, original: Path | None = None) -> None:
    """Refuse a path for a picture if its suffix is unknown, or if it is the file `original`.

    Call this before the slow work, so that a slip costs nothing. A path of None passes.
    """
    if path is None:
        return
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise BadParameter(f"the name {path} must end in one of {', '.join(PICTURE_SUFFIXES)}.")
    if original and path.exists() and original.exists() and path.samefile(original):
        raise tgir.InputError(f"{path} is the query picture itself. Write to another file.")


def require_new(path: Path | None, option: str) -> None:
    """Refuse an option's output file if it exists, as it might be the user's catalogue."""
    if path and path.exists():
        raise BadParameter(f"{path} already exists. Name a new file for {option}.")


def save(picture: Image.Image, path: Path) -> None:
    """Write a picture, making its folder if need be, and tell the user."""
    path.parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)
    say(f"Wrote {path}")
