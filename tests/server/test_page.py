"""The page, in a real Chromium."""

import csv
import re
import shutil
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import tgir
from support.forms import tiff
from support.page import (
    MARKUP,
    PHONE,
    asked,
    button,
    card,
    cards,
    details,
    drag,
    found,
    link,
    mark,
    press,
    search_for,
    shows,
)
from support.pictures import PHOTOS, photo

OVERLAPPING = "Pictures whose dates overlap this"


def test_words_a_click_back_and_a_shared_link(visit, api, index):
    shows(page := visit(api), sorted(PHOTOS))
    expect(page.get_by_alt_text("The cat")).to_have_js_property("naturalWidth", 226)

    search_for(page, "a cup & #1")
    shows(page, by_words := found(index, text="a cup & #1"))

    page.get_by_alt_text("The cat").click()
    shows(page, alike := found(index, id="chelsea.png"))
    shows(visit(api, f"?{urlsplit(page.url).query}"), alike)
    page.go_back()
    shows(page, by_words)
    expect(page.get_by_label("Search the collection")).to_have_value("a cup & #1")
    expect(page.locator("#query")).to_be_hidden()
    page.go_back()
    shows(page, sorted(PHOTOS))


def choose(page, file):
    with page.expect_file_chooser() as chooser:
        button(page, "Your own picture").click()
    chooser.value.set_files(file)


def drop(page, file):
    """As the desktop would, through the browser's own input."""
    data = {"items": [], "files": [str(file)], "dragOperationsMask": 1}
    browser = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": kind, "x": 600, "y": 300, "data": data})


def paste(page, file):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.evaluate(
        """bytes => navigator.clipboard.write([new ClipboardItem(
            {"image/png": new Blob([Uint8Array.from(bytes)], {type: "image/png"})})])""",
        list(file.read_bytes()),
    )
    page.keyboard.press("Control+V")


@pytest.mark.parametrize(
    ("way", "name"),
    [
        pytest.param(choose, "mine.tif", marks=pytest.mark.full),
        (drop, "mine.tif"),
        (paste, "image.png"),
    ],
)
def test_ones_own_picture(visit, api, index, tmp_path, way, name):
    small, content = photo("camera.png").reduce(8), tmp_path / name
    if name.endswith(".tif"):  # which no browser shows
        content.write_bytes(tiff(np.asarray(small)))
    else:
        small.save(content)
    shows(page := visit(api), sorted(PHOTOS))
    way(page, content)
    expect(page.get_by_alt_text(name)).to_have_js_property("naturalWidth", 64)
    shows(page, alike := found(index, image=content))

    mark(page, "pick", "camera.png").click()
    button(page, "Compare with query").click()
    button(page, "Fade").click()
    expect(page.locator(".over").get_by_alt_text(name)).to_have_js_property("naturalWidth", 64)
    button(page, "Close").click()
    expect(page).not_to_have_url(re.compile("compare"))

    search_for(page, "rocket")
    shows(page, found(index, text="rocket"))
    page.go_back()
    shows(page, alike)
    page.reload()
    expect(page.locator("#problem")).to_contain_text("link cannot carry")


def test_a_box_is_drawn_in_the_pictures_own_pixels(visit, api, index):
    index.add([tgir.Record("another", index.get("coffee.png").original())])  # which gets a box
    shows(page := visit(api, "?id=coffee.png"), found(index, id="coffee.png"))
    drag(page, page.locator("#stage .sheet"), (0.8, 0.75), (0.2, -0.1))  # past the top
    box = tuple(map(int, asked(page, "box").split(",")))
    assert box == pytest.approx((60, 0, 240, 150), abs=2)
    hits = index.search(id="coffee.png", box=box)
    shows(page, found(index, id="coffee.png", box=box))

    hit = next(hit for hit in hits if hit.box)
    sheet = card(page, hit.id).locator(".sheet")
    outer, inner = sheet.bounding_box(), sheet.locator(".match").bounding_box()
    scale = index.get(hit.id).size[0] / outer["width"]
    drawn = inner["x"] - outer["x"], inner["y"] - outer["y"], inner["width"], inner["height"]
    x0, y0, x1, y1 = hit.box
    assert np.multiply(drawn, scale) == pytest.approx((x0, y0, x1 - x0, y1 - y0), abs=3)

    button(page, "Whole picture").click()
    expect(page.locator(".drawn")).to_have_count(0)


def test_a_phrase_shows_its_heatmap_and_works_with_a_box(visit, api, index, locating):
    locating(True)
    page = visit(api, "?id=coffee.png")
    page.get_by_label("Name a thing in the picture").fill("cup")
    page.keyboard.press("Enter")
    painted = page.get_by_label("Heatmap of “cup”").evaluate(
        "c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
    )
    heat = index.locate("cup", id="coffee.png").heatmap.grid.ravel()
    assert painted[4 * heat.argmax()] == 255
    assert painted[4 * heat.argmin() :][:4] == [0, 0, 0, 150]
    shows(page, found(index, id="coffee.png", text="cup"))

    drag(page, page.locator("#stage .sheet"), (0.1, 0.1), (0.7, 0.9))
    box = tuple(map(int, asked(page, "box").split(",")))
    expect(page.get_by_role("heading", level=1)).to_have_text("More like “cup” in this region")
    shows(page, found(index, id="coffee.png", text="cup", box=box))
    locating(False)
    page.get_by_label("Name a thing in the picture").fill("zebra")
    page.keyboard.press("Enter")
    expect(page.locator("#notes")).to_contain_text("“zebra” was not found in this region")
    expect(page.locator("#stage canvas")).to_have_count(0)


def test_hits_say_why_and_weak_ones_are_set_apart(visit, serve, index, monkeypatch):
    search, matching = tgir.Index.search, {hit.id for hit in index.search(text="cat")[::6]}

    def judged(index, at_least="weak", start=0, k=10, **query):
        hits = [
            replace(hit, match="likely" if hit.id in matching else "weak", why=f"As {hit.id}.")
            for hit in search(index, **query)
        ]
        return [hit for hit in hits if at_least in ("weak", hit.match)][start : start + k]

    monkeypatch.setattr(tgir.Index, "search", judged)
    monkeypatch.setattr(
        tgir.Index, "matches", lambda *_, **__: tgir.Matches(30, np.arange(len(matching)))
    )
    shows(page := visit(serve(index, max_k=4), "?text=cat"), listed := found(index, 4, text="cat"))
    expect(page.locator(".why")).to_have_text([f"As {name}." for name in listed[:2]])
    expect(page.locator(".line + .grid .card")).to_have_count(2)
    expect(page.locator("#status")).to_have_text("2 matches.")
    expect(page.locator("#results")).not_to_contain_text(
        f"{search(index, text='cat')[0].score:.2f}"
    )
    matching.clear()
    search_for(page, "unicorn")
    expect(page.locator(".line")).to_have_text(
        "Nothing matches. These are only the nearest pictures."
    )


def test_a_correction_is_shown_and_can_be_undone(visit, api, index):
    index.update("coins.png", caption="Rothschild")
    page = visit(api, "?text=Rotschild")
    expect(page.locator("#notes")).to_contain_text(
        "“Rothschild” in place of “Rotschild”", ignore_case=True
    )
    link(page, "Search just as typed").click()
    expect(page.locator("#notes")).to_contain_text("taken just as typed")
    shows(page, found(index, text="Rotschild", correct=False))


def test_marks_exclusion_order_and_export(visit, api, index):
    index.update("brick.png", caption="A cup")  # The tiny models see a match only by luck.
    page = visit(api, "?text=a+cup")
    for name in ("More like this: Coins", "Not this: A cup", "Not this: Rocket launch"):
        button(page, name).click()
    mark(page, "unlike", "rocket.jpg").click()
    press(page, "Tab", "Tab", "Enter", "Tab", "Enter")  # past Compare, skip to Refine
    query = {"text": "a cup", "like": ["coins.png"], "unlike": ["brick.png"]}
    shows(page, found(index, **query))
    link(page, "Remove the example A cup").click()
    shows(page, found(index, **(query := query | {"unlike": []})))

    page.get_by_label("Things to leave out").fill("cat, rocket")
    page.keyboard.press("Enter")
    expect(page.locator("#chips")).to_contain_text("Without cat, rocket")
    page.get_by_label("Order").select_option(label="Latest first")
    assert asked(page, "sort") == "-year"
    shows(page, found(index, **(query := query | {"without": "cat, rocket", "sort": "-year"})))
    with page.expect_download() as download:
        button(page, "Export CSV").click()
    rows = csv.DictReader(Path(download.value.path()).read_text("utf-8-sig").splitlines())
    matches = [hit.id for hit in index.search(**query, at_least="likely")]
    assert [row["id"] for row in rows] == ["coins.png", *matches]
    expect(page.locator("#notes")).to_contain_text("Exported your examples, then all the matches")


def test_facets_follow_the_filters_and_the_filters_a_search(visit, api, index):
    for at, (name, (_, year)) in enumerate(PHOTOS.items()):
        index.update(name, metadata={"year": year, "Größe": ["Klein", "Quer"][: 1 + at % 2]})
    sizes = (page := visit(api)).get_by_role("group", name="Größe").get_by_role("listitem")
    expect(sizes).to_have_text(["Klein7", "Quer3"])
    page.get_by_label("Year, to").fill("1950")
    page.keyboard.press("Enter")
    shows(page, ["brick.png", "camera.png", "coins.png"])
    expect(sizes).to_have_text(["Klein3", "Quer2"])
    page.get_by_role("checkbox", name="Quer").check()
    shows(page, ["brick.png", "coins.png"])
    expect(page.get_by_role("checkbox", name="Quer")).to_be_focused()
    expect(sizes).to_have_text(["Klein3", "Quer2"])

    search_for(page, "cat")
    shows(page, found(index, text="cat", where={"year": 1938, "Größe": "Quer"}))
    page.get_by_label("Remove the filter Year: up to 1950").click()
    shows(page, found(index, text="cat", where={"Größe": "Quer"}))
    link(page, "test").click()
    shows(page, sorted(PHOTOS))
    expect(sizes).to_have_text(["Klein7", "Quer3"])  # The facets are drawn again after the hits.
    drag(page, page.locator(".histogram"), (0.6, 0.5), (1.05, 0.5))
    shows(page, ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg"])
    page.get_by_label("Filter by field").select_option(label="Year")
    page.get_by_label("Filter test").select_option(label="is not")
    page.get_by_label("Remove the filter Year").click()
    page.get_by_label("Filter value").fill("1938")
    button(page, "Filter").click()
    expect(page.locator("#chips")).to_have_text("Year is not 1938 ✕")
    shows(page, ["astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg"])


def test_a_long_facet_can_be_searched(visit, api, index):
    towns = ["Ulm", "Mainz", "Bonn", "Kiel", "Jena", "Trier"]
    for name in PHOTOS:
        index.update(name, metadata={"towns": towns + ["Worms"] * (name == "coins.png")})
    button(page := visit(api), "More of Towns").click()
    page.get_by_label("Find in Towns").fill("orm")
    expect(page.get_by_role("checkbox")).to_have_count(1)
    page.get_by_role("checkbox", name="Worms").check()
    shows(page, ["coins.png"])


def test_details_link_terms_and_web_addresses_alone(visit, api, index):
    sources = {"see": "At https://example.org/a?b=1.", "script": "javascript:alert(1)"}
    index.update("coins.png", metadata={"year": 1938, "note": "A long note. " * 300, **sources})
    detail = (page := visit(api, "?detail=coins.png", **PHONE)).locator("#detail")
    expect(detail.locator("dd a")).to_have_text([OVERLAPPING, "https://example.org/a?b=1"])
    expect(detail.locator("dd a").last).to_have_attribute("href", "https://example.org/a?b=1")
    detail.get_by_text("192 × 152 pixels").scroll_into_view_if_needed()
    expect(button(detail, "Close")).to_be_in_viewport()
    link(detail, OVERLAPPING).click()
    shows(page, ["brick.png", "camera.png", "coins.png"])


def test_details_show_where_lettering_was_read(visit, api, monkeypatch):
    get, read = tgir.Index.get, [SimpleNamespace(text=MARKUP, box=(0, 0, 96, 76))]
    monkeypatch.setattr(tgir.Index, "get", lambda *given: replace(get(*given), lettering=read))
    (page := visit(api, "?detail=coins.png")).locator("#detail").get_by_text(MARKUP).hover()
    whole, box = (page.locator(f"#detail {part}").bounding_box() for part in (".sheet", ".box"))
    assert box["width"] == pytest.approx(whole["width"] / 2, abs=1)


def test_details_step_through_pages_and_hits(visit, serve, index):
    api, names = serve(index, max_k=3), sorted(PHOTOS)
    details(page := visit(api), names[1]).click()
    for key, number in (("ArrowRight", 3), ("ArrowRight", 4), ("ArrowRight", 5), ("ArrowLeft", 4)):
        expect(button(page, "Close")).to_be_focused()
        page.keyboard.press(key)
        expect(page.locator("#position")).to_have_text(f"{number} of 7")
    page.keyboard.press("Escape")
    shows(page, names[3:6])
    expect(details(page, names[3])).to_be_focused()

    search_for(page, "cat")
    shows(page, first := found(index, text="cat", k=3))
    details(page, first[2]).click()
    button(page, "Next").click()
    expect(page.locator("#position")).to_have_text("4 of 6+")
    button(page, "Close").click()
    expect(cards(page)).to_have_count(6)
    expect(page).not_to_have_url(re.compile("detail"))
    page.go_back()
    shows(page, names[3:6])


def test_two_pictures_are_compared_in_line(visit, api, index, tmp_path):
    photo("coins.png").transpose(Image.Transpose.ROTATE_90).save(tmp_path / "turned.png")
    index.add([tgir.Record("turned", tmp_path / "turned.png")])
    page = visit(api)
    for name in ("coins.png", "turned"):
        mark(page, "pick", name).click()
    expect(page.locator(".half img[src]")).to_have_count(2)
    button(page, "Wipe").click()
    expect(page.locator("#compare")).to_contain_text("Aligned by what both show.")
    expect(page.locator(".stack .sheet.loading")).to_have_count(0)
    under, slider = page.locator(".stack .frame > .sheet"), page.get_by_role("slider")

    def seen(share):
        slider.fill(share)
        page.screenshot(path=tmp_path / "seen.png", clip=under.bounding_box())
        return np.asarray(Image.open(tmp_path / "seen.png").convert("L").reduce(8), float).ravel()

    second, first = seen("0"), seen("100")
    assert 0.9 < np.corrcoef(first, second)[0, 1] < 1
    page.get_by_label("Adjust by hand").check()
    drag(page, under, (0.3, 0.5), (0.5, 0.6))
    assert np.corrcoef(seen("100"), second)[0, 1] < 0.6
    page.get_by_label("Adjust by hand").uncheck()
    expect(page.locator("#compare")).to_contain_text("Aligned by what both show.")
    assert np.corrcoef(seen("100"), first)[0, 1] > 0.99
    drag(page, page.locator(".handle"), (0.2, 0.5), (-3, 0.5))
    assert int(slider.input_value()) < 90
    button(page, "Close").click()
    shows(page, [*sorted(PHOTOS), "turned"])


def test_a_public_view_with_a_title_and_a_credit(visit, serve, index):
    index.update("coins.png", metadata={"year": 1938, "donor": "Secret"})
    view = index.restricted({"year": 1938}, ["year"])
    api = serve(view, public=True, title=MARKUP, credit=f"{MARKUP} https://example.org")
    shows(page := visit(api, "?compare=coins.png&compare=chelsea.png"), sorted(view.ids()))
    expect(page.locator("#problem")).to_contain_text("not in the collection")
    expect(page.locator("#name")).to_have_text(MARKUP)
    expect(page).to_have_title(f"The collection · {MARKUP}")
    expect(page.locator("footer")).to_have_text(f"{MARKUP} https://example.org")
    details(page, "coins.png").click()
    expect(page.locator("dt")).to_have_text(["Year", "Id", "Size", "Credit"])
    assert not any(word in page.content() for word in ("Secret", "donor", "2011", "<b>"))


def test_markup_stays_text(visit, api, index, archive):
    index.add([tgir.Record(MARKUP, archive.images / "coins.png", MARKUP, {MARKUP[:8]: MARKUP})])
    search_for(page := visit(api), MARKUP)
    expect(page.get_by_role("heading", level=1)).to_have_text(f"“{MARKUP}”")
    expect(page.locator(".card .caption").first).to_have_text(MARKUP)
    page.get_by_alt_text(MARKUP).click()
    expect(page.locator("#query-caption")).to_have_text(MARKUP)
    button(page, "Details").click()
    expect(page.locator("#detail").get_by_text(MARKUP, exact=True)).to_have_count(3)
    assert page.locator("b, img[src=x], body script").count() == 0
    assert page.title() != "owned"


def test_by_keyboard_alone(visit, api, index):
    shows(page := visit(api), sorted(PHOTOS))
    press(page, "Tab", "Enter", "Tab", "Tab", "Tab", "Enter")  # skip to the first card's details
    detail = page.locator("#detail")
    expect(detail).to_contain_text("Year1999")
    expect(detail.get_by_alt_text("An astronaut")).to_have_js_property("naturalWidth", 256)
    page.keyboard.press("Escape")
    expect(page.get_by_label("Details of An astronaut")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    shows(page, found(index, id="astronaut.png"))

    page.get_by_label("Query picture").focus()
    press(page, "ArrowRight", "ArrowRight", "Shift+ArrowUp", "Enter")
    assert asked(page, "box") == "76,64,205,180"


def test_a_box_by_touch(visit, api, index):
    (page := visit(api, **PHONE)).get_by_alt_text("A cup of coffee").tap()
    shows(page, found(index, id="coffee.png"))
    expect(page.locator(".card").first).to_be_in_viewport()
    x, y, width, height = page.locator("#stage .sheet").bounding_box().values()
    screen = page.context.new_cdp_session(page)
    for kind, shares in (("Start", [0.1]), ("Move", [0.3]), ("Move", [0.5]), ("End", [])):
        points = [{"x": x + share * width, "y": y + share * height} for share in shares]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    assert list(map(int, asked(page, "box").split(","))) == pytest.approx([30, 20, 150, 100], abs=2)


def test_duplicates_and_a_missing_original(visit, api, index, archive):
    copy = shutil.copy(archive.images / "coins.png", archive.images / "copy.png")
    index.add(archive.read())
    copy.unlink()
    (page := visit(api)).get_by_role("link", name="Duplicates").click()
    shows(page, ["coins.png", "copy.png"])
    expect(page.locator(".card").last).to_contain_text("Original missing")
    expect(page.locator(".card").last).to_contain_text("the same photograph as no. 1")
    link(page, "Compare both").click()
    expect(page.locator(".half .hint")).to_contain_text(["coins.png", "copy.png"])


def test_loading_empty_and_error_states(visit, api, monkeypatch):
    expect(visit(api, "?where=year=1").locator("#results")).to_have_text(
        "No picture passes these filters."
    )
    finish = threading.Event()

    def fail(*_, **__):
        finish.wait()
        raise tgir.StoreError("damaged")

    with monkeypatch.context() as patch:
        patch.setattr(tgir.Index, "search", fail)
        try:
            page = visit(api, "?text=cat")
            expect(page.locator("#status")).to_have_text("Searching…")
        finally:
            finish.set()
        expect(page.locator("#problem")).to_contain_text("gone wrong on the server")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".card")).to_have_count(7)
    expect(page.locator("#problem")).to_be_empty()
