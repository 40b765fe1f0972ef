"""Reads a catalogue in JSON or JSON Lines, flattening its objects to the rows of a table."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeGuard

from tgir.catalogue.caption_sets import coco_table
from tgir.catalogue.columns import ColumnChooser
from tgir.catalogue.roles import Roles
from tgir.catalogue.table import Table
from tgir.errors import InputError
from tgir.pictures.suffixes import SUFFIXES
from tgir.text import headers

DEEPEST_METADATA = 32
"""How deeply the lists and objects in a record's metadata may be nested."""


class _Object(list[tuple[str, object]]):
    """A JSON object as its pairs of name and value, so that a repeated name loses nothing."""


def json_tables(columns: ColumnChooser, text: str) -> list[Table]:
    """Return the tables of a JSON catalogue, given its text.

    The file may be a list of objects, an object that wraps such lists, a single entry, an object
    with a key for each picture, or COCO's captions. Anything else raises InputError.
    """
    content = _parsed(columns, text, 1)
    if isinstance(content, _Object):
        lists = {name: value for name, value in content if _is_list_of_objects(value)}
        if {"images", "annotations"} <= dict(content).keys():
            columns.require_none_named()
            return [coco_table(columns.path, text)]
        if len(lists) == 1 and "." not in (name := next(iter(lists))):
            content = lists[name]
        elif columns.count_roles([name for name, _ in content]) == 2:
            content = [content]
        elif _are_different_tables(lists):
            return [_table(columns, list(enumerate(rows, 1)), sheet=k) for k, rows in lists.items()]
        else:
            return [_keyed_table(columns, content)]
    if not isinstance(content, list):
        raise InputError(f"{columns.path} holds no list of objects. It needs one for each image.")
    return [_table(columns, list(enumerate(content, 1)))]


def json_lines_table(columns: ColumnChooser, lines: Sequence[str]) -> Table:
    """Return the rows of a JSON Lines catalogue, which has an object on each line."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    return _table(columns, [(number, _parsed(columns, line, number)) for number, line in filled])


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


def _is_list_of_objects(value: object) -> TypeGuard[list[_Object]]:
    return type(value) is list and bool(value) and all(isinstance(v, _Object) for v in value)


def _are_different_tables(lists: Mapping[str, list[_Object]]) -> bool:
    """Tell lists such as "objects" and "media" from those that are each one picture's captions."""
    with_files = [name for name, rows in lists.items() if _has_file(rows[0])]
    return 0 < len(with_files) < len(lists) and not any("." in name for name in lists)


def _keyed_table(columns: ColumnChooser, content: _Object) -> Table:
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
    has_own = columns.named.get("file") or (columns.count_roles(header) == 2 and not are_files)
    return _table(columns, entries, {} if has_own else {"file": [key]})


def _table(
    columns: ColumnChooser,
    entries: Sequence[tuple[int, object]],
    roles: Roles | None = None,
    sheet: str = "",
) -> Table:
    """Make a table of numbered objects, with a column such as `place.town` for each nested key."""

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

    origin = str(table := Table(columns.path, roles or {}, sheet=sheet))
    for number, entry in entries:
        if not isinstance(entry, _Object | None):
            raise InputError(
                f"Entry {number} of {columns.path} is not an object. "
                'Write it like {"image": "a.jpg", "caption": "A wharf"}.'
            )
        for picture in _one_per_picture(entry or _Object()):
            cells = defaultdict(list)
            for name, text in flattened("", picture, 0):
                cells[name.strip() or "unnamed"].append(text)
            table.add(number, cells, origin)
    if not table.header:
        raise InputError(f"The catalogue {columns.path} is empty. It needs an object per image.")
    return table


def _one_per_picture(item: _Object) -> list[_Object]:
    """Split an item that has a list of pictures, as in Tropy, so that each keeps its own notes."""
    lists = [
        (name, value)
        for name, value in item
        if _is_list_of_objects(value) and any(map(_has_file, value))
    ]
    if not lists or _has_file(item):
        return [item]
    name, pictures = max(lists, key=lambda pair: len(pair[1]))
    return [_Object((k, each if k == name else v) for k, v in item) for each in pictures]


def _has_file(fields: _Object) -> bool:
    """Tell whether one of an object's own values is a picture's file, other than a thumbnail."""
    return any(
        headers.fit(name, "file") == headers.USUAL or value.lower().endswith(SUFFIXES)
        for name, value in fields
        if isinstance(value, str) and not re.search("thumb|cover|preview", name, re.IGNORECASE)
    )
