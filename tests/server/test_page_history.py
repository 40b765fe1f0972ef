"""What a reader does just after closing a dialog, before the browser has caught up."""

import pytest
from playwright.sync_api import expect

from support.page import button, details, found, mark, search_for, shows
from support.pictures import PHOTOS

# A browser goes back, and announces a closed dialog, some time after it is asked to. This script
# holds both until the test calls catchUp(), which ends once the browser has done them all.
SLOW_BROWSER = """
const goBack = history.back.bind(history), held = [];
history.back = () => held.push(() => new Promise((resolve) => {
  addEventListener("popstate", () => setTimeout(resolve), {once: true});
  goBack();
}));
addEventListener("close", (event) => {
  if (!event.isTrusted) return;
  event.stopPropagation();
  held.push(() => event.target.dispatchEvent(new Event("close")));
}, true);
window.catchUp = async () => {
  await new Promise(requestAnimationFrame);  // by then, a close event has been sent
  while (held.length) await held.shift()();
};
"""


def open_details(page):
    details(page, "brick.png").click()
    expect(page.locator("#detail")).to_contain_text("brick.png")


def open_comparison(page):
    for name in ("brick.png", "camera.png"):
        mark(page, "pick", name).click()
    expect(page.locator("#compare")).to_be_visible()


def press_escape(page):
    page.keyboard.press("Escape")


def press_close(page):
    button(page, "Close").click()


@pytest.fixture
def page(visit, api):
    shows(page := visit(api, before=lambda new: new.add_init_script(SLOW_BROWSER)), sorted(PHOTOS))
    return page


@pytest.mark.parametrize(
    ("open_dialog", "close_dialog"), [(open_details, press_escape), (open_comparison, press_close)]
)
def test_a_search_just_after_closing_is_kept(page, api, index, open_dialog, close_dialog):
    open_dialog(page)
    close_dialog(page)
    expect(page.locator("dialog[open]")).to_have_count(0)
    search_for(page, "cat")
    page.evaluate("catchUp()")
    assert page.evaluate("location.search") == "?text=cat"
    shows(page, found(index, text="cat"))

    page.go_back()
    expect(page).to_have_url(api.address)
    shows(page, sorted(PHOTOS))


def test_a_search_just_after_the_close_event_is_kept(visit, api, index):
    """Here the page has heard of the closing, and only the browser's way back is slow."""
    script = SLOW_BROWSER.replace("!event.isTrusted", "true")
    shows(page := visit(api, before=lambda new: new.add_init_script(script)), sorted(PHOTOS))
    open_details(page)
    press_escape(page)
    page.evaluate("new Promise(requestAnimationFrame)")
    page.get_by_alt_text("An astronaut").click()
    page.evaluate("catchUp()")
    assert page.evaluate("location.search") == "?id=astronaut.png"
    shows(page, found(index, id="astronaut.png"))


def test_dialogs_that_follow_each_other_quickly_leave_one_step(page, api):
    for _ in range(2):
        open_details(page)
        press_escape(page)
    details(page, "coins.png").click()
    page.evaluate("catchUp()")
    assert page.evaluate("location.search") == "?detail=coins.png"
    expect(page.locator("#detail")).to_contain_text("coins.png")

    page.go_back()
    expect(page).to_have_url(api.address)
    expect(page.locator("dialog[open]")).to_have_count(0)


@pytest.mark.parametrize("first", ["brick.png", "coins.png"])
def test_two_quick_clicks_on_details_are_undone_by_one_closing(page, api, first):
    page.evaluate(
        """(ids) => ids.forEach(
            (id) => document.querySelector(`[data-key="details ${id}"]`).click())""",
        [first, "coins.png"],
    )
    expect(page.locator("#detail")).to_contain_text("coins.png")
    press_escape(page)
    page.evaluate("catchUp()")
    assert page.evaluate("location.href") == api.address


def test_escape_closes_details_that_a_link_opened(visit, api):
    """No click has come before, so the browser lets the page only observe this closing."""
    expect((page := visit(api, "?detail=coins.png")).locator("#detail")).to_be_visible()
    press_escape(page)
    assert page.evaluate("location.search") == ""
