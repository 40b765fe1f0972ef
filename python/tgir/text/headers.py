"""The one table of column names, and what they say about a column.

A name is compared without its schema, language tag, letter case, accents and punctuation. It may
also carry qualifiers that do not change its meaning, so that `dc.title[en]`, `Object title` and
`Bildtitel` are all titles. Names are written here in lower-case ASCII, with ä as a.
"""

import re
from collections.abc import Iterable
from functools import lru_cache

from anyascii import anyascii

from tgir.text.spelling import folded

USUAL, POSSIBLE, LOOSE = range(3)
"""How well a name fits a kind of column. A loose name only has a usual one among its words."""

# Each kind of column has its usual names, and then those that may also mean something else.
_NAMES = {
    "file": (
        "file filename filepath path image imagename objectlocation digitalobjectpath datei"
        " digitalobjecturi dateiname pfad fichier bestand bestandsnaam fil filnamn filnavn"
        " ficheiro arquivo fichero nombredearchivo nomdefichier nomdufichier nomefile tiedosto"
        " tiedostonimi plik nazwapliku soubor fajl bitstream",
        "img photo picture scan media bild foto imagen imagem immagine afbeelding kuva archivo",
    ),
    "title": (
        "title caption captionabstract unittitle titel bildunterschrift bildlegende titre intitule"
        " legende titolo didascalia titulo piedefoto legenda titol bijschrift onderschrift tittel"
        " bildtext billedtekst bildetekst otsikko nimeke kuvateksti tytul nazev cim naslov titlu"
        " pealkiri nazvanie zaglavie titlos",
        "name label headline heading objectname bezeichnung uberschrift naam rubrik",
    ),
    "description": (
        "description descrip abstract scopeandcontent scopecontent beschreibung kurzbeschreibung"
        " bildinhalt presentationducontenu descrizione descripcion descricao descripcio"
        " beschrijving omschrijving beskrivning beskrivelse kuvaus opis popis leiras descriere"
        " kirjeldus opisanie perigrafi",
        "text summary content desc inhalt resume resumen resumo contenu inhoud",
    ),
    "date": (
        "date unitdate eventdate datetimeoriginal createdate created dated navdate datum datierung"
        " entstehungszeit aufnahmezeit datation datazione fecha datacion datering dato ajoitus"
        " paivamaara kuvausaika datowanie datace imerominia",
        "year period temporal issued dateissued publicationdate dateofpublication data jahr zeit"
        " zeitraum laufzeit annee periode epoque anno ano periodo jaar ar artal vuosi aika rok god",
    ),
    "creator": (
        "creator photographer artist author maker byline eventactor origination linkedagent"
        " fotograf fotografin urheber kunstler autor hersteller photographe auteur"
        " createur fotografo autore creador criador fotograaf vervaardiger upphovsman kuvaaja"
        " valokuvaaja tekija tworca fenykepesz avtor phgrapher photoby takenby",
        "contributor studio atelier beteiligte producteur",
    ),
    "place": (
        "place spatial geographic geogname city town country county region province stateprovince"
        " provincestate sublocation street locality ort stadt gemeinde strasse geogrbezug"
        " geografischerbezug geographischerbezug ortsbezug lieu ville commune pays luogo localita"
        " citta comune lugar ciudad localidad municipio pais cidade plaats straat plats sted"
        " kommun kommune paikka kuvauspaikka miejsce miejscowosc misto helyszin mesto eventplace",
        "location coverage address land adresse localisation locatie ubicacion local",
    ),
    "subject": (
        "subject keyword tag topic subjectheading searchterm sterm people personinimage"
        " nameaccesspoint schlagwort schlagworte schlagworter stichwort stichworte stichworter"
        " thema themen personen sujet motcle motscle descripteur soggetto soggetti parolechiave"
        " materia tema palabrasclave assunto palavraschave trefwoord trefwoorden onderwerp"
        " onderwerpen amnesord nyckelord emneord asiasana asiasanat aihe temat slowakluczowe"
        " klicovaslova targyszo",
        "category categories theme kategorie categorie categoria motiv",
    ),
    "link": (
        "permalink handle ark purl doi isshownat referenceurl identifieruri persistenturl"
        " recordurl itemurl catalogueurl catalogurl landingpage permalien",
        "url uri link lien enlace collegamento lank linkki",
    ),
    "parent": (
        "parent parentid parentidentifier parentref parentreference parentkey parentobjectid"
        " parentitemid parentrecordid idparent ubergeordnet ubergeordnete elternid idpadre",
        "ispartof partof memberof ismemberof qubitparentslug parentslug series? seriesid"
        " seriestitle teilvon faitpartiede onderdeelvan partede partedi",
    ),
    # The other kinds are no roles. They help to find keys, lists, coordinates and the like.
    "identifier": (
        "id identifier legacyid nodeid nid uuid slug unitid reference referencecode refno key invnr"
        " inventorynumber accessionnumber cataloguenumber catalognumber callnumber shelfmark"
        " inventarnummer inventarisnummer signatur cote identifiant numerodinventaire segnatura"
        " inventario signatura identificador sygnatura tunnus",
        "no nr number nummer numero ref code",
    ),
    "list": ("material genre technique technik", ""),
    "level": (
        "level levelofdescription descriptionlevel verzeichnungsstufe niveau nivel livello",
        "",
    ),
    "latitude": ("lat latitude latitud latitudine breitengrad gpslatitude decimallatitude", ""),
    "longitude": (
        "lon lng long longitude longitud longitudine langengrad gpslongitude decimallongitude",
        "",
    ),
    "coordinates": (
        "coordinates coords latlon latlong latlng koordinaten coordonnees coordinate coordenadas",
        "",
    ),
    "people": ("people person persons personinimage nameaccesspoint personen personnes sitter", ""),
    "extent": ("extent extentandmedium umfang", ""),
}
# These words may stand before or after a name, also in a compound, and leave its meaning alone.
_QUALIFIERS = (
    "object item image photo photograph picture digital original main display full short brief of"
    " the created creation taken shown depicted edtf accesspoints? name terms? text value lcsh"
    " objekt bild foto aufnahme entstehung de du la di del da prisedevue creacion creazione opname"
    " local naam navn namn nom nome nombre"
)
_LANGUAGES = (
    "en de fr it es pt nl sv da fi pl cs cy ca eng ger deu fre fra english german french italian"
    " spanish dutch welsh deutsch englisch francais anglais"
)
# A name with one of these words is about a field, or about something other than the picture.
_OTHER_THINGS = re.compile(
    r"writers?|authors?|editor|by|creator|cataloguer|sources?|language|lang|type|status|date|id"
    r"|level|collection|series|subseries|fonds|parent|album|box|folder|set|site|job|publication"
    r"|physical|technical|rights|condition|format|file|alternat\w+|other|former|notes?|history"
    r"|histories|script|identifier|provenance|sponsorship|staff|intern\w*|privat\w*|donor|owner"
    r"|confidential|admin\w*|rad|size|count|originals|copies|storage|shelf|current|home|birth|born"
    r"|death|died|digiti[sz]\w+|scan\w*|modifi\w+|updated?|added|enter\w+|entry|record\w*|import\w*"
    r"|export\w*|upload\w*|acqui\w+|accession\w*|available|submitted|catalog\w*|embargo\w*|open"
    r"|closed|release\w*|review\w*|copyright\w*|received|width|height|erfass\w+|erwerb\w*|zugang\w*"
    r"|anderung|saisie|numerisation|modifica\w+|ingreso|registro|thumb\w*|licen[cs]e"
    r"|standort|erworben|gescannt|digitalis\w+|inventor\w+|inventar\w*|conserv\w+|loan|payment"
)
_STARTS = "start begin from earliest early first von ab anfang beginn debut inizio inicio desde van"
_ENDS = "end to until latest late last bis ende fin fine hasta tot eind"
_ACCESS = re.compile(
    r"acc[eè]s(?!ion|s?ion|s?[ _]?point)|right|restrict|status|visib|permi|licen[cs]|lizenz|embargo"
    r"|public(?!ation)|publish(?!er)|confiden|priva|secur|sensitiv|clearance|classified|release"
    r"|audience|closed|\bopen\b|\bacl\b|role|zugang(?!snummer)|zugriff|recht|sperr|freigabe|sichtbar"
    r"|nutzung|schutz|droit|diffusion|toegang|openbaar|statut|communicab|acesso|suppress"
    r"|online|\bweb\b"
)
_SCHEMA = re.compile(
    r"https?://\S*[/#](?=\w)|(dublin ?core|dcterms|dc|dct|iptc|xmp(-\w+)?|exif|schema|mods|field"
    r"|photoshop|item type metadata)\s*[:._ -]\s*(?=\w)",
    re.IGNORECASE,
)
_LANGUAGE_TAG = re.compile(r"\s*(\[[\w*-]{0,5}\]|@[\w-]{2,5}|\([a-z]{2}\)|\(s\))$", re.IGNORECASE)
_ANY_DATE = re.compile(r"date|dati|datum|year|jahr|annee|fecha|period")


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


def _pattern(names: str) -> re.Pattern[str]:
    qualifier = _any_of(_QUALIFIERS)
    return re.compile(f"(?:{qualifier}s?){{0,3}}{_any_of(names)}s?{qualifier}{{0,3}}")


_PATTERNS = {kind: [_pattern(n) for n in groups if n] for kind, groups in _NAMES.items()}
_WORDS = {kind: set(groups[USUAL].split()) for kind, groups in _NAMES.items()}
_WORDS["date"] |= {"year", "jahr", "annee"}
_WORDS["file"] |= {"scan", "media"}
_WORDS["link"] |= {"url", "uri", "link"}
_WORDS["identifier"] |= set(_NAMES["identifier"][POSSIBLE].split())


@lru_cache(1 << 14)
def fit(name: str, kind: str) -> int | None:
    """Tell how well a column's name fits a role or another kind in the table, if it does at all.

    Returns:
        `USUAL`, `POSSIBLE`, `LOOSE` or None.

    Example:
        >>> fit("dc.title[en]", "title") == fit("Bildtitel", "title") == USUAL
        True
        >>> fit("Collection title", "title") is None
        True
    """
    words = _words(name)
    key = "".join(words)
    if kind in ("date", "creator") and "digit" in key:  # "Date Digital" is that of the scan.
        return None
    for rank, pattern in enumerate(_PATTERNS[kind]):
        # "Place name" is a place, so a doubtful name counts only if it is no other's usual one.
        if pattern.fullmatch(key) and not (rank and _is_usual_for_a_role(key)):
            return rank
    own = {word for word in words if not _WORDS[kind].isdisjoint((word, word.removesuffix("s")))}
    if kind in ("file", "identifier", "list", "parent"):
        return LOOSE if own else None
    is_other = any(map(_OTHER_THINGS.fullmatch, set(words) - own))
    return LOOSE if own and not is_other and len(words) <= 4 else None


def is_about_something_else(name: str) -> bool:
    """Tell whether a name, such as "Scanned" or "Donor", rules out a guess from the values."""
    is_known = any(fit(name, kind) is not None for kind in _NAMES)
    is_known = is_known or is_named_like_access(name) or is_named_for_dates(name)
    return is_known or any(map(_OTHER_THINGS.fullmatch, _words(name)))


def is_named_for_dates(name: str) -> bool:
    """Tell whether a name suggests dates of any kind, also those of scanning or of an embargo."""
    return bool(_ANY_DATE.search("".join(_words(name)))) or fit(name, "date") == USUAL


def is_named_like_a_list(name: str) -> bool:
    """Tell whether a name, such as "subjects" or "placeAccessPoints", suggests lists of terms."""
    is_of_names = USUAL in (fit(name, "creator"), fit(name, "place"))
    return is_of_names or fit(name, "subject") is not None or fit(name, "list") is not None


@lru_cache(1 << 12)
def is_named_like_access(name: str) -> bool:
    """Tell whether a column of this name may say who can see a record."""
    return bool(_ACCESS.search(folded(name)))


def has_twin_for_changes(name: str, names: Iterable[str]) -> bool:
    """Tell whether a name such as "Date created" has one such as "Date modified" beside it."""
    before, created, after = "".join(_words(name)).partition("created")
    twins = {f"{before}{word}{after}" for word in ("modified", "changed", "updated")}
    return bool(created) and any("".join(_words(other)) in twins for other in names)


def date_spans(names: Iterable[str]) -> list[tuple[str, str]]:
    """Pair the columns that hold the start and the end of a date, such as Jahr_von and Jahr_bis."""
    names = list(names)
    starts, ends = _dates_marked(names, _STARTS), _dates_marked(names, _ENDS)
    return [(starts[rest], ends[rest]) for rest in starts if rest in ends]


def _dates_marked(names: Iterable[str], marks: str) -> dict[str, str]:
    """Return the names that are a date's but for one of these words, by what remains of them."""
    found = {}
    for name in names:
        key = "".join(_words(name))
        for rest in (key.replace(mark, "", 1) for mark in marks.split() if mark in key):
            if any(pattern.fullmatch(rest) for pattern in _PATTERNS["date"]):
                found[rest] = name
    return found


def _is_usual_for_a_role(key: str) -> bool:
    return any(patterns[USUAL].fullmatch(key) for patterns in _PATTERNS.values())


@lru_cache(1 << 12)
def _words(name: str) -> tuple[str, ...]:
    """Split a name into lower-case ASCII words, without its schema, language and number."""
    plain = _LANGUAGE_TAG.sub("", name[:100].strip())
    plain = plain[found.end() :] if (found := _SCHEMA.match(plain)) else plain
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", anyascii(plain))
    words = re.findall("[a-z]+", spaced.lower())
    return tuple(words[:-1] if words[1:] and words[-1] in _LANGUAGES.split() else words)
