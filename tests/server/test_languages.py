"""The three languages: their files, the server's answers, and the page."""

import copy
import csv
import pickle
import re

import pytest
from playwright.sync_api import expect

import tgir
from support.messages import all_messages, catalogue
from support.page import button, cards, search_for
from tgir.server.languages import LANGUAGES, Language
from tgir.text.messages import Message, all_of, in_quotes, sentences

GERMAN, FRENCH = {"Accept-Language": "de-AT,en;q=0.5"}, {"Accept-Language": "nl, FR;q=0.8"}


@pytest.mark.parametrize("code", LANGUAGES)
def test_each_file_has_just_the_messages_in_use(code):
    messages, in_english = catalogue(code), catalogue("en")
    assert sorted(messages) == sorted(all_messages())
    for english, translation in messages.items():
        has_forms = isinstance(translation, dict)
        assert has_forms == isinstance(in_english[english], dict), english
        assert not has_forms or translation.keys() == {"one", "other"}
        # An argument's name means nothing to a reader of the page.
        gaps = set(re.findall(r"\{\w+\}", english if code == "en" else re.sub("`.*`", "", english)))
        for form in translation.values() if has_forms else [translation]:
            assert set(re.findall(r"\{\w*\}?", form)) == gaps, english


def test_a_message_is_english_text_that_keeps_a_users_braces():
    words = all_of([in_quotes("{0}"), in_quotes("b"), in_quotes("{words}")])
    message = sentences(Message("No record holds {words}.", words=words), "", Message("Title"))
    assert message == "No record holds “{0}”, “b” and “{words}”. Title"
    for each in (message, copy.deepcopy(message), pickle.loads(pickle.dumps(message))):
        said = Language.accepted("de").say(each)
        assert said == "Kein Datensatz enthält „{0}“, „b“ und „{words}“. Titel"


@pytest.mark.parametrize(
    "query",
    [
        {"text": "cat"},
        {"text": "Rotschild 1938 -rocket"},
        {"text": '"no such phrase" before 1930'},
        {"text": "Ebenezer Quackenbush"},
        {"text": "in the 2010s"},
        {"text": "coins.png"},
        {"id": "coins.png"},
        {"id": "coins.png", "using": "catalogue"},
        {"where": {"year": 1938}},
    ],
)
def test_every_reason_can_be_translated(index, archive, query):
    index.add([tgir.Record("twin", archive.images / "coins.png", "Coins", {"donor": "Rothschild"})])
    hits = index.search(**query)
    assert hits
    for hit in hits:
        said = Language.accepted("de").say(hit.why)
        assert not re.search(r"\b(It|Its|the|is|and|not|holds?)\b", said), said


def test_answers_follow_accept_language(api, index):
    index.update("coins.png", metadata={"year": 1938, "photographer": "Rothschild"})

    def why(headers):
        return api("search", headers=headers, text="Rothschild").json["hits"][0]["why"]

    assert why({}) == "Its field “photographer” holds the words."
    assert why({"Accept-Language": "es"}) == "Its field “Photographer” holds the words."
    assert why(GERMAN) == "Die Wörter stehen im Feld „Fotograf“."
    assert why(FRENCH) == "Les mots figurent dans le champ «\xa0Photographe\xa0»."
    table = api("search.csv", headers=GERMAN, text="cat")
    rows = csv.DictReader(table.content.decode("utf-8-sig").splitlines())
    assert next(rows)["why"] == "Die Wörter stehen im Titel."
    assert "Accept-Language" in table.headers["Vary"]


def test_errors_follow_it_too(api):
    def refusal(*route, **query):
        return api(*route, headers=GERMAN, **query).json

    assert refusal("record", id="gone") == {"error": "Es gibt keinen Datensatz mit dieser Kennung."}
    many = " OR ".join(f"thing{letter}" for letter in "abcdefghij")
    assert refusal("search", text=many)["error"].startswith("Eine Anfrage darf höchstens 8 Altern")
    unreadable = refusal("search", b"no picture")
    assert unreadable["error"] == "Die Datei lässt sich nicht als Bild lesen."
    assert unreadable["detail"] == api("search", b"no picture").json["error"]
    assert refusal("search", text="a", k=0)["error"].startswith("Die Anfrage kann so nicht")


def test_the_browser_chooses_and_the_reader_overrules(visit, serve, index, archive):
    api = serve(index, title={"de": "Stadtarchiv", "en": "City Archive"})
    page = visit(api, "?text=cat", locale="de-CH")
    expect(page.locator("html")).to_have_attribute("lang", "de")
    expect(page).to_have_title("„cat“ · Stadtarchiv")
    expect(page.locator(".why").first).to_have_text("Die Wörter stehen im Titel.")
    page.locator("#file").set_input_files(archive.captions)
    expect(page.locator("#problem")).to_contain_text("lässt sich nicht als Bild lesen")

    page.locator("#file").set_input_files(archive.images / "coins.png")
    expect(page.get_by_role("heading", level=1)).to_have_text("Ähnlich wie dieses Bild")
    page.get_by_label("Sprache").select_option(label="Français")
    expect(button(page, "Rechercher")).to_be_visible()
    expect(cards(page).first).to_contain_text("Ses plus fins détails")  # The upload is kept.
    page.goto(f"{api.address}?where=year=2015")
    expect(page.locator("#status")).to_contain_text("1 image.")
    expect(page.locator("#name")).to_have_text("City Archive")

    page.goto(f"{api.address}?lang=en")
    search_for(page, "cat")
    expect(page.locator(".why").first).to_have_text("Its caption holds the words.")
    expect(button(visit(api, locale="ja"), "Search")).to_be_visible()
