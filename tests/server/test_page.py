"""The page, in a real Chromium."""

import shutil
import threading
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import tgir
from support.forms import tiff
from support.pictures import PHOTOS, noise, photo

QUIET = "--disable-background-networking --disable-component-update --disable-sync --disable-quic"
MARKUP = "<img src=x onerror=\"document.title='owned'\"><b>Bold</b> &amp; </script>"

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=program, args=QUIET.split())


@pytest.fixture
def visit(browser):
    """Opens a page, which must throw nothing and load nothing from elsewhere."""
    pages, faults = [], []

    def visit(api, query="", **device):
        pages.append(page := browser.new_page(**device))
        ours = api.address, f"blob:{api.address}"
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(ours) or faults.append(sent.url))
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.goto(api.address + query)
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults


def shows(page, ids):
    expect(page.locator("#results[aria-busy=false] .id")).to_have_text(list(ids))


def found(index, **query):
    return [hit.id for hit in index.search(**query, k=30)]


def asked(page, name):
    page.wait_for_url(f"**{name}=*")
    return parse_qs(urlsplit(page.url).query)[name][0]


def search_for(page, words):
    page.get_by_label("Search the collection").fill(words)
    page.keyboard.press("Enter")


def test_words_a_click_back_and_a_shared_link(visit, api, index):
    shows(page := visit(api), sorted(PHOTOS))
    expect(page.get_by_alt_text("The cat")).to_have_js_property("naturalWidth", 226)

    search_for(page, "a cup & #1")
    shows(page, by_words := found(index, text="a cup & #1"))
    best = index.search(text="a cup & #1")[0]
    expect(page.locator(".card").first).to_contain_text(f"{best.caption}{best.score:.2f}")

    page.get_by_alt_text("The cat").click()
    shows(page, alike := found(index, id="chelsea.png"))
    shows(visit(api, f"?{urlsplit(page.url).query}"), alike)
    page.go_back()
    shows(page, by_words)
    expect(page.get_by_label("Search the collection")).to_have_value("a cup & #1")
    expect(page.locator("#query")).to_be_hidden()
    page.go_back()
    shows(page, sorted(PHOTOS))


SEND = """([kind, bytes]) => {
    const data = new DataTransfer();
    data.items.add(new File([Uint8Array.from(bytes)], "mine.tif"));
    const options = {dataTransfer: data, clipboardData: data, bubbles: true, cancelable: true};
    document.body.dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, options));
}"""


@pytest.mark.parametrize("way", ["choose", "drop", "paste"])
def test_ones_own_picture(visit, api, index, way):
    content = tiff(np.asarray(photo("camera.png").reduce(8)))  # which no browser shows
    shows(page := visit(api), sorted(PHOTOS))
    if way == "choose":
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Your own picture").click()
        chooser.value.set_files({"name": "mine.tif", "mimeType": "image/tiff", "buffer": content})
    else:
        page.evaluate(SEND, [way, list(content)])
    expect(page.get_by_alt_text("mine.tif")).to_have_js_property("naturalWidth", 64)
    shows(page, alike := found(index, image=content))

    search_for(page, "rocket")
    shows(page, found(index, text="rocket"))
    page.go_back()
    shows(page, alike)
    elsewhere = visit(api, f"?{urlsplit(page.url).query}")
    expect(elsewhere.get_by_role("alert")).to_contain_text("address cannot carry")


def test_a_box_is_drawn_in_the_pictures_own_pixels(visit, api, index):
    index.add([tgir.Record("another", index.get("coffee.png").original())])  # which gets a box
    shows(page := visit(api, "?id=coffee.png"), found(index, id="coffee.png"))
    x, y, width, height = page.locator("#stage .sheet").bounding_box().values()
    page.mouse.move(x + 0.8 * width, y + 0.75 * height)
    page.mouse.down()
    page.mouse.move(x + 0.2 * width, y - 30, steps=3)  # past the top
    page.mouse.up()
    box = tuple(map(int, asked(page, "box").split(",")))
    assert box == pytest.approx((60, 0, 240, 150), abs=2)
    hits = index.search(id="coffee.png", box=box)
    shows(page, [hit.id for hit in hits])

    hit = next(hit for hit in hits if hit.box)
    sheet = page.locator(f".card .sheet[data-id='{hit.id}']")
    outer, inner = sheet.bounding_box(), sheet.locator(".match").bounding_box()
    scale = index.get(hit.id).size[0] / outer["width"]
    drawn = inner["x"] - outer["x"], inner["y"] - outer["y"], inner["width"], inner["height"]
    x0, y0, x1, y1 = hit.box
    assert np.multiply(drawn, scale) == pytest.approx((x0, y0, x1 - x0, y1 - y0), abs=3)

    page.get_by_role("link", name="Whole picture").click()
    expect(page.locator(".drawn")).to_have_count(0)


def test_a_phrase_shows_its_heatmap(visit, api, index):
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


def test_a_filter_follows_the_search(visit, api, index):
    page = visit(api)
    page.get_by_label("Filter value").fill("19")
    expect(page.locator("#values option")).to_have_count(2)
    page.get_by_label("Filter value").fill("1938")
    page.get_by_role("button", name="Filter").click()
    shows(page, ["brick.png", "camera.png", "coins.png"])
    search_for(page, "cat")
    shows(page, found(index, text="cat", where={"year": 1938}))
    page.get_by_label("Remove the filter year: 1938").click()
    shows(page, found(index, text="cat"))


def test_markup_stays_text(visit, api, index, archive):
    index.add([tgir.Record(MARKUP, archive.images / "coins.png", MARKUP, {MARKUP[:9]: MARKUP})])
    search_for(page := visit(api), MARKUP)
    expect(page.get_by_role("heading", level=1)).to_have_text(f"“{MARKUP}”")
    expect(page.locator(".card .caption").first).to_have_text(MARKUP)
    page.get_by_alt_text(MARKUP).click()
    expect(page.locator("#query-caption")).to_have_text(MARKUP)
    page.locator("#query").get_by_role("link", name="Details").click()
    expect(page.locator("#detail").get_by_text(MARKUP, exact=True)).to_have_count(3)
    assert page.locator("b, img[src=x], body script").count() == 0
    assert page.title() != "owned"


def test_by_keyboard_alone(visit, api, index):
    shows(page := visit(api), sorted(PHOTOS))
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter"):  # skip, the first picture, its details
        page.keyboard.press(key)
    detail = page.locator("#detail")
    expect(detail).to_contain_text("year1999")
    expect(detail.get_by_alt_text("An astronaut")).to_have_js_property("naturalWidth", 256)
    page.keyboard.press("Escape")
    expect(page.get_by_label("Details of astronaut.png")).to_be_focused()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    shows(page, found(index, id="astronaut.png"))

    page.get_by_label("Query picture").focus()
    for key in ("ArrowRight", "ArrowRight", "Shift+ArrowUp", "Enter"):
        page.keyboard.press(key)
    assert asked(page, "box") == "76,64,205,180"


def test_on_a_phone(visit, api, index):
    index.update("coffee.png", metadata={"a field with a very long name indeed": "x"})
    phone = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
    (page := visit(api, **phone)).get_by_alt_text("A cup of coffee").tap()
    shows(page, found(index, id="coffee.png"))
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator(".card").first).to_be_in_viewport()
    x, y, width, height = page.locator("#stage .sheet").bounding_box().values()
    screen = page.context.new_cdp_session(page)
    for kind, shares in (("Start", [0.1]), ("Move", [0.3]), ("Move", [0.5]), ("End", [])):
        points = [{"x": x + share * width, "y": y + share * height} for share in shares]
        screen.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    assert list(map(int, asked(page, "box").split(","))) == pytest.approx([30, 20, 150, 100], abs=2)


def test_duplicates_pages_and_a_missing_original(visit, api, index, archive):
    copy = shutil.copy(archive.images / "coins.png", archive.images / "copy.png")
    index.add(archive.read())
    copy.unlink()
    (page := visit(api)).get_by_role("link", name="Duplicates").click()
    shows(page, ["coins.png", "copy.png"])
    expect(page.locator(".card").last).to_contain_text("Original missing")
    expect(page.locator(".card").last).to_contain_text("a copy of coins.png")

    index.add(tgir.Record(f"z{n:02}", noise(n)) for n in range(54))
    page.go_back()
    page.get_by_role("link", name="Next").click()
    shows(page, ["z52", "z53"])
    search_for(page, "cat")
    page.get_by_role("link", name="Show more").click()
    expect(page.locator(".card")).to_have_count(60)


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
            expect(page.get_by_role("status")).to_have_text("Searching…")
        finally:
            finish.set()
        expect(page.get_by_role("alert")).to_contain_text("cannot use its index")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".card")).to_have_count(7)
    expect(page.get_by_role("alert")).to_be_empty()


def test_the_page_asks_for_the_token(visit, serve, index):
    page = visit(serve(index, token="0123456789abcdef"), "?id=coins.png")
    for typed in ("wrong", "0123456789abcdef "):
        expect(page.get_by_text("not accepted")).to_be_visible(visible=typed != "wrong")
        page.get_by_label("needs a token").fill(typed)
        page.keyboard.press("Enter")
    shows(page, found(index, id="coins.png"))
    expect(page.get_by_alt_text("Coins")).to_have_js_property("naturalWidth", 192)
    assert "0123" not in page.url
