"""Cheap requests are answered while dear and remote ones are stuck."""

import base64
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager

import pytest

import tgir
from support import iiif
from support.pictures import PHOTOS, encoded, photo
from tgir.server import lanes, pictures, thumbnails

# More than any lane has workers, so that a lane that they share with cheap requests is blocked.
CROWD = 10
CHEAP = [
    ("search", {"text": "cat"}),
    ("search", {"id": "coffee.png"}),
    ("/iiif/search", {"text": "cat"}),
    ("record", {"id": "coffee.png"}),
    ("records", {}),
    ("facets", {}),
    ("health", {}),
    ("thumbnail", {"id": "coffee.png"}),
]
REGION = ("search", {"id": "coffee.png", "box": "0,0,90,90"})
BOX = "0,0,200,200"


def tile_of(record_id, side):
    name = base64.urlsafe_b64encode(record_id.encode()).decode().rstrip("=")
    return f"/iiif/image/{name}/0,0,{side}/{side}/0/default.jpg"


class Gate:
    """Threads that pass through it stay there until it is opened."""

    def __init__(self):
        self.reached, self.opened = threading.Event(), threading.Event()

    def pass_through(self):
        self.reached.set()
        self.opened.wait()


@pytest.fixture
def gate():
    yield (gate := Gate())
    gate.opened.set()


@pytest.fixture
def stuck(gate, monkeypatch, eventually):
    """Sends requests, waits until each is at work or queued, and checks that they end well."""
    in_lanes, run = [], lanes.Lanes.run

    async def counted(self, lane, task, **options):
        in_lanes.append(lane)
        try:
            return await run(self, lane, task, **options)
        finally:
            in_lanes.remove(lane)

    monkeypatch.setattr(lanes.Lanes, "run", counted)

    @contextmanager
    def stuck(api, requests, tasks=None):
        def all_have_arrived():
            held = [lane for lane in list(in_lanes) if lane is not lanes.Lane.LOOKUP]
            return gate.reached.is_set() and len(held) >= (tasks or len(requests))

        with ThreadPoolExecutor(len(requests)) as pool:
            answers = [pool.submit(api, route, **query) for route, query in requests]
            try:
                eventually(all_have_arrived)
                yield
                assert not any(answer.done() for answer in answers)
            finally:
                gate.opened.set()
            assert {answer.result().status for answer in answers} == {200}

    return stuck


def hold(monkeypatch, gate, owner, name, when=lambda *_, **__: True):
    """Makes the calls for which `when` is true wait at the gate."""
    call = getattr(owner, name)

    def held(*arguments, **keywords):
        if when(*arguments, **keywords):
            gate.pass_through()
        return call(*arguments, **keywords)

    monkeypatch.setattr(owner, name, held)


def assert_answered(api, requests):
    for route, query in requests:
        assert api(route, **query).status == 200, (route, query)


@pytest.fixture
def hosts(index, monkeypatch, tmp_path, gate):
    """Two IIIF hosts in the index. The first, with the canvases 0 to 9, then hangs at the gate."""
    iiif.keep_to_loopback(monkeypatch, tmp_path / "remote")
    with ExitStack() as running:
        hanging, healthy = (running.enter_context(iiif.running()) for _ in range(2))
        cup = photo("coffee.png")
        canvases = [
            iiif.canvas(str(n), hanging.served(str(n), cup.rotate(n))) for n in range(CROWD)
        ]
        canvases.append(iiif.canvas("healthy", healthy.served("healthy", cup)))
        index.add(tgir.read_iiif(healthy.put("/manifest", iiif.manifest(*canvases))))
        hold(monkeypatch, gate, hanging, "answer")
        yield


def test_a_hanging_host_holds_up_only_its_own_pictures(api, hosts, stuck):
    requests = []
    for number in range(CROWD):
        canvas = f"urn:canvas:{number}"
        route = ("search", "search.csv", "/iiif/search")[number % 3]
        requests += [(route, {"id": canvas, "box": BOX}), ("thumbnail", {"id": canvas})]
    for route in ("search", "locate"):
        requests += [(route, {"id": "urn:canvas:0", "text": "cup"})] * 2
    requests += [("search.csv", {"id": "urn:canvas:0", "box": BOX, "k": 10_000})]
    requests += [(tile_of("urn:canvas:0", "512,400"), {})]
    with stuck(api, requests):
        assert_answered(api, [*CHEAP, REGION, ("search.csv", {"text": "cat", "k": 10_000})])
        assert_answered(
            api,
            [
                ("search", {"id": "urn:canvas:0"}),  # This needs only its stored descriptor.
                ("alignment", {"id": "urn:canvas:0", "onto": "urn:canvas:1"}),
                ("thumbnail", {"id": "urn:canvas:healthy"}),
                ("search", {"id": "urn:canvas:healthy", "box": BOX}),
                (tile_of("urn:canvas:healthy", "512,400"), {}),
            ],
        )


def test_a_hurried_reader_does_not_wait_for_a_host_that_is_behind(api, hosts, stuck, monkeypatch):
    monkeypatch.setattr(pictures, "HURRIED_SECONDS", 10**6)
    busy = [("thumbnail", {"id": f"urn:canvas:{n}"}) for n in range(lanes.FETCHERS_PER_HOST)]
    with stuck(api, busy):
        for canvas in ("urn:canvas:0", "urn:canvas:9"):
            assert api("thumbnail", id=canvas, wait="false").status == 202
        assert api("thumbnail", id="urn:canvas:healthy", wait="false").status == 200


def test_the_lanes_of_hosts_are_bounded_and_given_back(api, hosts, stuck, monkeypatch):
    monkeypatch.setattr(lanes, "MOST_REMOTE_LANES", 1)
    with stuck(api, [("thumbnail", {"id": "urn:canvas:0"})]):
        assert api("thumbnail", id="urn:canvas:healthy").status == 503
        assert_answered(api, CHEAP)
    assert api("thumbnail", id="urn:canvas:healthy").status == 200


@pytest.mark.parametrize(
    "bulk",
    [
        ("search", {"like": sorted(PHOTOS)[:5]}),
        ("search", {"text": "cat", "without": "a,b,c,d,e"}),
        ("search.csv", {"text": "cat", "k": 10_000}),
        ("search", {"text": "cat", "start": 9000}),
        ("search.csv", {"body": encoded(photo("coins.png")), "k": 10_000}),
    ],
    ids=["likes", "exclusions", "export", "deep page", "export by upload"],
)
def test_bulk_searches_hold_up_no_other(api, stuck, gate, monkeypatch, bulk):
    def is_bulk(_, like=(), without=None, start=0, k=10, **__):
        return like or without or start + k > 1000

    assert_answered(api, CHEAP[:1])
    hold(monkeypatch, gate, tgir.Index, "search", is_bulk)
    with stuck(api, [bulk] * 3):
        assert_answered(api, [*CHEAP, REGION])


def test_work_on_pictures_holds_up_no_cheap_request(api, stuck, gate, monkeypatch):
    hold(monkeypatch, gate, tgir.Index, "search", lambda _, **q: q.get("box") or q.get("image"))
    for name in ("locate", "align"):
        hold(monkeypatch, gate, tgir.Index, name)
    requests = [("alignment", {"id": "coins.png", "onto": "brick.png"})] * CROWD
    requests += [REGION, ("locate", {"id": "coins.png", "text": "cup"})] * 2
    requests += [("search", {"body": encoded(photo("coins.png"))})] * 2
    with stuck(api, requests):
        assert_answered(api, CHEAP)


def test_masters_hold_up_no_small_picture(serve, index, stuck, gate, monkeypatch):
    masters = ["astronaut.png", "brick.png", "camera.png", "rocket.jpg"]
    monkeypatch.setattr(thumbnails, "SLOW_PIXELS", 65_000)
    monkeypatch.setattr(lanes, "MOST_DECODERS", 2)
    hold(monkeypatch, gate, tgir.Index, "picture", lambda _, name, **__: name in masters)
    with stuck(api := serve(index), [("thumbnail", {"id": name}) for name in masters]):
        assert_answered(api, CHEAP)


def test_a_hanging_disk_holds_up_no_lookup(api, index, stuck, gate, monkeypatch):
    hold(monkeypatch, gate, type(index.get("coins.png").source), "current_stamp")
    with stuck(api, [("thumbnail", {"id": "coins.png"})] * CROWD):
        assert_answered(api, [each for each in CHEAP if each[0] not in ("health", "thumbnail")])


def test_a_slow_original_holds_up_no_search_that_reads_none(api, stuck, gate, monkeypatch):
    hold(monkeypatch, gate, tgir.StoredRecord, "original")
    with stuck(api, [REGION, ("locate", {"id": "coins.png", "text": "cup"})] * 2):
        assert_answered(
            api,
            [
                ("search", {"body": encoded(photo("coins.png"))}),
                ("search", {"text": "cat", "like": "coins.png"}),
                ("search", {"id": "coins.png", "sort": "year"}),
                ("alignment", {"id": "coins.png", "onto": "brick.png"}),
            ],
        )


def test_a_full_lane_refuses_only_its_own_kind(serve, index, gate, monkeypatch):
    hold(monkeypatch, gate, tgir.Index, "search", lambda _, **query: query.get("k", 0) > 1000)
    api = serve(index, workers=1, queue=1)
    with ThreadPoolExecutor(3) as pool:
        exports = [pool.submit(api, "search.csv", text="cat", k=10_000) for _ in range(3)]
        answers = as_completed(exports, 120)
        try:
            assert next(answers).result().status == 503
            assert_answered(api, [*CHEAP, REGION])
        finally:
            gate.opened.set()
        assert [answer.result().status for answer in answers] == [200, 200]
