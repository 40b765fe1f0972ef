"""What a reader is shown of a search by words: what no record holds, and where a thing is."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageColor
from playwright.sync_api import expect

import tgir
from support.page import button, cards, details
from tgir.render.sheet import ACCENT, CARD_WIDTH, GAP, PICTURE_HEIGHT, TITLE_HEIGHT

LACK = "No record is dated within the period (1921)."


def test_the_page_says_that_no_record_holds_a_date(visit, api):
    assert {hit["why"] for hit in api("search", text="cat 1921").json["hits"]} == {LACK}
    page = visit(api, "?text=cat+1921")
    expect(page.locator("#status")).to_have_text("Nothing matches.")
    expect(page.locator("#notes")).to_have_text(LACK)


@pytest.fixture
def boxed(monkeypatch):
    """Any search finds the coffee as a match and the cat as a weak hit, each with this box."""
    box, search = (30, 20, 150, 100), tgir.Index.search_many
    verdicts = {"coffee.png": "likely", "chelsea.png": "weak"}

    def judged(index, queries, **options):
        (query,) = queries
        least = query.get("at_least", options.get("at_least", "weak"))
        (hits,) = search(index, [query | {"k": 10, "start": 0, "at_least": "weak"}], **options)
        by_id = {hit.id: hit for hit in hits}
        wanted = [id for id in verdicts if least in ("weak", verdicts[id])]
        return [[replace(by_id[id], box=box, match=verdicts[id]) for id in wanted]]

    monkeypatch.setattr(tgir.Index, "search_many", judged)
    return box


def outlined(sheet, size):
    """The outline on a whole picture of that size, in the picture's pixels."""
    outer, inner = sheet.bounding_box(), sheet.locator(".match").bounding_box()
    assert outer["width"] / outer["height"] == pytest.approx(size[0] / size[1], abs=0.02)
    x, y = inner["x"] - outer["x"], inner["y"] - outer["y"]
    return np.multiply((x, y, x + inner["width"], y + inner["height"]), size[0] / outer["width"])


def test_the_thing_is_outlined_on_a_match_and_only_in_details_on_a_weak_hit(
    visit, api, index, boxed
):
    page, size = visit(api, "?text=a+cup"), index.get("coffee.png").size
    expect(cards(page)).to_have_count(2)
    assert outlined(cards(page).first.locator(".sheet"), size) == pytest.approx(boxed, abs=2)
    expect(cards(page).last.locator(".box")).to_have_count(0)

    details(page, "coffee.png").click()
    expect(page.locator(".facts")).to_contain_text("The outline is the region that matched.")
    expect(page.locator(".level")).to_contain_text("%")
    assert outlined(page.locator("#detail .sheet"), size) == pytest.approx(boxed, abs=2)
    expect(page.locator("#detail .box")).to_have_css("border-top-style", "solid")
    button(page, "Next").click()
    expect(page.locator(".facts")).to_contain_text("only the nearest region")
    expect(page.locator("#detail .box")).to_have_css("border-top-style", "dotted")

    page.goto(f"{api.address}?id=coins.png")  # A picture's box rests on details that agree.
    expect(cards(page).locator(".box")).to_have_count(2)


def test_a_manifest_marks_the_thing(api, boxed):
    canvases = api("/iiif/search", text="a cup").json["items"]
    notes = [canvas["annotations"][0]["items"][0] for canvas in canvases]
    assert [(note["body"]["value"], note["target"].partition("#")[2]) for note in notes] == [
        ("The region that matched.", "xywh=30,20,120,80"),
        ("Only the nearest region.", "xywh=30,20,120,80"),
    ]


def test_a_contact_sheet_outlines_the_thing_on_a_match_alone(command, index, boxed, tmp_path):
    path = tmp_path / "sheet.png"
    assert command("search", index.path, "--text", "a cup", "--sheet", path).status == 0
    is_outline = (np.asarray(Image.open(path)) == ImageColor.getrgb(ACCENT)).all(axis=2)
    match, weak = np.split(is_outline[TITLE_HEIGHT:][:PICTURE_HEIGHT], [GAP + CARD_WIDTH], axis=1)
    columns, scale = np.flatnonzero(match.any(axis=0)), CARD_WIDTH / index.get("coffee.png").size[0]
    assert (columns[[0, -1]] - GAP) / scale == pytest.approx(boxed[::2], abs=2)
    assert not weak.any()
