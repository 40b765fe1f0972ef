import json
import os
import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest
from PIL import Image

import tgir

GUIDE = Path(__file__).resolve().parents[2] / "docs/guide/embedding.md"


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
def test_the_embedding_guide_runs(serve, archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archive.images.rename("scans")
    examples = defaultdict(str)
    for language, code in re.findall(r"```(\w+)\n(.*?)```", GUIDE.read_text("utf-8"), re.DOTALL):
        examples[language] += code
    exec(examples["python"], names := {})
    assert [hit.id for hit in names["hits"]] == ["F-0001", "F-0002"]
    assert tgir.Index.open("photos-backup.tgir").info().deferred == 0

    api = serve(names["public"], token=(token := "0123456789abcdef"))
    settings = {"TGIR": api.address.rstrip("/"), "TGIR_TOKEN": token, "no_proxy": "*"}
    script = examples["sh"].replace("\nask ", "\necho; ask ")
    printed = subprocess.check_output(["bash", "-ec", script], env=os.environ | settings, text=True)
    health, words, region, upload, place, record = map(json.loads, printed.strip().split("\n"))
    assert (health["images"], len(region["hits"]), record["caption"]) == (2, 1, "A cup of coffee")
    assert (words["hits"][0]["id"], upload["hits"][0]["id"]) == ("F-0001", "F-0002")
    assert 150 < place["peak"][0] < 220  # the spoon lies to the right of the cup
    assert "F-0002,A cup of coffee" in Path("hits.csv").read_text("utf-8")
    assert Image.open("F-0002.jpg").size == (300, 200)
