# ruff: noqa: RUF001 (The Russian words are meant to be Cyrillic.)
"""The usual short forms of the words in addresses and place names.

Most have several meanings: St. is a saint or a street, and Dr. a doctor or a drive. So each is
listed with the side of a name on which it has that meaning. A short form stands for the long words
of its entry, but long words never stand for each other: a Straße is no straat.
"""

from collections import defaultdict
from collections.abc import Iterator
from enum import Enum
from functools import cache

from tgir.text.words import main_spelling

DOTTED = frozenset({"rr", "ne", "nw", "se", "sw"})
"""The short forms that are also written as initials, such as R.R. and N.W."""


class Side(Enum):
    """Where a short form has a meaning. Each value lists entries, as "long words: short forms"."""

    ANYWHERE = """
        avenue avenues: ave aves; boulevard: blvd boul; road: rd; highway: hwy; parkway: pkwy;
        turnpike: tpke; building: bldg; heights: hts; junction: jct; township: twp; mountain: mtn;
        mountains: mts; railway: rwy; brothers: bros; department: dept; university: univ;
        bahnhof: bhf; hauptbahnhof: hbf; avenida: avda; faubourg: fbg; проспект: просп;
        first: 1st; second: 2nd; third: 3rd; fourth: 4th; fifth: 5th; sixth: 6th; seventh: 7th;
        eighth: 8th; ninth: 9th; tenth: 10th; eleventh: 11th; twelfth: 12th; thirteenth: 13th;
        fourteenth: 14th; fifteenth: 15th; sixteenth: 16th; seventeenth: 17th; eighteenth: 18th;
        nineteenth: 19th; twentieth: 20th
    """
    BEFORE_A_NAME = """
        saint sint: st; sankt: st skt; sainte: ste; saints: sts ss; san são: s; santo: s sto;
        santa: s sta; święty świętego świętej: św; svatý svatého svaté: sv; szent: szt;
        mount mont: mt; monte: mte; fort: ft; port point: pt; lake: lk; doctor doktor docteur: dr;
        north: n; south: s; east: e; west: w; northeast: ne; northwest: nw; southeast: se;
        southwest: sw; route: rte rt; straße strada: str; platz place plac: pl; rue rua: r;
        avenue avenida: av ave; boulevard: bd bld blvd; chemin: ch; impasse: imp; square: sq;
        faubourg: fg fbg; calle: c cl; plaza: pl pza plza; paseo: pso; carretera: ctra; via: v;
        viale: vle; piazza: pza pzza; praça: pç pça; travessa: tv trav; ulica ulice: ul;
        aleja aleje: al; náměstí: nám; třída: tř; улица улице улицы: ул; проспект: пр просп;
        площадь площади: пл; переулок: пер; набережная: наб; бульвар: бул; вулиця: вул
    """
    AFTER_A_NAME = """
        street: st str; streets: sts; avenue: av ave; drive: dr; lane: ln; place: pl; square: sq;
        court: ct; terrace: ter terr; circle: cir; crescent: cres; alley: aly; park: pk;
        station: sta stn; county company: co; island: isl; river: riv; creek: cr crk; point: pt;
        mountain: mt mtn; railroad: rr; railway: ry rwy; cemetery: cem; northeast: ne;
        northwest: nw; southeast: se; southwest: sw; straße straat: str; platz plein plads: pl;
        gasse gatan gata gade: g; gate: gt; vägen vej veien: v; katu: k; utca: u; körút: krt;
        caddesi: cad cd; sokak sokağı: sok sk; tänav: tn; улица улице улицы: ул;
        проспект: пр просп; площадь площади: пл; переулок: пер; набережная: наб; бульвар: бул
    """
    ENDING_A_COMPOUND = """
        straße straat stræde: str; platz plein plads: pl; gasse gatan gata gade: g;
        vägen vej veien: v; katu: k; gracht: gr; laan: ln; bahnhof: bhf
    """


def other_forms(spelling: str, side: Side) -> tuple[str, ...]:
    """Return the spellings that mean the same as a word on this side of a name, if any do."""
    return _forms(side).get(spelling, ())


def street_compounds(spelling: str) -> Iterator[tuple[str, str]]:
    """Yield each way to split a word into a name and a street word, as in "haupt" and "str"."""
    for ending in _forms(Side.ENDING_A_COMPOUND):
        if spelling.endswith(ending) and spelling != ending:
            yield spelling.removesuffix(ending), ending


def leads_a_name(chunk: str) -> bool:
    """Tell whether a chunk is a short form whose full stop may be inside a name: St. or Ft."""
    word = chunk.removesuffix(".")
    return word != chunk and bool(other_forms(word.lower(), Side.BEFORE_A_NAME))


@cache
def _forms(side: Side) -> dict[str, tuple[str, ...]]:
    forms: dict[str, list[str]] = defaultdict(list)
    for entry in side.value.split(";"):
        longs, shorts = (list(map(main_spelling, half.split())) for half in entry.split(":"))
        for word in longs:
            forms[word] += shorts
        for word in shorts:
            forms[word] += [other for other in longs + shorts if other != word]
    return {word: tuple(dict.fromkeys(others)) for word, others in forms.items()}
