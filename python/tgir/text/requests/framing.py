"""Takes the subject out of a polite request, and leaves the greetings, thanks and chatter behind.

"Do you have any photos of the Mayo Hotel? My grandmother worked there." gives "Mayo Hotel". A frame
is recognised by its vocabulary rather than by templates: it is a run of words such as "could",
"you" and "find" at the start of a sentence, in which somebody asks for something.
"""

import re
from itertools import islice, pairwise, takewhile

from tgir.text.requests.vocabulary import (
    ARTICLES,
    EXCEPT,
    LINKS,
    NOT,
    OF,
    PICTURE,
    PICTURES,
    WITHOUT,
    bare,
    fold,
    is_capitalised,
    word_set,
)

_ASKERS = word_set(
    "i i'm im i'd i've we we're we'd you you've me us there anyone anybody someone it",
    "ich wir sie ihr du ihnen euch mir mich uns es jemand",
    "je nous vous tu moi il quelqu'un j'aimerais j'aurais j'ai",
)
_ASKING = word_set(
    "have has got hold is are show send give find get see need want like love seek seeking looking",
    "searching search look locate interested wondering hoping after researching order buy",
    "haben hatten habt hast hat besitzen gibt gabe zeigen zeig zeige zeigt schicken senden finden",
    "finde suche suchen brauche brauchen benotige benotigen mochte mochten hatte sehen",
    "interessiere interessieren bestellen",
    "avez auriez aurais as possedez disposez cherche cherchons recherche recherchons montrez",
    "montrer montre trouver trouvez envoyer voir voudrais voudrions souhaite souhaiterais",
    "j'aimerais aimerions besoin existe y avoir obtenir interesse m'interesse",
)
_ASKS_ALONE = re.compile(
    r"\b(?:(?:looking|searching|search) for|find|need|seeking|got any|please|suche|bitte|cherche)\b"
    r"|j'aimerais"
)
_PADDING = word_set(
    "do does did would could can will might may am was were be been to if whether that for in by",
    "please kindly possibly perhaps maybe just also really still happen able possible trying help",
    "know tell wonder wondered where writing ask chance your collection collections archive",
    "archives very much grateful so and currently let",
    "konnen konnten konnt kannst kann wurde wurden bin sind ware wo ob bitte vielleicht zufallig",
    "eventuell auch noch gern gerne mal denn auf nach fur in ihrem ihrer archiv sammlung bestand",
    "wissen frage fragen wollte man",
    "est ce que qu'il a t pouvez pourriez peux puis peut on ou suis sommes serait possible savoir",
    "si par hasard bien aussi dans vos votre fonds svp aider m'aider m'envoyer de",
)
_QUANTIFIERS = ARTICLES | word_set(
    "all few more couple old older early historic historical vintage archival good other",
    "alle einige paar mehr alte altes alten historische historisches historischen",
    "toutes de d'anciennes anciennes ancienne vieilles vieille historiques d'archives d'epoque",
)
_ANYTHING = word_set(
    "anything something everything material information copy copies print prints scan scans",
    "etwas was alles abzug kopie quelque chose tirage copie",
)
_HOLDINGS = PICTURES | PICTURE | _ANYTHING - {"was"}
_VIEW_OF = re.compile(r"(?:view of|ansicht (?:vo[nm]|de[rs])|vue d(?:es?|u))\b|vue d'")
_ABOUT = OF | word_set(
    "showing depicting featuring with about on from for that which show shows depict relating to",
    "related where mit zu zum zur uber aus der des auf denen dem die",
    "du sur avec montrant representant concernant qui montrent ou l'on voit",
)
_FRAME_WORDS = _ASKERS | _ASKING | _PADDING | _QUANTIFIERS
_CAPITALISED_ANYWAY = word_set("i i'm i'd i've sie ihnen ihrem ihrer suche archiv sammlung bestand")
_AFTER_VERBS = word_set("for in nach fur de a bitte gerne")
_DESCRIBING = ARTICLES | word_set("there it someone es il sie jemand man")
"""A sentence that starts so describes, as "There is a dog" does, whereas "Is there a dog" asks."""
_STATING = word_set("i i'm i've we we're my ich wir je j'ai nous")
_BEING = word_set("have has got is are see love haben hat hatte as y")
_LONGEST_FRAME = 24
_WORD = re.compile(r"[^ ,:-]+")

_GREETING = re.compile(
    r"(?:(?:hello|hi|hey|good (?:morning|afternoon|evening|day)|greetings|excuse me|hallo|moin"
    r"|guten (?:tag|morgen|abend)|bonjour|bonsoir|salut)(?: there| all| zusammen)?"
    r"(?:[,!.:]+ ?|$| (?=(?:i|i'm|do|can|could|ich|haben|je|avez-vous|auriez-vous) ))"
    r"|(?:dear|sehr geehrte[rs]?|liebes|chere?|madame, monsieur)\b[^,:!]{0,40}(?:[,:!] ?|$))"
)
_THANKS = (
    r"(?:many |with )?thanks\b.*|thank you\b.*|(?:best|kind) (?:regards|wishes)\b.*|sincerely\b.*"
    r"|(?:vielen|besten|herzlichen) dank\b.*|danke\b.*|(?:mit \w+|viele) gr(?:u|ue)(?:ß|ss)e.*"
    r"|merci\b.*|cordialement\b.*|please|bitte|s'il (?:vous|te) plait|svp"
)
_PERSONAL = (
    "my|our|i|i'm|i've|i'd|we|we're|he|she|they|it|it's|this is|that is|that's|any help|anything"
    "|meine?|unsere?|ich|wir|er|sie|es|dort|das (?:ist|war|ware)"
    "|ma|mon|mes|notre|nos|je|j'[a-z]+|nous|il|elle|ils|c'est|c'etait"
)
_CHATTER = re.compile(rf"(?:{_PERSONAL}) |(?:{_THANKS})$")
_AFTERWORD = re.compile(
    rf"(?:[,;]| -) (?:(?:my|i|meine?|ich|ma|mon|je) |(?:{_THANKS})$)| (?:please|bitte|svp)$"
)
_ASIDE = re.compile(
    rf"(?:[,;]| -) (?:(?:{_PERSONAL}) |(?:{_THANKS})$)"
    r"| (?:my|our) (?:[\w-]+ ){1,2}(?:worked|lived|stayed|went|used to|was|were)\b"
    r"|,? \((?:my|our|i|meine?|ich|ma|mon) "
    r"|,? (?:because|weil|parce que?|if you have|if possible|by any chance|wenn moglich|si possible"
    r"|(?:where|as|since|wo|da|ou|car) (?:my|our|i|we|meine?|ich|ma|mon|mes|je)"
    r"|for (?:my|our|an?) (?:\w+ ){0,2}(?:book|project|article|research|thesis|website|history)"
    r"|fur (?:mein|unser|ein)e?n? \w*(?:buch|projekt|artikel|arbeit|chronik)"
    r"|pour (?:mon|ma|notre|une?) (?:livre|projet|article|memoire|exposition)"
    r"|in (?:your|the) (?:collection|archive)s?|in ihre[mr] (?:archiv|sammlung|bestand)"
    r"|dans (?:vos|votre) (?:archives|collections?|fonds))\b"
    rf"| (?:{_THANKS})$"
    r"| (?:(?:zu sehen|abgebildet) (?:ist|sind)"
    r"|zeigen|zeigt|sehen|schicken|senden|finden|bestellen)$"
)
# Most of these words label a reference only before "no." or a colon: Cote 304 is a hill.
_REFERENCE_LABEL = re.compile(
    r"(?:(?:inv|ref)\.|signatur|shelf ?mark|(?:inv|ref|inventory|inventar|inventaire|reference|cote"
    r"|accession|call|catalog(?:ue)?|item|negative?|image|photo|foto|bild|objekt)"
    r"(?=:|[ -]?(?:number|nummer|no|nr|id)\b))"
    r"[ -]?(?:(?:number|nummer|no|nr|id)\b\.?)?:? (?=(?:[a-z]{1,4} )?[^ \d]{0,20}\d)"
)
_LOOKED_LIKE = re.compile(
    r"(?:what|how) (?:did|does|do) (.+) look(?: like)?\b(.*)|wie sah(?:en)? (.+) aus()$"
    r"|a quoi ressemblai(?:en)?t (.+)()"
)
_LIVED_AT = re.compile(
    r"(?:my|our|i|we|meine?|unsere?|ich|wir|ma|mon|mes|notre|je|j'ai|nous) (?:[^ ]+ ){0,4}?"
    r"(?:(?:worked|lived|stayed|taught|studied|served|grew up|married|went|work|live"
    r"|travaillait|travaille|habitait|habite|vivait|vecu|grandi"
    r"|arbeitete|wohnte|lebte|hat|habe|haben) (?:[^ ]+ ){0,3}?"
    r"(?:(?:at|in|on|for|near|to|im|am|an|bei|beim|a|au|aux|chez|dans|sur) )"
    r"|(?:owned|ran|built|attended|managed|besaß|tenait) )"
    r"(.+?)(?: (?:gearbeitet|gewohnt|gelebt))?$"
)
_OCCASION = re.compile(
    r",? (?:on (?:mon|tues|wednes|thurs|fri|satur|sun)days|every \w+|as a (?:child|boy|girl)"
    r"|when (?:i|we|he|she)|als kind|quand (?:j'etais|il|elle|nous))\b"
)
_NAME_AFTER_PREPOSITION = re.compile(
    r" (?:at|in|on|to|near|im|ins|am|zum|zur|beim|au|aux|chez|à) "
    r"(?:the |de[mnr] |die |das |la |l')?((?!I\b)[A-ZÄÖÜÉ].*)"
)
# A question that follows a comma is a sentence of its own.
_SENTENCE_END = re.compile(
    r"(?<![?!.])[?!.]+ |\n|(?:,|, (?:so|and)| -) "
    r"(?=(?:(?:do|have|can|could|would) you|(?:is|are) there"
    r"|haben [Ss]ie|gibt es|(?:avez|auriez)-vous) )"
)
_OF_A_RELATIVE = re.compile(r"(?:my|our) [\w -]{1,30}'s (?:[\w -]{1,30}, )?")
_ABBREVIATIONS = word_set(
    "st ste ave str rd blvd mt ft mr mrs ms dr jr sr prof co inc bros no nr ca approx jh bzw",
    "jan feb aug sept oct nov dec",
)
_PRONOUNS = word_set(
    "it that this them there him her one these those davon dazu daruber ihm ihr ihnen dort",
    "diesem dieser cela ca lui ce cet cette",
)
_PLACES = word_set("building place house area street gebaude haus ort lieu batiment maison")
_REFINEMENT = re.compile(
    r"(?:preferably|ideally|especially|if possible|am liebsten|moglichst|de preference|si possible)"
    r",? |(?=(?:from|before|after|around|between|aus|vor|um|avant|apres|vers) )"
)


def subject_of(text: str) -> tuple[str, bool]:
    """Return what a text asks for, and whether it was put as a question or a wish.

    A text that has neither framing nor chatter is returned as it is, but on one line.
    """
    whole = " ".join(text.split())
    if label := _REFERENCE_LABEL.match(fold(whole)):  # Inv.-Nr. C 29105
        return whole[label.end() :], False
    sentences = _sentences(text)
    subjects = [_after_frame(sentence) for sentence in sentences]
    others = [s for s, subject in zip(sentences, subjects, strict=True) if subject is None]
    refinements = [part for each in others if (part := _as_refinement(each))]
    if asked := [subject for subject in subjects if subject]:
        return ", ".join(asked + refinements), True
    # In "She worked at the Mayo Hotel. Do you have any photos of it?", the chatter is the subject.
    plain = [each for each in others if not _CHATTER.match(fold(each))]
    places = [place for each in others if (place := _place_in_chatter(each))]
    has_frame = len(others) < len(sentences)
    if plain and (has_frame or len(plain) < len(sentences)):
        return ", ".join(map(_without_asides, plain)), True
    if has_frame:
        places += [name for each in others if (name := _name_in_chatter(each))]
    if places or (has_frame and others):
        return ", ".join(places[:1] or others[:1]), True
    if afterword := _AFTERWORD.search(fold(whole).rstrip("?!.")):  # "Mayo Hotel, please"
        return whole[: afterword.start()], True
    return whole, False


def without_picture_words(text: str) -> str:
    """Drop the "old photos of" that is left at the start of a text, or a lone "photos"."""
    words = list(islice(_WORD.finditer(fold(text)), _LONGEST_FRAME))
    start = _after_pictures(text, words, 0, is_asked=False)
    return text if start is None else _without_article(text[start:])


def _sentences(text: str) -> list[str]:
    """Split a text into sentences, without their greetings and final stops."""
    text = "\n".join(" ".join(line.split()) for line in text.splitlines())
    pieces, start = [], 0
    for end in _SENTENCE_END.finditer(text):
        last = bare(text[max(start, end.start() - 12) : end.start()].rpartition(" ")[2])
        is_short = len(last) < 2 or "." in last or (last.isdigit() and len(last) < 3)
        opens_chatter = _CHATTER.match(fold(text[end.end() : end.end() + 20]))
        if end[0] != ". " or opens_chatter or not (is_short or last in _ABBREVIATIONS):
            pieces.append(text[start : end.start()])
            start = end.end()
    pieces.append(text[start:].rstrip("?!."))
    greetings = (_GREETING.match(fold(piece)) for piece in pieces)
    cut = (p[g.end() :] if g else p for p, g in zip(pieces, greetings, strict=True))
    return [sentence.strip() for sentence in cut if sentence.strip()]


def _after_frame(sentence: str) -> str | None:
    """Return what a sentence asks for. That is empty for "it", and None if it does not ask."""
    folded = fold(sentence)
    if found := _LOOKED_LIKE.match(folded):
        spans = (found.span(group) for group in range(1, 7) if found[group])
        return _without_article("".join(sentence[start:end] for start, end in spans))
    words = list(islice(_WORD.finditer(folded), _LONGEST_FRAME))
    frame = _frame(sentence, words)
    is_asked = _asks(frame) or (frame[:1] == ["any"] and words[-1][0] in PICTURES)
    # German may keep its verb for the end: "Können Sie mir Bilder vom Dom zeigen?"
    is_addressed = is_asked or (not _ASKERS.isdisjoint(frame[1:]) and frame[0] in _PADDING)
    start = _after_pictures(sentence, words, len(frame), is_addressed)
    if start is None and (is_addressed or _STATING.intersection(frame[:1])):
        start = _after_later_pictures(sentence)
    if start is None and is_asked:
        # The frame ends with its last verb, as later words may be the subject's: "a can factory".
        ends = (at for at, word in enumerate(frame, 1) if word in _ASKING | _ASKERS | {"please"})
        end = max(ends, default=1)
        while end < len(frame) and frame[end] in _AFTER_VERBS:
            end += 1
        start = words[end - 1].end()
    if start is None:
        return None
    subject = _without_article(_without_asides(" " + sentence[start:].lstrip(" ,:")))
    if relative := _OF_A_RELATIVE.match(fold(subject)):  # My grandfather's shop, Bama Pies
        subject = subject[relative.end() :]
    *head, last = subject.split() or [""]
    if is_asked and bare(last) in PICTURES and not (head and head[-1].endswith("ing")):
        subject = " ".join(head)  # Do you have any Mayo Hotel photos?
    own = set(map(bare, subject.split())) - LINKS - ARTICLES
    refers_back = own <= _PRONOUNS | _PLACES and not own.isdisjoint(_PRONOUNS)
    return "" if refers_back else subject


def _frame(sentence: str, words: list[re.Match[str]]) -> list[str]:
    """List a sentence's first words, as far as they may be framing. "Will Rogers" is none."""
    # Capitals on every word say nothing, unless the words may be a sign's: We Buy Gold.
    is_title_case = all(sentence[word.start()].isupper() for word in words)
    is_title_case &= any(word[0] in PICTURES | {"you", "me"} for word in words)

    def is_framing(word: re.Match[str]) -> bool:
        has_capital = word.start() > 0 and is_capitalised(sentence[word.start() : word.end()])
        is_name = has_capital and word[0] not in _CAPITALISED_ANYWAY and not is_title_case
        return word[0] in _FRAME_WORDS and not is_name

    return [word[0] for word in takewhile(is_framing, words)]


def _asks(frame: list[str]) -> bool:
    """Tell whether somebody asks for something in these words. "I have a question" only tells."""
    if not frame or frame[0] in _DESCRIBING or frame[:2] == ["you", "can"]:
        return False
    verbs = _ASKING.intersection(frame)
    if frame[0] in _STATING and verbs <= _BEING and "would" not in frame:
        return False
    has_asker = not _ASKERS.isdisjoint(frame)
    return bool((verbs and has_asker) or _ASKS_ALONE.search(" ".join(frame)))


def _after_later_pictures(sentence: str) -> int | None:
    """Return the offset after a "photos of" that ends a frame too free for the word lists.

    One such is "I am tracing my family and wondered whether you hold anything on".
    """
    words = list(islice(_WORD.finditer(fold(sentence)), 2 * _LONGEST_FRAME))
    for at, (word, following) in enumerate(pairwise(words)):
        is_linked = following[0] in _ABOUT or following[0].startswith("d'")
        if word[0] in _HOLDINGS and is_linked:
            # "Aerial photos of Tulsa" keeps its adjective, if that directly follows the frame.
            is_described = at == len(_frame(sentence, words)) + 1
            return None if is_described else _after_pictures(sentence, words, at, is_asked=True)
    return None


def _after_pictures(
    sentence: str, words: list[re.Match[str]], at: int, is_asked: bool
) -> int | None:
    """Return the offset after the "photos of" that is word number `at`, or None if it is not there.

    Unless somebody asks for it, "a picture of a dog" is a description, and is left whole.
    """
    while at < len(words) and words[at][0] in _QUANTIFIERS:
        at += 1
    nouns = _HOLDINGS | _ANYTHING if is_asked else PICTURES | PICTURE if at == 0 else PICTURES
    if at == len(words):
        return None
    # A "view of" a place is a picture of it, but a "view camera" is a thing.
    is_a_view = is_asked and _VIEW_OF.match(words[at].string, words[at].start())
    if not is_a_view and words[at][0].removeprefix("d'") not in nouns:
        return None
    if not is_asked and any(word[0] not in _QUANTIFIERS | {"show"} for word in words[:at]):
        return None
    end = at = at + 1
    while end < len(words) and words[end][0] in ("chose", "anciennes", "historiques"):
        at = end = end + 1
    while end < len(words) and words[end][0] in _ABOUT:
        if is_capitalised(sentence[words[end].start() : words[end].end()]) and end > at:
            break
        end += 1
    is_linked = end > at or (at < len(words) and words[at][0].startswith("d'"))
    is_alone = at == len(words) and words[at - 1][0] in PICTURES and at > 1
    is_linked = is_linked and words[at][0] not in ("on", "auf", "sur")  # Photos on a wall
    goes_on = at < len(words) and words[at][0] in WITHOUT | NOT | EXCEPT
    return words[end - 1].end() if is_asked or is_linked or is_alone or goes_on else None


def _without_asides(sentence: str) -> str:
    """Cut a request off where its thanks or its reasons begin."""
    found = _ASIDE.search(fold(sentence))
    return sentence[: found.start() if found else None].strip(" ,;:")


def _without_article(subject: str) -> str:
    """Drop the articles that a subject starts with, but not the capital one of "La Rochelle"."""
    words = subject.split()
    while words[1:] and (words[0].lower() if subject.isupper() else words[0]) in ARTICLES | {"de"}:
        words.pop(0)
    return re.sub("^[dl]['\u2019](?:une? )?", "", " ".join(words))


def _without_occasion(sentence: str) -> str:
    """Cut off the "on Saturdays" or "as a child" that ends a memory."""
    found = _OCCASION.search(fold(sentence))
    return sentence[: found.start() if found else None]


def _place_in_chatter(sentence: str) -> str | None:
    found = _LIVED_AT.match(fold(_without_occasion(sentence)))
    return found and _without_article(_without_asides(sentence[found.start(1) : found.end(1)]))


def _name_in_chatter(sentence: str) -> str | None:
    """Return the first place that a sentence names with a capital, whatever its verb is."""
    found = _NAME_AFTER_PREPOSITION.search(_without_asides(_without_occasion(sentence)))
    return found and found[1]


def _as_refinement(sentence: str) -> str | None:
    """Return the part of an afterthought that counts, as in "Preferably from the 1950s"."""
    if found := _REFINEMENT.match(fold(sentence)):
        return _without_asides(sentence[found.end() :])
    if bare(sentence.split()[0]) in WITHOUT | NOT | EXCEPT | {"but", "aber", "mais"}:
        return _without_asides(sentence[0].lower() + sentence[1:])
    return None
