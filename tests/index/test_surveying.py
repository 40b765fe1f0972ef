"""The overview of a collection, and the count of a search's matches."""

import numpy as np
import pytest
from PIL import ImageEnhance

import tgir
from support.pictures import photo

SUBJECTS = {"chelsea.png": "Tabby cat", "coins.png": "Old coins", "rocket.jpg": "Secret launch"}


@pytest.fixture
def themed(empty):
    """Thirty variants of each of three photographs, one subject after another."""
    rng, records = np.random.default_rng(0), []
    for name, subject in SUBJECTS.items():
        for number in range(30):
            picture = ImageEnhance.Brightness(photo(name).reduce(4)).enhance(rng.uniform(0.9, 1.1))
            caption = f"{subject}, view no. {number}, May 1938. Held"
            cells = {"photographer": "Held", "access": "closed" if "Secret" in subject else "open"}
            records.append(tgir.Record(f"{name}/{number:02}", picture, caption, cells))
    empty.add(records)
    return empty


def subjects_of(ids):
    return {SUBJECTS[each.partition("/")[0]] for each in ids}


def test_themes_are_named_by_what_sets_them_apart(themed):
    overview = themed.overview(count=9)
    named = {theme.name: subjects_of(theme.ids) for theme in overview.themes if theme.name}
    assert named == {subject: {subject} for subject in SUBJECTS.values()}
    assert (len(set(overview.ids)), subjects_of(overview.ids[:3])) == (9, set(SUBJECTS.values()))
    assert themed.overview(count=9) == overview


def test_a_view_and_an_edit_leave_no_trace_of_what_is_gone(themed):
    assert "Secret" in repr(themed.overview())
    view = themed.restricted({"access": "open"})
    assert not any(word in repr(view.overview()) for word in ("Secret", "rocket"))
    for record in themed.records({"id": tgir.Contains("coins")}):
        themed.update(record.id, metadata={"access": "closed"})
    assert "coins" not in repr(view.overview())
    for record in themed.records({"id": tgir.Contains("rocket")}):
        themed.update(record.id, caption="Lift-off", defer=True)
    assert "Secret" not in repr(themed.overview())


def test_small_and_empty_collections_have_no_themes(index):
    assert (sorted(index.overview().ids), index.overview().themes) == (sorted(index.ids()), [])
    assert index.restricted({"year": 1}).overview() == tgir.Overview([], [])


@pytest.mark.parametrize(
    "query",
    [
        {"text": "Tabby"},
        {"text": "view", "where": {"access": "open"}},
        {"text": "Quackenbush"},
        {"id": "coins.png/00"},
        {"like": ["coins.png/00", "rocket.jpg/01"], "at_least": "copy"},
    ],
)
def test_matches_are_the_hits_that_are_not_weak(themed, query):
    found = themed.matches(**query)
    hits = themed.search(**{"at_least": "likely"} | query, k=found.k)
    assert len(found) == len(hits) < found.k
    closed = sum(hit.metadata["access"] == "closed" for hit in hits)
    expected = {"open": len(hits) - closed, "closed": closed}
    assert dict(themed.values("access", among=found)) == {k: n for k, n in expected.items() if n}


def test_a_view_counts_none_of_anothers_closed_matches(themed):
    found, view = themed.matches(text="view"), themed.restricted({"access": "open"})
    assert (len(found), view.values("access", among=found)) == (90, [("open", 60)])
    with pytest.raises(tgir.InputError, match="leave out `k`"):
        themed.matches(text="view", k=5)
    with pytest.raises(tgir.InputError, match=r"Index\.matches"):
        themed.values("access", among=["coins.png/00"])
