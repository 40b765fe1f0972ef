"""Roles, parents and joined tables from one run to the next. Nothing that is closed may open."""

import pytest

import tgir

HEADER = "id", "parent_id", "image", "title", "access"


def test_the_command_prints_the_roles_and_keeps_them(desk, command):
    def index(*options):
        done = command(
            "index", desk.folder, desk.index.path, "--captions", desk.catalogue, *options
        )
        return done.status, done.err

    desk.export(("other.png", "", "1938", "Ulm"), header=("file", "Titel", "Datum", "Wo"))
    assert "Roles: date is 'Datum'." in index()[1]
    assert "date is 'Datum'; place is 'Wo'." in index("--column", "place=wo")[1]
    header = "file", "Titel", "Date", "Wo", "Description"
    desk.export(("other.png", "", "1940", "Ulm", "Donor is difficult"), header=header)
    status, said = index()
    assert (status, desk.index.get("other.png").caption) == (0, "")
    assert "Roles: place is 'Wo'." in said
    assert "no longer has 'Datum'" in said
    assert "The new column 'Description' has no role" in said
    assert index("--column", "date")[0] == 2


def test_a_format_3_index_gains_roles_and_keeps_its_captions(desk):
    desk.scan("b.png")
    rows = ("other.png", "Le quai", "1 tirage", "1938"), ("b.png", "Le moulin", "", "1939")
    desk.run(
        *rows, header=("Fichier", "Titre", "Description", "Année"), caption_columns="Description"
    )
    desk.forget_choices()
    assert desk.run().updated == desk.run().updated == 0
    assert [record.caption for record in desk.index.records()] == ["", "1 tirage"]
    (table,) = desk.index.chosen_columns(desk.folder).tables
    assert (table.roles["title"], table.roles["date"]) == (["Description"], ["Année"])


@pytest.mark.parametrize("own", ["", "open"])
@pytest.mark.parametrize("beyond", ["", "99"])
def test_a_closed_series_closes_all_below_it(desk, own, beyond):
    def shown(access):
        fonds = [(1, beyond, "", "Fonds", access)] if access else []
        desk.run((3, 2, "other.png", "", own), (2, 1, "", "Series", own), *fonds, header=HEADER)
        return bool(desk.shown())

    # None leaves the fonds out of the export.
    states = "open", "closed", None, None, "open", None, "closed"
    assert list(map(shown, states)) == [True, False, False, False, True, bool(own), False]
    assert not desk.index.restricted({"access": tgir.Not("closed")}).ids()


def test_rematching_frees_a_record_from_a_parent_that_has_gone(desk):
    child = 2, 1, "other.png", "Quay", "open"
    desk.run(child, (1, "", "", "Series", "closed"), header=HEADER)
    desk.run(child, header=HEADER)
    assert not desk.shown()
    desk.run(adding={"rematch": ["*"]})
    desk.run()
    assert desk.shown() == {"other.png"}


def test_a_parent_column_that_has_gone_stops_the_run(desk):
    desk.run((2, 1, "other.png", "Quay", "open"), (1, "", "", "Series", "closed"), header=HEADER)
    with pytest.raises(tgir.InputError, match=r"--column parent=NAME.*'parent_id'"):
        desk.run((2, "other.png", "Quay", "open"), header=("id", *HEADER[2:]))
    assert not desk.shown()
    desk.run(columns={"parent": ""})
    desk.run()
    assert desk.shown() == {"other.png"}


def test_a_joined_table_closes_records_and_cannot_be_forgotten(desk, command):
    closed = desk.catalogue.with_name("closed.csv")

    def index(*options):
        return command(
            "index", desk.folder, desk.index.path, "--captions", desk.catalogue, *options
        )

    desk.run((2, 1, "other.png", "Quay", "open"), (1, "", "", "Series", ""), header=HEADER)
    for rows, shown in (("1,closed,Donor is difficult", set()), ("", {"other.png"})):
        closed.write_text(f"id,Access,caption\n{rows}")
        assert (index("--captions", closed).status, desk.shown()) == (0, shown)
        assert desk.index.get("other.png").caption == "Quay"
        assert "--column key=" in index().err
        with pytest.raises(tgir.InputError, match="--column key="):
            desk.run()
    assert (index("--column", "key=").status, index().status) == (0, 0)


def test_a_table_that_a_format_3_index_ignored_changes_no_caption(desk):
    desk.run(("other.png", "Quay", "7"), header=("image", "title", "maker_id"))
    desk.forget_choices()
    (makers := desk.catalogue.with_name("makers.csv")).write_text("maker_id,description\n7,A baker")
    desk.index.add(tgir.read_collection(desk.folder, [desk.catalogue, makers]))
    (record,) = desk.index.records()
    assert (record.caption, record.metadata["description"]) == ("Quay", "A baker")


def test_a_hierarchy_that_appears_later_is_pointed_out(desk):
    desk.run(("other.png", "Quay", "open"))
    desk.export((2, 1, "other.png", "Quay", "open"), (1, "", "", "Series", "closed"), header=HEADER)
    notes = desk.read(remembered=desk.index.chosen_columns(desk.folder)).notes
    assert "inherit nothing through 'parent_id'" in notes[0]
    desk.run(columns={"parent": "parent_id"})
    assert not desk.shown()
