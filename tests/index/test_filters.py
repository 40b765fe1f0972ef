"""Dates, ranges, lists, parts and negation."""

import datetime
import json

import pytest
from PIL import Image

import tgir
from support.pictures import noise
from tgir import Between, Contains, Not, Record
from tgir.store.filters import parse_where

CATALOGUE = """file,title,date,Maße,Motiv,access,level,number,town
a,Quay,1938,9,ships | cranes,open,open,1938/12,Mainz
b,Yard,5/1/1938,10.5,cranes; timber?,open; staff only,open; staff only,1938/77x,Mainz-Kastel
c,Hoist,ca. 1938,100,cranes,open; green,closed; open,A7,Worms
d,Dock,1935/1940,,Timber (oak; ash); ships,closed,closed,B8,
e,Pier,um 1865,2,timber,open,open,C9,Wait..what
f,Mole,n.d.,n/a,,,,D10,Éze
"""


@pytest.fixture
def catalogued(command, presets, tmp_path):
    (images := tmp_path / "images").mkdir()
    for at, name in enumerate("abcdef"):
        Image.fromarray(noise(at)).save(images / name, "PNG")
        (images / name).rename(images / f"{name}.png")
    (table := tmp_path / "catalogue.csv").write_text(CATALOGUE, "utf-8")
    built = command("index", images, tmp_path / "x", "--captions", table, "--preset", presets.fast)
    assert "where a filter matches each term: 'Motiv'." in built.err
    return tgir.Index.open(tmp_path / "x")


def passing(index, where=None):
    return "".join(record.id[0] for record in index.records(where))


FILTERS = [
    ({"date": 1938}, "date=1938", "abcd"),
    ({"date": "1930s"}, "date=1930s", "abcd"),
    ({"date": "ca. 1938"}, "date=ca. 1938", "c"),
    ({"date": [1865, 1940]}, "date=1865 date=1940", "de"),
    ({"date": Between(1860, 1875)}, "date=1860..1875", "e"),
    ({"date": Between(None, 1936)}, "date=..1936", "de"),
    ({"date": Between("1938-06", datetime.date(1938, 7, 4))}, "date=June 1938..4.7.1938", "acd"),
    ({"date": Not(Between(1900))}, "date!=1900..", "ef"),
    ({"maße": Between(9, 10.5)}, "MASSE=9..10.5", "ab"),
    ({"number": 1938}, "number=1938", ""),
    ({"motiv": "cranes"}, "motiv=Cranes", "abc"),
    ({"motiv": "timber"}, "motiv=timber", "be"),
    ({"motiv": "ships | cranes"}, "motiv=ships | cranes", "a"),
    ({"motiv": ["cranes", Not("ships")]}, "motiv=cranes motiv!=ships", "bc"),
    ({"town": Contains("mainz")}, "town~MAINZ", "ab"),
    ({"town": Not(["Mainz", "Worms"])}, "town!=Mainz town!=Worms", "bdef"),
    ({"town": Not(Contains("Mainz"))}, "town!~Mainz", "cdef"),
    ({"town": "Wait..what"}, "town=Wait..what", "e"),
    ({"access": "open"}, "access=open", "ae"),
    ({"level": "open"}, "level=open", "ae"),
]


def test_filters_in_python_and_as_typed(catalogued):
    for where, typed, expected in FILTERS:
        name = typed.partition("=")[0].rstrip("!")
        texts = typed.replace(f" {name}", f"\n{name}").splitlines()
        assert passing(catalogued, where) == expected, where
        assert passing(catalogued, parse_where(texts)) == expected, typed
        assert [hit.id[0] for hit in catalogued.search(where=where)] == list(expected)


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        ("date=1860..18x5", "cannot be read"),
        ("date=3/4/1953..1960", "cannot be read"),
        ("date=..", "cannot be read"),
        ("date=1875..1860", "ends before it starts"),
        ("town=1..2", "No value of the field 'town' is a number or date"),
        ("town~", "needs some text"),
        ("town", "where takes"),
    ],
)
def test_a_filter_that_cannot_be_read_is_an_error(catalogued, typed, message):
    with pytest.raises(tgir.InputError, match=message):
        catalogued.count(parse_where([typed]))


def test_values_count_terms_within_a_filter_and_the_text_stays(catalogued):
    assert catalogued.values("motiv") == [
        ("cranes", 3),
        ("ships", 2),
        ("timber", 2),
        ("Timber (oak; ash)", 1),
    ]
    assert catalogued.values("motiv", where={"town": Contains("mainz")}, containing="E") == [
        ("cranes", 2),
        ("timber", 1),
    ]
    assert catalogued.get("b.png").metadata["Motiv"] == "cranes; timber?"
    fields = {field.label: field for field in catalogued.field_info()}
    assert [fields[name].kind for name in ("date", "Maße", "Motiv", "access")] == [
        *("date", "number", "list", "text")
    ]
    assert fields["Motiv"].terms("cranes; timber?") == ["cranes", "timber"]
    for where in (None, {"motiv": "cranes"}):
        bins = catalogued.histogram("date", bins=9, where=where)
        assert (bins[0][:2], bins[-1][:2]) == ((1860, 1869), (1940, 1949))
        for first, last, count in bins:
            assert count == catalogued.count({"date": Between(first, last), **(where or {})})


def test_a_column_says_how_its_numbers_are_written(catalogued):
    for name, width, day in zip(
        "abc", ("17,5", "1.200", "1,200"), (14021, 14022, 14023), strict=True
    ):
        catalogued.update(f"{name}.png", metadata={"width": width, "Datum": day})
    assert [passing(catalogued, {"width": Between(*ends)}) for ends in ((1, 18), (1200, 1200))] == [
        "ac",
        "b",
    ]
    assert passing(catalogued, {"datum": Between("1938-05-22", 1940)}) == "bc"
    for name in "abc":
        catalogued.update(f"{name}.png", metadata={"Datum": 987654321})
    with pytest.raises(tgir.InputError, match="is a date, so the range"):
        catalogued.count({"datum": Between(1938, 1940)})


def test_a_programs_own_values_are_never_taken_apart(catalogued):
    catalogued.update("c.png", metadata={"Motiv": "ships; hoists"})
    assert passing(catalogued, {"motiv": "ships"}) == "ad"


def test_an_access_rule_passes_only_what_it_surely_allows(catalogued):
    for rule, expected in (
        ({"motiv": "cranes"}, "c"),
        ({"date": 1938}, "a"),
        ({"date": Between(None, 1938)}, "abce"),
        ({"date": Not(Between(1939))}, "abce"),
        ({"level": Not("closed")}, "abe"),
    ):
        assert passing(catalogued.restricted(rule)) == expected, rule
    view = catalogued.restricted({"access": "open"}, ["date", "motiv"])
    assert (passing(view, {"date": Not(1865)}), view.values("motiv")[0]) == ("a", ("cranes", 1))
    for hidden in ({"where": {"town": Not("x")}}, {"sort": "town"}):
        with pytest.raises(tgir.InputError, match="No record has a field of that name"):
            view.search(text="quay", **hidden)


def test_sorting(catalogued, command):
    def order(sort, **options):
        hits = catalogued.search(where={"number": Not("")}, sort=sort, **options)
        return "".join(hit.id[0] for hit in hits)

    assert (order("date"), order("-date"), order("maße")) == ("edacbf", "bacdef", "eabcdf")
    assert (order("town")[:2], order("date", start=1, k=2)) == ("fa", "da")
    options = "--where", "date=1900..", "--sort", "-date", "--start", 1, "--json"
    assert [h["id"][0] for h in json.loads(command("search", catalogued.path, *options).out)] == [
        *"acd"
    ]


def test_weak_hits_follow_the_sorted_ones(index):
    index.add([Record("old", noise(0), "A cat", {"year": 1900})])
    plain, hits = index.search(text="cat"), index.search(text="cat", sort="year")
    sure = [hit for hit in plain if hit.match != "weak"]
    assert 2 <= len(sure) < len(plain)
    assert hits == sorted(sure, key=lambda h: int(h.metadata["year"])) + [
        h for h in plain if h not in sure
    ]
