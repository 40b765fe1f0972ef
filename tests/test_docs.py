import re
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


@pytest.mark.parametrize("page", ["README.md", "docs/python-api.md"])
def test_the_python_example_runs(page, archive, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    archive.images.rename("scans")
    archive.captions.rename("catalogue.csv")
    shutil.copy("scans/camera.png", "query.tif")
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    exec(example, names := {})
    assert len(names["tgir"].Index.open("photos.tgir")) == 7
