"""Lightweight Information Describing Objects (LIDO), which museums use."""

import re
from collections.abc import Callable

from tgir.catalogue.xml.elements import (
    Element,
    attribute,
    period,
    text,
    texts,
    url,
)
from tgir.catalogue.xml.formats import Field, Format, unless
from tgir.catalogue.xml.relators import column_for
from tgir.text.spelling import folded

# The two numbers are those of production and creation in LIDO's own terminology.
_MAKING = re.compile(
    r"lido000(07|12)|^(produ|cr[eé]a|criaç|ma[dk]|manufactur|fabrica|herstell|entsteh|aufnahme"
    r"|aufgenommen|geistige|gemalt|gezeichnet|vervaardig|r[eé]ali[sz]|ex[eé]cution|esecuzione"
    r"|prise de vue|valmistus|kuvaus|luominen|tillverk|fr[ae]mst|wykonan|powstan|vznik|készít"
    r"|δημιουργ|παραγωγ)|(ph|f)ot[oó]gra|valokuvaus"
)
_LONGEST_TERM = 150  # Some museums describe a picture in whole sentences, as its subject.
_SUBJECT = "subjectSet/subject"
_LINKS = "resourceSet/resourceRepresentation/linkResource resourceSet/linkResource"
_RIGHTS = "rightsWorkSet resourceSet/rightsResource"


def _is_of_making(part: Element) -> bool:
    """Tell whether an actor, date or place is that of the making, and not of an exhibition, say."""
    event = next(part.iterancestors())
    kinds = texts(event, "eventType/term") + texts(event, "eventType/conceptID")
    kinds += texts(event, "eventType/Concept/prefLabel")
    return not kinds or any(_MAKING.search(folded(kind)) for kind in kinds)


def _first(element: Element, *paths: str) -> list[str]:
    """Return the texts at the first of these paths that has any."""
    return next(filter(None, (texts(element, path) for path in paths)), [])


def _dates(element: Element) -> list[str]:
    """Read a date as it is displayed, or by its limits if only they have the year."""
    shown = texts(element, "displayDate")
    limits = ["".join(texts(element, f"date/{end}Date")) for end in ("earliest", "latest")]
    return shown if re.search(r"\d{4}", "".join(shown)) or not any(limits) else [period(*limits)]


def _places(element: Element) -> list[str]:
    return _first(element, "displayPlace", "place/namePlaceSet/appellationValue")


def _actor(element: Element) -> list[str]:
    """Read the first of an actor's names, as the others are variants of it."""
    name = "actor/nameActorSet/appellationValue"
    return _first(element, f"actorInRole/{name}", name, "displayActorInRole", "displayActor")[:1]


def _belongs_in(column: str) -> Callable[[Element], bool]:
    def test(actor: Element) -> bool:
        usual = "creator" if _is_of_making(actor) else "other name"
        relators = texts(actor, "actorInRole/roleActor/term")
        return column_for(relators, usual, usual) == column

    return test


def _subjects(subject_set: Element) -> list[str]:
    concepts = "subject/subjectConcept"
    terms = _first(subject_set, f"{concepts}/term", f"{concepts}/Concept/prefLabel")
    return [t for t in terms or texts(subject_set, "displaySubject") if len(t) <= _LONGEST_TERM]


def _subject_in_prose(subject_set: Element) -> list[str]:
    shown = _first(subject_set, "displaySubject", "subject/subjectConcept/term")
    return [each for each in shown if len(each) > _LONGEST_TERM]


def _rights(rights: Element) -> list[str]:
    return _first(rights, "rightsType/term", "rightsType/conceptID") + texts(rights, "creditLine")


def _is_main_title(title: Element) -> bool:
    return not attribute(title, "pref").lower().startswith("alternat")


def _is_provenance(note: Element) -> bool:
    return attribute(note, "type").lower().startswith("proven")


def _notes(note: Element) -> list[str]:
    return texts(note, "descriptiveNoteValue")


LIDO = Format(
    "LIDO",
    records=("lido",),
    is_wrapper=lambda name: name.endswith(("Wrap", "Metadata", "eventSet")),
    fields=(
        Field("title", "titleSet/appellationValue", text, _is_main_title),
        Field("title", "titleSet/appellationValue", is_fallback=True),
        Field("other title", "titleSet/appellationValue", text, unless(_is_main_title)),
        Field("description", "objectDescriptionSet", _notes, unless(_is_provenance)),
        Field("description", "subjectSet", _subject_in_prose),
        Field("description", "resourceSet/resourceDescription", is_fallback=True),
        Field("date", "event/eventDate", _dates, _is_of_making),
        Field("date", f"{_SUBJECT}/subjectDate", _dates, is_fallback=True),
        Field("other date", "event/eventDate", _dates, unless(_is_of_making)),
        Field("period", f"{_SUBJECT}/subjectDate", _dates),
        Field("creator", "event/eventActor", _actor, _belongs_in("creator")),
        Field("other name", "event/eventActor", _actor, _belongs_in("other name")),
        Field("place", "event/eventPlace", _places, _is_of_making),
        Field("place", f"{_SUBJECT}/subjectPlace", _places),
        Field("subject", "subjectSet", _subjects),
        Field("subject", f"{_SUBJECT}/subjectActor", _actor),
        Field("subject", "event/eventActor", _actor, _belongs_in("subject")),
        Field("type", "objectWorkType/term"),
        Field("classification", "classification/term"),
        Field("format", "objectMeasurementsSet/displayObjectMeasurements"),
        Field("format", "event/eventMaterialsTech/displayMaterialsTech"),
        Field("format", "event/eventMaterialsTech/materialsTech/termMaterialsTech/term"),
        Field("inscription", "inscriptions/inscriptionTranscription"),
        Field("inscription", "inscriptions/inscriptionDescription", _notes),
        Field("note", "objectDescriptionSet", _notes, _is_provenance),
        Field("identifier", "repositorySet/workID objectPublishedID"),
        Field("link", "recordInfoSet/recordInfoLink objectPublishedID", url),
        Field("link", _LINKS, url),
        Field("relation", "relatedWorkSet/relatedWork/displayObject"),
        Field("repository", "repositorySet/repositoryName/legalBodyName/appellationValue"),
        Field("rights", _RIGHTS, _rights),
        Field("_link", f"{_LINKS} resourceSet/resourceID"),
        Field("_id", "repositorySet/workID"),
        Field("_number", "recordID"),
        Field("_record id", "lidoRecID objectPublishedID recordInfoSet/recordInfoLink"),
    ),
)
