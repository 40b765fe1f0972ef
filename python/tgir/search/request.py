"""A search's request: its checked arguments, and what the database says about them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, fields, replace
from itertools import islice
from numbers import Integral
from typing import Any, Literal, Self, TypeAlias, get_args

import numpy as np

from tgir.arrays import Array, Ints, Mask
from tgir.describe.columns import TURN
from tgir.errors import InputError
from tgir.localise.text import require_words
from tgir.pictures.boxes import Box
from tgir.pictures.images import ImageSource
from tgir.search.interpreting import MOST_EXCLUDED, quoting_records, read_request
from tgir.search.tiers import Standing, Tier, period_tiers, with_phrases
from tgir.search.verdicts import MATCHES, MatchName
from tgir.store import Filter, Reader, StoredRecord
from tgir.store.inverted import InvertedIndex
from tgir.text.messages import Message

MOST_EXAMPLES = 32

Using: TypeAlias = Literal["picture", "catalogue"]
Examples: TypeAlias = ImageSource | Iterable[ImageSource] | None
"""One example or several. A str is a record's id, and anything else is an image."""
Reading = Callable[[], AbstractContextManager[Reader]]
"""A function that opens a short transaction on the store."""


def require_page(**numbers: object) -> None:
    """Raise InputError, naming the argument, unless each value is a whole number from 0 up."""
    for name, number in numbers.items():
        if not isinstance(number, Integral) or not 0 <= int(number) < 2**63:
            raise InputError(f"{name} is a whole number from 0 up, not {number!r}.")


@dataclass(frozen=True)
class Query:
    """The checked arguments of `Index.search`, which describes them. Every interface ends here."""

    image: ImageSource | None = None
    id: str | None = None
    box: Box | None = None
    text: str | None = None
    where: Filter = field(default_factory=Filter)
    k: int = 10
    rerank: bool = True
    using: Using | None = None
    at_least: MatchName = "weak"
    like: Sequence[ImageSource] = ()
    unlike: Sequence[ImageSource] = ()
    without: Sequence[str] = ()
    start: int = 0
    sort: str | None = None
    correct: bool = True
    literal: bool = False

    @classmethod
    def of(cls, given: object, shared: Mapping[str, Any]) -> Self:
        """Make a query from a mapping of `search`'s arguments, with `shared` for those it lacks.

        Raises:
            InputError: A key is unknown, a value is not valid, or two arguments conflict.
        """
        names = [each.name for each in fields(cls)]
        if not isinstance(given, Mapping) or not set(given) <= set(names):
            what = list(given) if isinstance(given, Mapping) else type(given).__name__
            raise InputError(
                f"A query is a mapping with some of the keys {', '.join(names)}, not {what}."
            )
        arguments = {**shared, **given}
        arguments["where"] = Filter.of(arguments.get("where"))
        for name in ("like", "unlike"):
            arguments[name] = _listed(name, arguments.get(name), MOST_EXAMPLES)
        texts = map(require_words, _listed("without", arguments.get("without"), MOST_EXCLUDED))
        things = [thing for text in texts for thing in text.split(",") if thing.strip()]
        arguments["without"] = _listed("without", things, MOST_EXCLUDED)
        return cls(**arguments)

    @property
    def has_picture(self) -> bool:
        """Whether the query has a picture of its own, as `image` or `id`."""
        return self.image is not None or self.id is not None

    @property
    def is_region(self) -> bool:
        """Whether a box or words pick out a part of that picture."""
        return self.has_picture and (self.box is not None or self.text is not None)

    @property
    def end(self) -> int:
        """The number of hits up to the end of the page that is asked for."""
        return int(self.start) + int(self.k)

    def __post_init__(self) -> None:
        if not isinstance(self.k, Integral) or self.k < 1:
            raise InputError(f"k is a whole number from 1 up, not {self.k!r}.")
        require_page(start=self.start)
        if not isinstance(self.at_least, str) or self.at_least not in MATCHES:
            raise InputError(f"at_least is one of {', '.join(MATCHES)}, not {self.at_least!r:.80}.")
        if not isinstance(self.using, str | None) or self.using not in (None, *get_args(Using)):
            raise InputError(f"using is 'picture' or 'catalogue', not {self.using!r:.80}.")
        if not isinstance(self.sort, str | None):
            raise InputError(f"sort is a field's name, such as 'date', not {self.sort!r:.80}.")
        if self.using == "catalogue" and (self.image is not None or self.is_region):
            raise InputError(
                "The catalogue alone is searched by `text`, or by a whole record's `id`."
            )
        if self.image is not None and self.id is not None:
            raise InputError("Search by `image` or by `id`, not both.")
        if self.box is not None and not self.has_picture:
            raise InputError("A box is a region of a picture. Give `image` or `id` too.")
        if self.has_picture or self.text is not None or self.like:
            return
        if self.unlike or self.without:
            raise InputError("`unlike` and `without` refine a search. Give words or a picture too.")
        if not self.where:
            raise InputError(
                "There is nothing to search for. Give `image`, `id`, `text`, `like` or `where`."
            )


def _listed(name: str, given: Any, most: int) -> list[Any]:
    """Return the argument `name`, which is None, one item or up to `most`, as a list."""
    is_one = isinstance(given, str | bytes | np.ndarray) or not isinstance(given, Iterable)
    items = [] if given is None else [given] if is_one else list(islice(given, most + 1))
    if len(items) > most:
        raise InputError(
            Message("`{name}` takes at most {most}. Give fewer.", name=name, most=most)
        )
    return items


@dataclass(frozen=True, eq=False)
class Lookup:
    """One picture or text of a query, with all that it needs from the database."""

    query: Query
    text: str | None
    record: StoredRecord | None
    own_keys: Ints
    """The key of `record`, if it is to be left out of the hits."""
    picture: StoredRecord | ImageSource | None
    """What must go through the networks. A whole record needs none, as its vectors are stored."""
    turn: int
    """The anticlockwise quarter turns that set `record` upright, if a part of it is asked for."""
    passing: Mask | None
    """Which keys pass the query's filter, or None if it has none."""
    visible: Mask | None
    """Which keys a restricted view shows, or None outside a view."""
    inverted: InvertedIndex
    named_key: int | None
    """The key of the record whose id is the text, if there is one."""
    is_captioned: bool
    """Whether this is a whole record with a caption that may guide the search."""
    reading: Reading | None
    """For the stages that read more of the catalogue. It may be at a later commit by then."""

    def as_file(self) -> Self:
        """Return this lookup as if its record's original had been given as `image`."""
        return replace(self, picture=self.record, own_keys=self.own_keys[:0], is_captioned=False)


@dataclass(frozen=True)
class Branch:
    """One search that answers a query. There are several if its text has alternatives."""

    own: Lookup | None
    """The query's own picture, words or filter, or None if it has only `like` examples."""
    without: Sequence[Lookup] = ()
    tiers: Sequence[Tier] = ()
    """The records by how they meet the text's period and phrases. A plain query has no tiers."""

    @property
    def has_subject(self) -> bool:
        """Whether words, a picture or examples say what is wanted, and not just a period."""
        return not self.own or self.own.text is not None or self.own.query.has_picture


@dataclass(frozen=True)
class ResolvedQuery:
    """A query with a lookup for each picture and text that it is made of."""

    query: Query
    branches: Sequence[Branch]
    like: Sequence[Lookup] = ()
    unlike: Sequence[Lookup] = ()
    sort_keys: Array | None = None
    """For each record's key, a number that orders it as `sort` asks."""

    @property
    def lookups(self) -> list[Lookup]:
        """All that is searched for: the branches' own lookups, and then the examples."""
        return [*(each.own for each in self.branches if each.own), *self.like, *self.unlike]


def resolve_query(reader: Reader, query: Query, reading: Reading | None = None) -> ResolvedQuery:
    """Look up a query's ids, filter, examples and sort field, all in the reader's transaction.

    Raises:
        InputError: The index lacks an id or a field, or an id is both like and unlike.
    """
    shared: dict[str, Any] = {
        "where": query.where,
        "k": query.end,
        "rerank": query.rerank,
        "using": query.using,
    }

    def part(**own: Any) -> Lookup:
        return look_up(reader, Query(**(shared | own)), reading)

    def examples(given: Sequence[ImageSource]) -> list[Lookup]:
        ids = dict.fromkeys(each for each in given if isinstance(each, str))
        images = (each for each in given if not isinstance(each, str))
        return [*(part(id=name) for name in ids), *(part(image=image) for image in images)]

    like, unlike = examples(query.like), examples(query.unlike)
    if both := {query.id, *(e.query.id for e in like)} & {e.query.id for e in unlike} - {None}:
        raise InputError(
            Message("{id} is both like and unlike. Mark it one way.", id=f"{both.pop()!r:.200}")
        )
    branches = _branches(reader, query, reading, lambda thing: part(text=thing, correct=False))
    sort_keys = None
    if query.sort is not None and reader.count():
        column, descending = reader.field(query.sort.removeprefix("-")), query.sort[:1] == "-"
        sort_keys = reader.remembered(("sort", query.sort), lambda: column.sort_keys(descending))
    return ResolvedQuery(query, branches, like, unlike, sort_keys)


def _branches(
    reader: Reader, query: Query, reading: Reading | None, unwanted: Callable[[str], Lookup]
) -> list[Branch]:
    """Read a query's text, and look up each search that it asks for.

    `unwanted` looks up the words for a thing that is to be kept out.
    """

    def own(words: str | None) -> Lookup | None:
        if words is not None or query.has_picture:
            return look_up(reader, replace(query, text=words), reading)
        # A period or an exclusion alone lists the records, as a filter alone does.
        listing = replace(look_up(reader, query, reading), text=None, named_key=None)
        return None if query.like else listing

    text, uses_catalogue = query.text, query.using != "picture"
    text = None if text is None else require_words(text)
    without = list(map(unwanted, query.without))
    parsed = None if text is None or query.literal else read_request(reader, text, uses_catalogue)
    if not (text and parsed):
        return [Branch(own(text), without)]
    branches = []
    # A title may look like a request, so its own record is still searched for as it was typed.
    may_quote = uses_catalogue and not query.has_picture
    if may_quote and (quoting := quoting_records(reader, text)).any():
        branches.append(Branch(own(text), without, [Tier(Standing.QUOTED, quoting)]))
    without = [*without, *map(unwanted, parsed.without)]
    is_plain = len(parsed.subjects) == 1 and not (parsed.period or parsed.quotations or branches)
    tiers = [] if is_plain else period_tiers(reader, parsed.period)
    for subject in parsed.subjects:
        own_tiers = with_phrases(reader, tiers, parsed.phrases(subject), uses_catalogue)
        branches.append(Branch(own(parsed.words(subject)), without, own_tiers))
    return branches if parsed.subjects else [*branches, Branch(own(None), without, tiers)]


def stored_turn(reader: Reader, key: int) -> int:
    """Return the anticlockwise quarter turns with which a record's picture was described."""
    return int(reader.stored_row(key).get(TURN, [0])[0])


def look_up(reader: Reader, query: Query, reading: Reading | None = None) -> Lookup:
    """Look up a query's own id, text and filter, leaving its examples aside."""
    text = None if query.text is None else require_words(query.text)
    keys = [] if query.id is None else [reader.require_key(query.id)]
    record = next(iter(reader.require_records(keys)), None) if keys else None
    may_be_an_id = text and not query.has_picture and query.using != "picture"
    return Lookup(
        query=query,
        text=text,
        record=record,
        own_keys=np.array(keys, np.int64),
        picture=record if record and query.is_region else query.image,
        turn=stored_turn(reader, keys[0]) if keys and query.is_region else 0,
        passing=reader.passing(query.where) if reader.count() else None,
        visible=None if reader.visible_keys() is None else reader.inverted.visible,
        inverted=reader.inverted,
        named_key=reader.find_key(str(text).strip()) if may_be_an_id else None,
        is_captioned=bool(record and record.caption.strip() and not query.is_region),
        reading=reading,
    )
