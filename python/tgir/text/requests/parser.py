"""The steps of the request parser, in their order.

Quotations are hidden first, so that nothing in them is an operator. Then the framing is dropped,
and the exclusions and the period are taken out. What is left is split at each "or".
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from tgir.text.requests import operators
from tgir.text.requests.framing import subject_of, without_picture_words
from tgir.text.requests.periods import TypedPeriod, take_period
from tgir.text.requests.vocabulary import ARTICLES, LINKS, PICTURE, PICTURES, bare, word_set

LONGEST_SUBJECT = 40
"""A subject of more words is a pasted text, in which nothing is an operator."""
LONGEST_IN_LOWER_CASE = 10
"""A text of more words that starts with an article is a description, even without a capital."""
LONGEST_PHRASE = 14
"""A text of more words is a description, whatever its form."""
SHORTEST_SENTENCE, SHORTEST_WITHOUT_STOP = 5, 8
"""The number of words from which a text that looks like a sentence is taken for a description."""

_VERBS = word_set("is are was were has have ist sind est sont")
_OPENERS = ARTICLES | word_set("two three four five several many zwei drei deux trois")


@dataclass(frozen=True)
class ParsedRequest:
    """The parts of a request. In `subjects`, the `quotations` are still hidden."""

    subjects: Sequence[str]
    """What is asked for: several if any one will do, and none if the request has no such words."""
    quotations: Sequence[str] = ()
    without: Sequence[str] = ()
    period: TypedPeriod | None = None

    def words(self, subject: str, marked: Sequence[str] = ()) -> str:
        """Return a subject's words, with quotation marks around the phrases that are `marked`."""
        return operators.show_quotations(subject, self.quotations, marked)

    def phrases(self, subject: str) -> list[str]:
        """List the quoted phrases of a subject."""
        return operators.quotations_in(subject, self.quotations)


def parse(
    text: str, *, plain_years: bool = True, is_name: Callable[[str], bool] = lambda words: False
) -> ParsedRequest | None:
    """Split a request into its parts, or return None if it is just words.

    Args:
        text: The request, without lone surrogates.
        plain_years: Whether the year of "street 1921" is a period, though no word announces it.
        is_name: A function that tells whether some words, such as "sans souci", are a known name.
    """
    hidden, quotations = operators.hide_quotations(unicodedata.normalize("NFC", text))
    subject, is_asked = subject_of(hidden)
    if len(subject.split()) > LONGEST_SUBJECT:
        return None
    rest, signed = operators.take_signed(subject)
    is_sentence = not is_asked and _is_description(rest)
    rest, period = take_period(rest, is_sentence=is_sentence, plain_years=plain_years)
    rest, negated = (rest, []) if is_sentence else operators.take_negated(rest, is_name)
    if signed or negated or period:
        rest = _tidied(without_picture_words(_tidied(rest)))
        rest = rest if operators.has_words(rest) and bare(rest) not in PICTURES | PICTURE else ""
    elif not operators.has_words(rest):
        return None
    subjects = operators.alternatives(rest, is_sentence) if rest else []
    if subjects == [" ".join(hidden.split())] and not quotations:
        return None
    without = (operators.show_quotations(each, quotations) for each in (*signed, *negated))
    return ParsedRequest(subjects, quotations, list(dict.fromkeys(without)), period)


def _is_description(text: str) -> bool:
    """Tell whether a text describes a scene, so that its "no" and "or" are part of the picture."""
    words = [word for word in map(bare, text.split()) if word]
    if len(words) < SHORTEST_SENTENCE:
        return False
    if len(words) > LONGEST_PHRASE or not _VERBS.isdisjoint(words):
        return True
    is_long = len(words) >= SHORTEST_WITHOUT_STOP
    has_participle = any(word.endswith("ing") and word != "building" for word in words[2:-1])
    opens_sentence = words[0] in _OPENERS and (
        text[0].isupper() or len(words) > LONGEST_IN_LOWER_CASE
    )
    return text.endswith(".") or (opens_sentence and is_long) or has_participle


def _tidied(text: str) -> str:
    """Remove the commas, brackets and small words that a part has left dangling."""
    text = re.sub(r"[(\[] ?[)\]]", " ", " ".join(text.split()))
    words = re.sub(r"(?: ?[,;])+", ",", text).strip(" ,;:.?!-\u2013\u2014").split()
    for end in (0, -1):
        while words and words[end].islower() and bare(words[end]) in LINKS | ARTICLES:
            if end == 0 and bare(words[0]) not in LINKS:
                break
            words.pop(end)
    return " ".join(words).strip(",")
