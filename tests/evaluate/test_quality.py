"""A small check of `default`'s ranking. The files test_default_*.py have the whole sets."""

from support.cache import made_once


def test_default_ranks_a_sample_of_holidays_well(run_eval, shared, kept, floors):
    def link_35_groups(folder):
        files = sorted((shared / "holidays" / "images").iterdir())
        groups = sorted({file.name[:4] for file in files})[100:135]
        for file in (file for file in files if file.name[:4] in groups):
            (folder / file.name).symlink_to(file.resolve())

    sample = made_once(kept.folder / "sample", link_35_groups)
    with kept.path("sample") as path:
        score = run_eval(sample, "--index", path)["mAP"]
        not_reranked = run_eval(sample, "--index", path, "--no-rerank")["mAP"]
    assert score >= floors["sample"]["mAP"]
    assert not_reranked >= floors["sample"]["mAP_not_reranked"]
