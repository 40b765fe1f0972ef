import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import tgir
from support.pictures import PHOTOS, noise, photo, side_by_side
from tgir import Record
from tgir.search.verification import verifier


def ids(hits):
    return [hit.id for hit in hits]


@pytest.fixture
def captions_only(presets, tmp_path):
    index = tgir.Index.create(tmp_path / "fast.tgir", presets.fast)
    captions = {
        "wharf": "Men on a wharf",
        "hill": "A house on a hill",
        "roof": "A bird on a roof",
        "nurses": "Nurses at the Café",
        "number": 'Negative LC-USF33-016137, "NEAR" the bridge',
        "other number": "Negative LC-USF34-016137",
        "none": None,
    }
    index.add(Record(name, noise(n), text) for n, (name, text) in enumerate(captions.items()))
    return index


@pytest.mark.parametrize("rerank", [True, False])
def test_a_picture_finds_itself_first(index, archive, rerank):
    for name, (caption, year) in PHOTOS.items():
        hits = index.search(image=archive.images / name, k=3, rerank=rerank)
        assert hits[0] == tgir.Hit(
            name,
            hits[0].score,
            caption,
            {"year": str(year)},
            None,
            "copy" if rerank else "likely",
            hits[0].why,
        )
        assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)
        assert len(hits) == 3


def test_by_id_leaves_itself_out_and_needs_no_model(index, monkeypatch):
    monkeypatch.delenv("TGIR_MODELS")
    hits = tgir.Index.open(index.path).search(id="coins.png", k=99)
    assert set(ids(hits)) == PHOTOS.keys() - {"coins.png"}


def test_a_box_searches_for_its_region(index, tmp_path):
    both = side_by_side(photo("chelsea.png"), photo("rocket.jpg"))
    both.save(tmp_path / "both.png")
    index.add([Record("both", tmp_path / "both.png")])
    assert index.search(image=both, box=(0, 0, 320, 320))[0].id == "chelsea.png"
    assert index.search(id="both", box=(320, 0, 640, 320))[0].id == "rocket.jpg"
    assert "both" not in ids(index.search(id="both", box=(0, 0, 640, 320), text="cat"))


def test_one_and_two_pictures_can_be_searched(empty):
    empty.add([Record("a", photo("coffee.png"))])
    assert empty.search(id="a") == []
    assert empty.search(image=photo("coffee.png"), rerank=False)[0].score == pytest.approx(
        1, abs=1e-3
    )
    empty.add([Record("b", photo("coins.png"))])
    assert ids(empty.search(image=photo("coins.png"))) == ["b", "a"]


@pytest.mark.parametrize("query", [{"text": "cat"}, {"image": noise(0)}, {"id": "coffee.png"}, {}])
def test_filters_apply_to_every_kind_of_query(index, query):
    hits = index.search(**query, where={"year": 1938}, k=3)
    assert set(ids(hits)) == {"brick.png", "camera.png", "coins.png"}
    assert index.search(**query, where={"year": 1800}) == []


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"Year": "1938"}, ["a", "b"]),
        ({"year": 1938.0, "place": "KÖLN"}, ["a"]),
        ({"year": [1938, 1940]}, ["a", "b", "c"]),
        ({"box": "0042"}, ["a"]),
        ({"box": 42}, ["b"]),
        ({"place": "bad ems"}, ["b"]),
        ({"place": "' OR 1=1 --"}, []),
    ],
)
def test_filter_values(empty, where, expected):
    fields = {
        "a": {"year": 1938, "place": "Köln", "box": "0042"},
        "b": {"YEAR": "1938.0", "place": ["Mainz", "Bad\xa0Ems"], "box": 42},
        "c": {"year": 1940},
    }
    empty.add(Record(name, noise(0), metadata=metadata) for name, metadata in fields.items())
    assert ids(empty.search(where=where)) == expected


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("nurse", "nurses"),
        ("CAFE", "nurses"),
        ("a boat on a wharf", "wharf"),
        ("lc-usf34-016137", "other number"),
        ('"near* NOT( bridge', "number"),
        ("hill\0 \udcff", "hill"),
    ],
)
def test_keywords_find_captions(captions_only, text, first):
    assert captions_only.search(text=text)[0].id == first


@pytest.mark.parametrize(
    ("text", "exact"),
    [
        ("A1200/5", "number"),
        ("a1200-5", "number"),
        ("A1200/5/2", "longer number"),
        ("john adams", "name"),
        ("Müller", "double name"),
        ("muller", "double name"),
        ("wall", "title"),
        ("the house", "two words"),
    ],
)
def test_an_exact_name_or_number_comes_first(empty, text, exact):
    captions = {
        "longer number": "A1200/5/2",
        "prefixed number": "B-A1200/5",
        "number": "Plate A1200/5, cracked across the lower left corner, and mended with tape.",
        "stem": "John Adam",
        "apart": "Adams, John",
        "name": "A wall of the house in which John Adams was born",
        "double name": "Frau Müller-Lüdenscheidt",
        "title": "Wall",
        "two words": "The house.",
        "none": None,
    }
    empty.add(Record(name, noise(n), text) for n, (name, text) in enumerate(captions.items()))
    first, second = empty.search(text=text, k=2)
    assert (first.id, first.match, first.score > second.score + 0.1) == (exact, "named", True)


def test_a_date_matches_in_any_spelling_that_leaves_no_doubt(empty):
    sure = ["1938-05-31", "31.5.1938", "31/05/1938", "5/31/1938", "31 May 1938", "May 31, 1938"]
    dates = [*sure, "1938-05-01", "01/05/1938"]
    empty.add(tgir.Record(date, noise(0), metadata={"date": date}) for date in dates)
    for date in dates:
        found = [hit.id for hit in empty.search(where={"date": date})]
        assert found == (sure if date in sure else [date])


def test_a_filter_does_not_crowd_out_the_matching_of_copies(presets, tmp_path):
    recipe = tgir.load_preset(presets.default, {"cells.short_list": 2})
    with tgir.Index.create(tmp_path, recipe) as index:
        index.add(Record(str(n), noise(n % 2), metadata={"n": n}) for n in range(40))
        examined, stored_columns = [], verifier.stored_columns

        def spy(gallery, positions):
            examined.extend(positions)
            return stored_columns(gallery, positions)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(verifier, "stored_columns", spy)
            hits = index.search(image=noise(0), where={"n": [18, 31]})
        assert {18, 31} < set(examined)
        assert len(examined) == len(set(examined))
        assert hits == [h for h in index.search(image=noise(0), k=40) if h.id in ("18", "31")]


def test_a_caption_that_many_pictures_share_guides_less(empty):
    empty.add([Record("plain", noise(0)), Record("guided", noise(0), "The cat, 1938")])

    def pull():
        return np.linalg.norm(empty.descriptor("guided") - empty.descriptor("plain"))

    alone = pull()
    empty.add(Record(str(n), noise(n), f"The cat, {n}") for n in range(9))
    assert pull() == pytest.approx(alone, rel=1e-4)
    empty.add(Record(str(n), noise(n), f"the cat {n}") for n in range(9, 49))
    assert pull() == pytest.approx(alone / 5, rel=0.05)


def test_very_common_words_still_match(captions_only, monkeypatch):
    monkeypatch.setattr("tgir.search.parameters.MOST_LENGTH_NORMALISED", 2)
    assert ids(captions_only.search(text="on a roof")) == ["roof", "wharf", "hill"]


def test_a_short_list_is_the_start_of_a_long_one(empty):
    empty.add(Record(str(n), noise(n), metadata={"tenth": n % 10}) for n in range(120))
    for options in ({}, {"where": {"tenth": [1, 2]}}, {"text": "cat"}):
        everything = empty.search(image=noise(0), k=120, **options)
        assert empty.search(image=noise(0), k=4, **options) == everything[:4]


def test_fast_finds_only_captions_that_match(captions_only, runs):
    captions_only.update("none", caption="A zebra")
    captions_only.update("hill", caption="")
    assert ids(captions_only.search(text="zebra tree")) == ["none"]
    assert captions_only.search(text="* ?") == []
    assert not runs
    with pytest.raises(tgir.InputError, match="no localiser"):
        captions_only.search(image=noise(0), text="zebra")


def test_refitting_runs_no_network(index, runs):
    index.remove("coins.png")
    runs.clear()
    index.refit()
    derived = {path.stem for path in (index.path / "derived").rglob("*.npy")}
    assert derived > {"parameters", "descriptors", "embeddings", "signatures", "weights"}
    assert not runs


def test_threads_share_one_index(index):
    queries = [{"id": name} for name in PHOTOS] + [{"image": noise(0), "text": "cat"}] * 5
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda query: index.search(**query), queries))
    assert together == [index.search(**query) for query in queries]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({}, "nothing to search"),
        ({"id": "coins.png", "k": 0}, "k is"),
        ({"id": "coins.png", "k": 2.5}, "k is"),
        ({"id": "typo"}, "no record 'typo'"),
        ({"id": 7}, "id is a string"),
        ({"id": "\ud800"}, "Unicode"),
        ({"id": "coins.png", "image": noise(0)}, "not both"),
        ({"text": "cat", "box": (0, 0, 1, 1)}, "region of a picture"),
        ({"id": "coins.png", "box": (0, 0, 9999, 9)}, "leaves the picture"),
        ({"text": " "}, "at least one word"),
        ({"text": "cat", "where": {"yaer": 1}}, "fields are: year"),
        ({"text": "cat", "where": "year=1"}, "where maps"),
        ({"image": np.zeros(4)}, "shaped"),
        ({"text": "cat", "start": -1}, "start is"),
        ({"text": "cat", "sort": "yaer"}, "fields are: year"),
        ({"text": "cat", "sort": 3}, "sort is"),
        ({"like": ["typo"]}, "no record 'typo'"),
        ({"like": ["coins.png"] * 33}, "at most 32"),
        ({"like": ["coins.png"], "unlike": "coins.png"}, "both like and unlike"),
        ({"unlike": ["coins.png"]}, "refine a search"),
        ({"without": "cars", "where": {"year": 1938}}, "refine a search"),
        ({"text": "cat", "without": " "}, "at least one word"),
    ],
)
def test_bad_queries_are_named(index, query, message):
    with pytest.raises(tgir.Error, match=message):
        index.search(**query)


def test_closing_frees_the_vectors_and_networks_at_once(index, request):
    index.search(image=photo("coins.png"))
    held = [
        weakref.ref(part)
        for part in (index._parts.searcher.galleries.latest(), index._parts.indexer.describer())
    ]
    gc.disable()  # a cycle would wait for the collector
    request.addfinalizer(gc.enable)
    index.close()
    assert [part() for part in held] == [None, None]


def test_a_closed_index_says_so(index):
    index.close()
    with pytest.raises(tgir.StoreError, match="closed"):
        index.search(text="cat")
