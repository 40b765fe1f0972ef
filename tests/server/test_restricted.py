"""Marker words are planted in closed records and hidden fields, and sought in every answer."""

import base64
import inspect
import itertools
import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tgir
from support.pictures import encoded, noise, photo
from tgir import Record
from tgir.render import results_sheet
from tgir.store.restriction import UNRESTRICTED

OPEN, FIELDS = {"access": "open"}, ["year", "Town"]
MARKER, DECOY = "zqx", "zqy"
"""The decoy is nowhere in the index, so asking for the marker must be no different."""
CLOSED = ["closed", ["open", "closed"], "not open", "open to staff", "", None, [], {"a": "open"}]
WRITING = {"add", "sync", "update", "remove", "catch_up", "repoint", "refit", "verify", "backup"}
WRITING |= {"adopt_ranking", "upgrade", "read_lettering"}
WRITING |= {"chosen_columns"}  # It serves indexing, and would name hidden columns.
WITHOUT_ARGUMENTS = ("ids", "fields", "field_info", "changes", "info", "fingerprints")
WITHOUT_ARGUMENTS += ("missing_roots", "roles", "overview", "__len__")
NOT_OF_A_VIEW = {"create", "open", "open_or_create", "close"}


@pytest.fixture
def planted(empty, archive):
    """Each open photograph has a closed twin, which would be its best hit."""
    (vault := archive.images.with_name(f"{MARKER}-vault")).mkdir()
    records = [Record(f"{MARKER}-broken", b"junk")]
    for record, access in zip(itertools.cycle(archive.read()), CLOSED):
        (twin := vault / f"{len(records)}.png").write_bytes(record.image.read_bytes())
        secrets = {"year": MARKER, "town": f"Mainz {MARKER}", MARKER: 1, "access": access}
        records.append(Record(f"{MARKER}-{len(records)}", twin, f"The cat {MARKER}", secrets))
    for record in archive.read():
        hidden = {"note": MARKER, f"{MARKER} donor": "Lee", "access": ["Open", "open "]}
        metadata = {**record.metadata, "town": "Mainz", **hidden}
        records.append(Record(record.id, record.image, record.caption, metadata))
    records.append(Record("coins again", archive.images / "coins.png", "", OPEN))
    records.append(Record(f"{MARKER}-unmarked", noise(0), MARKER))
    assert len(empty.add(records).failed) == 1
    return empty


@pytest.fixture
def view(planted):
    return planted.restricted(OPEN, FIELDS)


@pytest.fixture
def questions():
    """Arguments for any call or route, in which {} stands for the marker or the decoy."""
    fields = st.sampled_from(["year", "town", "note", "access", "{}", "{} donor", "date", "id"])
    values = st.sampled_from(["1938", "Mainz", "{}", "Mainz {}", "closed", "open", "Lee"])
    return st.fixed_dictionaries(
        {
            "id": st.sampled_from(["chelsea.png", "coins.png", "{}-1", "{}-4", "{}-broken"]),
            "text": st.sampled_from(["the cat", "{}", "cat {}", "Lee"]),
            "field": fields,
            "containing": st.sampled_from(["", "z", "{}"]),
            "where": st.dictionaries(fields, values, max_size=2),
        }
    )


def filled(question, word):
    return {
        name: value.format(word)
        if isinstance(value, str)
        else {k.format(word): v.format(word) for k, v in value.items()}
        for name, value in question.items()
    }


def calls(view, id, text, field, containing, where):
    picture, box = photo("chelsea.png"), (20, 20, 120, 120)
    ways = [{"id": id}, {"text": text}, {"id": id, "box": box}, {"id": id, "text": text}]
    ways += [{"id": id, "using": "catalogue"}]
    return {
        "search": lambda: view.search(image=picture, text=text, where=where, k=99),
        "search_many": lambda: view.search_many(ways, where=where, k=99),
        "matches": lambda: view.values(field, among=view.matches(id=id, where=where)),
        "locate": lambda: view.locate(text, id=id).peak,
        "interpret": lambda: view.interpret(f"{text} 1938").period,
        "load": view.load,
        "holds": lambda: view.holds(picture, where=where),
        "duplicates": lambda: view.duplicates(where, possible=True),
        "suggest": lambda: view.suggest(image=picture, where=where),
        "suggest_many": lambda: view.suggest_many([id], roles=["title", "date"], where=where),
        "incomplete": lambda: view.incomplete(where),
        "audit": lambda: view.audit(where),
        "catalogue_rows": lambda: view.catalogue_rows({id: {}, "": {field: ""}})[1][1:],
        "compare": lambda: [c.rankings for c in view.compare([view.recipe], [(id, None)])],
        "get": lambda: view.get(id),
        "get_many": lambda: view.get_many([id], where),
        "records": lambda: view.records(where),
        "count": lambda: view.count(where),
        "values": lambda: view.values(field, containing=containing, where=where),
        "histogram": lambda: view.histogram(field, where=where),
        "align": lambda: view.align(id, "coins.png"),
        "picture": lambda: view.picture(id).size,
        "descriptor": lambda: view.descriptor(id).tolist(),
        "restricted": lambda: view.restricted(where, [field, "note"]).records(),
        "__contains__": lambda: id in view,
        "sheet": lambda: results_sheet(view, view.search(id=id), id=id).size,
        **{name: getattr(view, name) for name in WITHOUT_ARGUMENTS},
    }


def unquoted(answer, question):
    """Remove the reader's own words, where a weak hit says that no record holds them."""
    return answer.replace(f"No record holds “{MARKER}”", "") if "{}" in question["text"] else answer


def outcome(call):
    try:
        return repr(call())
    except tgir.Error as error:
        return f"{type(error).__name__}: {error}"


def check(examples, questions, test):
    rules = settings(
        max_examples=examples,
        deadline=None,
        derandomize=True,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    rules(given(questions)(test))()


def test_every_call_is_tried(view):
    public = {name for name, _ in inspect.getmembers(tgir.Index, callable) if name[0] != "_"}
    assert public <= {*calls(view, *"abcde"), *WRITING, *NOT_OF_A_VIEW}


def test_no_call_shows_a_marker_or_answers_to_one(view, questions):
    def test(question):
        marked, decoyed = (calls(view, **filled(question, word)) for word in (MARKER, DECOY))
        for name in marked:
            answer, other = outcome(marked[name]), outcome(decoyed[name])
            assert MARKER not in unquoted(answer + other, question), name
            if not ("{}" in question["text"] and name in ("search", "search_many", "locate")):
                assert answer == other, name

    check(25, questions, test)


def test_no_route_shows_a_marker_or_answers_to_one(serve, view, questions, eventually):
    api, upload = (
        serve(view, public=True, zoom=True, duplicates=True),
        encoded(photo("chelsea.png")),
    )
    paths = api("/openapi.json").json["paths"]
    routes = [(path, method) for path in paths for method in paths[path]]

    def ask(path, method, question):
        names = {each["name"] for each in paths[path][method].get("parameters", ())}
        query = {**question, "where": [f"{k}={v}" for k, v in question["where"].items()]}
        query |= {"onto": question["id"], "id": "coins.png"} if "onto" in names else {}
        if question["containing"] == "z" and "like" in names:
            query |= {"like": query.pop("id"), "sort": question["field"]}
        query = {k: v for k, v in query.items() if k in names}
        name = base64.urlsafe_b64encode(question["id"].encode()).decode().rstrip("=")
        path = path.format(name=name, region="0,0,226,150", size="226,")

        def finished():
            answer = api(path, upload if method == "post" else None, **query)
            content = answer.content
            if answer.status == 200 and path == "/api/search":  # whose reading quotes the text
                assert (answer.json["reading"] or {}).get("words") == query.get("text")
                content = json.dumps(answer.json["hits"], ensure_ascii=False).encode()
            if answer.status == 200 and path == "/iiif/search":  # which quotes the question
                canvases = answer.json["items"]
                content = repr([(each["label"], each["metadata"]) for each in canvases]).encode()
            return b'"ready":false' not in content and (answer.status, content)

        return eventually(finished)

    def test(question):
        for path, method in routes:
            answer, other = (ask(path, method, filled(question, w)) for w in (MARKER, DECOY))
            assert answer[0] < 500
            said = unquoted((answer[1] + other[1]).decode(errors="replace"), question)
            assert answer[1][:2] == b"\xff\xd8" or MARKER not in said
            if not (
                "{}" in question["text"] and path.endswith(("search", "csv", "matches", "locate"))
            ):
                assert answer == other, path

    check(25, questions, test)
    assert api("health").json["images"] == api("records").json["total"] == 8


def test_the_view_holds_just_the_open_part(planted, view):
    assert MARKER in repr(planted.search(id="chelsea.png", k=1))
    assert len(view) == view.info().images == len(view.search(text="cat", k=99)) == 8
    assert view.get("coins.png").metadata == {"year": "1938", "town": "Mainz"}
    assert (view.fields(), view.values("town")) == (["town", "year"], [("Mainz", 7)])
    assert [{m.id for m in group} for group in view.duplicates()] == [{"coins.png", "coins again"}]


def test_a_readers_filter_only_narrows(planted):
    view = planted.restricted(OPEN)
    assert view.count({"access": ["open", "closed"]}) == len(view) == 8
    assert view.count({"access": "closed"}) == len(view.restricted({"access": "closed"})) == 0


def test_closed_captions_do_not_weigh_a_keyword(planted, view):
    def scores():
        return {hit.id: hit.score for hit in view.search(text="cat coins", k=99, rerank=False)}

    before = scores()
    for name in set(planted.ids()) - set(view.ids()):
        planted.update(name, caption="Coins", defer=True)
    assert scores() == before


def test_a_view_follows_changes_and_makes_none(planted, view, tmp_path):
    version = view.version
    planted.update("coins.png", metadata={"access": "closed"})
    assert ("coins.png" in view, len(view), view.version == version) == (False, 7, False)
    arguments = {"add": [[]], "sync": [[]], "repoint": [tmp_path] * 2, "backup": [tmp_path / "x"]}
    arguments |= {"update": ["brick.png"], "remove": ["brick.png"], "upgrade": [tmp_path / "x"]}
    arguments |= {"chosen_columns": [tmp_path]}
    for name in WRITING:
        with pytest.raises(tgir.StoreError, match="read-only"):
            getattr(view, name)(*arguments.get(name, ()))


def test_a_new_table_cannot_be_forgotten(empty):
    """Each is shadowed, or holds no text of a record."""
    with closing(sqlite3.connect(empty.path / "index.sqlite")) as database:
        UNRESTRICTED.impose(database, SimpleNamespace(visible=np.ones(1, bool)))
        tables, views = (
            {
                name
                for (name,) in database.execute(f"SELECT name FROM {schema} WHERE type = ?", [kind])
            }
            for schema, kind in (("sqlite_master", "table"), ("sqlite_temp_master", "view"))
        )
    own = {name for name in tables - views if not name.startswith("sqlite_")}
    assert own == {"settings", "segments", "tombstones", "marks", "commits", "changes"}


def test_a_rule_is_text_and_never_sql(empty):
    values = ["o'pen", "') OR true --", "ö\U0001f512"]
    empty.add([Record(str(n), noise(n), "", {value: value}) for n, value in enumerate(values)])
    for n, value in enumerate(values):
        assert empty.restricted({value: value}, [value]).ids() == [str(n)]
    assert empty.restricted({"misspelt": "open"}).search(text="cat") == []
