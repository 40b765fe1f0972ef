"""XML catalogues give their pictures the right captions and fields."""

from pathlib import Path

import pytest

import tgir

OAI = (
    '<OAI-PMH xmlns="http://www.openarchives.org/OAI/2.0/"><ListRecords>{}</ListRecords></OAI-PMH>'
)
DC = (
    '<o:dc xmlns:o="http://www.openarchives.org/OAI/2.0/oai_dc/" '
    'xmlns="http://purl.org/dc/elements/1.1/">{}</o:dc>'
)


def dc(title, *identifiers, more=""):
    named = "".join(f"<identifier>{each}</identifier>" for each in identifiers)
    return DC.format(f"<title>{title}</title>{named}{more}")


def harvested(name, metadata=None, day="2020-01-01"):
    status = "" if metadata else ' status="deleted"'
    header = (
        f"<header{status}><identifier>oai:x.org:{name}</identifier><datestamp>{day}</datestamp>"
    )
    return (
        f"<record>{header}</header>{f'<metadata>{metadata}</metadata>' * bool(metadata)}</record>"
    )


def component(title, unitid="", did="", rest="", attributes=""):
    named = f"<unittitle>{title}</unittitle><unitid>{unitid}</unitid>"
    return f"<c {attributes}><did>{named}{did}</did>{rest}</c>"


def ead(*components, rest=""):
    did = "<did><unittitle>Town archive</unittitle><unitdate>1900-1950</unitdate></did>"
    return f"<ead><archdesc>{did}{rest}<dsc>{''.join(components)}</dsc></archdesc></ead>"


@pytest.fixture
def collect(tmp_path, picture):
    def collect(xml, files, **options):
        """Read pictures of these names with one XML text, or with a folder of them by name."""
        given = xml if isinstance(xml, dict) else {"catalogue.xml": xml}
        for name, content in {
            **{f"scans/{name}": picture for name in files.split()},
            **{f"records/{name}": content for name, content in given.items()},
        }.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        records = tmp_path / "records" / ("" if len(given) > 1 else next(iter(given)))
        return tgir.read_collection(tmp_path / "scans", records, **options)

    return collect


@pytest.fixture
def captions(collect):
    return lambda *given: {r.id: r.caption for r in collect(*given) if r.caption is not None}


ONE_RECORD = {
    "EAD 2002": """<ead xmlns="urn:isbn:1-931666-22-9" xmlns:x="http://www.w3.org/1999/xlink">
      <archdesc><did><unittitle>Papers</unittitle></did><dsc><c01><did>
        <unittitle>The <emph>Mü</emph>hle: a
          weir,</unittitle><unitdate>1938</unitdate><unitdate type="bulk">1700</unitdate>
        <origination><persname>Roe, Ann</persname></origination>
        <origination label="source"><persname>A donor</persname></origination>
        <dao x:href="https://x.org/p1.png"/></did>
        <scopecontent><head>Scope</head><p>From the bank.</p></scopecontent>
        <accessrestrict><head>Access</head><p>closed</p></accessrestrict>
        <controlaccess><controlaccess><geogname>Ely</geogname><subject>Mills -- History</subject>
        </controlaccess></controlaccess></c01></dsc></archdesc></ead>""",
    "EAD3": """<e:c xmlns:e="http://ead3.archivists.org/schema/"><e:did>
        <e:unittitle>The Mühle: a weir</e:unittitle><e:abstract>From the bank.</e:abstract>
        <e:unitdatestructured><e:datesingle standarddate="1938"/></e:unitdatestructured>
        <e:daoset><e:dao href="https://x.org/p1.png"/></e:daoset></e:did>
        <e:accessrestrict><e:p>closed</e:p></e:accessrestrict><e:controlaccess>
        <e:persname relator="pht"><e:part>Roe</e:part><e:part>Ann</e:part></e:persname>
        <e:geogname><e:part>Ely</e:part></e:geogname>
        <e:subject><e:part>Mills</e:part><e:part>--History</e:part></e:subject>
        </e:controlaccess></e:c>""",
    "MODS": """<mods xmlns="http://www.loc.gov/mods/v3">
        <titleInfo><nonSort>The</nonSort><title>Mühle</title><subTitle>a weir</subTitle></titleInfo>
        <titleInfo type="alternative"><title>Other</title></titleInfo>
        <abstract>From the bank.</abstract><abstract shareable="no">Staff only</abstract>
        <name><namePart type="given">Ann</namePart><namePart type="family">Roe</namePart></name>
        <name><namePart>A donor</namePart><role><roleTerm>dnr</roleTerm></role></name>
        <originInfo><dateIssued>1990</dateIssued><dateCreated>1938</dateCreated>
          <dateCaptured>2015</dateCaptured></originInfo>
        <subject><geographic>Ely</geographic><topic>Mills -- History</topic></subject>
        <relatedItem type="host"><titleInfo><title>Papers</title></titleInfo></relatedItem>
        <accessCondition type="restriction on access">closed</accessCondition>
        <accessCondition type="use and reproduction">In copyright</accessCondition>
        <location><url>https://x.org/p1.png</url></location></mods>""",
    "Dublin Core": dc(
        "The &lt;i&gt;Mühle&lt;/i&gt;: a weir",
        "https://x.org/p1.png",
        more="""<description>From the bank.</description><date>1938;</date><issued>2015</issued>
        <creator>Roe, Ann</creator><coverage>Ely</coverage><coverage>1930-1939</coverage>
        <subject>Mills -- History;</subject><accessRights>closed</accessRights>""",
    ),
    "LIDO": """<l:lido xmlns:l="http://www.lido-schema.org"><l:descriptiveMetadata>
        <l:objectIdentificationWrap><l:titleWrap><l:titleSet>
          <l:appellationValue>The Mühle: a weir</l:appellationValue>
          <l:appellationValue l:pref="alternate">Other</l:appellationValue>
        </l:titleSet></l:titleWrap>
        <l:objectDescriptionWrap><l:objectDescriptionSet><l:descriptiveNoteValue>From the bank.
        </l:descriptiveNoteValue></l:objectDescriptionSet></l:objectDescriptionWrap>
        </l:objectIdentificationWrap><l:eventWrap>
        <l:eventSet><l:event><l:eventType><l:term>Ausstellung</l:term></l:eventType>
          <l:eventDate><l:displayDate>2010</l:displayDate></l:eventDate>
          <l:eventPlace><l:displayPlace>Bonn</l:displayPlace></l:eventPlace></l:event></l:eventSet>
        <l:eventSet><l:event><l:eventType><l:term>Herstellung</l:term></l:eventType>
          <l:eventActor><l:displayActorInRole>Roe, Ann</l:displayActorInRole></l:eventActor>
          <l:eventDate><l:date><l:earliestDate>1938</l:earliestDate><l:latestDate>1938</l:latestDate>
          </l:date></l:eventDate><l:eventPlace><l:displayPlace>Ely</l:displayPlace></l:eventPlace>
        </l:event></l:eventSet></l:eventWrap><l:objectRelationWrap><l:subjectWrap><l:subjectSet>
          <l:displaySubject>Mills -- History</l:displaySubject></l:subjectSet></l:subjectWrap>
        </l:objectRelationWrap></l:descriptiveMetadata><l:administrativeMetadata><l:resourceWrap>
        <l:resourceSet><l:resourceRepresentation><l:linkResource>https://x.org/p1.png</l:linkResource>
        </l:resourceRepresentation><l:rightsResource><l:rightsType><l:term>closed</l:term>
        </l:rightsType></l:rightsResource></l:resourceSet></l:resourceWrap>
        </l:administrativeMetadata></l:lido>""",
    "MARCXML": '<record xmlns="http://www.loc.gov/MARC21/slim"><leader/>{}</record>'.format(
        '<controlfield tag="008">990405s1938    xx</controlfield>'
        + "".join(
            f'<datafield tag="{field[:3]}">'
            + "".join(f'<subfield code="{s[0]}">{s[1:]}</subfield>' for s in field.split("$")[1:])
            + "</datafield>"
            for field in (
                "100$aRoe, Ann,$ephotographer.",
                "245$aThe Mühle:$h[graphic]$ba weir /$cby Ann Roe.",
                "506$aclosed",
                "520$aFrom the bank.",
                "650$aMills$xHistory.",
                "651$aEly",
                "700$aA donor,$4dnr",
                "856$uhttps://x.org/p1.png",
            )
        )
    ),
}


@pytest.mark.parametrize("wrapping", ["{}", "<all><one>{}</one></all>", "harvest"])
@pytest.mark.parametrize("format", ONE_RECORD)
def test_every_format_gives_the_same_record(collect, format, wrapping):
    xml = ONE_RECORD[format]
    harvest = OAI.format(harvested("gone") + harvested("p", xml))
    (record,) = collect(harvest if wrapping == "harvest" else wrapping.format(xml), "p1.png")
    assert record.caption == "The Mühle: a weir"
    expected = {
        "description": "From the bank.",
        "date": "1938",
        "creator": "Roe, Ann",
        "place": "Ely",
        "subject": "Mills -- History",
        "link": "https://x.org/p1.png",
        "rights" if format == "LIDO" else "access": "closed",
    }
    assert {name: record.metadata.get(name) for name in expected} == expected
    assert not [name for name in record.metadata if name.startswith("_")]


BARE = "<records><record><title>Mühle</title><identifier>p1</identifier></record></records>"


@pytest.mark.parametrize(
    "xml",
    [
        BARE.encode("utf-8-sig"),
        BARE.encode("utf-16"),
        f'\n<?xml version="1.0" encoding="windows-1252"?>{BARE}'.encode("windows-1252"),
        BARE.replace("ü", "u\u0308<!-- sic -->"),
        '<!DOCTYPE ead SYSTEM "ead.dtd">' + ead(component("M&uuml;hle", "p1")),
        '<!DOCTYPE ead [<!ENTITY mill "M&#252;hle">]>' + ead(component("&mill;", "p1")),
        {"export.txt": BARE},
    ],
    ids=range(7),
)
def test_xml_as_people_save_it(captions, xml):
    assert captions(xml, "p1.png") == {"p1.png": "Mühle"}


def test_markup_becomes_what_a_reader_saw(collect):
    note = "<p>One<lb/>two</p><list><defitem><label>Left:</label><item>Ann</item></defitem></list>"
    title = 'The <title render="doublequote">Mary</title>, <unitdate>1911</unitdate>'
    (record,) = collect(ead(component(title, "p1", rest=f"<odd>{note}</odd>")), "p1.png")
    assert record.caption == 'The "Mary", 1911'
    assert (record.metadata["date"], record.metadata["note"]) == ("1911", "One\ntwo\nLeft: Ann")


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ("<TEI><text><title>A book</title></text></TEI>", "is XML, but .* <TEI>"),
        (f"<svg><metadata>{dc('A logo', 'p1')}</metadata></svg>", "is XML, but .* <svg>"),
        ({"list.csv": '<?xml version="1.0"?><Workbook/>'}, "is XML, but"),
        (OAI.format(harvested("p", "<other/>")), "is XML, but"),
        ('<OAI-PMH><error code="badVerb">No such verb</error></OAI-PMH>', "No such verb"),
        (ead(component("Quay", "p1"))[:-20], "as XML: .* line 1"),
        (dc("Mill & weir", "p1"), "as XML: .* line 1"),
        (dc("Mühle", "p1").encode("latin-1"), "as XML"),
        ("", "as XML"),
        ("<a>" * 5000, "as XML"),
    ],
    ids=range(10),
)
def test_other_and_broken_xml_is_refused_as_xml(collect, xml, message):
    with pytest.raises(tgir.InputError, match=message):
        collect(xml, "p1.png")


def test_no_other_file_is_read_and_no_entity_explodes(collect, tmp_path):
    (text := tmp_path / "note.txt").write_text("Private")
    (dtd := tmp_path / "note.dtd").write_text('<!ENTITY x "Private">')
    doubling = "".join(f'<!ENTITY x{n} "{f"&x{n + 1};" * 10}">' for n in range(12))
    for doctype in (
        f'[<!ENTITY x SYSTEM "{text.as_uri()}">]',
        f'SYSTEM "{dtd.as_uri()}"',
        f'[<!ENTITY % p SYSTEM "{dtd.as_uri()}"> %p;]',
        f'[<!ENTITY x "&x0;">{doubling}<!ENTITY x12 "ha">]',
    ):
        with pytest.raises(tgir.InputError, match="as XML") as refusal:
            collect(f"<!DOCTYPE ead {doctype}>{ead(component('&x;', 'p1'))}", "p1.png")
        assert "Private" not in str(refusal.value)


def test_a_later_answer_replaces_or_deletes_a_record(captions):
    first = [harvested(name, dc("Old", name)) for name in ("p1", "p2", "p3")]
    later = harvested("p1", dc("New", "p1"), "2021-01-01") + harvested("p2", None, "2021-01-01")
    answers = {"a.xml": later, "b.xml": "".join(first) + harvested("p3", None, "2019"), "c.xml": ""}
    answers = {name: OAI.format(records) for name, records in answers.items()}
    assert captions(answers, "p1.png p2.png p3.png") == {"p1.png": "New", "p3.png": "Old"}


def test_a_folder_may_mix_formats_and_name_records_after_their_pictures(captions):
    mods = "<mods><titleInfo><title>{}</title></titleInfo></mods>".format
    records = {"p1.xml": mods("A"), "p2/MODS.xml": mods("B"), "p3_DC.xml": dc("C")}
    records |= {"aid.xml": ead(component("D", "p4")), "list.csv": "file,title\np5.png,E"}
    found = captions(records, "p1.png p2.png p3.png p4.png p5.png")
    assert list(found.values()) == list("ABCDE")


@pytest.mark.parametrize(
    ("identifier", "file"),
    [
        ("MC 003/12", "mc003_12.png"),
        ("mills:17", "mills_17.png"),
        ("ID No:ARTI-2.31", "ARTI-2.31.png"),
        ("(OCoLC)4110", "4110.png"),
        ("box1/p7", "box1/p7.png"),
        ("17", "0017.png"),
        ("http://hdl.handle.net/2333.1/bcc2g0ck?urlappend=/mode/thumb", "bcc2g0ck.png"),
        ("https://x.org/collection/mills/id/17", "17.png"),
        ("https://x.org/items/8c4d-b9c9/manifest", "8c4d-b9c9/001.png"),
        ("https://x.org/view.php?size=low&amp;id=151051", "151051.png"),
        ("https://x.org/iiif/v01/full/max/0/default.jpg", "v01.png"),
    ],
)
def test_a_record_finds_its_file_by_any_identifier(captions, identifier, file):
    xml = dc("Quay", "https://x.org/", "nothing 99999", identifier)
    assert captions(xml, f"{file} 12.png 31.png other.png") == {file: "Quay"}


def test_links_to_several_sizes_of_a_picture_are_one_name(collect):
    links = [f"https://x.org/{size}/p1.png" for size in ("small", "large")]
    found = collect(f"<all>{dc('Quay', 'p1', *links)}{dc('Lost', 'p2', 'x2')}</all>", "p1.png")
    assert [record.caption for record in found] == ["Quay"]
    assert [row.caption for row in found.rows_without_file] == ["Lost"]


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([("A", "1.png"), ("B", "1")], {"1.png": "A"}),
        ([("A", "p1", "2"), ("B", "p9", "1")], {"p1.png": "A"}),
        ([("A", "p1"), ("B", "1"), ("C", "1")], {"p1.png": "A"}),
        ([("A", "2"), ("B", "absent.png", "1")], {"2.png": "A"}),
        ([("A", "2"), ("B", "A1200/1")], {"2.png": "A"}),
        ([("A", "1", "http://x/2"), ("B", "2", "http://x/3")], {"1.png": "A", "2.png": "B"}),
        ([("A", "p1"), ("B", "https://x.org/see/p1")], {"p1.png": "A"}),
    ],
    ids=range(7),
)
def test_a_weak_identifier_takes_no_file_by_chance(captions, records, expected):
    xml = f"<all>{''.join(dc(*each) for each in records)}</all>"
    assert captions(xml, "1.png 2.png p1.png") == expected


def test_components_inherit_what_they_do_not_say(collect):
    box = "<container type='box'>2</container>"
    items = component("Quay", "1", box) + component("", "p2", "<unitdate>1912</unitdate>")
    places = "<controlaccess><geogname>Ely</geogname></controlaccess>"
    series = component("Harbour", "1", "<unitdate>1910s</unitdate>", places + items)
    records = {r.id: r for r in collect(ead(series), "1.png 2.png p2.png")}
    quay, untitled = records["1.png"], records["p2.png"]
    assert (quay.caption, quay.metadata["date"], quay.metadata["place"]) == ("Quay", "1910s", "Ely")
    assert quay.metadata["part of"] == ["Harbour", "Town archive"]
    assert (untitled.caption, untitled.metadata["date"]) == ("Harbour", "1912")
    assert records["2.png"].caption is None


def test_closed_and_internal_records_stay_out_of_a_view(collect, empty):
    internal = 'audience="internal"'
    access = "<accessrestrict {}><p>{}</p></accessrestrict>".format
    items = [
        component(
            f"Quay <emph {internal}>Secret</emph>", "open", rest=f"<odd {internal}>Secret</odd>"
        ),
        component("Closed", "s", rest=access("", "closed") + component("Child", "child")),
        component("Secret", "staff", rest=component("Secret", "inner"), attributes=internal),
        component("Restricted", "quiet", rest=access(internal, "Secret")),
        component("Linked", "linked", f'<dao {internal} href="linked.png"/>'),
        component("One", "1", rest=access("", "closed")),
        component("Another", "1"),
    ]
    xml = ead(component("Series", "set7", rest="".join(items)), rest=access("", "open"))
    names = ("open", "child", "staff", "inner", "quiet", "linked", "1", "unlisted")
    empty.add(collect(xml, " ".join(f"set7/{name}.png" for name in names)))
    view = empty.restricted(where={"access": "open"})
    assert sorted(r.id for r in view.records()) == ["set7/open.png", "set7/unlisted.png"]
    assert "Secret" not in str([(r.caption, r.metadata) for r in empty.records()])
    assert empty.count({"audience": "internal"}) == 3
    assert empty.count({"date": tgir.Between(1900, 1950)}) == 5


# For each export: a record's file, the start of its caption, its date, and its first creator.
EXPORTS = {
    "ead2002_archivesspace/ad_mc_030_ref184": ("d51c5kdn", "Mekk", "Circa 1884 - 1888", "Snouck"),
    "ead2002_archivesspace/C1372.EAD": ("C1372_c3", "Adam, Helen", "undated", "Ruas"),
    "ead2002_archivesspace/C1387.EAD": ("C1387_c20", "Film Sets", "circa 1920-1930", "Phillips"),
    "ead2002_archivesspace/MC302.EAD": ("MC302_c75254-05102", "Notepad", "undated", "Finn"),
    "ead2002_archivesspace/mss_420_aspace_4_2_1": ("cuid39182", "Hot P", "1970s-1980s", "Camicia"),
    "ead3/sks": ("s_24537_0003", "Sundvall Gustaf", "xx.xx.1881-xx.xx.1881", "Sundvall"),
    "ead3/uarc01180": ("105002", "Rockefeller", "1955-1965.", "Gibler"),
    "ead3/yusa0008-ead3": ("150877", "Folder 1", "February 1918 - April 1918.", "Dickson"),
    "lido/lusto1": ("242929", "Taimilaatikko", "1980-1990-luku ?", "Tehdaspuu"),
    "lido/musketti1": ("sa009218", "kahvipannu", None, ""),
    "lido/musketti2": ("4878_1", "Imatrankoski", "1897", "Hintze"),
    "lido/tuusula1": ("Tla_TM_T_374", "Rantakiviä", "1930", "Halonen"),
    "marcxml/testOAI-tind": ("UCB-24-13-02", "Dainihon", "Meiji 20 [1887]", "Utagawa"),
    "marcxml/ucsb-aleph-resp-1-3": ("Cylinder0006", "In the shade", "[1905]", "Van Alstyne"),
    "mods/LSU_JJA-sample": ("aud00017", "Yellow-throated", None, "Audubon"),
    "mods/MingoSample": ("511324", "Group portrait", "1905-1915", "Arlington"),
    "oai_dc/contentdm_response0": ("afgw_1", "Elizabeth Dole", None, ""),
    "oai_dc/contentdm_response2": ("201", "Events posters", "circa 1970", ""),
    "oai_dc/schools.oai": ("2", "College Grove 7th", "1951/1952", ""),
    "oai_dc/testOAI-128-records": ("kt7v19q4t1", "Cooking Basket", "ca. 1750-1850", "[Unknown]"),
}  # fmt: skip


@pytest.mark.parametrize("export", EXPORTS)
def test_real_exports(collect, shared, export):
    stem, caption, date, creator = EXPORTS[export]
    (record,) = collect((shared / f"exports/{export}.xml").read_bytes(), f"{stem}.png")
    creators = record.metadata.get("creator", "")
    assert record.caption.startswith(caption)
    assert record.metadata.get("date") == date
    assert (creators if isinstance(creators, str) else creators[0]).startswith(creator)


def test_dublin_core_records_may_differ_and_nest(captions):
    rdf = '<RDF xmlns:d="http://purl.org/dc/terms/">{}</RDF>'.format
    part = "<d:hasPart><Description><d:title>Page</d:title></Description></d:hasPart>"
    first = f'<Description about="p1"><d:title>Quay</d:title>{part}</Description>'
    second = "<Description><d:title>Mill</d:title><d:identifier>p2</d:identifier><a/><b/><c/>"
    xml = rdf(f"{first}{second}</Description>")
    assert captions(xml, "p1.png p2.png") == {"p1.png": "Quay", "p2.png": "Mill"}


def test_a_marc_record_may_be_deleted_by_its_leader(captions):
    live = ONE_RECORD["MARCXML"]
    deleted = live.replace("<leader/>", "<leader>00000dkm</leader>").replace("p1.png", "p2.png")
    assert list(captions(f"<collection>{deleted}{live}</collection>", "p1.png p2.png")) == [
        "p1.png"
    ]


def test_the_example_in_the_docs(collect):
    page = (Path(__file__).parents[2] / "docs/reference/xml.md").read_text("utf-8")
    found = collect(page.partition("```xml")[2].partition("```")[0], "H-17.png H-18.png")
    assert [(r.caption, r.metadata.get("date"), r.metadata["audience"]) for r in found] == [
        ("The Mary at low tide", "1930s", "external"),
        ("", None, "internal"),
    ]
    assert "\n".join(found.notes) in page


def test_a_named_file_column_still_withholds_internal_records(collect):
    items = component("Quay", "p1") + component("Secret", "p2", attributes='audience="internal"')
    xml = ead(component("Series", "set7", rest=items))
    found = collect(xml, "set7/p1.png set7/p2.png", columns={"file": "identifier"})
    assert [(r.caption, r.metadata["audience"]) for r in found] == [
        ("Quay", "external"),
        ("", "internal"),
    ]


def test_an_albums_pages_do_not_each_store_all_its_links(collect):
    pages = [f"p{number}.png" for number in range(30)]
    links = "".join(f'<dao href="https://x.org/{name}"/>' for name in ["album", *pages])
    found = collect(ead(component("Album", did=links)), " ".join(pages))
    assert [(r.caption, r.metadata["link"]) for r in found] == [
        ("Album", "https://x.org/album")
    ] * 30
