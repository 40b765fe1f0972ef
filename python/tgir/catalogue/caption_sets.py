"""The two forms in which captioned data sets are published."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from tgir.catalogue.columns import Row
from tgir.errors import InputError, explain
from tgir.sources.remote.address import Place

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
    """Flickr8k's and Flickr30k's: lines of `name.jpg#0`, a tab and a caption.

    Only the number 0 tells them from a catalogue that names the pages of a TIFF.
    """
    matches = (_TOKEN_LINE.fullmatch(line.strip(PADDING)) for line in first_lines)
    return any(match and match[2] == "0" for match in matches)


def token_entries(path: Place, lines: Sequence[str]) -> list[Row]:
    """Lines before the first entry are titles."""
    entries = []
    for number, line in enumerate((line.strip(PADDING) for line in lines), 1):
        if match := _TOKEN_LINE.fullmatch(line):
            caption = (match[3] or "").strip(PADDING)
            if quoted := _QUOTED.fullmatch(caption):
                caption = quoted[1].replace('""', '"').strip()
            entries.append(Row(number, match[1], caption, {}))
        elif line and entries:
            raise InputError(
                f"Line {number} of {path} is not a file name, # and a number, then a caption, as "
                "the lines before it are. Correct it."
            )
    return entries


def coco_entries(path: Place, text: str) -> list[Row]:
    """An annotation's place in the list stands for its line."""
    try:
        coco = _Coco.model_validate_json(text)
    except ValidationError as error:
        raise InputError(
            f"{path} is not a file of COCO captions ({explain(error):.120}). Use one, such as "
            "captions_train2017.json, or save a catalogue as CSV UTF-8."
        ) from error
    names = {str(image.id): image.file_name for image in coco.images}
    entries = []
    for number, note in enumerate(coco.annotations, 1):
        if (name := names.get(str(note.image_id))) is None:
            raise InputError(
                f"Annotation {number} of {path} is for image {note.image_id}, which is not among "
                "its images. Add it there."
            )
        entries.append(Row(number, name, " ".join(note.caption.split()), {}))
    return entries
