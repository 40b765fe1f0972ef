import json
import tomllib
from pathlib import Path

import pytest

from support.cache import cache_folder
from support.kept import KeptIndexes


@pytest.fixture(scope="session")
def floors():
    """The one table of quality floors."""
    return tomllib.loads(Path(__file__).with_name("floors.toml").read_text("utf-8"))


@pytest.fixture
def floor(floors):
    """The floors of the default preset on whole sets."""
    return floors["default"]


@pytest.fixture(scope="module")
def kept(shared, remembered_networks, tmp_path_factory):
    """The indexes of the shared photographs that earlier runs have built."""
    # An index knows where its originals are, so each copy of the photographs has its own.
    (folder := cache_folder("indexes", str(shared.resolve()))).mkdir(exist_ok=True)
    return KeptIndexes(folder, tmp_path_factory.mktemp("kept"))


@pytest.fixture
def report_figures(record_property):
    """Have a row of scores, or several, printed at the end of the run under these words."""

    def report_figures(words, scores):
        lines = [" ".join(word.name if isinstance(word, Path) else str(word) for word in words)]
        for row in scores if isinstance(scores, list) else [scores, *scores.get("verdicts", [])]:
            rounded = {key: round(v, 2) if isinstance(v, float) else v for key, v in row.items()}
            rounded.pop("verdicts", None)
            lines.append("    " + ", ".join(f"{key} {value}" for key, value in rounded.items()))
        record_property("figures", "\n".join(lines))

    return report_figures


@pytest.fixture
def run_eval(command, report_figures):
    """Run `tgir eval`, report its scores and return them."""

    def run_eval(*arguments):
        result = command("eval", *arguments, "--json")
        assert result.status == 0, result.err
        scores = json.loads(result.out)
        report_figures(arguments, scores)
        return scores

    return run_eval


@pytest.fixture
def evaluate(run_eval, kept):
    """Evaluate on the kept index of that name."""

    def evaluate(name, folder, *options, preset="default"):
        with kept.path(name, preset) as path:
            return run_eval(folder, "--preset", preset, "--index", path, *options)

    return evaluate
