"""A canvas that several manifests list is open only if it is open in them all."""

import itertools
from types import SimpleNamespace

import pytest

import tgir
from support.iiif import canvas, collection, manifest
from support.pictures import photo

NAME = "urn:canvas:shared"


@pytest.fixture
def listed(site, empty):
    body = site.plain("coins", photo("coins.png").reduce(4))

    def publish(*access_values):
        """One manifest for each value, all with the one canvas."""
        members = []
        for at, access in enumerate(access_values):
            said = {"Access": access, "Donor": f"Donor {at}"}
            fields = [{"label": name, "value": value} for name, value in said.items() if value]
            document = manifest(canvas("shared", body), label=f"Album {at}", metadata=fields)
            members.append(site.put(f"/album-{at}", document))
        site.put("/all", collection(*members))

    def is_shown(**options):
        empty.add(tgir.read_iiif(f"{site.url}/all", **options), prune=True)
        return NAME in empty.restricted({"access": "open"})

    return SimpleNamespace(publish=publish, is_shown=is_shown)


@pytest.mark.parametrize(
    "values", [("open", "closed"), ("closed", "open"), ("open", None), ("open", "open")]
)
def test_every_manifest_must_pass(listed, empty, values):
    listed.publish(*values)
    assert listed.is_shown() == (set(values) == {"open"})
    assert empty.get(NAME).caption == "Album 0"


@pytest.mark.parametrize("values", [("closed", "open", "open"), ("open", "open", "closed")])
def test_a_closed_manifest_that_is_down_still_counts(listed, site, values):
    listed.publish(*values)
    assert not listed.is_shown()
    site.faults[f"/album-{values.index('closed')}"] = itertools.repeat((404, {}))
    assert not listed.is_shown()
    site.faults.clear()
    listed.publish("open", "open", "open")
    assert listed.is_shown()


def test_one_manifest_can_close_it_while_another_is_down(listed, site):
    listed.publish("open", "open")
    assert listed.is_shown()
    listed.publish("open", "closed")
    site.faults["/album-0"] = itertools.repeat((404, {}))
    assert not listed.is_shown()


def test_a_skipped_field_stays_skipped(listed, empty):
    listed.publish("open")
    assert listed.is_shown(skip_columns="donor")
    assert (listed.is_shown(), empty.fields()) == (True, ["access"])
    assert (listed.is_shown(skip_columns=[]), empty.fields()) == (True, ["access", "donor"])
