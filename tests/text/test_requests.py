"""The request parser, without an index."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tgir.search.interpreting import as_request
from tgir.text.requests import parse


def read(text):
    return as_request(text, parse(text))


@pytest.mark.parametrize(
    ("text", "words", "period"),
    [
        ("Main Street in the 1950s", "Main Street", "1950..1959"),
        ("1950s cars", "cars", "1950..1959"),
        ("cars of the fifties", "cars", "1950..1959"),
        ("downtown in the \u201950s", "downtown", "1950..1959"),
        ("early to mid 1950s diners", "diners", "1950..1956"),
        ("streets in the late 1920s and early 1930s", "streets", "1926..1933"),
        ("Boston Avenue before 1930", "Boston Avenue", "..1929"),
        ("pre-1930 buildings", "buildings", "..1929"),
        ("hotels from before 1930", "hotels", "..1929"),
        ("hotels after 1920 but before 1930", "hotels", "1921..1929"),
        ("hotels since 1930", "hotels", "1930.."),
        ("hotels from 1930 onwards", "hotels", "1930.."),
        ("hotels from 1930", "hotels", "1930"),
        ("church, ca. 1930", "church", "1925..1935"),
        ("churches between 1920 and 1935", "churches", "1920..1935"),
        ("churches 1920\u201335", "churches", "1920..1935"),
        ("street 1921", "street", "1921"),
        ("house at 1921 Main Street in the 1930s", "house at 1921 Main Street", "1930..1939"),
        ("Fourth of July 1941", "Fourth of July", "1941"),
        ("parade on July 4, 1941", "parade", "1941-07-04"),
        ("parade after April 30, 1941", "parade", "1941-05.."),
        ("parade in the summer of 1936", "parade", "1936-06..1936-08"),
        ("mills in the nineteenth century", "mills", "1800..1899"),
        ("Römerberg vor 1870", "Römerberg", "..1869"),
        ("Zeil in den 60er Jahren des 19. Jahrhunderts", "Zeil", "1860..1869"),
        ("photos of mills that were taken before 1930", "mills", "..1929"),
        ("Dom um 1900", "Dom", "1895..1905"),
        ("Zeil von 1860 bis 1870", "Zeil", "1860..1870"),
        ("Autos der 1950er Jahre", "Autos", "1950..1959"),
        ("Straßenbahn aus den frühen fünfziger Jahren", "Straßenbahn", "1950..1953"),
        ("Frankfurt in der zweiten Hälfte des 19. Jahrhunderts", "Frankfurt", "1850..1899"),
        ("Frankfurt Ende des 19. Jh.", "Frankfurt", "1866..1899"),
        ("Paris dans les années 30", "Paris", "1930..1939"),
        ("Paris au début des années soixante-dix", "Paris", "1970..1973"),
        ("gare au XIXe siècle", "gare", "1800..1899"),
        ("gare jusqu\u2019en 1914", "gare", "..1914"),
        ("années 20 et 30", "", "1920..1939"),
        ("1950s photos of Main Street", "Main Street", "1950..1959"),
        ("photos from the 1950s", "", "1950..1959"),
    ],
)
def test_periods(text, words, period):
    request = read(text)
    assert request.words == words
    assert str(request.period) == (period if ".." in period else f"{period}..{period}")


@pytest.mark.parametrize(
    "text",
    [
        *("1921 Main Street", "the hospital at 2000 South Utica", "Class of 1950", "Room 1950"),
        *("C1950", "C 1950", "Ph 1950", "C 29105", "IMG_1950.jpg", "1950.jpg", "1950.12.3"),
        *("rue du 8 Mai 1945", "20th Century Fox", "houses built before 1900", "Haus von 1650"),
        *("a man in his early 50s", "about 2000 people", "B-17", "Y. M. C. A."),
        *("No. 5", "Engine No 5", "No parking sign", "Ohne Titel", "Hotel Sans Souci"),
        *("Pas de Calais", "Frankfurt-Eckenheim - Friedhof", "Stadtansichten und -pläne"),
        *("Frankfurt an der Oder", "Portland, OR 1920", "two or three horses"),
        *("St. Mary's and the boys' club", '8" x 10" print', "Show horses", "Search light"),
        *("house on 1950 Main", "We Buy Gold", "photos on a wall"),
        *("A picture of a dog", "There is a dog on the beach", "My dog plays in the snow"),
        *("A man with no shirt is climbing a rock .", "A man is paddling a red or orange boat"),
        *("Someone is sitting on a bench .", "A girl in 1950s clothes dances on a stage ."),
        " ".join(['A "bridge" in 1950 without cars -or trams'] * 30),
    ],
)
def test_names_ids_and_descriptions_are_left_whole(text):
    assert parse(text) is None


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Do you have any photos of the Mayo Hotel? My grandmother worked there.", "Mayo Hotel"),
        ("My grandmother worked at the Mayo Hotel. Do you have any photos of it?", "Mayo Hotel"),
        ("Inv.-Nr. Ph 02571", "Ph 02571"),
        ("Reference number: A1200/5", "A1200/5"),
        ("Mayo Hotel. My grandmother worked there in 1950.", "Mayo Hotel"),
        ("Dear Sir,\nI'm looking for the Mayo Hotel, for my book.\nThanks,\nAnn", "Mayo Hotel"),
        ("I am tracing my family and wonder if you keep anything on the Mayo Hotel", "Mayo Hotel"),
        ("Do you have any Mayo Hotel photos?", "Mayo Hotel"),
        ("Any Mayo Hotel photos?", "Mayo Hotel"),
        ("My dad took us to the Ritz Theater on Sundays. Is there a photo of it?", "Ritz Theater"),
        ("We went to Newblock Park every summer. Do you have any photos of it?", "Newblock Park"),
        ("Mein Vater ging mit uns oft in den Zoo. Haben Sie Bilder davon?", "Zoo"),
        ("Do you have a photo of Elvis as a child?", "Elvis as a child"),
        ("Je cherche une vue du Palmengarten, s'il vous plaît.", "Palmengarten"),
        ("Haben Sie eine Ansicht vom Dom?", "Dom"),
        ("Do you have a view camera?", "view camera"),
        ("My aunt worked at the Mayo Hotel, do you have any photos of it?", "Mayo Hotel"),
        ("do you have photos of the mayo hotel my aunt worked there", "mayo hotel"),
        ("I am looking for a photo of my grandfather's shop, Bama Pies.", "Bama Pies"),
        ("Mayo Hotel please", "Mayo Hotel"),
        ("What did the Mayo Hotel look like?", "Mayo Hotel"),
        ("I have a question. Do you have pictures of St. John's Hospital?", "St. John's Hospital"),
        ("Could you find Will Rogers High School?", "Will Rogers High School"),
        ("Can you show me a can factory?", "can factory"),
        ("Do you have aerial photos of Tulsa?", "aerial photos of Tulsa"),
        ("Can I buy a copy of LC-USF33-016137?", "LC-USF33-016137"),
        ("Ich suche Bilder vom Römerberg.", "Römerberg"),
        ("Guten Tag, haben Sie alte Fotos von der Zeil? Mein Opa wohnte dort. Danke!", "Zeil"),
        ("Können Sie mir Bilder vom Eisernen Steg zeigen?", "Eisernen Steg"),
        ("Auriez-vous des photos de La Rochelle ?", "La Rochelle"),
        ("Bonjour, je cherche une photo de l'église, s'il vous plaît. Merci !", "église"),
        ("Est-ce que vous avez des images d'un tramway ?", "tramway"),
    ],
)
def test_framing_and_chatter_are_dropped(text, words):
    request = read(text)
    assert (request.words, request.period, request.without) == (words, None, [])


@pytest.mark.parametrize(
    ("text", "words", "without"),
    [
        ('hotel -Mayo -"Main Street"', "hotel", ["Mayo", "Main Street"]),
        ("street without cars", "street", ["cars"]),
        ("a street with no cars or people in it", "a street", ["cars", "people"]),
        ("street without cars, trams or men in Tulsa", "street in Tulsa", ["cars", "trams", "men"]),
        ("hotels other than the Mayo", "hotels", ["Mayo"]),
        ("hotels, but not the Mayo", "hotels", ["Mayo"]),
        ("Do you have streets? No cars, please.", "streets", ["cars"]),
        ("Straße ohne Autos und Menschen", "Straße", ["Autos", "Menschen"]),
        ("Kirchen, aber nicht der Dom", "Kirchen", ["Dom"]),
        ("pont sans voitures ni piétons", "pont", ["voitures", "piétons"]),
        ("rue, pas d'arbres", "rue", ["arbres"]),
        ("photos without people", "", ["people"]),
    ],
)
def test_exclusions(text, words, without):
    request = read(text)
    assert (request.words, request.without) == (words, without)


@pytest.mark.parametrize(
    "marks", ['""', "“”", "„“", "«»", "»«", ("« ", " »"), "''", "\u2018\u2019", "\u201a\u2018"]
)
def test_nothing_in_a_phrase_is_an_operator(marks):
    request = read(f"sign {marks[0]}Rain or Shine in 1950{marks[1]}")
    assert (request.phrases, request.either, request.period) == (
        ["Rain or Shine in 1950"],
        [],
        None,
    )
    assert request.words == "sign Rain or Shine in 1950"


@pytest.mark.parametrize(
    ("text", "either"),
    [
        ("tram OR bus", ["tram", "bus"]),
        ("trams, buses or trains", ["trams", "buses", "trains"]),
        ("Dom oder Römer", ["Dom", "Römer"]),
        ("Frankfurt am Main oder Mainz", ["Frankfurt am Main", "Mainz"]),
        ("églises ou ponts à Paris", ["églises à Paris", "ponts à Paris"]),
        ("churches in Tulsa or Boston", ["churches in Tulsa", "churches in Boston"]),
        ("horse in a field OR tram", ["horse in a field", "tram"]),
        ("(tram OR bus) Tulsa", ["tram Tulsa", "bus Tulsa"]),
        ('"Main Street" OR "Boston Avenue"', ["Main Street", "Boston Avenue"]),
    ],
)
def test_alternatives(text, either):
    assert read(text).either == either


def test_each_chips_text_is_the_request_without_it():
    request = read('Any photos of "Main Street" or trams without old cars in the 1950s?')
    assert [(chip.kind, chip.label, chip.text) for chip in request.chips] == [
        ("either", "Main Street", 'trams in the 1950s -"old cars"'),
        ("either", "trams", '"Main Street" in the 1950s -"old cars"'),
        ("phrase", "Main Street", 'Main Street OR trams in the 1950s -"old cars"'),
        ("period", "1950\u20131959", '"Main Street" OR trams -"old cars"'),
        ("without", "old cars", '"Main Street" OR trams in the 1950s'),
    ]
    for chip in request.chips:
        left = {each.label for each in read(chip.text).chips}
        assert left >= {each.label for each in request.chips} - {chip.label}


PIECES = """ - -x " « » ( ) , . ? or OR ohne no not pas de du in the of photos do you have I my
please 1950 1950s 31 February Mai before bis early années 00 2099 20th century İ ß x Tulsa"""


@settings(max_examples=400)
@given(st.lists(st.sampled_from([*PIECES.split(), "\n"]), max_size=9))
def test_any_jumble_is_read_and_leaves_no_blank_part(pieces):
    request = read(" ".join(pieces))
    assert all(part.strip() for part in (*request.either, *request.without, *request.phrases))
    assert all(chip.label.strip() for chip in request.chips)
