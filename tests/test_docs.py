import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest

import tgir

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.usefixtures("remembered_networks")
def test_the_readmes_example_runs(archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archive.images.rename("scans")
    archive.captions.rename("catalogue.csv")
    shutil.copy("scans/camera.png", "query.tif")
    text = (ROOT / "README.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(example, names := {})
    assert len(names["tgir"].Index.open("photos.tgir")) == 7


def test_the_tutorial_runs(command, archive, presets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (ROOT / "docs/guide/tutorial.md").read_text("utf-8")
    Path("catalogue.csv").write_text(re.findall(r"```csv\n(.*?)```", text, re.DOTALL)[0])
    Path("scans").mkdir()
    for name, photo in (("0042.tif", "rocket.jpg"), ("0043.tif", "camera.png")):
        shutil.copy(archive.images / photo, f"scans/{name}")
    tgir.Index.create("photos.tgir", presets.default)
    served = []
    monkeypatch.setattr("tgir.server.serve", lambda view, *_: served.append(view.ids()))
    for line in re.findall(r"^tgir (.*)", text, re.MULTILINE):
        assert command(*shlex.split(line)).status == 0, line
    assert (served, Path("similar.png").exists()) == ([["0042.tif"]], True)


def test_the_guide_to_asking_runs(command, archive, presets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(archive.images / "coins.png", "query.tif")
    index = tgir.Index.create("photos.tgir", presets.default)
    fields = {"photographer": "John Vachon", "year": "ca. 1938"}
    names = ["LC-USF33-016137.jpg", "LC-USF33-013084.jpg", "0042.tif", "0043.tif"]
    index.add(
        tgir.Record(name, archive.images / photo, "", fields)
        for name, photo in zip(names, ["rocket.jpg", "camera.png"] * 2, strict=True)
    )
    pages = [ROOT / "docs/guide/asking.md", ROOT / "docs/reference/queries.md"]
    text = "".join(page.read_text("utf-8") for page in pages)
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, {"tgir": tgir, "index": index, "Path": Path})
    for line in re.findall(r"^tgir (search .*)", text, re.MULTILINE):
        assert command(*shlex.split(line), "--sheet", "sheet.png").status == 0, line
    assert Path("hits.csv").read_text("utf-8").count("John Vachon") == len(names)


def test_the_guide_to_cataloguing_runs(command, archive, presets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("donation").mkdir()
    for name in ("donation/01.jpg", "page.jpg"):
        shutil.copy(archive.images / "rocket.jpg", name)
    (index := tgir.Index.create("photos.tgir", presets.default)).add(archive.read())
    monkeypatch.setattr("tgir.server.serve", lambda *_: None)
    text = (ROOT / "docs/guide/cataloguing.md").read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", text, re.DOTALL)[0], {"index": index})
    results = [command(*shlex.split(line)) for line in re.findall("^tgir (.*)", text, re.M)]
    assert {each.status for each in results} == {0}
    assert "donation/01.jpg; rocket.jpg" in results[-1].out


def test_the_python_reference_is_that_of_the_docstrings():
    script = runpy.run_path(str(ROOT / "docs" / "python_reference.py"))
    assert script["PAGE"].read_text("utf-8") == script["reference"](), "Run `make docs`."


def test_every_link_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for link in re.findall(r'(?:\]\(|src=")((?!http)[^)"\s]+)', page.read_text("utf-8")):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            assert target.exists(), (page, link)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in anchors, (page, link)
