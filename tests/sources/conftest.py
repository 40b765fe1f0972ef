from types import SimpleNamespace

import pytest

from support import buckets, iiif
from tgir.sources.remote.session import RequestSession


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    iiif.keep_to_loopback(monkeypatch, tmp_path / "cache")


@pytest.fixture
def waits(monkeypatch):
    """The seconds that tgir has waited. Their sum is the time on a clock of the test's own."""
    waits = []

    def wait(_, seconds=0):
        if seconds:
            waits.append(max(seconds, 1e-9))  # A shorter wait would be lost in rounding.

    monkeypatch.setattr(RequestSession, "wait", wait)
    clock = SimpleNamespace(monotonic=lambda: sum(waits), time=lambda: 0)
    for module in ("web", "pacing", "session"):
        monkeypatch.setattr(f"tgir.sources.remote.{module}.time", clock)
    return waits


@pytest.fixture
def site():
    with iiif.running() as site:
        yield site


@pytest.fixture(scope="session")
def seaweed(tmp_path_factory):
    with buckets.seaweed(tmp_path_factory.mktemp("weed")) as store:
        yield store


@pytest.fixture
def store(seaweed, monkeypatch):
    for name, value in buckets.variables(seaweed.endpoint).items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    seaweed.requests.clear()
    seaweed.archived.clear()
    seaweed.refused, seaweed.delay, seaweed.busiest = None, 0, 0
    return seaweed
