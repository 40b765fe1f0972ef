"""What the page and the API tell a reader whose words no record holds."""

from playwright.sync_api import expect

LACK = "No record holds “1921”. A picture cannot show a name, a date or an event."


def test_the_page_says_that_no_record_holds_a_date(visit, api):
    assert {hit["why"] for hit in api("search", text="cat 1921").json["hits"]} == {LACK}
    page = visit(api, "?text=cat+1921")
    expect(page.locator("#status")).to_have_text("Nothing matches.")
    expect(page.locator("#notes")).to_have_text(LACK)
