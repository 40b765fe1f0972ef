"""The guide's examples, with the test's own servers in place of its addresses."""

import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

import tgir
from support import pictures
from support.iiif import canvas, collection, manifest

GUIDE = Path(__file__).resolve().parents[2] / "docs/guide/publishing.md"


def arguments_of(unit):
    (parsed := configparser.ConfigParser()).read_string(unit)
    return shlex.split(parsed["Service"]["ExecStart"])[1:]


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_publishing_guide_runs(site, presets, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = GUIDE.read_text("utf-8").replace("https://archive.example.org/iiif", f"{site.url}/iiif")
    Path("site.toml").write_text(*re.findall(r"```toml\n(.*?)```", text, re.DOTALL), "utf-8")
    indexing, service, check, update, _ = re.findall(r"```(?:sh|ini)\n(.*?)```", text, re.DOTALL)
    canvases = [
        canvas(name, site.served(name, pictures.photo(name)), caption, navDate=f"{year}-01-01")
        for name, (caption, year) in pictures.PHOTOS.items()
    ]
    staff = [{"label": "Donor", "value": "A. Private"}]
    site.put("/m", manifest(*canvases, metadata=staff, rights="https://example.org/cc0"))
    site.put("/iiif/collection.json", collection("/m"))
    tgir.Index.create("photos.tgir", presets.default).close()
    for line in indexing.splitlines():
        assert command(*shlex.split(line)[1:]).status == 0, line

    serving = [sys.executable, "-m", "tgir", *arguments_of(service), "--device=cpu", "--port=0"]
    variables = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "no_proxy": "*"}
    with subprocess.Popen(serving, stdout=subprocess.PIPE, text=True, env=variables) as server:
        try:
            address = server.stdout.readline().split()[-1].rstrip("/")
            script = check.replace("https://archive.example.org/photos", address)
            hits = subprocess.check_output(["bash", "-ec", script], env=variables, text=True)
            assert f"{site.url}/image/rocket.jpg" in json.dumps(json.loads(hits)["items"])
            assert "A. Private" not in hits

            headers = {"Host": "archive.example.org", "Origin": "https://viewer.example.org"}
            with httpx.Client(base_url=address, headers=headers, timeout=120) as reader:
                allowed = reader.get("/iiif/search?text=cat").headers["Access-Control-Allow-Origin"]
                assert (allowed, reader.get("/").status_code) == (headers["Origin"], 200)
                (named,) = reader.get("/api/search?text=rocket&using=catalogue").json()["hits"]
                assert named["id"] == "urn:canvas:rocket.jpg"
                thumbnail = "/api/thumbnail?id=urn:canvas:coffee.png"
                assert reader.get(thumbnail).headers["Content-Type"] == "image/jpeg"
                site.requests.clear()
                assert (reader.get(thumbnail).status_code, site.requests) == (200, [])

                site.put("/m", manifest(*canvases[:-1]))
                assert "1 removed" in command(*arguments_of(update)).out
                assert reader.get("/api/health").json()["images"] == 6
        finally:
            server.kill()
