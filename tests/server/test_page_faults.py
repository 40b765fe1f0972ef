"""The page, when things go wrong or a reader does the unexpected."""

import re

import pytest
from playwright.sync_api import expect

import tgir
from support.page import (
    PHONE,
    asked,
    button,
    cards,
    drag,
    found,
    link,
    mark,
    press,
    search_for,
    shows,
)
from support.pictures import PHOTOS, noise
from tgir.server import records

SEARCH = "**/api/search?*"


def scrolled_to(page, place):
    page.wait_for_function("place => scrollY === place", arg=place)


def scroll(page, place):
    page.evaluate("place => scrollTo(0, place)", place)
    scrolled_to(page, place)


def test_the_date_filter_spans_catalogues_and_finds_what_is_undated(visit, api, index):
    dates = {"old": {"Datierung": "um 1865"}, "gift/undated": {"Datierung": "o. J."}}
    index.add(tgir.Record(name, noise(len(name)), "", dates[name]) for name in dates)
    page = visit(api)
    page.get_by_label("Date, from").fill("1860")
    page.get_by_label("Date, to").fill("1875")
    button(page, "Set Date").click()
    expect(cards(page)).to_have_count(1)
    link(page, "Remove the filter Date: 1860 to 1875").click()
    expect(cards(page)).to_have_count(len(index))
    page.get_by_label("Filter by field").select_option(label="Date")
    page.get_by_label("Filter test").select_option(label="is missing")
    button(page, "Filter").click()
    expect(link(page, "Remove the filter Date is missing")).to_be_visible()
    expect(cards(page)).to_have_count(index.count({"date": tgir.Missing()}))
    page.get_by_label("Filter by field").select_option(label="Id")
    page.get_by_label("Filter test").select_option(label="contains")
    page.get_by_label("Filter value").fill("gift/")
    button(page, "Filter").click()
    expect(link(page, "Remove the filter Id contains gift/")).to_be_visible()
    expect(cards(page)).to_have_count(1)


def test_only_back_forward_and_reload_restore_the_scroll(visit, api, crowded):
    def go(name, count):
        link(page, name).first.dispatch_event("click")  # from where the page is
        expect(cards(page)).to_have_count(count)

    expect(cards(page := visit(api, "?all=true"))).to_have_count(60)
    go("Next", 12)
    scroll(page, 300)
    go("Previous", 60)
    scroll(page, 900)
    go("Next", 12)
    assert page.evaluate("scrollY") == 0
    scroll(page, 200)
    for move, place in ((page.go_back, 900), (page.go_forward, 200), (page.reload, 200)):
        move()
        scrolled_to(page, place)

    for words in ("cat", "cup", "cat", "cat"):
        with page.expect_response(SEARCH):
            page.locator("#words").evaluate(
                "(form, words) => { form.text.value = words; form.requestSubmit() }", words
            )
        expect(cards(page)).to_have_count(30)
        assert page.evaluate("scrollY") == 0
        scroll(page, 700)


def test_duplicates_have_true_labels_and_every_crop(visit, api, monkeypatch):
    crops, ways = ["coins.png", "coffee.png", "camera.png"], ("mirrored", "negative")
    group = [tgir.Duplicate("chelsea.png", "", "first")] + [
        tgir.Duplicate(name, "", "crop", "chelsea.png", 1, (9 * at, 0, 9 * at + 50, 50), ways[:at])
        for at, name in enumerate(crops)
    ]
    monkeypatch.setattr(tgir.Index, "duplicates", lambda *_: [group])
    expect(cards(page := visit(api, "?view=duplicates")).locator(".note")).to_have_text(
        [
            "No. 1 226 × 150 pixels",
            "No. 2: a part of no. 1 192 × 152 pixels",
            "No. 3: a part of no. 1 (mirrored) 300 × 200 pixels",
            "No. 4: a part of no. 1 (mirrored, negative) 256 × 256 pixels, the most in this group",
        ]
    )
    expect(cards(page).first.locator(".box")).to_have_text(["2", "3", "4"])
    expect(page.locator(".box")).to_have_count(3)


def test_pictures_come_back_with_the_server(visit, serve, index):
    api, last = serve(index), "Rocket launch"
    shows(page := visit(api, viewport={"width": 280, "height": 400}), sorted(PHOTOS))
    api.stop()
    page.get_by_alt_text(last).scroll_into_view_if_needed()
    expect(page.get_by_text("The server is not answering.")).to_be_in_viewport()
    serve(index, api.port)
    expect(page.get_by_alt_text(last)).to_have_js_property("naturalWidth", 320)
    expect(page.locator("#offline")).to_be_empty()


def test_nothing_moves_when_the_box_loses_the_focus(visit, api, index):
    page = visit(api, "?id=coffee.png&box=10,10,200,150")
    expect(cards(page)).to_have_count(6)
    before = (whole := button(page, "Whole picture")).bounding_box()
    page.get_by_label("Query picture").focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator("#box-keys")).to_be_visible()
    assert whole.bounding_box() == before
    page.mouse.click(before["x"] + 9, before["y"] + before["height"] / 2, delay=50)
    expect(page).to_have_url(re.compile(r"id=coffee.png$"))


def test_work_shows_and_stale_controls_are_off(visit, api, crowded):
    button(page := visit(api, "?id=coffee.png"), "Show more").scroll_into_view_if_needed()
    held = []
    page.route(SEARCH, lambda route: held.append(route))
    with page.expect_request(SEARCH):
        drag(page, page.locator("#stage .sheet"), (0.2, 0.2), (0.8, 0.8))
    expect(page.get_by_text("Searching…")).to_be_in_viewport()
    box, more = asked(page, "box"), page.locator("#pages button")
    more.evaluate("button => button.scrollIntoView()")
    expect(page.locator(".progress")).to_be_visible()
    more.click(force=True)
    assert (len(held), asked(page, "box")) == (1, box)
    page.unroute(SEARCH)
    shows(page, found(crowded, id="coffee.png", box=tuple(map(int, box.split(",")))))


def test_show_more_keeps_the_hits_and_says_why_it_stops(visit, serve, index, monkeypatch):
    monkeypatch.setattr(records, "MOST_HITS", 5)
    page = visit(api := serve(index, max_k=2), "?text=cat")
    shows(page, first := found(index, text="cat", k=2))
    page.route(SEARCH, lambda route: route.abort(), times=1)
    button(page, "Show more").click()
    expect(page.locator("#pages")).to_contain_text("No more could be shown.")
    shows(page, first)
    for count in (4, 5):
        button(page, "Show more").click()
        shows(page, found(index, text="cat", k=count))
    expect(page.locator("#pages")).to_contain_text("only its first 5 pictures")
    expect(page.locator("#pages")).not_to_contain_text("No more could")
    page.reload()
    shows(page, found(index, text="cat", k=5))
    expect(visit(api, "?text=cat&where=year=2015").locator("#pages")).to_contain_text("That is all")


def test_a_wrong_token_is_cleared_and_announced(visit, serve, index):
    page = visit(serve(index, token="0123456789abcdef"), "?id=coins.png")
    alert, field = page.locator("#unlock").get_by_role("alert"), page.get_by_label("needs a token")
    for typed, said in (("wrong", ""), ("0123456789abcdef ", re.compile("not accepted"))):
        expect(field).to_be_focused()
        expect(alert).to_have_text(said)
        expect(field).to_have_value("")
        page.keyboard.type(f"{typed}\n")
    shows(page, found(index, id="coins.png"))
    expect(page.get_by_alt_text("Coins")).to_have_js_property("naturalWidth", 192)
    assert "0123" not in page.url


def test_a_bad_upload_is_named_and_another_can_be_chosen(visit, api, index, archive):
    shows(page := visit(api), sorted(PHOTOS))
    page.locator("#file").set_input_files(archive.captions)
    expect(page.locator("#problem")).to_contain_text("“captions.csv” cannot be used: it is not a")
    with page.expect_file_chooser() as chooser:
        page.locator("#problem button").click()
    chooser.value.set_files(archive.images / "coins.png")
    shows(page, found(index, image=archive.images / "coins.png"))


def test_next_and_show_more_are_at_hand(visit, api, crowded):
    expect(cards(page := visit(api, "?all=true"))).to_have_count(60)
    press(page, "Tab", "Enter", "Shift+Tab", "Enter")
    expect(cards(page)).to_have_count(12)
    press(page, "Shift+Tab", "Enter")
    expect(cards(page)).to_have_count(60)

    expect(cards(page := visit(api, "?text=cat"))).to_have_count(30)
    press(page, "Tab", "Enter")
    for count in (60, 72):
        press(page, "Tab", "Enter", "Tab")
        expect(button(page, "Show more")).to_be_focused()
        press(page, "Enter")
        expect(cards(page)).to_have_count(count)
        expect(page.locator(".card:focus")).to_be_in_viewport()


LINKS = {
    "start=900": ("7 pictures", "This is its last page."),
    "start=-3&k=x&view=old&box=1,2&unlike=coins.png": ("7 pictures", ""),
    "where=gone=1&where=year=1938": ("3 pictures", "The filter “gone: 1” does not fit"),
    "where=yea": ("7 pictures", "The filter “yea” does not fit"),
    "where=year=a..b": ("7 pictures", "The filter “Year: a to b” does not fit"),
    "id=coins.png&box=1,2,3": ("match", "box does not fit the picture"),
    "id=coins.png&box=0,0,9999,9": ("match", "box does not fit the picture"),
    "text=cat&k=99999999&sort=gone&like=gone": ("match", "marked picture is not in the collection"),
    "id=gone": ("", "a picture that is not in the collection"),
    "detail=gone": ("7 pictures", "a picture that is not in the collection"),
    "compare=coins.png": ("7 pictures", "only one of the two pictures"),
    "view=duplicates&start=40": ("0 groups", ""),
}


def test_old_and_damaged_links_get_a_readers_words(visit, api):
    page = visit(api)
    for query, (status, said) in LINKS.items():
        page.goto(f"{api.address}?{query}")
        expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
        expect(page.locator("main")).to_contain_text(said)
        expect(page.locator("#status")).to_contain_text(status)
        assert not re.search("FIELD|X0|Input|index|NaN|null", page.inner_text("main")), query


def test_a_stalled_request_times_out(visit, api, index):
    def stalling(page):
        page.clock.install()
        page.route(SEARCH, lambda route: None, times=1)

    shows(page := visit(api, before=stalling), sorted(PHOTOS))
    with page.expect_request(SEARCH):
        search_for(page, "cat")
    page.clock.fast_forward("01:00")
    expect(page.locator("#problem")).to_contain_text("taking too long")
    button(page, "Try again").click()
    shows(page, found(index, text="cat"))


MISFITS = """() => [...(document.querySelector(":modal") ?? document.body).querySelectorAll("*")]
    .filter((node) => node.checkVisibility({visibilityProperty: true}))
    .filter((node) => !node.closest(".frame, .skip"))
    .filter((node) => {
        const {right, width, height} = node.getBoundingClientRect();
        const isTarget = node.matches("button, .button, select, summary, .choice, .foot a");
        const isCut = node.matches(".id") && node.scrollHeight > node.clientHeight;
        return right > 320.5 || isCut || (isTarget && Math.min(width, height) < 44);
    }).map((node) => node.outerHTML.slice(0, 99))"""


@pytest.mark.parametrize("locale", ["de", pytest.param("fr", marks=pytest.mark.full)])
def test_it_fits_a_narrow_phone(visit, serve, index, archive, locale):
    title = "The_Photographic_Collections_of_the_Historical_Museum"
    name, field = "box 12/LC-USF33-T01-002683-M1.tif", "a_field_with_a_very_long_name_indeed_" * 2
    index.add([tgir.Record(name, archive.images / "coins.png", title, {field: title})])
    api = serve(index, title=title, credit=title, record_link="/record/{id}")
    page = visit(api, locale=locale, **PHONE)
    for query, ready in {
        "": ".card",
        f"id=coins.png&box=9,9,99,99&like=brick.png&where={field}={title}": ".card",
        "view=duplicates": ".card",
        f"id=brick.png&detail={name}": "#detail dl",
        f"compare=coins.png&compare={name}": ".half",
    }.items():
        page.goto(f"{api.address}?{query}")
        page.locator(ready).first.wait_for()
        if ready == ".half":
            page.locator("#modes [value=wipe]").tap()
        elif ready == ".card" and "view" not in query:
            page.locator("#filters summary").tap()
            mark(page, "like", name).tap()
        assert page.evaluate(MISFITS) == [], query
        assert page.evaluate("document.documentElement.scrollWidth") == 320
