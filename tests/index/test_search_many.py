import pytest

import tgir


def test_a_batch_gives_each_query_its_own_hits(index, archive, runs):
    picture = archive.images / "coffee.png"
    queries = [
        {"id": "camera.png"},
        {"text": "a cup of coffee", "k": 2},
        {"image": picture},
        {"image": picture, "text": "cup"},
        {"id": "coffee.png", "box": (10, 10, 90, 80), "rerank": False},
        {"id": "camera.png", "where": {"year": index.get("coffee.png").metadata["year"]}},
        {"where": {"year": index.get("coffee.png").metadata["year"]}},
    ] * 10
    together = index.search_many(iter(queries), k=4)
    for query, hits in zip(queries[-9:], together[-9:], strict=True):
        alone = index.search(**{"k": 4, **query})
        assert [hit.id for hit in hits] == [hit.id for hit in alone]
        assert [hit.score for hit in hits] == pytest.approx([hit.score for hit in alone], abs=1e-3)


def test_nothing_to_search_or_to_search_in(empty):
    assert empty.search_many([]) == []
    assert empty.search_many([{"text": "cup"}] * 2) == [[], []]


@pytest.mark.parametrize(
    ("queries", "message"),
    [
        ({"text": "cup"}, "in a list"),
        (["camera.png"], "is a mapping"),
        ([{"txt": "cup"}], "txt"),
        ([{"text": "cup"}, {"id": "nobody"}], "no record 'nobody'"),
    ],
)
def test_bad_queries_are_named(index, queries, message):
    with pytest.raises(tgir.InputError, match=message):
        index.search_many(queries)
