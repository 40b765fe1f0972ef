"""Reads the caption files of two published data sets: Flickr's token files and COCO's JSON."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from tgir.catalogue.columns import Row
from tgir.catalogue.paths import NamedPath
from tgir.errors import InputError, explain

# A spreadsheet may have changed the tab, and added quotes and empty cells.
PADDING = " \t\n,;"
_TOKEN_LINE = re.compile(r'"?([^\t#"]{1,1000}\.\w{1,5})#(\d+)"?(?:[\s,;](.*))?')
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


def token_rows(path: NamedPath, lines: Sequence[str]) -> list[Row]:
    """Return a row for each caption in a Flickr token file, skipping any titles before the first.

    `path` only names the file in the InputError that a malformed line raises.
    """
    rows = []
    for number, line in enumerate((line.strip(PADDING) for line in lines), 1):
        if match := _TOKEN_LINE.fullmatch(line):
            caption = (match[3] or "").strip(PADDING)
            if quoted := _QUOTED.fullmatch(caption):
                caption = quoted[1].replace('""', '"').strip()
            rows.append(Row(number, match[1], caption, {}))
        elif line and rows:
            raise InputError(
                f"Line {number} of {path} is not a file name, # and a number, then a caption, as "
                "the lines before it are. Correct it."
            )
    return rows


def coco_rows(path: NamedPath, text: str) -> list[Row]:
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
    rows = []
    for number, note in enumerate(coco.annotations, 1):
        if (name := names.get(str(note.image_id))) is None:
            raise InputError(
                f"Annotation {number} of {path} is for image {note.image_id}, which is not among "
                "its images. Add it there."
            )
        rows.append(Row(number, name, " ".join(note.caption.split()), {}))
    return rows
