"""Queries that go by the roles of columns, across catalogues that name them differently."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest

import tgir
from support.desk import Desk
from support.pictures import noise
from tgir import Between, Contains, Missing, Not, Record
from tgir.sources.kinds import stored_source
from tgir.store import Filter, Store, StoredRecord
from tgir.store.filters import parse_where

ENGLISH = """file,title,date,photographer,subjects,access
a.png,Quay,3/22/1953,Lee,ships; cranes,open
b.png,Yard,3/11/1939,Vachon,cranes,open
c.png,Pier,n.d.,Lee,,open
d.png,Mole,Victorian,,,closed
"""
GERMAN = """Datei,Titel,Datierung,Fotograf,Schlagwort,Scan-Datum,access
e.png,Dom,um 1865,Mylius,ships,1.2.2019,open
f.png,Kai,21/05/1939,Lee,,1.2.2019,open
g.png,Tor,3/11/1939,Mylius,,1.2.2019,closed
h.png,Hof,,,,1.2.2019,open
"""


def add(index, folder, table, **options):
    desk, lines = Desk(index, folder), table.splitlines()
    desk.scan(*(line.partition(",")[0] for line in lines[1:]))
    desk.catalogue.write_text(table, "utf-8")
    index.add(desk.read(prefix=f"{folder.name}/", **options))


@pytest.fixture
def both(presets, tmp_path):
    with tgir.Index.create(tmp_path / "x", presets.fast) as index:
        add(index, tmp_path / "town", ENGLISH)
        add(index, tmp_path / "gift", GERMAN)
        yield index


def passing(index, where):
    return "".join(sorted(record.id[-5] for record in index.records(where)))


def test_filters_sorting_and_facets_go_by_the_role(both, tmp_path):
    for where, typed, expected in [
        ({"date": Between(1860, 1875)}, "date=1860..1875", "e"),
        ({"date": 1939}, "date=1939", "bfg"),
        ({"date": "1939-03-11"}, "date=1939-03-11", "b"),  # Each source has its own order.
        ({"date": "1939-11"}, "date=1939-11", "g"),
        ({"date": 2019}, "date=2019", ""),
        ({"datierung": 1939}, "Datierung=1939", "fg"),
        ({"creator": "lee"}, "creator=lee", "acf"),
        ({"subject": "ships"}, "subject=ships", "ae"),
        ({"date": Missing()}, "date=", "cdh"),
        ({"date": Not(Missing())}, "date!=", "abefg"),
        ({"date": [Missing(), 1865]}, "date= date=1865", "cdeh"),
        ({"fotograf": Missing()}, "fotograf=", "abcdh"),
        ({"place": Missing()}, "place=", "abcdefgh"),
        ({"date": Missing(), "id": Contains("GIFT/")}, "date= id~gift/", "h"),
        ({"id": ["town/a.png", "gift/e.png"]}, "id=town/a.png id=gift/e.png", "ae"),
        ({"id": Not(Contains("gift/"))}, "id!~gift/", "abcd"),
    ]:
        assert passing(both, where) == passing(both, parse_where(typed.split())) == expected, typed
    for sort, expected in (("date", "ebfga"), ("-date", "agfbe"), ("-id", "bagfe")):
        hits = both.search(where={"date": Not(Missing())}, sort=sort)
        assert "".join(hit.id[-5] for hit in hits) == expected
    assert both.values("creator") == [("Lee", 3), ("Mylius", 2), ("Vachon", 1)]
    assert both.histogram("date", bins=2) == [(1800, 1899, 1), (1900, 1999, 4)]
    facets = {field.label for field in both.field_info() if field.is_facet and field.role}
    assert facets == {"Date", "Creator", "Subject"}
    assert both.roles()[tmp_path / "gift"]["date"] == ["Datierung"]


def test_a_view_uses_only_the_columns_that_it_shows(both):
    view = both.restricted({"access": "open"}, ["date", "Fotograf"])
    assert (passing(view, {"date": 1939}), passing(view, {"date": Missing()})) == ("b", "cefh")
    assert view.values("creator") == [("Lee", 1), ("Mylius", 1)]
    assert view.histogram("date", bins=1) == [(1900, 1999, 2)]
    hits = view.search(where={"id": Contains("png")}, sort="date")
    assert [hit.id[-5] for hit in hits[:2]] == ["b", "a"]
    assert list(view.roles().values()) == [{"date": ["date"]}, {"creator": ["Fotograf"]}]
    assert (view.info().unread_dates, both.info().unread_dates) == (0, 1)
    with pytest.raises(tgir.InputError, match="No record has a field of that name"):
        view.count({"subject": "ships"})


def test_an_access_rule_names_an_exact_column(both, command):
    assert both.restricted({"date": Between(None, 1950)}).ids() == ["town/b.png"]
    assert both.restricted({"creator": "Lee"}).ids() == []
    assert "names a column exactly" in command("serve", both.path, "--where", "creator=Lee").err
    assert len(both.restricted({"date": Not(Missing())})) == 2
    with pytest.raises(tgir.InputError, match="cannot ask for a missing value"):
        both.restricted({"access": ["open", Missing()]})


def test_info_lists_the_roles_and_the_dates_not_understood(both, command):
    assert (both.info().unread_dates, both.info().unread_date_examples) == (1, ["Victorian"])
    lines = [" ".join(line.split()) for line in command("info", both.path).out.splitlines()]
    assert {"unread dates 1, such as 'Victorian'", "date from date, Datierung"} <= set(lines)
    roles = json.loads(command("info", both.path, "--json").out)["roles"]
    assert [each["roles"]["creator"] for each in roles] == [["photographer"], ["Fotograf"]]
    folder = both.path.with_name("gift")
    options = "--captions", folder.with_name("catalogue.csv"), "--prefix", "gift/"
    said = command("index", folder, both.path, *options).err
    assert "Dates not understood, which pass no filter by date (1): 'Victorian'" in said


def test_roles_follow_a_folder_that_has_moved_and_an_upgrade(both, presets, tmp_path):
    assert passing(both, {"date": 1865}) == "e"
    shutil.move(tmp_path / "gift", tmp_path / "moved")
    both.repoint(tmp_path / "gift", tmp_path / "moved")
    assert passing(both, {"date": 1865}) == "e"
    both.upgrade(tmp_path / "new", presets.fast)
    with tgir.Index.open(tmp_path / "new") as new:
        assert new.roles() == both.roles()


def test_three_real_catalogues_have_85_pictures_from_1860_to_1875(shared, tmp_path):
    store = Store.create(tmp_path / "x", "{}")
    for name in ("tulsa/catalogue", "mylius/mylius", "fsa_colour/fsac_metadata"):
        table = shared / f"{name}.csv"
        found = tgir.read_collection(table.with_name("images"), table, prefix=name)
        source = stored_source(found.root, b"scan")
        records = [StoredRecord(r.id, "", dict(r.metadata or {}), source, (1, 1)) for r in found]
        with store.writing() as writer:
            writer.remember({}, {found.root: tgir.ChosenColumns(found.findings.reading.tables)})
            writer.put(records, {"vector": np.ones((len(records), 4), np.float16)})
    with store.searching() as reader:
        assert len(reader.keys_where(Filter.of({"date": Between(1860, 1875)}))) == 85


def test_a_programs_fields_get_roles_once(desk):
    index = desk.index
    for name, metadata in {
        "a.png": {"Jahr": "unknown", "city": "Mainz", "county": "Mainz", "id": 7},
        "b.png": {"Jahr": 1938, "city": "Worms", "county": "Mainz", "id": 8},
        "c.png": {"Jahr": 14021, "city": ""},
    }.items():
        index.add([Record(name, noise(ord(name[0])), metadata=metadata)])
    assert index.roles()[None] == {"date": ["Jahr"], "place": ["city", "county"]}
    assert index.values("place")[:2] == [("Mainz", 2), ("", 1)]
    assert (passing(index, {"date": 1938}), passing(index, {"place": Missing()})) == ("b", "c")
    assert passing(index, {"id": [7, "c.png"]}) == "ac"


def test_a_start_and_an_end_column_are_one_span(desk):
    spans = {"a.png": (1850, 1880), "b.png": (1880, 1890), "c.png": (1870, 1870)}
    desk.index.add(
        Record(name, noise(end), metadata={"Jahr_von": start, "Jahr_bis": end})
        for name, (start, end) in spans.items()
    )
    assert passing(desk.index, {"date": Between(1860, 1875)}) == "ac"
    assert [value for value, _ in desk.index.values("date")] == ["1880", "1850", "1870", "1890"]
    assert passing(desk.index.restricted(fields="Jahr_von"), {"date": Between(1860, 1875)}) == "c"


def test_an_index_of_format_3_has_roles_before_and_after_its_migration(both):
    with closing(sqlite3.connect(both.path / "index.sqlite")) as database, database:
        for table in ("matched_rows", "catalogue_columns", "catalogue_cells", "proposed_roles"):
            database.execute(f"DROP TABLE {table}")
        database.executescript(
            "DROP TABLE prints; DROP TRIGGER record_moved; PRAGMA user_version = 3"
        )
    with tgir.Index.open(both.path) as old:
        roles, captions = old.roles(), [record.caption for record in old.records()]
        assert (old.info().format, passing(old, {"date": 1939})) == (3, "bfg")
        assert passing(old.restricted(fields="date"), {"date": 1939}) == "b"
        old.update("town/a.png", caption="Quay")
        old.remove(["town/d.png"])
        assert (old.info().format, old.roles(), passing(old, {"date": 1939})) == (4, roles, "bfg")
        assert [record.caption for record in old.records()] == captions[:-1]
