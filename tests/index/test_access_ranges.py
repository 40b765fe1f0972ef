"""A range in an access rule passes only a value that was understood whole."""

import pytest

import tgir
from support.pictures import noise
from tgir import Between, Not, Record

PAST = ["1990", "2026", "1938-05-01", "May 1938", "1930s", "ca. 1938", "[1938]", "1990 (?)"]
PAST += ["1935-1940", "before 1900", "3/4/1953", "1990-01-01T10:00:00+02:00", "1/2/1990 9:30 pm"]
FUTURE = ["2040", "June 2040", "1990-2040", "after 1990", "2020s", "2020s, 2021"]
UNCLEAR = ["06.40", "75", "0", "-1", "1938.5", "45000", "2140", "2000s", "never", "1.990"]
UNCLEAR += ["1990 (closed until 2040)", "1990 [closed]", "1990 (to 2040)", "1990-01-01 (embargo)"]
UNCLEAR += ["1990-01-01 00:00 - 2040-01-01", "1990-01-01 00:00-2040", "1/1/1990 0:00 2040"]
PAST += ["12.VI.1938", "July 4-10, 1936", "late 19th century", "1935 or earlier"]
FUTURE += ["early 2020s", "first quarter of the 21st century", "1935 or later", "20XX-01"]
UNCLEAR += ["1990 closed", "2040 [i.e. 1990]", "1990, printed 2040", "n.d. [1990]", "1990-30"]
UNCLEAR += ["14021", "14022", "14023", "early 2000s", "1990 + 75 years"]


def opened(index, field, values, rule):
    records = [Record(text, noise(at), metadata={field: text}) for at, text in enumerate(values)]
    index.sync(records, allow_mass_removal=True)
    return sorted(index.restricted({field: rule}).ids())


@pytest.mark.parametrize("field", ["date", "frei ab"])
def test_a_range_of_years_passes_only_whole_dates(desk, field):
    for rule in (
        Between(None, 2026),
        Between(None, "2026"),
        Between(None, "2026-12-31"),
        Not(Between(2027)),
    ):
        assert opened(desk.index, field, PAST + FUTURE + UNCLEAR, rule) == sorted(PAST)


def test_a_columns_order_of_day_and_month_opens_nothing(desk):
    values = ["21/05/1939", "12/01/2026", "14/02/1939"]
    assert opened(desk.index, "date", values, Between(None, "2026-06")) == sorted(values[::2])
    assert desk.index.count({"date": Between(None, "2026-06")}) == 3
    values = ["05.21.1939", "12.01.2026", "02.14.1939"]
    assert opened(desk.index, "date", values, Between(None, "2026-06")) == sorted(values[::2])


def test_that_holds_in_a_column_with_no_date_at_all(desk):
    assert opened(desk.index, "closure", ["06.40", "75", "30"], Between(None, 2026)) == []


def test_a_range_of_numbers_passes_only_plain_numbers(desk):
    values = ["0", "1", "2", "2,0", "3", "1 (staff)", "1.200", "1-3", "low"]
    assert opened(desk.index, "level", values, Between(None, 2)) == ["0", "1", "2", "2,0"]


def test_a_day_equals_no_day_that_has_a_remark(desk):
    values = ["1990-01-31", "31 Jan 1990", "1990-01-31 (closed)"]
    assert opened(desk.index, "released", values, "1990-01-31") == values[:2]


def test_a_second_rows_date_must_pass_too(desk):
    for second, shown in (("1991", ["other.png"]), ("75", []), ("2040", [])):
        desk.run(
            ("other.png", "A", "1990"),
            ("other.tif", "A", second),
            header=("image", "title", "from"),
        )
        assert desk.index.restricted({"from": tgir.Between(None, 2026)}).ids() == shown
