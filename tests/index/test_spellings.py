# ruff: noqa: RUF001
"""The same words written in two ways find each other, and other words do not."""

import dataclasses
import itertools
import random

import numpy as np
import pytest

import tgir
from tgir.search.text import Keywords
from tgir.sources.source import InMemory
from tgir.store import Store, StoredRecord
from tgir.store.rows import Word


@pytest.fixture
def holding(presets, tmp_path):
    """Make an index of records, each given as a caption, or as a caption and its fields."""
    numbers = itertools.count()

    def holding(records):
        index = tgir.Index.create(tmp_path / str(next(numbers)), presets.fast)
        given = {k: v if isinstance(v, tuple) else (v, {}) for k, v in records.items()}
        stored = [StoredRecord(k, *wording, InMemory(), (1, 1)) for k, wording in given.items()]
        with Store.open(index.path).writing() as writer:
            writer.put(stored, {"dinov2_class": np.ones((len(stored), 4), np.float16)})
        return index

    return holding


def named(index, text):
    return [hit.id for hit in index.search(text=text, k=99, at_least="named", correct=False)]


def in_a_row(index, text):
    with Store.open(index.path).searching() as reader:
        holds = Keywords(reader.inverted, text, correct=False).phrase_holders()
        return {record.id for record in reader.records(np.flatnonzero(holds).tolist()).values()}


ALIKE = {
    "initials": [
        ("YMCA", "Y.M.C.A.", "Y. M. C. A.", "ymca"),
        ("U.S. Army", "US Army", "U. S. Army"),
        ("СССР", "С.С.С.Р."),
    ],
    "inner punctuation": [
        ("streetcar strike", "Street-car strike", "street\u2010cars strike"),
        ("O'Brien", "Obrien", "O’Brien", "O´Brien"),
        ("Hawaiʻi", "Hawai'i", "Hawaii"),
        ("Renberg's", "Renbergs"),
        ("Müller-Haus", "Muellerhaus"),
        ('צה"ל', "צהל"),
    ],
    "references": [
        ("B-17 bomber", "B17 bomber", "B 17 bomber", "b.17 bomber"),
        ("A1200/5/2", "A 1200/5/2", "A-1200-5-2"),
        ("LC-USF33-016137", "LC USF33 016137", "LC USF 33-016137"),
        ("1985.123.4", "19851234"),
        ("1950s", "1950's"),
    ],
    "invisible characters": [
        (
            "Gerberviertel",
            "Gerber\u00adviertel",
            "Ger\u200bber\u2060viertel",
            "Gerber\u00ad\nviertel",
        ),
        ("Zeil 12", "\u200eZeil\ufeff 12\u200f"),
        ("کتابخانه", "کتاب\u200cخانه", "كتابخانه"),
    ],
    "abbreviations": [
        ("Saint Brendan", "St. Brendan", "St Brendan", "St.Brendan"),
        ("Mount Hope", "Mt. Hope"),
        ("Fort Worth", "Ft. Worth"),
        ("South Main Street", "S. Main St.", "south main st"),
        ("Fifth Avenue", "5th Ave.", "Fifth Av."),
        ("Wabash Railroad", "Wabash R.R.", "Wabash RR"),
        ("northwest corner", "N. W. corner", "NW corner"),
        ("Riverside Drive", "Riverside Dr."),
        ("Mühlenstraße 14", "Mühlenstr. 14", "Muehlenstrasse 14", "Mühlen-Str. 14"),
        ("Mainzer Straße", "Mainzer Str.", "Mainzerstr.", "Mainzerstraße"),
        ("Goetheplatz", "Goethepl."),
        ("Herrengasse", "Herreng."),
        ("Sankt Goar", "St. Goar"),
        ("Boulevard Saint-Michel", "Bd St-Michel"),
        ("Place de la Concorde", "Pl. de la Concorde"),
        ("Kalverstraat", "Kalverstr."),
        ("улица Горького", "ул. Горького"),
    ],
    "endings": [
        ("Москва", "Москвы", "Москве"),
        ("река", "реке"),
        ("вокзал", "вокзале"),
        ("Красная площадь", "Красной площади"),
        ("kirkko", "kirkossa", "kirkon"),
        ("järvi", "järvellä"),
        ("Oulu", "Oulussa"),
        ("Warszawa", "Warszawie"),
        ("Kraków", "Krakowie"),
        ("templom", "templomban"),
        ("Praha", "Prahy"),
        ("λιμάνι", "λιμανιού"),
    ],
    "prefixes": [
        ("مسجد", "المسجد", "بالمسجد", "والمسجد", "للمسجد"),
        ("سوق", "السوق"),
        ("مدرسة", "المدرسة", "المدرسه"),
        ("חיפה", "בחיפה", "לחיפה"),
        ("נמל", "הנמל", "בנמל"),
        ("ים", "הים"),
    ],
}


@pytest.mark.parametrize("kind", ALIKE)
def test_each_way_to_write_some_words_finds_the_others_and_nothing_else(holding, kind):
    captions = [caption for group in ALIKE[kind] for caption in group]
    ids = {caption: "record " + "x" * at for at, caption in enumerate(captions)}
    index = holding({name: caption for caption, name in ids.items()})
    missed = []
    for group in ALIKE[kind]:
        for text in group:
            literal = text.startswith("1950")  # A decade would be read as a period.
            hits = index.search(text=text, literal=literal, k=99, at_least="named", correct=False)
            assert {hit.why for hit in hits} == {"Its caption holds the words."}, text
            wanted = {ids[caption] for caption in group}
            for found in ({hit.id for hit in hits}, in_a_row(index, text)):
                missed += [(text, c) for c in captions if ids[c] in wanted ^ found]
    assert not missed, str(missed)


UNLIKE = [
    ("Y.M.C.A.", "Y.W.C.A. camp"),
    ("USS", "U.S.S.R. pavilion"),
    ("car", "C.A.R. meeting"),
    ("C.A.R.", "A car"),
    ("Ed", "E. D. Smith"),
    ("greenhouse", "A green house"),
    ("well", "We'll go"),
    ("Lange", "Statue de l'ange"),
    ("across", "A cross"),
    ("A7", "With a 7 year old"),
    ("A1920", "A 1920 view"),
    ("B17", "Plan B, 17 houses"),
    ("B-17", "B-170"),
    ("123", "1/23"),
    ("A1200/52", "A1200/5/2"),
    ("street", "St. Brendan school"),
    ("saint", "Main St."),
    ("Market Street", "Market, St. Louis"),
    ("Bridge Street", "Bridge (St. Paul)"),
    ("Farm Street", "Farm. St. Charles County"),
    ("fort", "A wall, 20 ft. high"),
    ("drive", "Dr. Smith"),
    ("south side", "The ship's side"),
    ("Bergasse", "Ein Berg"),
    ("Kassel", "An der Kasse"),
    ("Steinle", "Ein Stein"),
    ("Morris", "Morrell"),
    ("Pitt", "Pitkin Avenue"),
    ("Winkler", "A wink"),
    ("מלון", "בלון"),
]


def test_other_words_are_not_taken_for_another_spelling(holding):
    claimed = [pair for pair in UNLIKE if named(holding({"x": pair[1]}), pair[0])]
    assert claimed == []


def test_the_typed_spelling_comes_first(holding):
    index = holding({"short": "View of Ft. Worth", "long": "View of Fort Worth", "x": "A fort"})
    assert named(index, "Fort Worth") == ["long", "short"]
    assert named(index, "Ft. Worth") == ["short", "long"]


@pytest.mark.parametrize("written", ["C29105", "C 29105", "C-29105", "c.29105"])
def test_a_reference_finds_its_record_first_however_it_is_spaced(holding, written):
    others = {"29105.jpg": "", "C29106.jpg": "Block C", "C291050.jpg": "", "y": "No. 29105, Row C"}
    for name, wording, holder in (
        (written, "", "id"),
        (f"scans/{written}.jpg", "", "id"),
        (f"{written}_001.jpg", "", "id"),
        ("x", ("", {"number": written}), "field “number”"),
    ):
        index = holding(others | {name: wording})
        for text in ("C29105", "C 29105", "c-29105", "C. 29105"):
            first = index.search(text=text)[0]
            assert (first.id, first.match) == (name, "named"), text
            assert first.why == f"Its {holder} holds the words."


def test_a_file_name_or_a_long_reference_may_lose_its_breaks(holding):
    records = {"a/C29105.jpg": "", "D 41.jpg": "", "LC-USF33-016137.jpg": ""}
    index = holding(records | {"x": ("", {"number": "HMF 1985 12 4"})})
    assert named(index, "C 29105.jpg") == named(index, "C-29105.jpg") == ["a/C29105.jpg"]
    assert named(index, "D41.jpg") == ["D 41.jpg"]
    for text in ("LCUSF33016137", "LCUSF33-016137", "lc usf 33 016137"):
        assert named(index, text) == ["LC-USF33-016137.jpg"], text
    assert named(index, "HMF1985124") == named(index, "HMF-1985.12.4") == ["x"]


@pytest.mark.parametrize("length", [60, 250, 900])
def test_a_pasted_caption_finds_its_record_first(holding, length):
    rng = random.Random(0)
    words = ["".join(rng.choices("bdklmnaeiou", k=7)) for _ in range(length)]
    words[10:14] = "Mary", "John ", "Williams,", "1921"
    caption = " ".join(words)
    index = holding({"near": caption.replace(words[-5], "the"), "own": caption, "other": "A barn"})
    first = index.search(text=caption)[0]
    assert (first.id, first.match, first.why) == ("own", "named", "Its caption holds the words.")


def test_a_phrase_has_its_words_in_a_row_in_one_field(holding):
    index = holding(
        {
            "row": "On Main St. at noon",
            "apart": "Main entrance from the street",
            "fields": ("The main", {"kind": "street"}),
            "part": "Mainstream streetcar",
        }
    )
    assert in_a_row(index, "main street") == in_a_row(index, "Main Street at noon") == {"row"}
    assert in_a_row(index, "street main") == in_a_row(index, "?") == set()
    assert in_a_row(index, "street") == {"apart", "fields"}


def test_filters_and_views_open_nothing_by_another_spelling(holding):
    index = holding(
        {
            "open": ("Moskvy", {"owner": "YMCA", "street": "Main St."}),
            "closed": ("Москвы", {"owner": "Y.M.C.A."}),
        }
    )
    assert [record.id for record in index.records({"owner": tgir.Contains("YMCA")})] == ["open"]
    assert index.count({"street": tgir.Contains("Main Street")}) == 0
    view = index.restricted({"owner": "YMCA"}, ["owner"])
    assert (named(index, "Main Street"), named(view, "Main Street")) == (["open"], [])
    assert (named(view, "Y.M.C.A."), named(view, "Москва")) == (["open"], [])


def test_lettering_is_boxed_in_any_spelling(holding):
    index = holding({"x": ""})
    texts = "OLD", "B", "17", "Y.M.C.A.", "M", "ARLIN"
    words = tuple(Word(text, (10 * at, 0, 10 * at + 8, 5), 0) for at, text in enumerate(texts))
    with Store.open(index.path).writing() as writer:
        writer.amend([dataclasses.replace(index.get("x"), lettering=words)])
    for text, box in {
        "B17": (10, 0, 28, 5),
        "ymca": (30, 0, 38, 5),
        "Marlin": (40, 0, 58, 5),
    }.items():
        (hit,) = index.search(text=text, correct=False)
        assert (hit.why, hit.box) == ("Its lettering holds the words.", box)


@pytest.mark.parametrize("unit", ["a", "a1", "A. ", "a-", "1 ", "St. ", "\u00ad", "ال", "1/", "東"])
def test_the_longest_text_of_any_kind_is_answered(holding, unit):
    text = "quay " + unit * (9990 // len(unit))
    assert holding({"x": text, "y": "A barn"}).search(text=text)[0].id == "x"
