"""A small check of `default`'s ranking. test_default.py has the whole sets."""

import json


def test_default_ranks_a_sample_of_holidays_well(command, shared, tmp_path):
    (folder := tmp_path / "sample").mkdir()
    files = sorted((shared / "holidays" / "images").iterdir())
    groups = sorted({file.name[:4] for file in files})[100:135]
    for file in (file for file in files if file.name[:4] in groups):
        (folder / file.name).symlink_to(file)

    def score(*options):
        result = command("eval", folder, "--index", tmp_path / "kept", *options, "--json")
        return json.loads(result.out)["mAP"]

    assert score("--no-rerank") >= 96.5
    assert score() >= 99
