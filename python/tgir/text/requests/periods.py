"""Finds the period that a request asks for, such as "in the 1950s", "vor 1870" or "années 30".

A catalogue's cell is known to be a date, but most numbers in a request are not. So a strict grammar
finds the candidates, their neighbours rule out names, addresses and ids, and only then are they
handed to `tgir.text.dates` for their days.
"""

import re
from dataclasses import dataclass

from tgir.text.dates import DAYS_A_YEAR, EARLIEST, LATEST, Interval, read_date, years
from tgir.text.periods import hull
from tgir.text.requests.vocabulary import LINKS, NOT, OF, PICTURES, bare, fold, word_set

YEARS_AROUND = 5
"""How many years "around 1930" reaches to either side."""
FIRST_PLAIN_YEAR, LAST_PLAIN_YEAR = 1800, 2039
"""A number outside these years is a year only if a word such as "before" says so."""

_SPOKEN_DECADES = (
    "twenties zwanziger vingt",
    "thirties dreißiger dreissiger trente",
    "forties vierziger quarante",
    "fifties funfziger fuenfziger cinquante",
    "sixties sechziger soixante",
    "seventies siebziger soixante-dix septante",
    "eighties achtziger quatre-vingts quatre-vingt",
    "nineties neunziger quatre-vingt-dix nonante",
)
_TENS = {word: tens for tens, line in enumerate(_SPOKEN_DECADES, 2) for word in line.split()}
_SPOKEN_CENTURIES = {
    "18": "eighteenth|achtzehnte[ns]?|dix-huitieme",
    "19": "nineteenth|neunzehnte[ns]?|dix-neuvieme",
    "20": "twentieth|zwanzigste[ns]?|vingtieme",
}


def _spoken_tens(*endings: str) -> str:
    return "|".join(sorted((w for w in _TENS if w.endswith(endings)), key=len, reverse=True))


_YEAR = r"(?:1[5-9]|20)\d\d"
_ZERO = r"(?:(?:1[5-9]|20)\d|'?[1-9])0"
_DECADE = (
    rf"{_ZERO}'?s|(?:roaring |swinging )?(?:{_spoken_tens('ies')})"
    rf"|(?:goldenen? )?(?:{_ZERO}-?er|{_spoken_tens('iger')})(?:n|[ -]?jahren?)?"
    rf"|annees (?:{_ZERO}|{_spoken_tens('te', 'vingt', 'vingts', 'dix')})"
)
_CENTURY = (
    rf"(?:(?:1[6-9]|2[01])(?:th|st|e|eme|\.)?|x[ivx]{{1,4}}(?:e|eme)?"
    rf"|{'|'.join(_SPOKEN_CENTURIES.values())})"
    r"[ -]?(?:century|jahrhunderts?|jhd?t?\.?|siecle)"
)
_ANY_DECADE = rf"(?:{_DECADE})(?: (?:des|du) {_CENTURY})?"
_TURN = r"turn[ -]of[ -]the[ -](?:20th |twentieth )?century|jahrhundertwende|tournant du siecle"
# Winter is left out, as a reader who types it wants snow.
_MONTH = (
    "january|february|march|april|may|june|july|august|september|october|november|december"
    "|januar|februar|marz|mai|juni|juli|oktober|dezember"
    "|janvier|fevrier|mars|avril|juin|juillet|aout|septembre|octobre|novembre|decembre"
    r"|(?:jan|feb|apr|aug|sept?|oct|okt|nov|dec|dez)\.?"
    "|spring|summer|autumn|fall|fruhling|fruhjahr|sommer|herbst|printemps|ete|automne"
)
_DAY = r"\d\d?(?:st|nd|rd|th|er|\.)?"
_DATE = (
    rf"(?:{_DAY} )?(?:{_MONTH})(?: {_DAY})?(?:,| of)? {_YEAR}"
    rf"|\d\d?[./]\d\d?[./]{_YEAR}|{_YEAR}-\d\d-\d\d"
)
_THIRD = "early|mid|late|anfang|mitte|ende|fruhe[nrs]?|spate[nrs]?|debut|milieu|fin"
_PART = (
    rf"(?:(?:{_THIRD})(?:(?: to | bis |-)(?:{_THIRD}))?|(?:beginning|start|middle|end)(?= of )"
    r"|(?:first|second|1st|2nd|last|ersten?|zweiten?|[12]\.|premiere|seconde|deuxieme)"
    r" (?:half|halfte|haelfte|moitie))[ -](?:(?:of|der|des|du|de) )?(?:the )?"
)
_THE = r"(?:(?:the|den|dem|der|des|die|das|les|le|la|du) |l')"
_CALLED_YEAR = r"(?:years?|jahre?[ns]?|annee|an) "
_ABOUT = r"(?:around|about|circa|approximately|roughly|um|gegen|etwa|ungefahr|vers|environ) "
_ABOUT += r"|(?:autour|aux alentours) des? |(?:approx|ca|c)(?:\. ?| )|(?:ca|circa)(?=\d)|~"
_POINT = (
    rf"{_THE}?(?:{_CALLED_YEAR})?(?:{_PART})?(?:{_ANY_DECADE}|{_CENTURY}|{_TURN}|{_DATE}|{_YEAR})"
)
_LEADS = {
    "since": "not before|no earlier than|nicht vor|pas avant|since|seit|ab|depuis|a partir des?",
    "until": "not after|no later than|nicht nach|until|till|up to|bis(?: zu[mr]?)?"
    "|jusqu'(?:en|a|aux?)",
    "before": "before|prior to|earlier than|older than|pre|vor|(?:d')?avant",
    "after": "after|later than|post|nach|(?:d')?apres",
    "between": "between|zwischen|entre",
    "within": "in|during|throughout|from|on|im|am|aus|wahrend|en|dans|pendant|durant|aux?",
    "of": "of|von|vom|de",
}
_PERIOD = re.compile(
    r"(?<![^ (\[,])"
    r"(?:(?:preferably|ideally|especially|mostly|moglichst|am liebsten|de preference) )?"
    r"(?P<taken>(?:(?:that|which) (?:was|were) )?"
    r"(?:taken|dated|dating|photographed|aufgenommen|datiert|prises?|datant|datees?) )?"
    r"(?:sometime |irgendwann )?(?:(?:from|von|aus der zeit|in der zeit) (?=[a-z]))??"
    rf"(?:(?:{'|'.join(f'(?P<{kind}>{words})' for kind, words in _LEADS.items())})[ -])?"
    rf"(?P<about>{_ABOUT})?(?P<first>{_POINT})"
    r"(?:(?: ?(?:--?|/|\.\.) ?| (?:to|through|until|till|and|or|bis|und|oder|a|aux?|et|ou) )"
    rf"(?:{_ABOUT})?(?P<last>{_POINT}|\d\d))?"
    r"(?: (?:(?P<earlier>(?:or|and) (?:earlier|before)|oder fruher|ou avant)"
    r"|(?P<later>(?:or|and) (?:later|after)|onwards?|on$|oder spater|ou apres)"
    r"|(?P<roughly>or so|or thereabouts|herum|environ)))?"
    r"(?=$|[ )\]]|[,;:.!?]+(?:$|[ )\]]))"
)
_MAY_HAVE_ONE = re.compile(rf"\d\d|century|jahrhundert|siecle|{'|'.join(_TENS)}")
_IN_CENTURY = re.compile(rf" (?:des|du) ({_CENTURY})$")
_SPAN = re.compile(f"{_DECADE}|{_CENTURY}|{_TURN}")
_NAMED_DAY = re.compile(rf"(?:du|des) {_DAY} ")
_SPLIT_POINT = re.compile(rf"{_THE}?(?:{_CALLED_YEAR})?(?P<part>{_PART})?(?P<whole>.+)")

_AGES = word_set("his her their my your our its seinen ihren meinen ses east west e w")
"""A decade after these is an age or a run of streets: "in her twenties", "the West 50s"."""
_OTHER_EVENTS = word_set(
    "built erected founded established est opened closed demolished destroyed rebuilt born died",
    "erbaut gebaut errichtet gegrundet eroffnet abgerissen zerstort geboren gestorben baujahr",
    "construit construite construits construites fonde fondee demoli demolie detruit detruite nee",
)
"""A date after these belongs to the subject's history, and not to the picture."""
_LABELS = word_set(
    "no nr number nummer numero id inv ref item box folder negative neg plate page room route",
    "highway flight model type engine locomotive class jahrgang klasse abitur classe promotion",
)
"""A number after these is a name or an id."""
_STREETS = word_set(
    "street st avenue ave road rd boulevard blvd drive lane place way broadway",
    "north south east west n s e w rue chemin route",
)
_COUNTED = word_set("years feet ft meters metres miles hours people jahren metern ans")
_MONTHS_IN_NAMES = word_set("march may august mars spring fall")
_MOST_WORDS_TO_A_STREET, _LOOK_BACK = 3, 40


@dataclass(frozen=True)
class TypedPeriod:
    """A period that a request asks for."""

    typed: str
    """Its words, as the request has them."""
    days: Interval
    may_be_words: bool
    """Whether it may also describe the subject, as in "street 1921" or "19th century church"."""


def take_period(
    text: str, *, is_sentence: bool, plain_years: bool
) -> tuple[str, TypedPeriod | None]:
    """Return a text without its periods, and the one period that they amount to.

    Args:
        text: A request with single spaces.
        is_sentence: Whether it describes a scene, so that only "in the 1950s" and the like count,
            and not "1950s clothes".
        plain_years: Whether a year counts that no word such as "in" announces.
    """
    folded, kept, at = fold(text), "", 0
    found: list[TypedPeriod] = []
    match = _PERIOD.search(folded) if _MAY_HAVE_ONE.search(folded) else None
    while match:
        resume = match.end()
        if not _dates_something_else(text, match):
            if period := _judged(text, match, is_sentence, plain_years):
                found.append(period)
                kept, at = f"{kept}{text[at : match.start()]}", match.end()
            else:  # Its end may still be one, as the year of "Karl May 1910" is.
                resume = match.start() + 1
        match = _PERIOD.search(folded, resume)
    if not found:
        return text, None
    # "After 1920 but before 1930" means what both allow, and "1920s, 1950s" what either does.
    firsts, lasts = zip(*(each.days for each in found), strict=True)
    days = (max(firsts), min(lasts)) if max(firsts) <= min(lasts) else (min(firsts), max(lasts))
    typed = ", ".join(each.typed for each in found)
    return kept + text[at:], TypedPeriod(typed, days, all(each.may_be_words for each in found))


def _word_before(text: str, at: int) -> str:
    """Return the word before an offset as it was typed, or "" if a comma or bracket follows it."""
    previous = ["", *text[max(at - _LOOK_BACK, 0) : at].split()][-1]
    return "" if previous.endswith((",", ":", "(", "[")) else previous


def _dates_something_else(text: str, match: re.Match[str]) -> bool:
    """Tell whether a date is not the picture's: "built in 1909", "not in 1909", "Class of 1950"."""
    before = bare(_word_before(text, match.start()))
    is_span = _SPAN.search(match["first"]) is not None
    if before in _OTHER_EVENTS | NOT:
        return True
    if is_span:
        return not any(match[lead] for lead in _LEADS) and before in _AGES
    if not before or before in PICTURES or match["last"] or match["taken"] or match["about"]:
        return False
    if _NAMED_DAY.match(match[0]):  # A street may be named for a day: rue du 8 Mai 1945.
        return True
    # German says "Römerberg von 1870" of a picture's date, so "von" is not among these.
    return match["of"] in ("of", "de") and match["first"][0].isdigit()


def _judged(
    text: str, match: re.Match[str], is_sentence: bool, plain_years: bool
) -> TypedPeriod | None:
    """Return the period that the grammar has matched, unless its neighbours show it to be none."""
    typed, first = text[match.start() : match.end()], match["first"]
    rest = text[match.end() :]
    following = rest.split(None, _MOST_WORDS_TO_A_STREET) if rest[:1] == " " else []
    after = [bare(word) for word in following[:_MOST_WORDS_TO_A_STREET]]
    ends_clause = not after or after[0] in LINKS | PICTURES or not after[0][:1].isalnum()
    lead = next((kind for kind in _LEADS if match[kind]), None)
    is_announced = lead not in (None, "of") or bool(match["taken"])
    is_number = re.fullmatch(r"[\d ./-]+", match[0]) is not None

    if not (days := _days(match, lead)) or (is_sentence and not ends_clause):
        return None
    may_be_words = is_number or (lead == "of" and not _SPAN.search(first))
    if _SPAN.search(first):
        if re.search(_CENTURY, first) and not (is_announced or ends_clause):
            if following[0][0].isupper() or days[1] < FIRST_PLAIN_YEAR * DAYS_A_YEAR:
                return None  # 20th Century Fox, or an 18th century church.
            may_be_words = True
    elif is_announced:
        is_address = lead == "within" and not match["last"] and not _STREETS.isdisjoint(after)
        is_address |= match["within"] == "on" and first.isdigit()
        if not ends_clause and (is_address or after[0] in _COUNTED):
            return None
    elif _is_part_of_a_name(match, typed, _word_before(text, match.start()), ends_clause) or not (
        _is_plain(days) or match["about"]
    ):
        return None
    if is_number and not plain_years:
        return None
    return TypedPeriod(typed, days, may_be_words)


def _is_part_of_a_name(match: re.Match[str], typed: str, previous: str, ends_clause: bool) -> bool:
    """Tell whether a year or a date that nothing announces belongs to the words around it."""
    before = bare(previous)
    if match["about"]:  # "C 1950" is an id, and "around 2000 people" a count.
        is_id = re.match(r"CA? \d", typed) is not None
        return is_id or not (ends_clause or match["about"].startswith(("c", "um", "vers")))
    if match["of"] or before in OF:  # Fourth of July 1941
        return not (match["first"][0].isdigit() or before in PICTURES)
    if not match["first"][0].isdigit():  # Karl May 1910
        return bool(before) and match["first"].split()[0] in _MONTHS_IN_NAMES
    is_code = len(before) <= 2 and previous[:1].isupper() and previous.isalpha()
    return not ends_clause or before in _LABELS or is_code or previous == "#"


def _is_plain(days: Interval) -> bool:
    return all(FIRST_PLAIN_YEAR <= day // DAYS_A_YEAR <= LAST_PLAIN_YEAR for day in days)


def _days(match: re.Match[str], lead: str | None) -> Interval | None:
    """Return the days that a match of the grammar stands for, or None if it is impossible."""
    if not (start := _point(match["first"])):
        return None
    first, last = start
    if other := match["last"]:
        if other.isdigit() and len(other) == 2:  # 1920-35, or "années 20 et 30"
            other = f"{first // DAYS_A_YEAR // 100}{other}{'s' * (last - first >= DAYS_A_YEAR)}"
        end = _point(other, century=first // DAYS_A_YEAR // 100)
        return (first, end[1]) if end and end[1] >= last else None
    if lead == "before":
        return EARLIEST, first - 1
    if lead == "after":
        return last + 1, LATEST
    if lead == "until" or match["earlier"]:
        return EARLIEST, last
    if lead == "since" or match["later"]:
        return first, LATEST
    is_rough = (match["about"] or match["roughly"]) and last - first == DAYS_A_YEAR - 1
    margin = YEARS_AROUND * DAYS_A_YEAR if is_rough else 0
    return first - margin, last + margin


def _point(text: str, century: int = 19) -> Interval | None:
    """Read one date, year, decade or century, or a part of one, by writing it as catalogues do."""
    found = _SPLIT_POINT.fullmatch(text)
    assert found
    part, whole = found["part"] or "", found["whole"]
    if (within := _IN_CENTURY.search(whole)) and (hundred := _point(within[1])):
        # Die 60er Jahre des 19. Jahrhunderts
        whole, century = whole[: within.start()], hundred[0] // DAYS_A_YEAR // 100
    if re.fullmatch(_TURN, whole):
        whole = "turn of the 20th century"
    elif re.fullmatch(_DECADE, whole):
        spoken = max((word for word in _TENS if word in whole), key=len, default="")
        digits = f"{_TENS[spoken]}0" if spoken else re.sub(r"\D", "", whole)
        whole = f"{century if len(digits) == 2 else ''}{digits}s"
    for number, names in _SPOKEN_CENTURIES.items():
        whole = re.sub(names, f"{number}th", whole)
    part = re.sub(r"\b(fruhe|spate|erste|zweite)[nr]", r"\1", part)
    thirds = re.findall(rf"\b(?:{_THIRD})\b", part) or [part]
    days = hull(read_date(f"{each} {whole}") for each in thirds)
    if days and part and days[1] - days[0] >= DAYS_A_YEAR:
        # Nobody ends "the early 1950s" on a day in April.
        return years(days[0] // DAYS_A_YEAR, days[1] // DAYS_A_YEAR)
    return days
