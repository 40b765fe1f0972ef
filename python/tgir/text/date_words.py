"""The words of which dates are made, in the main European languages.

All are in lower-case ASCII, as `plain` spells a text. The months' names come from Babel.
"""

import re
from collections import defaultdict
from functools import cache
from typing import TypeVar

from anyascii import anyascii

T = TypeVar("T")

# Loading a language takes time, so the others wait for a name that the common ones lack.
_COMMON_LANGUAGES = "en de de_AT fr es it nl"
_OTHER_LANGUAGES = "pt ca sv da nb fi is pl cs sk sl hr sr hu ro bg ru uk el tr et lv lt"
_EAST_ASIAN = re.compile(r"(\d{4}) ?[年년](代)? ?(?:(\d\d?) ?[月월] ?(?:(\d\d?) ?[日일])?)?")


def _table(*rows: tuple[T, str]) -> dict[str, T]:
    return {word: meaning for meaning, words in rows for word in words.split()}


ROMAN = {
    "x" * tens + ones: 10 * tens + number
    for tens in range(3)
    for number, ones in enumerate(["", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"])
    if tens or ones
}
CENTURY_NUMBERS = {numeral: number for numeral, number in ROMAN.items() if 10 < number < 22}
CENTURY_NUMBERS |= _table((18, "eighteenth"), (19, "nineteenth"), (20, "twentieth"))
SEASONS = _table(
    ((3, 5), "21 spring fruhling fruhjahr printemps primavera lente voorjaar wiosna vesna"),
    ((6, 8), "22 summer sommer ete estate verano verao zomer sommar lato leto"),
    ((9, 11), "23 autumn fall herbst automne autunno otono outono herfst najaar jesien"),
    ((1, 12), "24 winter hiver inverno invierno vinter zima"),
)
"""The first and last month of each season, by its name and by its number in EDTF."""
THIRDS = _table(
    (0, "early beginning start anfang anf fruhes fruhe debut inizio inizi primi principios inicio"),
    (0, "comienzos begin vroeg borjan pocz poczatek nachalo"),
    (1, "mid middle mitte milieu meta mediados meados midden mitten seredina"),
    (2, "late end ende spates spate fin fine finales fines final eind einde laat slutet koniec"),
    (2, "konets"),
)
ORDINALS = _table(
    (0, "1 first erste erstes premier premiere prima primo primer primera primeira eerste forsta"),
    (0, "pierwsza pervaya"),
    (1, "2 second zweite zweites seconde deuxieme seconda secondo segunda segundo tweede andra"),
    (1, "druga vtoraya"),
    (2, "3 third drittes troisieme terzo tercer derde"),
    (3, "4 fourth viertes quatrieme vierde"),
    (-1, "last latter letztes dernier ultimo laatste"),
)
FRACTIONS = _table(
    (2, "half halfte haelfte h moitie meta mitad metade helft halften pol polowa polovina"),
    (3, "third drittel tiers terzo tercio"),
    (4, "quarter viertel quart quarto cuarto quartel kwart"),
)

# Each of these is a pattern of alternatives.
NTH = "st|nd|rd|th|er|ere|re|eme|e|de|ste|o|a"
OF = "of|the|der|des|du|de|del|degli|dei|los|do|da|van|av"
CENTURY = "century|centuries|cent|jahrhunderts|jahrhundert|jh|jhd|jhdt|jahrh|siecle|siecles|s|sec"
CENTURY += "|secolo|siglo|siglos|seculo|eeuw|w|wiek|wieku|v|vek|veka|stoleti|szazad|arhundrede"
DECADE_BEFORE = "annees|anni|anos|jaren|lata|decada de|decennie|decennio"
DECADE_AFTER = "s|er|ern|erne|jahre|e|talet|tallet|tal|luku"
AND = "to|through|thru|till|until|and|or|bis|und|oder|et|ou|a|al|e|y|o|tot|en|och|do"
BEFORE = "before|prior to|vor|avant|pre|ante|antes de|prima del|voor|fore|przed"
AFTER = "after|nach|apres|post|dopo il|dopo|despues de|depois de|na|efter|po|posle"
UNTIL = "not after|no later than|until|up to|by|bis|spatestens|hasta"
SINCE = "not before|no earlier than|since|from|ab|seit|fruhestens|depuis|desde|dal|vanaf"
OR_EARLIER = "or earlier|or before|and earlier|oder fruher|ou avant"
OR_LATER = "or later|or after|and later|onward|onwards|oder spater|ou apres|ff"
HEDGES = "circa|ca|cca|c|about|abt|around|approximately|approx|probably|possibly|between|um|etwa"
HEDGES += "|gegen|wohl|vermutlich|zwischen|vers|env|entre|hacia|tra|omstreeks|tussen|omkring|ok"

_KEYWORDS = {*ROMAN, *CENTURY_NUMBERS, *SEASONS, *THIRDS, *ORDINALS, *FRACTIONS}
_KEYWORDS |= {"turn", "von", "t", "z", "am", "pm", "u", "uu", "r", "g", "present"}
_PATTERNS = NTH, OF, CENTURY, DECADE_BEFORE, DECADE_AFTER, AND, HEDGES
_PATTERNS_OF_OPEN_ENDS = BEFORE, AFTER, UNTIL, SINCE, OR_EARLIER, OR_LATER
_KEYWORDS.update(re.split("[| ]", "|".join(_PATTERNS + _PATTERNS_OF_OPEN_ENDS)))
_KEYWORDS |= {f"{numeral}{end}" for numeral in CENTURY_NUMBERS for end in ("e", "eme", "th")}


def plain(text: str) -> str:
    """Spell a text in lower-case ASCII with single spaces, and 1938年6月12日 as 1938-06-12."""
    if not text.isascii():
        # The soft sign of Cyrillic comes out as an apostrophe.
        text = re.sub("(?<=[a-z])'(?![a-z])", "", anyascii(_EAST_ASIAN.sub(_as_iso, text)))
    return " ".join(text.lower().split())


def is_date_word(word: str) -> bool:
    """Tell whether a run of letters may be part of a date. Only the common languages' months do."""
    return word in _KEYWORDS or word in _month_names(_COMMON_LANGUAGES)


def months_named(name: str) -> set[int]:
    """Return the months that a name or numeral may mean, as "listopad" does October or November."""
    if number := int(name) if name.isdigit() else ROMAN.get(name):
        return {number} if number <= 12 else set()
    if not name.isalpha():
        return set()
    common = _month_names(_COMMON_LANGUAGES).get(name)
    return common or _month_names(_OTHER_LANGUAGES).get(name, set())


@cache
def _month_names(languages: str) -> dict[str, set[int]]:
    """Return the months by their names and abbreviations in these languages, in any inflection."""
    from babel.dates import get_month_names

    months = defaultdict(set)
    for language in languages.split():
        for context in ("format", "stand-alone"):
            for width in ("wide", "abbreviated"):
                for number, name in get_month_names(width, context, language).items():
                    # Catalan puts "de" before each name.
                    months[re.findall("[a-z]+", plain(name))[-1]].add(number)
    if languages == _COMMON_LANGUAGES:
        shortened = [(name[:length], own) for name, own in months.items() for length in (3, 4)]
        for name, own in [*shortened, ("maerz", {3}), ("mrz", {3})]:
            months[name] |= own
    return dict(months)


def _as_iso(found: re.Match[str]) -> str:
    year, is_decade, *rest = found.groups()
    return f"{year}s" if is_decade else "-".join([year, *(n.zfill(2) for n in rest if n)])
