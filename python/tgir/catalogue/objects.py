"""Reads a catalogue in JSON or JSON Lines, flattening its objects to the rows of a table."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tgir.catalogue.caption_sets import coco_rows
from tgir.catalogue.columns import ColumnChooser, Row
from tgir.errors import InputError
from tgir.pictures.suffixes import SUFFIXES

DEEPEST_METADATA = 32
"""How deeply the lists and objects in a record's metadata may be nested."""


class _Object(list[tuple[str, object]]):
    """A JSON object as its pairs of name and value, so that a repeated name loses nothing."""


def json_rows(columns: ColumnChooser, text: str) -> list[Row]:
    """Return the rows of a JSON catalogue, given its text.

    The file may be a list of objects, an object that wraps one such list, a single entry, an object
    with a key for each picture, or COCO's captions. Anything else raises InputError.
    """
    content = _parsed(columns, text, 1)
    if isinstance(content, _Object):
        lists = {name: value for name, value in content if _is_list_of_objects(value)}
        if {"images", "annotations"} <= dict(content).keys():
            columns.require_none_named()
            return coco_rows(columns.path, text)
        if len(lists) == 1 and "." not in (name := next(iter(lists))):
            content = lists[name]
        elif columns.count_roles([name for name, _ in content]) == 2:
            content = [content]
        else:
            return _keyed_rows(columns, content)
    if not isinstance(content, list):
        raise InputError(f"{columns.path} holds no list of objects. It needs one for each image.")
    return _rows(columns, list(enumerate(content, 1)))


def json_lines_rows(columns: ColumnChooser, lines: Sequence[str]) -> list[Row]:
    """Return the rows of a JSON Lines catalogue, which has an object on each line."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    return _rows(columns, [(number, _parsed(columns, line, number)) for number, line in filled])


def _parsed(columns: ColumnChooser, text: str, first_line: int) -> object:
    """Parse JSON text that starts at `first_line` of the catalogue.

    Numbers stay text, spelt as they were written. NaN, which pandas writes for an empty cell,
    becomes None.
    """
    try:
        return json.loads(
            text,
            object_pairs_hook=_Object,
            parse_int=str,
            parse_float=str,
            parse_constant=lambda _: None,
            strict=False,
        )
    except json.JSONDecodeError as error:
        has_several = error.msg == "Extra data"
        hint = " If it has an object on each line, name it .jsonl." if has_several else ""
        line = first_line + text.count("\n", 0, min(error.pos, len(text.rstrip())))
        raise InputError(
            f"Line {line} of {columns.path} is not valid JSON: {error.msg.lower()} at "
            f"{text[max(0, error.pos - 20) : error.pos + 20]!r}.{hint}"
        ) from error
    except RecursionError as error:
        raise _too_deep(columns) from error


def _too_deep(columns: ColumnChooser) -> InputError:
    return InputError(f"{columns.path} is nested over {DEEPEST_METADATA} deep. Flatten it.")


def _is_list_of_objects(value: object) -> bool:
    return type(value) is list and bool(value) and all(isinstance(v, _Object) for v in value)


def _keyed_rows(columns: ColumnChooser, content: _Object) -> list[Row]:
    """Return the rows of an object that maps each picture's key to its captions or its fields.

    The key names the file, unless the fields have a file column and no key looks like a file name.
    """
    key, entries = "key of the entry", []
    for number, (name, value) in enumerate(content, 1):
        for item in value if type(value) is list else [value]:
            fields = item if isinstance(item, _Object) else [("caption", item)]
            entries.append((number, _Object([(key, name), *fields])))
    header = list(dict.fromkeys(name for _, fields in entries for name, _ in fields))
    are_files = any(name.lower().endswith(SUFFIXES) for name, _ in content)
    has_own = columns.image or (columns.count_roles(header) == 2 and not are_files)
    return _rows(columns if has_own else replace(columns, image=key), entries)


def _rows(columns: ColumnChooser, entries: Sequence[tuple[int, object]]) -> list[Row]:
    """Make a table of numbered objects, with a column such as `place.town` for each nested key."""
    column_numbers: dict[str, int] = {}

    def flattened(name: str, value: object, depth: int) -> Iterator[tuple[str, str]]:
        if depth > DEEPEST_METADATA:
            raise _too_deep(columns)
        if isinstance(value, _Object):
            for inner, item in value:
                yield from flattened(f"{name}.{inner}" if name else inner, item, depth + 1)
        elif isinstance(value, list):
            for item in value:
                yield from flattened(name, item, depth + 1)
        else:
            yield name, str(value).lower() if isinstance(value, bool) else str(value or "")

    body = []
    for number, entry in entries:
        if not isinstance(entry, _Object | None):
            raise InputError(
                f"Entry {number} of {columns.path} is not an object. "
                'Write it like {"image": "a.jpg", "caption": "A wharf"}.'
            )
        cells = defaultdict(list)
        for name, text in flattened("", entry or _Object(), 0):
            cells[column_numbers.setdefault(name.strip(), len(column_numbers))].append(text)
        body.append((number, cells))
    if not column_numbers:
        raise InputError(f"The catalogue {columns.path} is empty. It needs an object per image.")
    return columns.rows(list(column_numbers), body)
