"""What the page says it has found must be what it shows, counts and exports."""

import csv
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import tgir
from support.page import PHONE, asked, button, card, cards, details, link, mark, press, search_for
from support.pictures import noise

TOWNS = ["Ulm", "Bonn", "Kiel"]


@pytest.fixture
def streets(index):
    """Seventy records name a street, of which every third lies in two towns."""
    index.add(
        tgir.Record(f"z{n:02}", noise(n), "Quackenbush Street", {"towns": TOWNS[n % 3 :][:2]})
        for n in range(70)
    )
    index.update("coins.png", metadata={"towns": ["Ulm"]})
    return index


def exported(page):
    with page.expect_download() as download:
        button(page, "Export CSV").click()
    rows = csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines())
    return [row["id"] for row in rows]


def in_manifest(page, api):
    address = urlsplit(link(page, "IIIF").evaluate("node => node.href"))
    manifest = page.request.get(f"{api.address}{address.path[1:]}?{address.query}").json()
    entries = (entry for canvas in manifest["items"] for entry in canvas["metadata"])
    return [entry["value"]["none"][0] for entry in entries if entry["label"]["none"] == ["Id"]]


def towns(page):
    return page.get_by_role("group", name="Towns").get_by_role("listitem")


def test_the_total_the_facets_and_both_exports_agree(visit, serve, streets):
    page = visit(api := serve(streets, max_k=40), "?text=Quackenbush")
    expect(page.locator("#status")).to_have_text("70 matches.")
    expect(cards(page)).to_have_count(30)
    expect(towns(page)).to_have_text(["Bonn47", "Kiel46", "Ulm24"])  # and not the coins
    assert len(table := exported(page)) == 70
    assert in_manifest(page, api) == table

    page.get_by_role("checkbox", name="Ulm").check()
    expect(page.locator("#status")).to_have_text("24 matches.")
    expect(towns(page)).to_have_text(["Bonn47", "Kiel46", "Ulm24"])


def test_a_manifest_grows_with_the_weak_hits_shown(visit, serve, streets):
    page = visit(api := serve(streets), "?text=Ebenezer+Zilch")
    button(page, "Show more").click()
    expect(cards(page)).to_have_count(60)
    assert len(table := exported(page)) == 60
    assert in_manifest(page, api) == table


@pytest.mark.parametrize(("query", "left"), [("", "Ulm1"), ("&text=Quackenbush", None)])
def test_a_facet_counts_within_what_is_excluded_of_it(visit, serve, streets, query, left):
    page = visit(serve(streets), f"?where=towns!=Bonn{query}")
    expect(towns(page)).to_have_text(list(filter(None, ["Kiel23", left])))
    page.get_by_role("checkbox", name="Kiel").check()
    expect(cards(page)).to_have_count(23)


def test_facets_that_fail_say_so_and_can_be_tried_again(visit, serve, streets):
    def failing(page):
        page.route("**/api/facets?*", lambda route: route.fulfill(status=500), times=1)

    page = visit(serve(streets), before=failing)
    expect(page.locator("#facets")).to_contain_text("could not be loaded")
    button(page, "Try again").click()
    expect(towns(page)).to_have_text(["Bonn47", "Kiel46", "Ulm25"])


def test_marks_outlast_a_search_in_sight_and_lead_the_exports(visit, serve, streets):
    page = visit(api := serve(streets), "?text=cat")
    mark(page, "like", "chelsea.png").click()
    page.get_by_label("Things to leave out").fill("Zilch")
    page.keyboard.press("Enter")
    search_for(page, "Quackenbush")
    assert (asked(page, "text"), asked(page, "without")) == ("Quackenbush", "Zilch")
    expect(page.locator("#status")).to_contain_text("matches")
    expect(card(page, "chelsea.png")).to_have_count(0)
    first, second = (cards(page).nth(at).get_attribute("data-id") for at in (0, 1))
    for name in (second, first):
        mark(page, "like", name).click()
    expect(page.locator("#tray .sheet")).to_have_count(3)
    assert page.locator("#tray img").first.bounding_box()["width"] > 40
    button(page, "Remove the mark from The cat").click()
    button(page, "Refine").press("Enter")
    expect(page.locator("#examples li")).to_have_count(2)
    expect(page.locator("#results[aria-busy=false]")).to_be_focused()
    expect(page.locator("#facets")).to_have_attribute("aria-busy", "false")
    assert (table := exported(page))[:2] == [second, first]
    assert in_manifest(page, api) == table

    cards(page).first.locator(".mat").click()
    assert (bool(asked(page, "id")), asked(page, "without")) == (True, "Zilch")


def test_quick_steps_cross_to_the_next_page(visit, serve, streets):
    page, held = visit(serve(streets), "?all=true"), []
    details(page, sorted(streets.ids())[58]).click()
    expect(page.locator("#position")).to_have_text("59 of 77")
    page.route("**/api/records?*count=60*", lambda route: held.append(route))
    with page.expect_request("**/api/records?*count=60*"):
        press(page, *["ArrowRight"] * 3)
    press(page, *["ArrowRight"] * 2)
    page.unroute("**/api/records?*count=60*")
    expect(page.locator("#position")).to_have_text("64 of 77")
    assert asked(page, "detail") == sorted(streets.ids())[63]


def test_details_go_on_when_the_server_is_back(visit, serve, index):
    page = visit(api := serve(index), "?detail=brick.png")
    expect(page.locator("#position")).to_have_text("2 of 7")
    api.stop()
    button(page, "Next").click()
    expect(page.locator("#offline")).to_contain_text("not answering")
    serve(index, api.port)
    expect(page.locator("#position")).to_have_text("3 of 7")
    expect(page.locator("#detail h2")).to_have_text("A man at the camera")
    for notice in ("#offline", "#problem"):
        expect(page.locator(notice)).to_be_empty()


def test_two_taps_at_one_place_zoom_twice(visit, api):
    page = visit(api, "?detail=coins.png", **PHONE)
    x, y, width, height = button(page, "Zoom in").bounding_box().values()
    widths = []
    for _ in range(2):
        page.touchscreen.tap(x + width / 2, y + height / 2)
        widths.append(page.locator("#detail .sheet").bounding_box()["width"])
    assert 320 < widths[0] < widths[1]


def test_the_first_hit_is_two_tabs_away_and_back_returns_to_it(visit, serve, streets):
    expect(towns(page := visit(serve(streets)))).to_have_count(3)
    search_for(page, "Quackenbush")
    expect(page.locator("#results[aria-busy=false]")).to_be_focused()
    press(page, "Tab", "Tab")
    expect(cards(page).first.locator(".mat")).to_be_focused()
    press(page, "Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("More like this picture")
    expect(page.locator("#results[aria-busy=false]")).to_be_focused()
    page.go_back()
    expect(page.locator("#query")).to_be_hidden()
    expect(cards(page).first.locator(".mat")).to_be_focused()


def test_a_large_collection_opens_on_its_overview(visit, serve, streets):
    overview, page = streets.overview(), visit(serve(streets))
    expect(page.locator(".theme")).to_have_count(len(overview.themes))
    assert [each.get_attribute("data-id") for each in cards(page).all()] == overview.ids
    page.locator(".theme").first.click()
    expect(page).to_have_url(re.compile(r"\?(text|id)="))
    page.go_back()
    link(page, "Browse all 77 pictures").first.click()
    expect(page.locator("#pages")).to_contain_text("1\u201360 of 77")
