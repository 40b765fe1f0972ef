"""Servers that limit their rate with 429, on a clock of the tests' own."""

import itertools

import pytest

import tgir
from support import iiif, pictures
from support.iiif import canvas, collection, manifest


@pytest.fixture
def url(site):
    """A collection of thirty manifests, each with one picture."""
    photo = pictures.photo("coins.png").reduce(8)
    albums = [manifest(canvas(f"{n}", site.plain(n, photo))) for n in range(30)]
    return site.put("/c", collection(*(site.put(f"/m{n}", each) for n, each in enumerate(albums))))


def refusals(site):
    return sum(request.status == 429 for request in site.requests)


@pytest.mark.parametrize("manner", [{}, {"counts_refusals": True}, {"penalty": 120}], ids=str)
def test_ten_requests_in_ten_seconds_yield_everything(site, url, waits, empty, manner):
    site.faults["/"] = iiif.rate_limit(lambda: sum(waits), requests=10, seconds=10, **manner)
    report = empty.add(tgir.read_iiif(url))
    assert (report.added, report.failed) == (30, [])
    assert refusals(site) > 0


@pytest.mark.parametrize("counts_refusals", [False, True])
def test_the_rate_settles_near_the_limit(site, waits, counts_refusals):
    url = site.put("/c", collection(*(site.put(f"/m{n}", manifest()) for n in range(400))))
    site.faults["/"] = iiif.rate_limit(lambda: sum(waits), 10, 10, counts_refusals)
    with tgir.Settings(connections=1).applied():
        assert not tgir.read_iiif(url).unread
    assert sum(waits) < 400 / 0.7
    assert refusals(site) < 40


def test_pictures_keep_the_pace_that_manifests_have_learnt(site, url, waits):
    site.faults["/m"] = iter([(429, {})] * 3)
    with tgir.Settings(connections=1).applied():
        record = tgir.read_iiif(url)[0]
        waits_before = len(waits)
        tgir.read_picture(record.image)
    assert len(waits) > waits_before


def test_another_host_is_not_slowed(site, url, waits):
    site.faults["/m"] = iter([(429, {})] * 3)
    tgir.read_iiif(url)
    waits_before = len(waits)
    with iiif.running() as other:
        tgir.read_iiif(other.put("/c", collection(other.put("/m", manifest()))))
    assert len(waits) == waits_before


def test_a_stated_rate_is_never_refused(site, url, waits, monkeypatch):
    monkeypatch.setenv("TGIR_REQUESTS_PER_MINUTE", "50")
    monkeypatch.setenv("TGIR_CONNECTIONS", "1")
    site.faults["/"] = iiif.rate_limit(lambda: sum(waits), requests=10, seconds=10)
    assert len(tgir.read_iiif(url)) == 30
    assert (refusals(site), sum(waits)) == (0, pytest.approx(30 * 60 / 50))
    with pytest.raises(tgir.InputError, match="from 0 up"):
        tgir.Settings(requests_per_minute=-1)


@pytest.mark.parametrize("headers", [{}, {"Retry-After": "20"}])
def test_a_host_that_refuses_everything_is_given_up(site, url, waits, headers):
    site.faults["/m"] = itertools.repeat((429, headers))
    with tgir.Settings(connections=1).applied():
        unread = tgir.read_iiif(url).unread
    assert len(unread) == 30
    assert all("TGIR_REQUESTS_PER_MINUTE" in reason for reason in unread.values())
    assert 300 < sum(waits) < 400
    assert refusals(site) < 20
    site.faults.clear()
    assert len(tgir.read_iiif(url)) == 30


def test_one_address_that_is_always_refused_fails_alone(site, url, waits):
    site.faults["/m0"] = itertools.repeat((429, {}))
    found = tgir.read_iiif(url)
    assert (len(found), list(found.unread)) == (29, [f"{site.url}/m0"])


def test_a_reader_does_not_wait_long_for_a_host_that_refuses(site, url, waits):
    record = tgir.read_iiif(url)[0]
    site.faults["/"] = itertools.repeat((429, {}))
    with pytest.raises(tgir.ImageError, match="429"):
        tgir.read_picture(record.image)
    assert sum(waits) < 10
