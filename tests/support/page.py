"""Steps that the browser tests share."""

import json
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import TimeoutError as TimedOut
from playwright.sync_api import expect

PHONE = {"viewport": {"width": 320, "height": 680}, "is_mobile": True, "has_touch": True}
MARKUP = "<img src=x onerror=\"document.title='owned'\"><b>Bold</b> &amp; </script>"

SHOWN = "() => [...document.querySelectorAll('[aria-busy=false] .card')].map(n => n.dataset.id)"

expect.set_options(timeout=60_000)


def cards(page):
    return page.locator("#results[aria-busy=false] .card")


def shows(page, ids):
    ids = list(ids)
    with suppress(TimedOut):  # The assertion then shows the difference.
        page.wait_for_function(f"ids => `${{({SHOWN})()}}` === `${{ids}}`", arg=ids, timeout=60_000)
    assert page.evaluate(SHOWN) == ids


def card(page, record_id):
    return page.locator(
        f"#results[aria-busy=false] .card[data-id={json.dumps(record_id, ensure_ascii=False)}]"
    )


def mark(page, kind, record_id):
    """A card's button "like", "unlike" or "pick"."""
    return card(page, record_id).locator(f".mark[name={kind}]")


def details(page, record_id):
    return card(page, record_id).locator(".foot a").first


def found(index, k=30, **query):
    """The ids, as the page lists them."""
    hits = index.search(**query, k=len(index))
    return [hit.id for hit in sorted(hits, key=lambda hit: hit.match == "weak")][:k]


def asked(page, name):
    page.wait_for_url(f"**{name}=*")
    return parse_qs(urlsplit(page.url).query)[name][0]


def search_for(page, words):
    page.get_by_label("Search the collection").fill(words)
    page.keyboard.press("Enter")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def drag(page, locator, start, end):
    """Between two places, given as shares of its width and height."""
    x, y, width, height = locator.bounding_box().values()
    page.mouse.move(x + start[0] * width, y + start[1] * height)
    page.mouse.down()
    page.mouse.move(x + end[0] * width, y + end[1] * height, steps=3)
    page.mouse.up()
