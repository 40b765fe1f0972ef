import pytest

import tgir
from support.desk import Desk


@pytest.fixture
def desk(presets, tmp_path):
    """An empty index, and a folder that holds the scan "other.png"."""
    with tgir.Index.create(tmp_path / "index", presets.fast) as index:
        (desk := Desk(index, tmp_path / "scans")).scan("other.png")
        yield desk
