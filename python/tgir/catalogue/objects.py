"""JSON and JSON Lines."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tgir.catalogue.caption_sets import coco_entries
from tgir.catalogue.columns import Columns, Row
from tgir.errors import InputError
from tgir.pictures.suffixes import SUFFIXES
from tgir.sources.record import DEEPEST_METADATA


class _Object(list[tuple[str, object]]):
    """Its pairs as they were written, so that a repeated name loses nothing."""


def json_rows(columns: Columns, text: str) -> list[Row]:
    """A list of objects; that list inside an object; or an object with a key for each picture."""
    content = _parsed(columns, text, 1)
    if isinstance(content, _Object):
        lists = {name: value for name, value in content if _is_list_of_objects(value)}
        if {"images", "annotations"} <= dict(content).keys():
            columns.require_none_named()
            return coco_entries(columns.path, text)
        if len(lists) == 1 and "." not in (name := next(iter(lists))):
            content = lists[name]
        elif columns.named([name for name, _ in content]) == 2:
            content = [content]
        else:
            return _keyed_rows(columns, content)
    if not isinstance(content, list):
        raise InputError(f"{columns.path} holds no list of objects. It needs one for each image.")
    return _rows(columns, list(enumerate(content, 1)))


def json_lines_rows(columns: Columns, lines: Sequence[str]) -> list[Row]:
    """From an object on each line."""
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    return _rows(columns, [(number, _parsed(columns, line, number)) for number, line in filled])


def _parsed(columns: Columns, text: str, first_line: int) -> object:
    """Numbers stay as they are spelt, as in a table. pandas writes NaN for an empty cell."""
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
        hint = " If it has an object on each line, name it .jsonl." * (error.msg == "Extra data")
        line = first_line + text.count("\n", 0, min(error.pos, len(text.rstrip())))
        raise InputError(
            f"Line {line} of {columns.path} is not valid JSON: {error.msg.lower()} at "
            f"{text[max(0, error.pos - 20) : error.pos + 20]!r}.{hint}"
        ) from error
    except RecursionError as error:
        raise _too_deep(columns) from error


def _too_deep(columns: Columns) -> InputError:
    return InputError(f"{columns.path} is nested over {DEEPEST_METADATA} deep. Flatten it.")


def _is_list_of_objects(value: object) -> bool:
    return type(value) is list and bool(value) and all(isinstance(v, _Object) for v in value)


def _keyed_rows(columns: Columns, content: _Object) -> list[Row]:
    key, entries = "key of the entry", []
    for number, (name, value) in enumerate(content, 1):
        for item in value if type(value) is list else [value]:
            fields = item if isinstance(item, _Object) else [("caption", item)]
            entries.append((number, _Object([(key, name), *fields])))
    header = list(dict.fromkeys(name for _, fields in entries for name, _ in fields))
    are_files = any(name.lower().endswith(SUFFIXES) for name, _ in content)
    has_own = columns.image or (columns.named(header) == 2 and not are_files)
    return _rows(columns if has_own else replace(columns, image=key), entries)


def _rows(columns: Columns, entries: Sequence[tuple[int, object]]) -> list[Row]:
    places: dict[str, int] = {}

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
            cells[places.setdefault(name.strip(), len(places))].append(text)
        body.append((number, cells))
    if not places:
        raise InputError(f"The catalogue {columns.path} is empty. It needs an object per image.")
    return columns.rows(list(places), body)
