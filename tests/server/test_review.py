"""The staff's review of suggestions, through the API and in a browser."""

import csv
import json

import pytest
from playwright.sync_api import expect

import tgir
from support.page import MARKUP, PHONE, button, link, press
from support.pictures import photo

REVIEW = "?view=review&where=id~gift/"


@pytest.fixture
def gift(index, tmp_path):
    """The index with a donation: two reprints of the cat, one of the rocket, and a stranger."""
    (folder := tmp_path / "gift").mkdir()
    for number, name in enumerate(["chelsea.png", "chelsea.png", "rocket.jpg"], 1):
        photo(name).convert("L").save(folder / f"{number}.jpg", quality=95 - 5 * number)
    photo("camera.png").save(folder / "4.jpg")
    index.remove("camera.png")
    index.update(
        "rocket.jpg", caption=MARKUP, metadata={"year": "2015", "lat": "28.5", "lon": "-80.6"}
    )
    index.add(tgir.read_collection(folder, prefix="gift/"))
    return index


def rows(page):
    return page.locator("#results[aria-busy=false] .suggestion")


def exported(page):
    with page.expect_download() as download:
        button(page, "Export CSV").click()
    with download.value.path().open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_routes(serve, gift):
    api, version = serve(gift), (gift.version, gift.changes())
    answer = api("suggestions", where="id~gift/", start=1, count=2).json
    assert (answer["total"], [each["id"] for each in answer["drafts"]]) == (
        4,
        ["gift/2.jpg", "gift/3.jpg"],
    )
    first = answer["drafts"][0]["suggestions"][0]
    assert (first["value"], first["sure"], first["sources"][0]["id"]) == (
        "The cat",
        True,
        "chelsea.png",
    )

    table = api("decisions.csv", json.dumps({"gift/1.jpg": {"caption": "=1+1", "lon": "-80.6"}}))
    assert table.content.decode("utf-8-sig").split() == ["image,caption,lon", "1.jpg,'=1+1,-80.6"]
    for body in (
        b"",
        b"[1]",
        b'{"a": {"b": 1}}',
        json.dumps({"a": dict.fromkeys(map(str, range(101)), "")}),
    ):
        assert api("decisions.csv", body).status == 400
    assert (gift.version, gift.changes()) == version


def test_a_public_server_has_none_of_it(serve, visit, gift):
    api = serve(gift.restricted(fields=["year"]), public=True, duplicates=True)
    assert (api("suggestions").status, api("decisions.csv", b"{}").status) == (404, 405)
    assert not [
        path for path in api("/openapi.json").json["paths"] if "sugg" in path or "deci" in path
    ]
    page = visit(api, REVIEW)
    expect(page.locator("#problem")).to_contain_text("makes no suggestions")
    expect(link(page, "Review")).to_be_hidden()


def test_a_donation_goes_from_the_keyboard_to_a_table(serve, visit, gift):
    page = visit(serve(gift), "?where=id~gift/")
    link(page, "Review").click()
    values = ["The cat", "2011", "The cat", "2011", MARKUP, "2015", "28.5, -80.6"]
    expect(rows(page).locator(".value")).to_have_text(values)
    expect(page.get_by_role("heading", name="A series of 2 scans")).to_be_visible()
    expect(page.get_by_label("gift/4.jpg", exact=True)).to_contain_text("no ground")

    rows(page).first.focus()
    press(page, "c")
    expect(page.locator("#compare .label")).to_contain_text(["gift/1.jpg", "chelsea.png"])
    press(page, "Escape")
    expect(rows(page).first).to_be_focused()
    press(page, "Shift+A", "e")
    page.keyboard.type("ca. 2010")
    press(
        page,
        "Enter",
        "ArrowDown",
        "r",
        "r",
        "ArrowUp",
        "u",
        "ArrowDown",
        "e",
        "x",
        "Escape",
        "a",
        "a",
    )
    states = ["Accepted", "Edited", "Accepted", "Rejected", "", "Accepted", "Accepted"]
    expect(rows(page).locator(".state")).to_have_text(states)

    page.reload()
    expect(rows(page).locator(".state")).to_have_text(states)
    empty = {"caption": "", "year": "", "lat": "", "lon": ""}
    assert exported(page) == [
        empty | {"image": "1.jpg", "caption": "The cat", "year": "ca. 2010"},
        empty | {"image": "2.jpg", "caption": "The cat"},
        empty | {"image": "3.jpg", "year": "2015", "lat": "28.5", "lon": "-80.6"},
    ]
    assert (gift.get("gift/1.jpg").caption, "owned" in page.title()) == ("", False)

    page.once("dialog", lambda dialog: dialog.accept())
    button(page, "Forget decisions").click()
    expect(rows(page).locator(".state")).to_have_text([""] * 7)


def test_a_record_takes_one_date_and_a_series_keeps_what_it_has(serve, visit, gift):
    gift.add([tgir.Record("reprint", photo("chelsea.png"), "The cat", {"year": "1990"})])
    gift.update("gift/2.jpg", caption="Our cat")
    page = visit(serve(gift), REVIEW, **PHONE)
    first = page.get_by_label("gift/1.jpg", exact=True).locator(".suggestion")
    for text in ("The cat", "2011", "1990"):
        row = first.filter(has=page.locator(".value", has_text=text))
        button(row, "Accept for the series").click()
    assert exported(page) == [
        {"image": "1.jpg", "caption": "The cat", "year": "1990"},
        {"image": "2.jpg", "caption": "Our cat", "year": "1990"},
    ]
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
