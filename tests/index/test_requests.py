"""Requests with periods, phrases, alternatives and exclusions, against whole indexes."""

import pytest

import tgir
from support.pictures import noise
from tgir import Record

STREETS = {
    "outside": ("Main Street", "1925"),
    "undated": ("Main Street", "n.d."),
    "mentioning": ("Main Street parade of 1956", ""),
    "vague": ("Main Street", "1940-1970"),
    "late": ("Main Street, looking north", "ca. 1958"),
    "early": ("Main Street with cars", "3/22/1953"),
    "apart": ("A street off the main square", "1951"),
    "tram": ("A tram, built in 1925", "1955"),
    "bus": ("A bus", "1930"),
}


@pytest.fixture
def holding(presets, tmp_path):
    """An index whose hits come from the records' words alone."""

    def holding(records):
        index = tgir.Index.create(tmp_path / "requests.tgir", presets.fast)
        index.add(
            Record(name, noise(0), caption, {"date": date, "box": name[0]})
            for name, (caption, date) in records.items()
        )
        return index

    return holding


@pytest.fixture
def streets(holding):
    return holding(STREETS)


def ids(index, text, **options):
    return [hit.id for hit in index.search(text=text, **options)]


def test_dated_within_comes_first_then_undated_and_outside_is_weak(streets):
    hits = streets.search(text='"Main Street" in the 1950s')
    assert {hit.id for hit in hits[:2]} == {"early", "late"}
    assert [(hit.id, hit.match) for hit in hits[2:]] == [
        ("vague", "named"),
        ("mentioning", "named"),
        ("undated", "likely"),
        ("outside", "weak"),
        ("apart", "weak"),
    ]
    assert hits[-2].why == "It is dated outside the period (1950\u20131959)."
    assert hits[-1].why == "Its record does not hold the phrase “Main Street”."
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_pages_filters_and_sorts_agree_with_the_whole_ranking(streets):
    text = "Main Street in the 1950s"
    whole = streets.search(text=text)
    assert [streets.search(text=text, k=1, start=at)[0] for at in range(len(whole))] == whole
    assert streets.search(text=text, at_least="named") == [h for h in whole if h.match == "named"]
    assert streets.search(text=text, where={"box": "u"}) == [h for h in whole if h.id == "undated"]
    by_date = ids(streets, text, sort="date")
    assert (by_date[:4], by_date[-1]) == (["vague", "apart", "early", "late"], "outside")


def test_a_plain_year_is_also_found_as_a_word(streets):
    assert ids(streets, "1925", at_least="named") == ["outside", "tram"]
    assert ids(streets, "tram 1925", at_least="named") == ["tram"]
    assert ids(streets, "tram in 1925", at_least="likely") == []


def test_a_period_or_an_exclusion_alone_lists_the_records(streets):
    assert ids(streets, "before 1931", at_least="likely") == ["outside", "bus"]
    assert ids(streets, "before 1931 -bus", at_least="likely") == ["outside"]
    assert ids(streets, "-street", k=2) == ["tram", "bus"]


def test_alternatives_and_exclusions(streets):
    assert set(ids(streets, "tram OR bus", at_least="named")) == {"tram", "bus"}
    assert ids(streets, "tram oder bus vor 1940", at_least="named") == ["bus"]
    assert ids(streets, "street without cars") == ids(streets, "street", without="cars")
    assert "early" not in ids(streets, "street -cars 1950s")
    assert ids(streets, "street -cars", literal=True)[0] == "early"
    found = streets.search_many([{"text": "bus 1950s"}, {"text": "tram 1950s", "literal": True}])
    assert [hits[0].why[:12] for hits in found] == ["It is dated ", "No record ho"]


def test_a_hidden_date_sways_nothing(streets):
    view = streets.restricted(where={"box": tgir.Not("l")}, fields=["box"])
    hits = view.search(text='"Main Street" in the 1950s', at_least="likely")
    assert [hit.match for hit in hits] == ["named", *["likely"] * 4]
    assert hits[0].id == "mentioning"
    assert view.interpret("street 1925").period is None
    assert ids(view, "1925", at_least="named") == ["tram"]


def test_without_any_dates_the_captions_years_serve(holding):
    index = holding({name: (f"Main Street {name}", "") for name in ("1925", "scene", "1954")})
    hits = index.search(text="Main Street in the fifties")
    assert [(hit.id, hit.match) for hit in hits] == [
        ("1954", "named"),
        ("scene", "likely"),
        ("1925", "weak"),
    ]


def test_a_title_or_an_id_finds_its_own_record_whatever_is_in_it(holding):
    titles = ["House without a roof", "Trick or treat", "Photos of the fire", "Mill in the 1950s"]
    titles += ['The "Big" mill -east side, before 1930, without a roof or a door or a wheel']
    records = {f"{at}.jpg": (title, "1980") for at, title in enumerate(titles)}
    others = {
        "x": ("A house, mill, fire and trick", "1950"),
        "a -b": ("", ""),
        "1950.jpg": ("", ""),
    }
    index = holding(others | records)
    for text, name in [*zip(titles, records, strict=True), ("a -b", "a -b"), ("1950", "1950.jpg")]:
        (hit,) = index.search(text=text, k=1)
        assert (hit.id, hit.match) == (name, "named"), text
    assert index.interpret(titles[-1]).chips == []
    assert "0.jpg" not in ids(index, titles[0], without="roof")


def test_records_tell_a_name_from_an_exclusion(holding):
    index = holding({"name": ("Hotel Sans Souci, Nice", ""), "mayo": ("Hotel Mayo", "")})
    assert index.interpret("hotel sans souci").without == []
    assert ids(index, "hotel -Mayo") == ["name"]


def test_too_many_parts_are_refused_unless_literal(streets):
    text = " OR ".join(f"thing{letter}" for letter in "abcdefghi")
    with pytest.raises(tgir.InputError, match="at most 8 alternatives"):
        streets.search(text=text)
    assert streets.interpret(text, literal=True).words == text


@pytest.mark.parametrize("kind", ["image", "id", "like"])
def test_a_period_orders_a_search_by_picture(index, archive, kind):
    for name in index.ids():
        index.update(name, metadata={"year": 1950 if name == "coins.png" else 1900})
    picture = archive.images / "camera.png" if kind == "image" else "camera.png"
    hits = index.search(text="in the 1950s", **{kind: picture})
    sure = {hit.id for hit in hits if hit.match != "weak"}
    assert "coins.png" in [hit.id for hit in hits]
    assert sure <= {"coins.png"}
    assert all("dated outside" in hit.why for hit in hits if hit.id != "coins.png")
    (hit,) = index.search(text="before 1950", image=archive.images / "camera.png", k=1)
    assert (hit.id, hit.match) == ("camera.png", "copy")


def test_the_command_line_prints_the_reading(streets, command):
    run = command("search", streets.path, "--text", "street -cars before 1930")
    assert "Read as: words 'street'; period 'before 1930'; without 'cars'." in run.err
    assert "Read as" not in command("search", streets.path, "--text", "a -b", "--literal").err
