"""Reads the caption files of two published data sets: Flickr's token files and COCO's JSON."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from tgir.catalogue.paths import NamedPath
from tgir.catalogue.table import Table
from tgir.errors import InputError, explain

# A spreadsheet may have changed the tab, and added quotes and empty cells.
PADDING = " \t\n,;"
_TOKEN_LINE = re.compile(r'"?([^\t#"]{1,1000}\.\w{1,5})#(\d+)"?(?:[\s,;](.*))?')
_HEADER = "image", "caption"
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')


class _CocoImage(BaseModel):
    id: int | str
    file_name: str


class _CocoCaption(BaseModel):
    image_id: int | str
    caption: str


class _Coco(BaseModel):
    images: list[_CocoImage]
    annotations: list[_CocoCaption]


def is_token_file(first_lines: Sequence[str]) -> bool:
    """Tell whether a file starts like Flickr8k's or Flickr30k's: `name.jpg#0`, a tab, a caption.

    Only the number 0 tells such a file from a catalogue that names the pages of a TIFF.
    """
    matches = (_TOKEN_LINE.fullmatch(line.strip(PADDING)) for line in first_lines)
    return any(match and match[2] == "0" for match in matches)


def token_table(path: NamedPath, lines: Sequence[str]) -> Table:
    """Return a row for each caption in a Flickr token file, skipping any titles before the first.

    `path` only names the file in the InputError that a malformed line raises.
    """
    table = Table.of_grid(path, _HEADER, ())
    for number, line in enumerate((line.strip(PADDING) for line in lines), 1):
        if match := _TOKEN_LINE.fullmatch(line):
            caption = (match[3] or "").strip(PADDING)
            if quoted := _QUOTED.fullmatch(caption):
                caption = quoted[1].replace('""', '"').strip()
            table.add(number, {"image": [match[1]], "caption": [caption]})
        elif line and table.entries:
            raise InputError(
                f"Line {number} of {path} is not a file name, # and a number, then a caption, as "
                "the lines before it are. Correct it."
            )
    return table


def coco_table(path: NamedPath, text: str) -> Table:
    """Return a row for each annotation in the text of a COCO captions file.

    A row's `line` is its annotation's number, from 1. `path` only names the file in errors.
    """
    try:
        coco = _Coco.model_validate_json(text)
    except ValidationError as error:
        raise InputError(
            f"{path} is not a file of COCO captions ({explain(error):.120}). Use one, such as "
            "captions_train2017.json, or save a catalogue as CSV UTF-8."
        ) from error
    names = {str(image.id): image.file_name for image in coco.images}
    table = Table.of_grid(path, _HEADER, ())
    for number, note in enumerate(coco.annotations, 1):
        if (name := names.get(str(note.image_id))) is None:
            raise InputError(
                f"Annotation {number} of {path} is for image {note.image_id}, which is not among "
                "its images. Add it there."
            )
        table.add(number, {"image": [name], "caption": [" ".join(note.caption.split())]})
    return table
