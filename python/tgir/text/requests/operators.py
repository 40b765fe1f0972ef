"""The operators of a request: quotation marks, exclusions, and "or".

Each has a form that cannot be mistaken, such as `-Mayo` or `OR`, and one in plain words. The plain
words also occur in names and on signs, so they count only where their neighbours allow it.
"""

import itertools
import re
from collections.abc import Callable, Sequence

from tgir.text.requests.vocabulary import (
    AND,
    ARTICLES,
    BUT,
    EXCEPT,
    NOT,
    OF,
    OR,
    PREPOSITIONS,
    PUNCTUATION,
    WITHOUT,
    bare,
    is_capitalised,
    word_set,
)

# While a text is parsed, each quotation stands in it as one lone surrogate, which no query has.
_FIRST_STAND_IN, _MOST_QUOTATIONS = 0xD800, 0x800
STAND_IN = re.compile("[\ud800-\udfff]")
_DOUBLE, _SINGLE = '"\u201c\u201d\u201e\u201f', "'\u2018\u2019\u201a"
_ANGLES = "\u00ab\u00bb\u2039\u203a"
_DASH = "[-−\u2010-\u2013]"
# A mark for inches or an apostrophe follows a letter or digit, and so opens nothing.
_QUOTATION = re.compile(
    rf"(?<![\w{_DOUBLE}])(?:[{_DOUBLE}](?=\S)([^{_DOUBLE}]{{1,300}})[{_DOUBLE}]"
    rf"|[{_ANGLES}]([^{_ANGLES}]{{1,300}})[{_ANGLES}]"
    rf"|[{_SINGLE}](?=[^\W\d]{{2}})((?:[^{_SINGLE}]|(?<=\w)[{_SINGLE}](?=\w)){{1,100}})[{_SINGLE}])"
    r"(?!\w)"
)
_SIGNED = re.compile(rf"{_DASH}((?:[^\W\d]|[\ud800-\udfff]|\d{{4}}).*?)[,;.!?]{{0,3}}")

_OTHER_THAN = re.compile(r"\b(?:other than|apart from|aside from|abgesehen vo[nm]|autres? que)\b")
_ON_SIGNS = word_set(
    "parking smoking entry trespassing vacancy exit loitering man's mans one longer more yet only",
    "title titel titre date datum jahr dated known identified doubt mehr nur loin",
)
"""After "no" or "ohne", these make a sign or a set phrase, and are not unwanted."""
_SIGNS = word_set("sign signs notice schild panneau")
_QUOTING = word_set("says saying reads reading marked")
_LEADING_IN = BUT | AND | word_set("with mit avec")
_NOR = AND | OR | word_set("nor noch ni")
_BOUNDARIES = PREPOSITIONS | {"à", "über", "près", "derrière"}
_IN_PLACE_NAMES = word_set("am sur en")
_NUMBERS = word_set("one two three four five more ein zwei drei vier un deux trois plus")
_IN_THE_PICTURE = frozenset({"in it", "in them", "on it", "in sight", "in view", "im bild"})
_MOST_WORDS_IN_A_THING = 4


def hide_quotations(text: str) -> tuple[str, list[str]]:
    """Replace each quotation by one character that `STAND_IN` matches, and list what they held."""
    held: list[str] = []

    def stand_in(found: re.Match[str]) -> str:
        inner = " ".join(found[found.lastindex or 0].split())
        if len(held) == _MOST_QUOTATIONS or not any(map(str.isalnum, inner)):
            return found[0]
        held.append(inner)
        return chr(_FIRST_STAND_IN + len(held) - 1)

    return _QUOTATION.sub(stand_in, text), held


def has_words(text: str) -> bool:
    """Tell whether a text has a letter, a digit or a hidden quotation."""
    return any(map(str.isalnum, text)) or STAND_IN.search(text) is not None


def quotations_in(text: str, held: Sequence[str]) -> list[str]:
    """List the quotations that stand hidden in a part of a text."""
    return [held[ord(each) - _FIRST_STAND_IN] for each in STAND_IN.findall(text)]


def show_quotations(text: str, held: Sequence[str], marked: Sequence[str] = ()) -> str:
    """Put the hidden quotations back, with quotation marks only around those that are `marked`."""

    def shown(found: re.Match[str]) -> str:
        (inner,) = quotations_in(found[0], held)
        return f'"{inner}"' if inner in marked else inner

    return STAND_IN.sub(shown, text)


def take_signed(text: str) -> tuple[str, list[str]]:
    """Return a text without the words that have a minus sign before them, and those words."""
    kept, unwanted = [""], []
    for token in text.split():
        found = _SIGNED.fullmatch(token)
        # "1920 -1935" is a range, "Stadtansichten und -pläne" is short, and "-sic-" is an aside.
        is_range = token[1:2].isdigit() and kept[-1][-1:].isdigit()
        if found and not (is_range or kept[-1] in ("und", "oder") or token.endswith("-")):
            unwanted.append(found[1])
        else:
            kept.append(token)
    return " ".join(kept[1:]), unwanted


def take_negated(text: str, is_name: Callable[[str], bool]) -> tuple[str, list[str]]:
    """Return a text without its "without cars" and the like, and the things that they name.

    `is_name` tells whether some words are known as a name, as "sans souci" may be.
    """
    tokens, at = _OTHER_THAN.sub("except", text).split(), 0
    kept: list[str] = []
    unwanted: list[str] = []
    while at < len(tokens):
        things, end = _things(tokens, at + 1) if _negates(tokens, at) else ([], at)
        if not things or is_name(f"{tokens[at]} {tokens[at + 1]}"):
            kept.append(tokens[at])
            at += 1
            continue
        while kept and bare(kept[-1]) in _LEADING_IN:
            kept.pop()
        unwanted += things
        at = end
    return " ".join(kept) if unwanted else text, unwanted


def _negates(tokens: Sequence[str], at: int) -> bool:
    """Tell whether a word excludes what follows it."""
    token, word = tokens[at].lstrip("("), bare(tokens[at])
    if word not in WITHOUT | NOT | EXCEPT or not token.isalpha() or at + 1 == len(tokens):
        return False
    following = [bare(each) for each in tokens[at + 1 : at + 2 + _MOST_WORDS_IN_A_THING]]
    previous = bare(tokens[at - 1]) if at else ""
    if following[0] in _ON_SIGNS or following[0][:1].isdigit() or previous in _QUOTING:
        return False
    if word == "sans":  # Hôtel Sans Souci
        return not (is_capitalised(token) and is_capitalised(tokens[at + 1]))
    if word not in NOT:
        return True
    if word == "pas":  # "pas de voitures", but not the Pas de Calais
        return token.islower() and following[0].startswith(("de", "d'", "le", "la", "l'"))
    is_on_a_sign = word == "no" and not _SIGNS.isdisjoint(following[1:])
    is_in_a_name = is_capitalised(token) and (at > 0 or is_capitalised(tokens[at + 1]))
    return not (is_on_a_sign or is_in_a_name or previous in ARTICLES)


def _things(tokens: Sequence[str], start: int) -> tuple[list[str], int]:
    """Read the list of noun phrases at `start`. Return them, and where the text goes on."""
    things: list[list[str]] = [[]]
    # Only a later "or" shows that a comma was part of a list, so the rest is held back until then.
    count, end, is_open = 0, start, False
    for at in range(start, len(tokens)):
        token, word = tokens[at], bare(tokens[at])
        if word in WITHOUT | NOT | EXCEPT | BUT | {"with"}:
            break
        if word in _NOR:
            things += [[]] if things[-1] else []
            is_open = False
            continue
        if things[-1] and _is_boundary(token):
            break
        if things[-1] or word not in ARTICLES | PREPOSITIONS | OF | {"for"}:
            things[-1].append(re.sub("^[dl]['\u2019]", "", token.strip(PUNCTUATION)))
            if not is_open:
                count, end = len(things), at + 1
        if token[-1] in ";)" or len(things[-1]) > 2 * _MOST_WORDS_IN_A_THING:
            break
        if token[-1] == ",":
            things.append([])
            is_open = True
    if " ".join(map(bare, tokens[end : end + 2])) in _IN_THE_PICTURE:
        end += 2
    return list(filter(has_words, map(" ".join, things[:count]))), end


def alternatives(text: str, is_sentence: bool) -> list[str]:
    """Split a text at each "or" into whole requests, or return it alone if it has none.

    What only the first or the last has beside its noun phrase is shared: "tram OR bus in Tulsa"
    gives "tram in Tulsa" and "bus in Tulsa". In a descriptive sentence, only `OR` counts.
    """
    tokens = text.split()
    cuts = [at for at in range(1, len(tokens) - 1) if _is_or(tokens, at, is_sentence)]
    sides = [tokens[a + 1 : b] for a, b in itertools.pairwise([-1, *cuts, len(tokens)])]
    if not cuts or not all(sides):
        return [text]
    is_spoken = tokens[cuts[0]].islower()
    first, last = [w for w in sides[0] if w not in ("either", "entweder", "soit")], sides[-1]
    sides[0] = first = first or sides[0]
    opening = max((at for at, token in enumerate(first) if token[0] == "("), default=None)
    closing = next((at for at, token in enumerate(last) if token[-1] == ")"), None)
    if opening is not None and closing is not None:
        head, tail = opening, closing + 1
    else:
        head, tail = _shared_head(sides, is_spoken), _shared_tail(sides)
    before, after = first[:head], last[tail:]
    sides[0], sides[-1] = first[head:], last[:tail]
    options = [" ".join(side) for side in sides]
    if is_spoken:  # Trams, buses or trains
        options[:1] = options[0].split(", ")
    if not all(map(has_words, options)):
        return [text]
    whole = (" ".join([*before, option.strip("(), "), *after]) for option in options)
    return list(dict.fromkeys(whole))


def _is_or(tokens: Sequence[str], at: int, is_sentence: bool) -> bool:
    token, previous = tokens[at], tokens[at - 1]
    if token in ("OR", "|") or (token in ("ODER", "OU") and not is_sentence):
        # After a town and a comma, it is Oregon.
        return not (token == "OR" and previous.endswith(",") and is_capitalised(previous))
    is_count = bare(previous) in _NUMBERS or (previous.isdigit() and len(previous) < 3)
    return token in OR and not (is_sentence or is_count or bare(previous) in ARTICLES)


def _is_boundary(token: str) -> bool:
    return token in _BOUNDARIES


def _has_parts(side: Sequence[str]) -> bool:
    """Tell whether one side of an "or" is more than a noun phrase."""
    return len(side) > 1 and any(_is_boundary(t) or STAND_IN.search(t) for t in side)


def _shared_head(sides: Sequence[Sequence[str]], is_spoken: bool) -> int:
    """Count the first side's words that all share, as "churches in" of "… Tulsa or Boston"."""
    first, second = sides[:2]
    if any(map(_has_parts, sides[1:-1])) or _is_boundary(second[0]):
        return 0
    for at in range(len(first) - 1, 0, -1):
        token = first[at - 1]
        if STAND_IN.search(token) or (token[-1] == "," and not is_spoken):
            return 0 if _has_parts(sides[-1]) else at
        if _is_boundary(token) and token not in _IN_PLACE_NAMES:
            are_names = is_capitalised(first[-1]), is_capitalised(second[0])
            is_parallel = all(are_names) or (is_spoken and not any(are_names))
            return at if is_parallel and not _has_parts(sides[-1]) else 0
    return 0


def _shared_tail(sides: Sequence[Sequence[str]]) -> int:
    """Count the last side's words before those that all share, as "in Tulsa" may be."""
    last = sides[-1]
    if not any(map(_has_parts, sides[:-1])):
        for at, token in enumerate(last[1:], 1):
            is_in_a_name = token in _IN_PLACE_NAMES and is_capitalised(last[at - 1])
            starts_part = (_is_boundary(token) and not is_in_a_name) or STAND_IN.search(token)
            if starts_part or last[at - 1][-1] == "," or STAND_IN.search(last[at - 1]):
                return at
    return len(last)
