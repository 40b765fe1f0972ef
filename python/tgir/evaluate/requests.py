"""Readers' requests, each with the rules that a right answer meets, for the trial `requests`."""

import tomllib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from tgir.errors import InputError, explain
from tgir.index import Hit
from tgir.search.verdicts import is_at_least
from tgir.sources.record import Record

JUDGED_HITS = 10
"""How many of a request's hits its rules are applied to."""


class _Table(BaseModel):
    """A table in a file of requests. A misspelt rule would always pass, so it is refused."""

    model_config = ConfigDict(frozen=True, extra="forbid")


class Paste(_Table):
    """Stands for the text of a record's caption, followed by that of one of its fields."""

    id: str
    field: str | None = None


class LabelledRequest(_Table):
    """What a reader types, and the rules that its first ten hits must all meet.

    A match is a hit above `weak`.

    Attributes:
        text: The request.
        paste: In place of `text`, the record whose wording the reader has pasted.
        kind: Any name. The requests of each kind also get a score of their own.
        first: The first hit is one of these, and its verdict is `at_least` or stronger.
        at_least: The weakest verdict that `first` accepts.
        each: Each of these is a match.
        never: None of these is a match.
        only: No other record is a match. An empty list says that nothing answers the request.
    """

    text: str = ""
    paste: Paste | None = None
    kind: str = ""
    first: frozenset[str] = frozenset()
    at_least: Literal["named", "likely"] = "likely"
    each: frozenset[str] = Field(frozenset(), max_length=JUDGED_HITS)
    never: frozenset[str] = frozenset()
    only: frozenset[str] | None = None

    @model_validator(mode="after")
    def _require_words_and_a_rule(self) -> Self:
        if bool(self.text.strip()) == bool(self.paste):
            raise ValueError("give either text or paste")
        if not (self.first or self.each or self.never) and self.only is None:
            raise ValueError("give a rule: first, each, never or only")
        return self

    def fault(self, hits: Sequence[Hit]) -> str | None:
        """Say which rule the hits break, or return None if they meet all."""
        matches = {hit.id for hit in hits[:JUDGED_HITS] if hit.match != "weak"}
        if self.first and not hits:
            return "there are no hits"
        if self.first and hits[0].id not in self.first:
            return f"{hits[0].id} is first"
        if self.first and not is_at_least(hits[0].match, self.at_least):
            return f"{hits[0].id} is only {hits[0].match}"
        if missed := self.each - matches:
            return f"not found: {', '.join(sorted(missed))}"
        allowed = matches if self.only is None else self.only
        if wrong := (matches & self.never) | (matches - allowed):
            return f"wrongly matched: {', '.join(sorted(wrong))}"
        return None


class _RequestFile(_Table):
    request: list[LabelledRequest]


def read_requests(path: Path, records: Iterable[Record]) -> list[LabelledRequest]:
    """Read a TOML file of `[[request]]` tables, whose keys are those of `LabelledRequest`.

    Args:
        path: The file.
        records: The collection that the requests are for.

    Returns:
        The requests, each with its `text`, even if that was given as `paste`.

    Raises:
        InputError: The file is malformed, or names a record or field that the collection lacks.
    """
    try:
        requests = _RequestFile.model_validate(tomllib.loads(path.read_text("utf-8-sig"))).request
    except ValidationError as error:
        problem = error.errors()[0]
        place = " ".join(str(at + 1 if isinstance(at, int) else at) for at in problem["loc"])
        raise InputError(f"Correct {place} in {path}. {problem['msg']}.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as TOML: {explain(error)}.") from error
    by_id = {record.id: record for record in records}
    for each in requests:
        named = {*each.first, *each.each, *each.never, *(each.only or ())}
        if unknown := named.union([each.paste.id] if each.paste else []) - by_id.keys():
            raise InputError(f"{path} labels {min(unknown)!r}, which is no picture of the set.")
    return [_with_pasted_text(each, by_id) for each in requests]


def _with_pasted_text(request: LabelledRequest, records: Mapping[str, Record]) -> LabelledRequest:
    if not request.paste:
        return request
    record, field = records[request.paste.id], request.paste.field
    fields = record.metadata or {}
    if field and field not in fields:
        raise InputError(f"{record.id} has no field {field!r} to paste. It has {sorted(fields)}.")
    text = f"{record.caption or ''}\n{fields[field] if field else ''}".strip()
    if not text:
        raise InputError(f"{record.id} has no caption to paste. Name a catalogue with --captions.")
    return request.model_copy(update={"text": text, "paste": None})
