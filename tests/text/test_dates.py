import math
import random

import pytest
from edtf import parse_edtf

from tgir.text.date_finding import find_date, says_undated
from tgir.text.dates import DAYS_A_YEAR, EARLIEST, LATEST, read_date, read_exact_date
from tgir.text.numbers import read_number


def spelt(day):
    if day in (EARLIEST, LATEST):
        return ".."
    year, rest = divmod(day, DAYS_A_YEAR)
    return f"{year}-{rest // 31 + 1:02}-{rest % 31 + 1:02}"


MEANINGS = {
    "1938-01-01 1938-12-31": "1938|ca. 1938|c1938|c. 1938|[1938?]|um 1938|1938~|(1938)|1938-00-00"
    "|Circa 1938.|1938 (Neuabzug; 1950)|1938-XX|vers 1938|[19]38|Winter 1938",
    "1953-03-22 1953-03-22": "3/22/1953|22.03.1953|22. März 1953|March 22nd, 1953|1953 Mar. 22"
    "|1953-03-22T10:15:00Z|19530322|22-Mar-1953|22 mars 1953|1953:03:22 10:15:00|3/22/1953 0:00",
    "1953-03-04 1953-04-03": "3/4/1953",
    "1860-09-01 1860-09-31": "September 1860|Sept. 1860|1860-09|9/1860|1860 Sept.",
    "1935-01-01 1940-12-31": "1935/1940|1935-1940|1935 \u2013 1940|1935-40|1935/40|1935 bis 1940"
    "|[between 1935 and 1940]|ca. 1935-ca. 1940|[1935..1940]|from 1935 to 1940|1935, 1937, 1940",
    "1930-01-01 1939-12-31": "1930s|1930's|193X|[193-]|[193-?]|193?|1930er Jahre|the 1930s"
    "|década de 1930|1930-tallet|1930'erne",
    "1905-01-01 1910-12-31": "ca. 1905-10|1905/10",
    "1905-10-01 1905-10-31": "1905-10",
    "1800-01-01 1899-12-31": "19th century|19. Jahrhundert|18XX|19. Jh.",
    "1900-01-01 1933-04-31": "Anfang 20. Jahrhundert|early 20th century",
    "1886-06-01 1886-08-31": "Sommer 1886|1886-22",
    "1938-05-01 1938-06-31": "May-June 1938|1938-05/1938-06",
    "1908-01-01 1909-12-31": "1908/09",
    ".. 1866-12-31": "vor 1867|before 1867|../1866|not after 1866",
    "1868-01-01 ..": "nach 1867|1868/..|1868-|1868 or later|1868 to present",
    "1938-06-12 1938-06-12": "12.VI.1938|12 VI 1938|1938. június 12.|12 июня 1938|1938年6月12日"
    "|12. kesäkuuta 1938|12 czerwca 1938 r.|12 de junho de 1938|12 Ιουνίου 1938|12.06.1938 10:15",
    "1938-10-01 1938-11-31": "listopad 1938|1938 Oct.-Nov.|October/November 1938",
    "1936-07-04 1936-07-10": "July 4-10, 1936|1936 July 4-10|4-10 July 1936|4.-10.7.1936",
    "1936-05-04 1936-07-10": "1936 May 4 - July 10|May 4 - July 10, 1936|4.5.-10.7.1936",
    "1866-09-01 1899-12-31": "late 1800s|late 19th c.|Ende des 19. Jahrhunderts|fin du XIXe siècle",
    "1850-01-01 1899-12-31": "2. Hälfte 19. Jh.|seconda metà del XIX sec.|2 poł. XIX w."
    "|second half of the nineteenth century|segunda mitad del siglo XIX",
    "1875-01-01 1899-12-31": "letztes Viertel des 19. Jahrhunderts|4th quarter 19th century",
    "1866-09-01 1933-04-31": "late 19th or early 20th century|late 1800s - early 1900s",
    "1800-01-01 1999-12-31": "19./20. Jh.|19th-20th century|sec. XIX-XX|1800s-20th century",
    "1933-05-01 1939-12-31": "mid-late 1930s|mid to late 1930s",
    "1900-01-01 1909-12-31": "1900s|1900er Jahre|années 1900|190u",
    "1951-06-01 1958-08-31": "June, 1951 - August, 1958",
    "1953-04-03 1953-04-21": "3/4/1953 - 21/4/1953|4/3/1953-4/21/1953",
    "1940-06-01 1949-06-31": "194X-06~",
    "1943-01-12 1943-12-12": "1943-XX-12",
}
FOUND = {
    "1866-09-01 1899-12-31": "late C19|late 19C",
    "1900-01-01 1999-12-31": "C20th",
    "1935-01-01 1935-12-31": "1934 [i.e. 1935]|n.d. [1935]|n.d. (ca. 1935)|1935, printed 1970"
    "|31.02.1935|Showa 10 [1935]|photo by Smith, 1935|8 x 10 in., 1935|neg. no. 1712, 1935",
    "1935-06-15 1935-06-15": "Saturday, June 15, 1935|June 14 [i.e. 15], 1935"
    "|15 June 1934 [i.e. 1935]|postmarked 15.6.1935",
    "1935-06-01 1935-06-31": "193506|June1935|06.1935 Berlin",
    "1930-01-01 1950-12-31": "1930-1950, bulk 1935-1940|undated, 1930s-1950.|1950-1930"
    "|1930 - Smith - 1950",
    ".. 1899-12-31": "taken before 1900|pre1900",
}


@pytest.mark.parametrize("meaning", MEANINGS)
def test_dates_as_archives_write_them(meaning):
    texts = MEANINGS[meaning].split("|")
    found = {text: (days := read_date(text)) and " ".join(map(spelt, days)) for text in texts}
    assert found == dict.fromkeys(texts, meaning)


@pytest.mark.parametrize(
    "text",
    ["", "n.d.", "3/22/53", "1940-1935", "31.02.1938", "A1938", "36.1569", "1-" * 59, "0042"],
)
def test_what_is_no_date(text):
    assert read_date(text) is None


@pytest.mark.parametrize("meaning", FOUND)
def test_dates_among_other_words(meaning):
    texts = FOUND[meaning].split("|")
    found = {text: (days := find_date(text)) and " ".join(map(spelt, days)) for text in texts}
    assert found == dict.fromkeys(texts, meaning)


def test_other_numbers_become_no_years():
    texts = "-1938|1024 x 1600|1920x1080|1600 dpi|No. 1938|A1938|36.1569|1938.5|1500 BC|19385|$1500"
    assert [text for text in texts.split("|") if read_date(text) or find_date(text)] == []


def test_a_cell_may_say_that_there_is_no_date():
    assert all(map(says_undated, ["n.d.", "[s.d.]", "o. J.", "Undated.", "?", "0000-00-00", ""]))
    assert not any(map(says_undated, ["Victorian", "Jul-85", "summer"]))


def test_a_filters_date_leaves_no_doubt():
    assert [read_exact_date(text) for text in ("3/4/1953", "ca. 1938")] == [None, None]
    assert read_exact_date("1930s") == read_date("1930/1939")


def test_edtf_is_read_as_its_library_reads_it():
    rng = random.Random(0)

    def date(year):
        forms = "{y}", "{y}-{m:02}", "{y}-{m:02}-{d:02}", "{y}?", "{y}-{m:02}~", "{y}-{m:02}-XX"
        return rng.choice(forms).format(y=year, m=rng.randint(1, 12), d=rng.randint(1, 28))

    for _ in range(60):
        year = rng.randint(1820, 2000)
        ends = [date(year).replace("-XX", ""), date(year + 3).replace("-XX", "")]
        text = rng.choice([date(year), "/".join(ends), f"{year // 10}X"])
        theirs, (first, last) = parse_edtf(text), map(spelt, read_date(text))
        assert first == "{}-{:02}-{:02}".format(*theirs.lower_strict()), text
        assert last.startswith("{}-{:02}".format(*theirs.upper_strict())), text


def test_numbers():
    texts = "42", "-95.98", "17,9", "1,200", "0042"
    assert list(map(read_number, texts)) == [42, -95.98, 17.9, 1200, 42]
    grouped = "1 234.5", "1.234,5", "1,234.5", "1'234.5", "\uff11234.5", "1\xa0234,5"
    assert set(map(read_number, grouped)) == {1234.5}
    assert list(map(read_number, ("1.200", "1.200.300", "0,125"))) == [1.2, 1200300, 0.125]
    assert all(math.isnan(read_number(text)) for text in ("nan", "inf", "1_0", "17 cm", ""))
