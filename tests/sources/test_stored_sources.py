"""What an index stores of each kind of source must be read back the same by later versions."""

from pathlib import Path

import pytest

from tgir.sources.iiif.canvas import IiifCanvas
from tgir.sources.kinds import stored_source
from tgir.sources.local import LocalFile
from tgir.sources.object_store import StoredObject
from tgir.sources.remote.address import Address
from tgir.sources.source import InMemory

SITE = Address("https://example.org/all")
CANVAS = b'urn:a\n{"canvas":"urn:a","plain":"https://example.org/a.jpg","trail":["urn:m"]}'


@pytest.mark.parametrize(
    ("root", "path", "kind", "file"),
    [
        (Path("/scans"), b"box/a.tif", LocalFile, Path("/scans/box/a.tif")),
        (Address("s3://bucket/scans"), b"box/a.tif", StoredObject, "s3://bucket/scans/box/a.tif"),
        (SITE, CANVAS, IiifCanvas, "urn:a"),
        (None, None, InMemory, None),
    ],
)
def test_a_stored_path_gives_its_kind_and_is_stored_the_same(root, path, kind, file):
    source = stored_source(root, path)
    assert (type(source), source.file, source.packed_path()) == (kind, file, path)
    assert (source.iiif is None) == (kind is not IiifCanvas)


def test_a_stored_stamp_shows_a_canvas_to_be_unchanged():
    stamp = '{"of":"1e1952fabded76c4 None","url":null,"validators":{},"until":0}'
    known = stored_source(SITE, CANVAS, stamp=stamp, fingerprint="ab")
    assert stored_source(SITE, CANVAS).is_unchanged(known)
    assert not stored_source(SITE, CANVAS.replace(b"a.jpg", b"b.jpg")).is_unchanged(known)
