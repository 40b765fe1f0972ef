import pytest

from support import buckets, iiif


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    iiif.keep_to_loopback(monkeypatch, tmp_path / "cache")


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
