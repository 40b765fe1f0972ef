"""What each column is taken to mean, and what the caption is made of."""

import json

import pytest

import tgir
from tgir.catalogue.roles import propose_roles
from tgir.text.lists import terms_of
from tgir.text.markup import without_markup

EXPORTS = {
    "French": "Titre|Description|Date de prise de vue|Photographe|Lieu|Mots-clés",
    "German": "Bildtitel|Beschreibung|Aufnahmedatum|Fotograf|Aufnahmeort|Schlagwörter",
    "Dutch": "Titel|Omschrijving|Datering|Vervaardiger|Plaats|Trefwoorden",
    "Italian": "Titolo|Descrizione|Data|Autore|Luogo|Soggetto",
    "Spanish": "Título|Descripción|Fecha|Fotógrafo|Lugar|Palabras clave",
    "Portuguese": "Título|Descrição|Data|Autor|Local|Assunto",
    "Swedish": "Titel|Beskrivning|År|Fotograf|Plats|Ämnesord",
    "Finnish": "Otsikko|Kuvaus|Kuvausaika|Kuvaaja|Kuvauspaikka|Asiasanat",
    "Polish": "Tytuł|Opis|Data|Autor|Miejsce|Słowa kluczowe",
    "AtoM": "title|scopeAndContent|eventDates|eventActors|placeAccessPoints|subjectAccessPoints",
    "Islandora": "title|field_description_long|field_edtf_date_created|field_linked_agent"
    "|field_geographic_subject|field_subject",
    "Omeka": "Dublin Core:Title|Dublin Core:Description|Dublin Core:Date|Dublin Core:Creator"
    "|Dublin Core:Coverage|tags",
    "DSpace": "dc.title[en_US]|dc.description.abstract[en]|dc.date.issued|dc.contributor.author"
    "|dc.coverage.spatial|dc.subject.lcsh",
    "CONTENTdm": "Title|Description|Date Original|Photographer|Geographic Location|Subject (LCSH)",
    "PastPerfect": "TITLE|DESCRIP|DATE|PHGRAPHER|PLACE|STERMS",
    "Tropy": "http://purl.org/dc/elements/1.1/title|dc:description|dc:date|dc:creator"
    "|dcterms:spatial|tag",
    "exiftool": "XMP-dc:Title|ImageDescription|DateTimeOriginal|By-line|City|Keywords",
}
DECOYS = (
    *("Collection title", "Caption writer", "Physical description", "Staff notes", "Donor name"),
    *("Date digitized", "dc.date.accessioned", "Date modified", "Erfassungsdatum", "Birth date"),
    *("Storage location", "Standort", "Record creator", "Internal description", "width"),
    *("Date Digital", "Digital creator", "Digitalisierungsdatum"),
)
ROLES = "title", "description", "date", "creator", "place", "subject"


@pytest.mark.parametrize("system", EXPORTS)
def test_the_headers_of_real_systems(system):
    names = EXPORTS[system].split("|")
    columns = {name: ["1938", "1938"] for name in (*DECOYS, *names)}
    expected = {role: [name] for role, name in zip(ROLES, names, strict=True)}
    assert propose_roles(columns) == expected | {"link": []}


def test_columns_about_other_things_get_no_role():
    assert not any(propose_roles({name: ["1938", "1938"] for name in DECOYS}).values())


@pytest.mark.parametrize(
    ("columns", "role", "expected"),
    [
        ({"Wann": ["1938-05-01", "May 1940"], "Blatt": ["1901", "1902"]}, "date", ["Wann"]),
        ({"date": ["1938"], "created": ["2019-01-02"], "changed": []}, "date", ["date"]),
        ({"dcterms:created": ["1938"], "dcterms:modified": []}, "date", ["dcterms:created"]),
        ({"Blatt": ["1901", "1902"]}, "date", []),
        ({"Data": ["raw"], "Period": ["Victorian"]}, "date", []),
        ({"Date": ["1938", "1939"], "Year": ["1938", "1939"]}, "date", ["Date"]),
        ({"Date": ["1938"], "Year": ["1938", "1939"]}, "date", ["Date", "Year"]),
        ({"Datum": ["1938"], "Jahr_von": ["1930"], "Jahr_bis": ["1940"]}, "date", ["Datum"]),
        ({"EARLYDATE": ["1930"], "LATEDATE": ["1940"]}, "date", ["EARLYDATE", "LATEDATE"]),
        ({"Seite": ["https://a.example/1"], "rights": ["https://b.example"]}, "link", ["Seite"]),
        ({"url": ["https://a.example/1.jpg"]}, "link", []),
        ({"Plaatsnaam": ["Delft"], "Stednavn": ["Bergen"]}, "place", ["Plaatsnaam", "Stednavn"]),
        ({"Name": ["Quay"]}, "title", ["Name"]),
        ({"Name": ["A. Lee"], "Description": ["Quay"]}, "title", []),
    ],
)
def test_values_settle_what_names_leave_open(columns, role, expected):
    assert propose_roles(columns)[role] == expected


def test_the_caption_is_the_title_or_else_the_description(catalogued):
    table = (
        "file,Title,Caption,Titre,Description\na,Quay,,Quai,Tide\nb,Mill,Frost,Mill,\nc,,,,Carts"
    )
    found = catalogued({"c.csv": table})
    assert [r.caption for r in found] == ["Quay\nQuai", "Mill\nFrost", "Carts"]
    assert found[0].metadata == {"Description": "Tide"}
    assert catalogued({"c.csv": table}, caption_columns="title")[2].caption == ""
    assert catalogued({"c.csv": table}, columns={"title": "titre"})[2].caption == "Carts"
    swapped = catalogued({"c.csv": table}, columns={"title": "Description"})[0]
    assert (swapped.caption, swapped.metadata) == ("Tide", {"Title": "Quay", "Titre": "Quai"})
    assert catalogued({"c.csv": "file,year\na,1938"}, columns={"title": ""})[0].caption == ""


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"when": "year"}}, "'when' is not a role.*date"),
        ({"columns": {"date": "Jahr"}}, "--column date=NAME.*no column 'Jahr'.*year"),
        ({"columns": {"date": 3}}, "by its name"),
        ({"columns": ["date"]}, "mapping"),
        ({"columns": {"file": ""}}, "must name the files"),
        ({"columns": {"title": "year"}, "caption_columns": "title"}, "named twice"),
        ({"columns": {"date": "year"}, "skip_columns": "year"}, "no column 'year'"),
    ],
)
def test_wrong_names_are_refused(catalogued, options, message):
    with pytest.raises(tgir.InputError, match=message):
        catalogued({"c.csv": "file,title,year\na,Quay,1938"}, **options)


def test_a_second_file_column_serves_where_the_first_is_empty(catalogued):
    table = (
        "title,digitalObjectPath,digitalObjectURI\nQuay,/x/a.jpg,\nMill,,https://a.example/b.jpg"
    )
    assert [r.caption for r in catalogued({"c.csv": table})] == ["Quay", "Mill", None]


def test_each_photograph_of_an_item_keeps_its_own_notes(catalogued):
    photos = [{"path": f"{n}.jpg", "title": n, "note": [{"text": f"At {n}"}]} for n in "ab"]
    item = {"title": "Album", "date": "1938", "photo": photos}
    for content in ({"@graph": [item]}, [item]):
        found = catalogued({"c.json": json.dumps(content)})
        assert [(r.caption, r.metadata) for r in found[:2]] == [
            ("Album", {"date": "1938", "photo.note.text": f"At {n}"}) for n in "ab"
        ]


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ('The <emph render="italic">Marigold</emph> &amp; tug', "The Marigold & tug"),
        ("<p>Caf&eacute;\nMorel</p><p>1938<br>May</p>", "Café Morel\n1938\nMay"),
        ("<title><emph>Nora</emph></title> at sea<lb/>again", "Nora at sea\nagain"),
        ("<ul><li>ships<li>cranes</ul><!-- old --><script>x()</script>", "ships\ncranes"),
        ("<i>Nora</i>\nships", "Nora\nships"),
        ("<b>Sign</b> reads <illegible> Bros.", "Sign reads <illegible> Bros."),
        ("&lt;b&gt; &#233;", "<b> é"),
        *((plain, plain) for plain in ("<a man> <1900, a<b", "R&D; x?a=1&copy=2 &notes;")),
    ],
)
def test_markup_becomes_what_a_reader_saw(cell, text):
    assert without_markup(cell) == text


def test_terms_on_separate_lines_are_a_list():
    assert terms_of("subject", "ships\r\ncranes; tide\n") == ["ships", "cranes", "tide"]
    assert terms_of("subject", "ships^^cranes") == ["ships", "cranes"]
    assert terms_of("remark", "open\nstaff only") == []


@pytest.mark.parametrize(
    ("folder", "table", "expected"),
    [
        ("tulsa", "catalogue.csv", "image title description date - place subjects"),
        ("fsa_negatives", "captions.csv", "image caption - year photographer - -"),
        (
            "mylius",
            "mylius.csv",
            "InvNr Titel_Sammlung Beschreibung_Notizen Datierung Beteiligte Geogr_Bezug -",
        ),
    ],
)
def test_published_catalogues(shared, folder, table, expected):
    found = tgir.read_collection(shared / folder / "images", shared / folder / table)
    roles = found.findings.reading.tables[0].roles
    assert " ".join("+".join(roles[role]) or "-" for role in ("file", *ROLES)) == expected
