"""Publishing under the archive's own name: its file of settings, links, labels and metrics."""

import csv
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect
from prometheus_client.parser import text_string_to_metric_families

import tgir
from support.page import MARKUP, card, details, link
from tgir.server import Link, Settings, create_app
from tgir.server.presenting import readable

SECRET = "0123456789abcdef"
STAFF = {"Authorization": f"Bearer {SECRET}"}
LOGO = '<svg xmlns="http://www.w3.org/2000/svg" width="40" height="20"/>'


@pytest.fixture
def configured(command, index, tmp_path, monkeypatch):
    """Runs `tgir serve` with a file, as far as the checks before it listens."""
    (folder := tmp_path / "site").mkdir()
    (folder / "logo.svg").write_text(LOGO)

    def configured(text, *options):
        got = SimpleNamespace()

        def serve(view, host, port, settings, announce):
            create_app(view, settings)
            vars(got).update(ids=sorted(view.ids()), port=port, settings=settings)

        monkeypatch.setattr("tgir.server.serve", serve)
        (folder / "site.toml").write_text(text, "utf-8-sig")
        got.error = command("serve", index.path, *options, "--config", folder / "site.toml").err
        return got

    return configured


def test_one_file_holds_the_options_and_the_pages_settings(configured, tmp_path):
    text = """
        public = true
        zoom = false
        port = 8123
        where = "year=1938"
        fields = ["year"]
        allow-host = ["search.example.org"]
        max_upload_mb = 5
        logo = "logo.svg"
        title = { de = "Bildarchiv Köln", en = "Cologne" }
        [labels]
        Year = "Taken"
        [[links]]
        label = "Imprint"
        url = "/imprint"
    """
    got = configured(text)
    assert (got.ids, got.port) == (["brick.png", "camera.png", "coins.png"], 8123)
    assert got.settings == Settings(
        public=True,
        zoom=False,
        hosts=("search.example.org",),
        max_upload_mb=5,
        logo=tmp_path / "site/logo.svg",
        title={"de": "Bildarchiv Köln", "en": "Cologne"},
        labels={"Year": "Taken"},
        links=(Link("Imprint", "/imprint"),),
    )
    got = configured(text, "--port", "9", "--title", "Other", "--zoom")
    assert (got.port, got.settings.title, got.settings.zoom) == (9, "Other", True)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ('color = "#fff"', [], "Is it colour?"),
        ("title = Archive", [], "not valid TOML"),
        ('port = "many"', [], "port"),
        ("port = [1, 2]", [], "cannot be [1, 2]"),
        ("max-k = 5\nmax_k = 6", [], "twice"),
        ('colour = "red; x"', [], "'#1d5a8a'"),
        ('logo = "gone.png"', [], "gone.png is none"),
        ('title = { ger = "Archiv" }', [], "en, de, fr"),
        ('record_link = "javascript:alert({id})"', [], "A link is an address"),
        ('record_link = "https://{year}/x"', [], "A link is an address"),
        ('record_link = "https://a.example/{yaer}"', [], "'yaer', which this server does not show"),
        ('fields = []\nrecord_link = "https://a.example/{year}"', [], "does not show"),
        # Each of these would otherwise serve the closed records.
        ('where = "year=1938"', ["--where", "id~c"], "only one place"),
        ('[labels]\nyear = "Taken"\nwhere = "year=1938"', [], "'where'"),
        ('[[links]]\nlabel = "A"\nurl = "/a"\nwhere = "year=1938"', [], "follows [[links]]"),
        ('public = true\nfields = "year"\ncount_unanswered = true', [], "--metrics-token"),
    ],
)
def test_a_fault_in_the_file_is_named_and_nothing_is_served(configured, text, options, message):
    got = configured(text, *options)
    assert (message in " ".join(got.error.split()), hasattr(got, "ids")) == (True, False), got.error


@pytest.mark.parametrize(
    ("header", "heading"),
    [
        ("dcterms:dateCreated", "Date created"),
        ("PHOTO_NUMBER", "Photo number"),
        ("navDate", "Date"),
        ("lat", "Latitude"),
        ("GND", "GND"),
        ("Größe", "Größe"),
        ("Inv.-Nr.", "Inv.-Nr."),
        ("_", "_"),
    ],
)
def test_a_header_is_made_readable(header, heading):
    assert readable(header) == heading


@pytest.fixture
def catalogued(empty, archive):
    cells = {"date": "um 1900", "photographer": "Held, Louis", "Signatur": "A 1/2?&#"}
    coins = tgir.Record("box 1/F-7.tif", archive.images / "coins.png", "", cells | {"lat": 50.9})
    cells = {"url": "https://katalog.example.org/cat", "date": "1938", "Signatur": None}
    cat = tgir.Record("cat", archive.images / "chelsea.png", "The cat", cells | {"lat": 50.1})
    cup = tgir.Record("cup", archive.images / "coffee.png", "A cup", {"url": "javascript:alert(1)"})
    empty.add([coins, cat])
    empty.add([cup])
    return empty


def test_a_record_links_to_its_catalogue_by_role_or_template(serve, catalogued):
    def links(index, **settings):
        return [each["link"] for each in serve(index, **settings)("records").json["records"]]

    by_role = "https://katalog.example.org/cat"
    assert links(catalogued) == [None, by_role, None]
    assert links(catalogued.restricted(fields=["date"])) == [None] * 3
    template = "https://example.org/{signatur}?file={stem}"
    own = "https://example.org/A%201/2%3F%26%23?file=F-7"
    assert links(catalogued, record_link=template) == [own, by_role, None]


def test_the_page_bears_the_archives_name(visit, serve, catalogued, tmp_path):
    (tmp_path / "logo.svg").write_text(LOGO)
    links = (
        Link(MARKUP, "/imprint"),
        Link("Order a copy", "mailto:a@example.org?subject={Signatur}"),
    )
    own = {"logo": tmp_path / "logo.svg", "colour": "#ff0", "labels": {"signatur": "Shelf mark"}}
    page = visit(serve(catalogued, links=links, **own))
    expect(page.locator("#name img")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("header")).to_have_css("border-top-color", "rgb(255, 255, 0)")
    expect(page.locator("footer a")).to_have_text([MARKUP])
    expect(card(page, "box 1/F-7.tif")).to_have_text("F-7um 1900 · Held, LouisDetails")
    to_catalogue = link(page, "Catalogue: The cat")
    expect(to_catalogue).to_have_attribute("href", "https://katalog.example.org/cat")

    details(page, "box 1/F-7.tif").click()
    order = "mailto:a@example.org?subject=A%201/2%3F%26%23"
    expect(link(page, "Order a copy")).to_have_attribute("href", order)
    assert {"Shelf mark", "Latitude"} < set(page.locator("dt").all_text_contents())
    page.get_by_role("link", name="Pictures whose dates overlap this").click()
    expect(page.locator("#chips")).to_have_text("Date overlaps “um 1900” ✕")
    page.goto(page.url.partition("?")[0] + "?text=cat")
    orders = page.get_by_label("Order", exact=True).locator("option")
    expect(orders).to_have_text(["Best first", "Earliest first", "Latest first"])


def samples(answer):
    families = text_string_to_metric_families(answer.content.decode())
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_metrics_count_by_route_and_keep_no_words(api):
    for text in ("cat", "Quackenbush", "Quackenbush"):
        api("search", text=text)
    api("record", id="Quackenbush")
    api("/iiif/image/Quackenbush/info.json")
    api("/Quackenbush")
    found = samples(answer := api("/metrics"))
    assert found["tgir_requests_total", "/api/search", "200"] == 3
    assert found["tgir_requests_total", "/iiif/image/{name}/info.json", "404"] == 1
    assert found["tgir_request_seconds_count", "/api/record"] == 1
    assert (found["tgir_pictures",], found["tgir_unanswered_searches_total",]) == (7, 2)
    assert b"uackenbush" not in answer.content
    assert b"127.0.0.1" not in answer.content
    assert api("/metrics/unanswered.csv").status == 404


@pytest.mark.parametrize("path", ["/metrics", "/metrics/unanswered.csv"])
def test_metrics_are_never_public(serve, index, path):
    view, counting = index.restricted(fields=["year"]), {"count_unanswered": True}
    assert serve(view, public=True)(path, headers=STAFF).status == 404
    for api in (
        serve(view, public=True, metrics_token=SECRET, **counting),
        serve(view, token=SECRET, **counting),
        serve(view, token="r" * 16, metrics_token=SECRET, **counting),
    ):
        wrong = {"Authorization": f"Bearer {'r' * 16}"}
        assert [api(path, headers=each).status for each in ({}, wrong, STAFF)] == [401, 401, 200]
    assert api("records", headers=STAFF).status == 401


def test_words_that_found_nothing_are_counted_once_a_search(visit, serve, index):
    api = serve(index, count_unanswered=True)
    for text in ("cat", "=Quackenbush", "Ebenezer  Zilch", "zilch@example.org"):
        api("search", text=text)
    api("search", text="cat", where="year=1")
    expect(visit(api, "?text=Ebenezer+Zilch").locator("#facets")).to_contain_text("Nothing matches")
    rows = csv.reader(api("/metrics/unanswered.csv").content.decode("utf-8-sig").splitlines())
    assert list(rows) == [["words", "searches"], ["ebenezer zilch", "2"], ["'=quackenbush", "1"]]
