"""The chips that show how a request was read, and the search for words exactly as typed."""

import re
from urllib.parse import urlencode

from playwright.sync_api import expect

from support.page import MARKUP, PHONE, asked, found, link, press, search_for, shows
from support.pictures import PHOTOS

REQUEST = "a cup in the 1930s -rocket"
DATED = "Dated 1930\N{EN DASH}1939"
AS_TYPED = "Search for the words exactly as typed"


def chips(page):
    return page.get_by_role("list", name="The parts of your request").get_by_role("link")


def reading_of(api, text):
    return {chip["kind"]: chip for chip in api("search", text=text).json["reading"]["chips"]}


def test_a_chip_drops_its_part_and_back_restores_it(visit, api, index):
    page = visit(api, "?where=year=1800..")
    search_for(page, REQUEST)
    expect(chips(page)).to_have_text(["a cup ✕", f"{DATED} ✕", "Without rocket ✕"])
    link(page, f"Remove {DATED}").click()
    expect(chips(page)).to_have_text(["a cup ✕", "Without rocket ✕"])
    rest = reading_of(api, REQUEST)["period"]["text"]
    assert (asked(page, "text"), asked(page, "where")) == (rest, "year=1800..")
    expect(page.get_by_label("Search the collection")).to_have_value(rest)

    page.go_back()
    expect(chips(page)).to_have_count(3)
    expect(page.get_by_label("Search the collection")).to_have_value(REQUEST)


def test_plain_words_have_no_chips_and_the_last_chip_leads_to_the_collection(visit, api, index):
    shows(page := visit(api, "?text=cat"), found(index, text="cat"))
    expect(page.locator("#reading")).to_be_empty()
    search_for(page, "before 1940")
    chips(page).click()
    shows(page, sorted(PHOTOS))
    expect(page.locator("#reading")).to_be_empty()


def test_words_are_taken_as_typed_and_the_link_says_so(visit, api, index):
    shows(page := visit(api, f"?{urlencode({'text': REQUEST})}"), found(index, text=REQUEST))
    link(page, AS_TYPED).click()
    assert asked(page, "literal") == "true"
    page.reload()
    expect(page.locator("#reading")).to_contain_text("taken exactly as typed")
    shows(page, found(index, text=REQUEST, literal=True, correct=False))
    expect(link(page, "IIIF")).to_have_attribute("href", re.compile("literal=true"))
    expect(page.locator("#notes")).not_to_contain_text("as typed")

    link(page, "Read them as a request").click()
    expect(chips(page)).to_have_count(3)
    page.go_back()
    expect(page.locator("#reading")).to_contain_text("taken exactly as typed")
    search_for(page, "a cup -coins")  # A new request is read again.
    expect(chips(page)).to_have_count(2)


def test_the_keyboard_keeps_its_place(visit, api):
    page = visit(api, f"?{urlencode({'text': REQUEST})}")
    link(page, AS_TYPED).focus()
    press(page, "Enter")
    expect(link(page, "Read them as a request")).to_be_focused()
    press(page, "Enter")
    expect(link(page, AS_TYPED)).to_be_focused()
    press(page, "Shift+Tab", "Shift+Tab", "Enter")
    expect(chips(page)).to_have_count(2)
    expect(link(page, "Remove Without rocket")).to_be_focused()
    press(page, "Enter")
    expect(page.locator("#results")).to_be_focused()


def test_a_long_request_with_markup_stays_text_and_fits_a_phone(visit, api):
    request = f"{MARKUP.replace(chr(34), '')} {'harbourside-warehouses ' * 30}{'w' * 80} -rocket"
    page = visit(api, **PHONE)
    search_for(page, request)
    assert asked(page, "text") == request
    expect(page.locator("#reading")).to_contain_text("<b>Bold</b>")
    expect(page.locator("#reading b, #reading img, h1 *")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]
    for each in page.locator("h1, #reading a").all():  # Two lines at most, and a finger's width.
        assert 42 <= each.bounding_box()["height"] < 60
    link(page, "Remove Without rocket").tap()
    expect(page.locator("#reading")).not_to_contain_text("rocket")


def test_the_heatmap_is_of_the_thing_alone(visit, api, locating):
    locating(True)
    page = visit(api, f"?{urlencode({'id': 'coffee.png', 'text': 'a cup before 1940'})}")
    expect(page.get_by_label("Heatmap of “a cup”", exact=True)).to_be_visible()
    link(page, "Remove a cup").click()
    expect(chips(page)).to_have_count(1)
    expect(page.locator("#stage canvas")).to_have_count(0)
