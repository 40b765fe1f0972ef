"""The small words that every step of the request parser needs, and the form in which it sees them.

All word lists and patterns of this package are written as `fold` spells a text.
"""

import unicodedata
from functools import lru_cache

PUNCTUATION = ".,;:!?()[] "


def word_set(*lines: str) -> frozenset[str]:
    """Return the words of some lines, which have spaces between them."""
    return frozenset(" ".join(lines).split())


ARTICLES = word_set(
    "a an the any some der die das den dem des ein eine einen einem einer eines irgendwelche",
    "le la les un une du quelques",
)
PREPOSITIONS = word_set(
    "in on at near by from with around along over under behind beside outside inside across during",
    "before after between for im am auf bei beim mit vor nach aus uber unter neben hinter zwischen",
    "en dans sur sous avec pres devant derriere au aux avant apres pendant vers",
)
"""The words that end one noun phrase and start another. "Of" does not: Bank of America is one."""
OF = word_set("of von vom de")
AND, OR = word_set("and und et &"), word_set("or oder ou")
WITHOUT = word_set("without ohne sans")
NOT = word_set("no not nicht kein keine keinen keinem keiner pas")
EXCEPT = word_set("except excluding außer ausser ausgenommen sauf hormis excepte")
BUT = word_set("but aber jedoch mais")
LINKS = PREPOSITIONS | OF | AND | OR | WITHOUT | NOT | EXCEPT | BUT
PICTURES = word_set(
    "photos photographs pictures pics images shots snapshots views",
    "bilder bildern fotos fotografien photographien aufnahmen abbildungen ansichten bildmaterial",
    "photographies cliches vues",
)
"""The plural nouns for what an archive holds, which say nothing about what is wanted."""
PICTURE = word_set(
    "photo photograph picture pic image snapshot bild foto fotografie photographie aufnahme cliche"
)


def fold(text: str) -> str:
    """Spell a text in lower case without accents, letter for letter, so that offsets still hold."""
    return text.lower() if text.isascii() else "".join(map(_fold_letter, text))


def bare(token: str) -> str:
    """Return a run of characters between spaces as the word lists have it."""
    return fold(token).strip(PUNCTUATION)


def is_capitalised(token: str) -> bool:
    """Tell whether a word is written as a name is. A word that is all in capitals is not."""
    return token[:1].isupper() and not token.isupper()


@lru_cache(4096)
def _fold_letter(letter: str) -> str:
    if letter in "\u2018\u2019\u02bc`\u00b4":
        return "'"
    if unicodedata.category(letter) == "Pd" or letter == "−":
        return "-"
    return unicodedata.normalize("NFD", letter.lower())[0]
