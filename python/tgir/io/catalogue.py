"""Reading a catalogue table, as spreadsheets save it."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import webencodings

from tgir.errors import InputError, explain
from tgir.io.caption_sets import coco_entries, is_token_file, token_entries
from tgir.io.spelling import folded

SEPARATORS = ",;\t|"
HEADER_SEARCH_LINES = 50

# Usual column names, in groups. A later group counts only if no earlier one is present.
IMAGE_NAMES = (
    "image imagefile imagefilename imagename imagepath file filename filepath path datei dateiname",
    "img photo picture scan bild",
    "id imageid identifier invnr inventorynumber accessionnumber reference",
)
CAPTION_NAMES = ("caption captions", "title titel description beschreibung text")


@dataclass(frozen=True)
class Row:
    line: int
    image: str
    caption: str
    metadata: dict[str, str]


def read_catalogue(
    path: Path,
    image_column: str | None = None,
    caption_columns: Sequence[str] = (),
    encoding: str = "utf-8",
) -> list[Row]:
    """Every row that is not empty. Columns other than the image's and captions' are metadata."""
    text = _read_text(path, encoding)
    lines = io.StringIO(text, newline=None).readlines()
    if (is_coco := path.suffix.lower() == ".json") or is_token_file(lines[:HEADER_SEARCH_LINES]):
        if image_column or caption_columns:
            raise InputError(f"{path} is not a table with a header. Name no columns for it.")
        entries = coco_entries(path, text) if is_coco else token_entries(path, lines)
        return [Row(*entry, {}) for entry in entries]

    image_names = (_key(image_column),) if image_column else IMAGE_NAMES
    caption_names = tuple(map(_key, caption_columns)) or CAPTION_NAMES
    header_at, separator = _find_header(path, lines, image_names, caption_names)
    (_, header), *body = _parse(path, lines, header_at, separator)

    image_at = _column(path, header, image_names, "--image-column", image_column)
    captions_at = [
        _column(path, header, (_key(name),), "--caption-column", name) for name in caption_columns
    ] or [_column(path, header, CAPTION_NAMES, "--caption-column", None)]
    names = _distinct(header)

    rows = []
    for line, cells in body:
        if any(cells[len(header) :]):
            raise InputError(
                f"Line {line} of {path} has more cells than the header. "
                f"Put quotes around text that contains {separator!r}."
            )
        if any(cells) and cells != header:
            cells += [""] * (len(header) - len(cells))
            metadata = {
                name: cells[at]
                for at, name in enumerate(names)
                if cells[at] and at not in (image_at, *captions_at)
            }
            caption = "\n".join(cells[at] for at in captions_at if cells[at])
            rows.append(Row(line, cells[image_at], caption, metadata))
    return rows


def _read_text(path: Path, encoding: str) -> str:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".jsonl"):
        raise InputError(f"{path} is not a CSV or TSV file. Save it as CSV UTF-8.")
    try:
        text, _ = webencodings.decode(path.read_bytes(), encoding, errors="strict")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} of {path} is not {encoding} text. Save the file as CSV UTF-8, "
            "or name its encoding, such as --encoding windows-1252."
        ) from error
    except (OSError, LookupError) as error:
        raise InputError(f"Cannot read the catalogue {path}: {explain(error)}.") from error
    return unicodedata.normalize("NFC", text)


def _find_header(
    path: Path, lines: list[str], image_names: Sequence[str], caption_names: Sequence[str]
) -> tuple[int, str]:
    """The line and separator that name the most of the wanted columns; failing that, the widest."""
    wanted = [set(" ".join(names).split()) for names in (image_names, caption_names)]

    def likeness(place: tuple[int, str]) -> tuple[int, int]:
        line = lines[place[0]][: csv.field_size_limit()]
        cells = next(csv.reader([line], delimiter=place[1], skipinitialspace=True), [])
        keys = set(map(_key, cells))
        named = sum(bool(keys & names) for names in wanted) if len(keys - {""}) > 1 else 0
        return named, 0 if named == len(wanted) else len(cells)

    filled = [at for at, line in enumerate(lines) if line.strip().strip(SEPARATORS)]
    if not filled:
        raise InputError(f"The catalogue {path} is empty. It needs a header and a row per image.")
    return max(itertools.product(filled[:HEADER_SEARCH_LINES], SEPARATORS), key=likeness)


def _parse(
    path: Path, lines: list[str], start: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    # Strict, because a quote left open would otherwise swallow the rows after it.
    trimmed = (line.rstrip(" \n\x1a") + "\n" for line in lines[start:])
    reader = csv.reader(trimmed, delimiter=separator, skipinitialspace=True, strict=True)
    line = start + 1
    try:
        for cells in reader:
            yield line, [cell.rstrip("\0").strip() for cell in cells]
            line = start + reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"Cannot read the row at line {line} of {path}: {error}. A cell that starts with a "
            "quote must end with one, and quotes inside it are doubled."
        ) from error


def _column(
    path: Path, header: list[str], groups: Sequence[str], option: str, asked: str | None
) -> int:
    if asked is not None and header.count(asked) == 1:
        return header.index(asked)
    matches = ([at for at, name in enumerate(header) if _key(name) in g.split()] for g in groups)
    found = next(filter(None, matches), [])
    if len(found) == 1:
        return found[0]
    if found:
        cause = f"has several columns that could be meant ({', '.join(header[at] for at in found)})"
    else:
        cause = f"has no column {asked!r}" if asked else "has none with a usual name"
    raise InputError(
        f"Choose a column with {option}: {path} {cause}. "
        f"Its columns are: {', '.join(filter(None, header))}."
    )


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", folded(name))


def _distinct(header: list[str]) -> list[str]:
    """Names for unnamed and repeated columns too, so that none of their cells is lost."""
    return [
        name if name and name not in header[:at] else f"{name or 'column'} {at + 1}"
        for at, name in enumerate(header)
    ]
