"""An object's key is any text, and need not be a path that a disk would take."""

from urllib.parse import parse_qs, quote, unquote, urlsplit

import pytest

import tgir
from support import buckets, pictures

KEYS = [
    *("a.png", "./a.png", "/a.png", "box/./b.png", "box/../c.png", "box//d.png", "../e.png"),
    *("no #1.png", "what?.png", "100%25.png", "*.png", "[1].png", "a+b c.png"),
    "a.png?versionId=7.png",
]


class Bucket(dict):
    """The files of a site that answers as the S3 bucket "b". SeaweedFS would tidy such keys."""

    def get(self, path, default=None):
        url = urlsplit(path)
        if url.path != "/b":
            return super().get(unquote(url.path).removeprefix("/b/"))
        prefix = parse_qs(url.query).get("prefix", [""])[0]
        entries = "".join(
            f"<Contents><Key>{quote(key)}</Key><Size>{len(content)}</Size></Contents>"
            for key, content in self.items()
            if key.startswith(prefix)
        )
        listing = f"<EncodingType>url</EncodingType>{entries}"
        return f"<ListBucketResult>{listing}</ListBucketResult>".encode()


@pytest.mark.parametrize("folder", ["", "scans/", "/scans/./"])
def test_every_key_is_listed_matched_and_read(site, empty, tmp_path, monkeypatch, folder):
    for name, value in buckets.variables(site.url).items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    photo = pictures.photo("coins.png")
    sizes = {key: (40 + number, 40) for number, key in enumerate(KEYS)}
    site.files = Bucket({folder + k: pictures.encoded(photo.resize(s)) for k, s in sizes.items()})
    site.files[folder + "./.hidden/a.png"] = b"hidden"
    rows = "".join(f"{key},Of {key}\n" for key in KEYS)
    (catalogue := tmp_path / "c.csv").write_text(f"file,title\n{rows}")

    report = empty.add(tgir.read_collection(f"s3://b/{folder}", catalogue))
    assert (report.added, report.failed) == (len(KEYS), [])
    for key, size in sizes.items():
        assert (empty.get(key).caption, empty.picture(key).size) == (f"Of {key}", size)
    by_address = tgir.Record("one", f"s3://b/{folder}/a.png").image
    assert tgir.read_picture(by_address).size == sizes["/a.png"]
