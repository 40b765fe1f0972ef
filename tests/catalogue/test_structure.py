"""Rows that belong to other rows, and catalogues of several tables."""

import itertools
import json

import openpyxl
import pytest

import tgir


def said(collection):
    return {r.id[0]: (r.caption, r.metadata) for r in collection if r.caption is not None}


def test_an_item_inherits_what_it_does_not_say_in_any_order(catalogued):
    rows = (
        "1,,,Fonds,,1900-1950,Lee,Fonds",
        "2,1,,Ferries,,,,Series",
        "3,2,a.jpg,,,,,",
        "4,2,b.jpg,Front,1938,,Kim,Item",
    )
    for order in (rows, rows[::-1]):
        table = "\n".join(["id,parent_id,file,title,date,date created,creator,level", *order])
        found = catalogued({"c.csv": table}, skip_columns=["id", "parent_id"])
        assert said(found) == {
            "a": ("Ferries", {"date created": "1900-1950", "creator": "Lee", "part of": "Fonds"}),
            "b": (
                "Front",
                {
                    "date": "1938",
                    "creator": "Kim",
                    "level": "Item",
                    "part of": ["Ferries", "Fonds"],
                },
            ),
        }
        assert not found.rows_without_file


def test_files_that_each_number_their_rows_keep_their_own_parents(catalogued):
    table = "legacyId,parentId,identifier,title,file\n1,,2,{},\n2,1,1,,{}.jpg"
    found = catalogued({"x.csv": table.format("Quay", "a"), "y.csv": table.format("Mill", "b")})
    assert [record.caption for record in found] == ["Quay", "Mill", None]


def test_a_parent_may_be_in_another_file(catalogued):
    tables = {"items.csv": "id,parent,file\n1,7,a.jpg\n2,1,b.jpg", "s.csv": "ref,title\n7,Quay"}
    assert [record.caption for record in catalogued(tables)] == ["Quay", "Quay", None]


def test_a_collections_number_is_not_taken_for_a_rows(catalogued):
    table = "id,field_member_of,file,title,year\n1,2,a.jpg,Quay,\n2,2,b.jpg,Mill,1938"
    assert "year" not in catalogued({"c.csv": table})[0].metadata


def test_missing_parents_are_reported_and_cycles_refused(catalogued):
    found = catalogued(
        {"c.csv": "id,parent,file,title\n1,1,a.jpg,Quay\n2,9,b.jpg,Mill\n3,0,c,Yard"}
    )
    assert "parent is not in the catalogue (1), such as line 3" in found.notes[-1]
    with pytest.raises(tgir.InputError, match=r"Line \d .* its own ancestor.*'parent'"):
        catalogued({"c.csv": "id,parent,file,title\n1,2,a.jpg,Quay\n2,1,,Series"})


@pytest.mark.parametrize(
    ("objects", "media"),
    [
        ("InvNr,title\nX1,Quay\nX2,Mill", "invnr,file\nX1,a.jpg\nx1,b.jpg\nX2,c.jpg"),
        ("id,title\n1,Mill\n2,Quay", "id,object_id,file\n1,2,a.jpg\n2,2,b.jpg\n3,01,c.jpg"),
        ("id,title\n1,Mill\n2,Quay", "media_id,id,file\n1,2,a.jpg\n2,2,b.jpg\n3,1,c.jpg"),
        ("id,title\n1,Mill\n2,Quay", "id,item,file\n1,2,a.jpg\n2,2,b.jpg\n3,1,c.jpg"),
        ("Signatur,Titel\nX1,Quay\nX2,Mill", "ref,Datei\nX1,a\nX1,b\nX2,c"),
        ("Werk,Titel\nX1,Quay\nX2,Mill", "Werk,Datei,Name\nX1,a,a1\nX1,b,b1\nX2,c,c1"),
        ("file,title\na.jpg,Quay\nb.jpg,Quay\nc.jpg,Mill", "image,access\nA,open\nc.jpg,open"),
        ("id,title\na,Quay\nb,Quay\nc,Mill", "id,access\na,open\nc,open"),
    ],
)
def test_tables_are_joined_by_the_column_that_they_share(catalogued, objects, media):
    for tables in itertools.permutations({"objects.csv": objects, "media.csv": media}.items()):
        found = catalogued(dict(tables))
        assert [record.caption for record in found] == ["Quay", "Quay", "Mill"]
        assert found.rows_without_file == found.disagreements == []
        assert sum("is joined to" in note for note in found.notes) == 1


def test_a_database_of_several_tables(catalogued):
    tables = {
        "people.csv": "maker_id,name,born\n1,Lee,1890\n2,Kim,1900",
        "terms.csv": "object_id,keyword\n1,ships\n1,cranes",
        "objects.csv": "object_id,title,Datierung,maker_id\n1,Quay,1938,2\n2,Mill,1939,2",
        "media.csv": "object_id,file,created\n1,a.jpg,2019\n1,b.jpg,2019",
    }
    found = catalogued(tables, skip_columns=["born", "object_id", "maker_id"])
    fields = {"created": "2019", "Datierung": "1938", "name": "Kim", "keyword": ["ships", "cranes"]}
    assert said(found) == {"a": ("Quay", fields), "b": ("Quay", fields)}
    assert [(row.line, row.caption) for row in found.rows_without_file] == [(3, "Mill")]
    assert [c for t in found.findings.reading.tables for c in t.roles["date"]] == ["Datierung"]


@pytest.mark.parametrize(
    "second",
    [
        "id,file,title\n1,b.jpg,Mill",
        "TITLE;File;Id\nMill;b.jpg;1",
        "id,Datei,Titel,Jahr\n1,b.jpg,Mill,1938",
        "id,file,description\n1,b.jpg,Mill",
        "id,InvNr,title\n1,b,Mill",
    ],
)
def test_more_of_the_same_is_stacked(catalogued, second):
    found = catalogued({"x.csv": "id,file,title\n1,a.jpg,Quay", "y.csv": second})
    assert [record.caption for record in found] == ["Quay", "Mill", None]
    assert found[0].metadata == {"id": "1"}


def test_a_key_may_be_named(catalogued):
    tables = {"x.csv": "Werk,title\n1,Quay", "y.csv": "zu,file\n1,a.jpg"}
    with pytest.raises(tgir.InputError, match="Choose a column"):
        catalogued(tables)
    assert catalogued(tables, columns={"key": ["Werk", "zu"]})[0].caption == "Quay"


def test_a_folder_of_catalogues_and_the_sheets_of_a_workbook(catalogued, tmp_path):
    (folder := tmp_path / "exports").mkdir()
    with pytest.raises(tgir.InputError, match="holds no file that ends in"):
        tgir.read_collection(tmp_path / "scans", folder)
    book = openpyxl.Workbook()
    book.active.append(["Read me", "Exported in May"])
    sheets = {"Objects": "id,title 7,Quay", "Media": "object_id,file 7,a.jpg"}
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows.split():
            sheet.append(row.split(","))
    book.save(folder / "all.xlsx")
    (folder / "~$all.xlsx").touch()
    (folder / "more.CSV").write_text("file,title\nb.jpg,Mill")
    (folder / "README.txt").write_text("These were exported in May.")
    (folder / "export.txt").write_text("file\ttitle\nc.jpg\tYard")
    found = tgir.read_collection(tmp_path / "scans", folder)
    assert [record.caption for record in found] == ["Quay", "Mill", "Yard"]
    assert "The sheet 'Sheet' was skipped" in found.notes[0]


def test_atoms_examples(shared, tmp_path):
    for name in ("newman.monitor.jpg", "IT-1.jpg"):
        (tmp_path / name).touch()
    table = shared / "exports/atom/example_information_objects_isad.csv"
    item, fonds = tgir.read_collection(tmp_path, table)
    assert (fonds.caption, item.caption) == ("Example fonds", "Example Item")
    assert item.metadata["part of"] == "Example fonds"
    assert item.metadata["eventDates"] == "January 2015 - December 2016"
    assert item.metadata["eventActors"] == fonds.metadata["eventActors"]
    assert "digitalObjectURI" not in item.metadata


def test_reference_codes_are_a_hierarchy_where_rows_have_levels(catalogued):
    rows = "L,Fonds,Lee,closed,\nL/1,Series,Ferries,,\nL/1/2,Item,,,a.jpg\nL/10/1,Item,Mill,,b.jpg"
    found = catalogued({"c.csv": f"RefNo,Level,Title,Access,File\n{rows}"})
    assert [(r.caption, r.metadata["Access"]) for r in found[:2]] == [
        ("Ferries", "closed"),
        ("Mill", "closed"),
    ]
    assert "not in the catalogue (1), such as line 5" in found.notes[-1]
    assert catalogued({"c.csv": f"RefNo,Kind,Title,Access,File\n{rows}"})[0].caption == ""


@pytest.mark.parametrize(
    ("column", "value"),
    [("series", "S1"), ("Series title", "Ferries"), ("Parent record", "S1"), ("Teil von", "S1")],
)
def test_a_series_may_be_named_by_its_identifier_or_title(catalogued, column, value):
    rows = f"S1,,,Ferries,closed\nI1,{value},a.jpg,,\nI2,{value},b.jpg,Ferries,"
    found = catalogued({"c.csv": f"id,{column},file,title,access\n{rows}"})
    assert [(r.caption, r.metadata["access"]) for r in found[:2]] == [("Ferries", "closed")] * 2


def test_row_numbers_are_not_joined_if_another_column_fits_too(catalogued):
    tables = {"o.csv": "id,title\n1,Quay\n2,Mill", "m.csv": "id,werk_nr,file\n1,2,a.jpg\n2,1,b.jpg"}
    with pytest.raises(tgir.InputError, match=r"--column key=NAME.*'id' or 'werk_nr'"):
        catalogued(tables)
    for key, caption in (("werk_nr", "Mill"), (["werk_nr", "id"], "Mill"), ("id", "Quay")):
        assert catalogued(tables, columns={"key": key})[0].caption == caption


def test_a_json_file_may_hold_several_tables(catalogued):
    content = {"objects": [{"id": 1, "title": "Quay"}], "media": [{"object_id": 1, "file": "a"}]}
    assert catalogued({"c.json": json.dumps(content)})[0].caption == "Quay"


def test_a_scans_date_yields_to_its_objects(catalogued):
    media = "item,file,caption,date\n1,a.jpg,Verso,2019-01-02"
    (record, *_) = catalogued({"o.csv": "id,title,date\n1,Quay,1938", "m.csv": media})
    assert record.caption == "Verso\nQuay"
    assert record.metadata == {"item": "1", "date": "1938", "date of scan": "2019-01-02"}
