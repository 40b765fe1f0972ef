"""Filters on metadata, and the form in which their names and values compare."""

import datetime
import itertools
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self, TypeGuard

from tgir.errors import InputError
from tgir.sources.record import MOST_METADATA_LETTERS
from tgir.text.dates import EARLIEST, LATEST, Interval, read_exact_date, years
from tgir.text.numbers import read_number
from tgir.text.spelling import folded, plain_number

MOST_FIELDS, MOST_VALUES, MOST_TESTS = 100, 100_000, 100

Where = Mapping[str, object] | None
Bound = float | str | datetime.date | None

_CONDITION = re.compile(r"([^=]+?)(!?[=~])(.*)", re.DOTALL)
_RANGE = re.compile(r"(.*?)(?:(?<!\.)\.\.(?!\.)|(?<=\d)\.\.\.(?=\d))(.*)")


@dataclass(frozen=True)
class Between:
    """A filter's range: it passes the numbers that lie in it, and the dates that overlap it.

    For example, `where={"date": Between(1860, 1875)}` passes "1865" and "1870s". Both ends count.

    Attributes:
        low: The start, as a number, a year, a date or its text. None leaves the range open.
        high: The end, given in the same way.
        numbers: Both ends as numbers, or None if they cannot be read so.
        days: The first and last day, or None if the ends cannot be read as dates.

    Raises:
        InputError: The ends cannot be read, are both None, or are in the wrong order.
    """

    low: Bound = None
    high: Bound = None
    numbers: tuple[float, float] | None = field(init=False, repr=False, compare=False)
    days: Interval | None = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        low, high = (None if end is None else _term(end) for end in (self.low, self.high))
        numbers = (
            -math.inf if low is None else read_number(low),
            math.inf if high is None else read_number(high),
        )
        first, last = _days(low), _days(high)
        days = (first[0], last[1]) if first and last else None
        has_numbers = not any(map(math.isnan, numbers))
        if not (has_numbers or days) or low is high is None:
            raise InputError(
                f"The range {self} cannot be read. Give two numbers, or two years or dates, such "
                "as 1860..1875 or 1938-05-01..1938-06. One end may be left out."
            )
        if (ends := numbers if has_numbers else days) and ends[0] > ends[1]:
            raise InputError(f"The range {self} ends before it starts. Swap its ends.")
        object.__setattr__(self, "numbers", numbers if has_numbers else None)
        object.__setattr__(self, "days", days)

    def __str__(self) -> str:
        return "..".join("" if end is None else f"{end!s:.40}" for end in (self.low, self.high))


@dataclass(frozen=True)
class Contains:
    """A filter's test for values that hold some text anywhere, in any letter case.

    For example, `where={"town": Contains("mainz")}` passes "Mainz-Kastel".

    Attributes:
        text: The part to look for. It must not be empty.
    """

    text: str


@dataclass(frozen=True)
class Missing:
    """A filter's test for records that have no value in a field.

    For example, `where={"date": Missing()}` passes the undated records. Among dates, a value such
    as "n.d.", from which no date can be read, counts as missing too.
    """


@dataclass(frozen=True)
class Not:
    """A filter's negation: it passes the records that `value` would not pass.

    For example, `where={"town": Not(["Mainz", "Worms"])}` passes other towns, and records that have
    none. In an access rule, a record must have the field.

    Attributes:
        value: A value, a `Between`, a `Contains`, `Missing()`, or a list of those.
    """

    value: object


@dataclass(frozen=True)
class _Dotted:
    """Typed text that has two dots but is no range. It is an error, unless a record has it."""

    text: str
    fault: str


@dataclass(frozen=True)
class Choices:
    """The alternatives that a filter gives for one field. A value need meet only one of them.

    `values` are to be equalled and `parts` to be contained. Both are in their comparable form.
    """

    values: frozenset[str] = frozenset()
    ranges: tuple[Between, ...] = ()
    parts: tuple[str, ...] = ()
    dotted: tuple[_Dotted, ...] = ()
    missing: bool = False
    """Whether having no value is one of the alternatives."""

    @classmethod
    def of(cls, items: list[object]) -> Self:
        """Sort what a caller gave for one field into values, ranges and parts."""
        tests = [item for item in items if isinstance(item, Between | Contains | _Dotted)]
        if len(tests) > MOST_TESTS:
            raise InputError(f"A field takes at most {MOST_TESTS} ranges and parts. Use fewer.")
        parts = tuple(_term(item.text) for item in tests if isinstance(item, Contains))
        if not all(parts):
            raise InputError("Contains, or FIELD~TEXT, needs some text to look for.")
        given = [item for item in items if not isinstance(item, Missing)]
        plain = (i.text if isinstance(i, _Dotted) else i for i in given)
        return cls(
            frozenset(_term(item) for item in plain if not isinstance(item, Between | Contains)),
            tuple(item for item in tests if isinstance(item, Between)),
            parts,
            tuple(item for item in tests if isinstance(item, _Dotted)),
            missing=len(given) < len(items),
        )


@dataclass(frozen=True)
class Condition:
    """What a filter asks of one field, whose name is in its comparable form."""

    field: str
    wanted: Choices | None = Choices()
    """The choices of which a record must meet one, or None if any record will do."""
    unwanted: Choices | None = None

    @property
    def asks_for_missing(self) -> bool:
        """Whether a record passes for having no value."""
        return bool(self.wanted and self.wanted.missing)


@dataclass(frozen=True)
class Filter:
    """A checked `where`. A record passes if it meets every condition."""

    conditions: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, where: Where | Self) -> Self:
        """Make a filter from a caller's `where`, or raise InputError if it is malformed."""
        if isinstance(where, cls):
            return where
        if not isinstance(where, Mapping | None):
            raise InputError(
                f"where maps fields to values, as in {{'year': 1938}}, not {where!r:.80}."
            )
        if len(where or {}) > MOST_FIELDS:
            raise InputError(f"A filter names at most {MOST_FIELDS} fields. Use fewer.")
        room = MOST_VALUES

        def listed(value: object) -> list[object]:
            nonlocal room
            items = list(itertools.islice(value, room + 1)) if _is_several(value) else [value]
            if (room := room - len(items)) < 0:
                raise InputError(f"A filter lists at most {MOST_VALUES:,} values. Use fewer.")
            return items

        conditions = []
        for name, value in (where or {}).items():
            items = listed(value)
            wanted = [item for item in items if not isinstance(item, Not)]
            unwanted = [v for item in items if isinstance(item, Not) for v in listed(item.value)]
            if any(isinstance(item, Not) for item in unwanted):
                raise InputError("A Not cannot hold another Not. Give the value itself.")
            conditions.append(
                Condition(
                    _term(name),
                    Choices.of(wanted) if wanted or not items else None,
                    Choices.of(unwanted) if unwanted else None,
                )
            )
        return cls(tuple(conditions))

    def __bool__(self) -> bool:
        return bool(self.conditions)


def parse_where(texts: Iterable[str]) -> dict[str, list[object]]:
    """Parse conditions, as typed on the command line or in a URL, into a `where`.

    Each is FIELD=VALUE, FIELD=LOW..HIGH or FIELD~PART, and a ! before the sign negates it. With
    nothing after the sign, FIELD= asks for the records that have no value.

    Raises:
        InputError: A text has none of these forms.
    """
    values: dict[str, list[object]] = {}
    for text in texts:
        if not ((found := _CONDITION.fullmatch(text)) and found[1].strip()):
            raise InputError(
                f"where takes FIELD=VALUE, FIELD=LOW..HIGH, FIELD~PART or FIELD!=VALUE, "
                f"not {text!r:.80}."
            )
        name, sign, typed = found.groups()
        value = Contains(typed) if sign.endswith("~") else _value_or_range(typed)
        values.setdefault(comparable(name), []).append(Not(value) if "!" in sign else value)
    return values


def comparable(value: object) -> str:
    """Return the text by which filters compare: 1938 equals "1938", but 42 is not "0042"."""
    return plain_number(folded(str(value).replace("\0", " ")))


def items_of(value: Any) -> Iterable[object]:
    """Return the values that a field holds: the items of a list, none for None, or else the one."""
    return () if value is None else value if isinstance(value, list | tuple) else [value]


def _value_or_range(text: str) -> object:
    if not text.strip():
        return Missing()
    if not (ends := _RANGE.fullmatch(text)):
        return text
    try:
        return Between(ends[1].strip() or None, ends[2].strip() or None)
    except InputError as error:
        return _Dotted(text, str(error))


def _days(end: str | None) -> Interval | None:
    """Return the interval of days that one end of a range names, or None if it is no date."""
    if end is None:
        return EARLIEST, LATEST
    return years(int(end), int(end)) if re.fullmatch(r"-?\d{1,4}", end) else read_exact_date(end)


def _is_several(value: Any) -> TypeGuard[Iterable[object]]:
    is_scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Iterable) and not is_scalar


def _term(value: object) -> str:
    """Return a caller's name or value in its comparable form, or raise InputError if unusable."""
    try:
        if len(text := str(value)) > MOST_METADATA_LETTERS:
            raise ValueError
        text.encode()
    except (ValueError, RecursionError):
        raise InputError(
            "A filter's names and values are numbers, or valid Unicode text of up to "
            f"{MOST_METADATA_LETTERS:,} characters. Type it again."
        ) from None
    return comparable(text)
