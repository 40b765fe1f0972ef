"""What a search by words may claim: never a name from a picture, nor a name from two others."""

import pytest

import tgir
from support.pictures import noise, photo
from tgir import Record

pytestmark = pytest.mark.usefixtures("remembered_networks")

CANNOT_SHOW = "A picture cannot show a name, a date or an event."


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """An index with the real networks. Two records have the same cat, in different towns."""
    folder = tmp_path_factory.mktemp("claims")
    records = {
        "here": ("chelsea.png", "At home", {"town": "Okmulgee", "year": 1921, "access": "open"}),
        "there": ("chelsea.png", "Asleep", {"town": "Kassel", "year": 1950, "access": "closed"}),
        "cup": ("coffee.png", "Breakfast", {"town": "Okmulgee", "year": 1921, "access": "open"}),
        "astronaut": ("astronaut.png", "", {"access": "open"}),
        "rocket": ("rocket.jpg", "", {"access": "open"}),
        "man": ("camera.png", "John Smith, seen by Mary Williams", {"access": "open"}),
    }
    with tgir.Index.create(folder / "x.tgir", device="cpu") as index:
        for name, (file, *wording) in records.items():
            photo(file).save(folder / file)
            index.add([Record(name, folder / file, *wording)])
        yield index


def matches(index, text, **options):
    return {hit.id: hit.match for hit in index.search(text=text, at_least="likely", **options)}


@pytest.mark.parametrize(
    ("text", "lacking"),
    [
        ("Eileen Collins", "Eileen Collins"),
        ("astronaut eileen collins", "eileen collins"),
        ("rocket at Cape Canaveral", "Cape Canaveral"),
        ("Rakete in Peenemünde", "Peenemünde"),
        ("katze in wiesbaden", "wiesbaden"),
        ("a cat 1999", "1999"),
        ("a tabby cat lying on the floor during the war", "war"),
        ("Okmulgee massacre 1921", "massacre"),
    ],
)
def test_no_picture_shows_a_name_that_no_record_holds(real, text, lacking):
    assert {(hit.match, hit.why) for hit in real.search(text=text, literal=True)} == {
        ("weak", f"No record holds “{lacking}”. {CANNOT_SHOW}")
    }


@pytest.mark.parametrize("text", ["cat", "Katze", "katze", "Eine Katze", "un chat", "1 cat", "猫"])
def test_a_thing_is_no_name_in_any_case_or_language(real, text):
    assert matches(real, text) == {"here": "likely", "there": "likely"}


@pytest.mark.parametrize("text", ["a cat in Okmulgee", "okmulgee cat", "Katze 1921"])
def test_the_record_must_hold_the_name_and_the_picture_show_the_rest(real, text):
    first, *others = real.search(text=text, literal=True)
    assert (first.id, first.match, {hit.match for hit in others}) == ("here", "likely", {"weak"})
    assert first.why.startswith("Its record holds “")
    (there,) = (hit for hit in others if hit.id == "there")
    assert there.why.startswith("Its record does not hold “")


def test_a_year_is_a_period_that_only_the_date_can_bear_out(real):
    assert matches(real, "a cat 1999") == {}
    assert matches(real, "Katze 1921") == {"here": "likely"}
    hits = real.search(text="Katze 1921", k=2)
    assert (hits[1].id, hits[1].why) == ("there", "It is dated outside the period (1921).")


def test_a_view_says_that_no_record_holds_what_only_a_closed_one_does(real):
    assert matches(real, "a cat in Kassel") == {"there": "likely"}
    hits = real.restricted({"access": "open"}).search(text="a cat in Kassel")
    assert {hit.why for hit in hits} == {f"No record holds “Kassel”. {CANNOT_SHOW}"}


def test_pictures_alone_claim_nothing_about_the_records(real):
    (hit,) = real.search(text="a cat in Kassel", using="picture", k=1)
    assert (hit.match, hit.why.split(".")[0]) == (
        "weak",
        "The catalogue was not searched for “Kassel”",
    )


def test_only_a_record_can_be_excluded_for_a_name(real):
    found = {hit.id for hit in real.search(text="a photograph", without="Kassel, Eileen Collins")}
    assert found == set(real.ids()) - {"there"}


def test_the_command_line_says_that_no_record_holds_a_name(real, command):
    said = command("search", real.path, "--text", "astronaut Eileen Collins").err
    assert f"No record holds “Eileen Collins”. {CANNOT_SHOW}" in said
    assert "weak" not in command("search", real.path, "--text", "a giraffe").err


def test_a_thing_that_was_not_found_has_no_matches(real):
    assert real.locate("a cat", id="here").found
    assert matches(real, "a cat", id="here")["there"] in ("copy", "same")
    assert not real.locate("an elephant", id="here").found
    for options in ({}, {"rerank": False}, {"start": 1}):
        hits = real.search(id="here", text="an elephant", **options)
        assert {(hit.match, hit.box, "not found" in hit.why) for hit in hits} == {
            ("weak", None, True)
        }


def test_two_people_are_not_a_third(real):
    assert matches(real, "mary williams") == {"man": "named"}
    for text in ("John Williams", "john williams"):
        first = real.search(text=text)[0]
        assert (first.id, first.match, "other names" in first.why) == ("man", "weak", True)
        assert not matches(real, text)


@pytest.fixture
def named(presets, tmp_path):
    """Search some records that have no network to tell what their pictures show."""

    def named(records, text, **options):
        with tgir.Index.open_or_create(tmp_path / "words.tgir", presets.fast) as index:
            index.add(Record(name, noise(0), *wording) for name, wording in records.items())
            return {hit.id for hit in index.search(text=text, k=99, at_least="named", **options)}

    return named


ONE_PERSON = {
    "plain": ("Portrait of John Williams",),
    "initial": ("John T. Williams and his dog",),
    "middle": ("John Henry Williams",),
    "couple": ("John and Mary Williams",),
    "possessive": ("John Williams's Store",),
    "capitals": ("JOHN WILLIAMS",),
    "inverted": ("A barn", {"creator": "Williams, John, 1890-1950"}),
    "among": ("John Smith, Mary Williams and John Williams",),
}
OTHER_PEOPLE = {
    "two": ("John Smith and Mary Williams",),
    "title": ("John Smith And Mary Williams",),
    "reversed": ("Mary Williams, John Smith",),
    "forenames": ("William and John at the farm",),
    "forename": ("William Archer, son of John Archer",),
    "both": ("John William Smith",),
    "list": ("A barn", {"people": "Smith, John; Williams, Mary"}),
    "fields": ("Farm in Williams County", {"photographer": "John Vachon", "year": 1937}),
}


@pytest.mark.parametrize("text", ["John Williams", "john williams"])
def test_a_name_is_not_put_together_from_others(named, text):
    assert named(ONE_PERSON | OTHER_PEOPLE, text) == set(ONE_PERSON)
    assert named({}, text, sort="year") == set(ONE_PERSON)
    assert named({}, f'"{text}"', literal=True) == set(ONE_PERSON)
    assert named({}, f'"{text}"') == set(ONE_PERSON) - {"initial", "couple", "middle", "inverted"}


def test_separate_names_may_be_asked_for_together(named):
    assert named(OTHER_PEOPLE, "Vachon Williams") == {"fields"}
    assert named({}, "John, Williams") >= {"two", "fields"}
    assert named({}, "Williams").isdisjoint({"forename", "both"})


def test_a_file_name_or_a_number_is_held_whole_or_not_at_all(named):
    records = {
        "tulsa/15.jpg": ("157 Main Street, Tulsa",),
        "tulsa/C27_157.jpg": ("A horse",),
        "other/barn.jpg": ("Okmulgee Creek Council House, 1920",),
    }
    for text in ("tulsa/157.jpg", "157.jpg", "horse.jpg", "tulsa/barn.jpg", "other/barn.tif"):
        assert named(records, text) == set(), text
    assert named({}, "barn.jpg") == named({}, "OTHER/Barn.JPG") == {"other/barn.jpg"}
    assert named({}, "Okmulgee Creek Council House 1920") == {"other/barn.jpg"}
    assert named({}, "Okmulgee Creek Council House 1921") == set()


def test_a_hit_says_which_word_its_record_lacks(presets, tmp_path):
    with tgir.Index.create(tmp_path / "x", presets.fast) as index:
        index.add([Record("a", noise(0), "Okmulgee Creek Council House")])
        (hit,) = index.search(text="old Okmulgee Creek Council House")
    assert hit.why == "Its caption holds most of the words, but not “old”."


def test_a_sort_puts_matches_before_the_weak_hits_that_have_a_reason(real):
    hits = real.search(text="a cat in Kassel", sort="year", k=2)
    assert [hit.match for hit in hits] == ["likely", "weak"]
