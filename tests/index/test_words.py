"""Words against whole records."""

import pytest

import tgir
from support.pictures import noise, photo
from tgir import Record


@pytest.fixture
def holding(presets, tmp_path):
    """An index whose hits come from the records' words alone."""

    def holding(**records):
        index = tgir.Index.create(tmp_path / "words.tgir", presets.fast)
        given = {k: v if isinstance(v, tuple) else (v, {}) for k, v in records.items()}
        index.add(Record(name, noise(0), *wording) for name, wording in given.items())
        return index

    return holding


def named(index, text, **options):
    return [hit.id for hit in index.search(text=text, at_least="named", **options)]


def test_ids_and_every_field_are_searched_and_the_caption_counts_most(holding):
    index = holding(
        noted=("A farm", {"Maße": "3 x 4", "notes": {"by": ["Vachon, John"]}}),
        credited=("A barn", {"Photographer": "John Vachon"}),
        captioned="Portrait of John Vachon",
        other="John Collier",
        **{"box/LC-USF33-016137.jpg": "", "box/LC-USF33-016138.jpg": "", "C02737_001.jpg": ""},
    )
    assert [(h.id, h.why) for h in index.search(text="john vachon", at_least="named")] == [
        ("captioned", "Its caption holds the words."),
        ("credited", "Its field “Photographer” holds the words."),
        ("noted", "Its field “notes” holds the words."),
    ]
    for text in ("LC-USF33-016137", "lc-usf33-016137.jpg", "16137", "box/LC-USF33-016137.jpg"):
        (hit,) = index.search(text=text, at_least="named")
        assert (hit.id, hit.why) == ("box/LC-USF33-016137.jpg", "Its id holds the words.")
    assert named(index, "c02737") == ["C02737_001.jpg"]
    assert named(index, "LC-USF33-016139") == []
    assert index.search(text="barn vachon")[0].why.startswith("Its caption and field “Photo")


FOUND = {
    "Große Gallusgasse gegen Roßmarkt": ["Rossmarkt", "GROSSE"],
    "Rynek w mieście Łódź": ["Lodz"],
    "Havna i Tromsø": ["Tromso", "Tromsoe"],
    "Rathaus in Köln": ["Koeln", "koln", "Ko\u0308ln"],
    "Diyarbak\u0131r": ["D\u0130YARBAKIR"],
    "Вокзал в городе Орёл": ["\u041e\u0440\u0435\u043b", "Orel"],
    "مَدْرَسَة قديمة": ["مدرسة"],
    "दिल्ली का बाज़ार": ["दिल्ली"],
    "東京駅の写真": ["東京", "駅", "東京駅"],
    "京都の東山": ["京都"],
    "부산에서 찍은 사진": ["부산"],
    "ตลาดน้ำในกรุงเทพมหานคร": ["กรุงเทพ"],
    "Das Senckenbergische Stift": ["Senckenberg"],
    "Die Kirche am Domturm": ["Dom", "Turm", "Kirchen"],
    "Horses pulling a steamboat": ["horse", "pulled", "boat"],
    "Cathedral of Carolina, with a house and cattle": ["cathedrals"],
    "Boats in the harbor": ["harbour"],
    "Zu den drei Hasen": ["Hase"],
}


def test_spellings_forms_and_parts(holding):
    index = holding(**{f"n{at}": caption for at, caption in enumerate(FOUND)})
    for at, texts in enumerate(FOUND.values()):
        for text in texts:
            expected = ["n16", f"n{at}"] if text == "boat" else [f"n{at}"]
            assert named(index, text) == expected, text
    for text in ("cat", "car", "castle", "mouse", "Hafen"):  # neither parts nor misspellings
        assert index.search(text=text) == [], text


def test_exact_words_come_before_parts_and_corrections(holding):
    index = holding(
        misspelt="Haus Rothschild",
        again="Rothschild",
        part="Das Rotschildpalais",
        field=("A house", {"owner": "Rotschild"}),
        exact="Bei Rotschild",
    )
    hits = index.search(text="Rotschild")
    assert [hit.id for hit in hits] == ["exact", "field", "part", "again", "misspelt"]
    assert hits[2].why.endswith("“Rotschild” is part of “Rotschildpalais”.")
    assert hits[3].why.endswith("“Rotschild” was corrected to “Rothschild”.")
    assert [hit.corrected for hit in hits[2:4]] == [{}, {"Rotschild": "Rothschild"}]
    assert named(index, "Rotschild", correct=False) == ["exact", "field", "part"]


def test_a_word_in_a_name_counts_for_more_than_a_common_one(holding):
    index = holding(
        plain="The church",
        name="Saint Paul's Church",
        barn="A barn",
        farm="A farm",
        mill="The mill",
    )
    index.add(Record(str(n), noise(0), "A wall") for n in range(2))
    assert [hit.id for hit in index.search(text="a church", k=2)] == ["plain", "name"]


def test_a_view_finds_and_corrects_by_nothing_that_it_hides(holding):
    index = holding(
        shown=("A wharf", {"access": "open", "town": "Ipswich", "donor": "Rothschild"}),
        closed=("Rothschild's wharfside", {"access": "closed", "town": "Zanzibar"}),
    )
    view = index.restricted({"access": "open"}, ["town"])
    for text in ("Rothschild", "Rotschild", "Roths", "Zanzibar", "closed", "open"):
        assert (bool(index.search(text=text)), view.search(text=text)) == (True, []), text
    assert named(view, "ipswitch") == named(view, "wharf") == ["shown"]


def test_a_name_does_not_outrank_the_thing_itself(tmp_path):
    with tgir.Index.create(tmp_path / "real.tgir", device="cpu") as index:
        index.add(
            [
                Record("hotel", photo("brick.png"), "The Rocket Hotel"),
                Record("thing", photo("rocket.jpg")),
                Record("inn", photo("coins.png"), "Black Swan Inn", {"note": "Kitten"}),
                Record("cat", photo("chelsea.png")),
                Record("man", photo("camera.png")),
            ]
        )

        def first(text, count, **options):
            return [hit.id for hit in index.search(text=text, k=count, **options)]

        assert first("rocket", 2) == first("Rocket", 2) == ["thing", "hotel"]
        assert (first("Rocket Hotel", 1), first("swan", 1)) == (["hotel"], ["inn"])
        assert (first("kitten", 1), first("kitten", 1, using="picture")) == (["inn"], ["cat"])
        assert first("an animal", 1) == ["cat"]
        assert "cat" not in first("an animal", 5, without="cats, dogs")
        assert "inn" not in first("a photograph", 5, without="kitten")


def test_a_researchers_requests(shared, presets, tmp_path):
    index = tgir.Index.create(tmp_path / "archives.tgir", presets.fast)
    for name, table, column in (
        ("mylius", "mylius.csv", "Titel_Sammlung"),
        ("tulsa", "catalogue.csv", "title"),
        ("fsa_negatives", "captions.csv", "caption"),
    ):
        folder = shared / name
        index.add(tgir.read_collection(folder / "images", folder / table, caption_columns=column))
    for text, held in (
        ("LC-USF33-016137", "LC-USF33-016137.jpg"),
        ("C02737", "C02737_001.jpg"),
        ("John Vachon", "John Vachon"),
        ("Renbergs", "Renbergs"),
        ("Rossmarkt", "Roßmarkt"),
        ("Senckenberg", "Senckenberg"),
        ("Dom", "Domturm"),
        ("Rotschild", "Rothschild"),
    ):
        right = {r.id for r in index.records(count=999) if held in f"{r.id}{r.caption}{r.metadata}"}
        assert right
        assert right <= set(named(index, text, k=40)), text
    # Eight are Tulsa's. Two of Mylius's are dated "nach 1867", which has no end.
    assert (index.count({"date": 1953}), index.count({"datierung": 1953})) == (10, 2)
    assert index.count({"material": "Albuminabzug"}) == 123
    lists = {field.label for field in index.field_info() if field.kind == "list"}
    assert lists == {"Material", "Beteiligte", "subjects", "Creator"}
