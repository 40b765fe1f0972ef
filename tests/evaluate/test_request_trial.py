"""The trial `requests`, which judges the answers to readers' requests by rules."""

import json
from pathlib import Path

import pytest

import tgir
from tgir.evaluate.requests import LabelledRequest

REQUESTS = Path(__file__).with_name("requests")
ARCHIVES = {
    "tulsa": ("catalogue.csv", "title"),
    "mylius": ("mylius.csv", "Titel_Sammlung"),
    "fsa_negatives": ("captions.csv", "caption"),
}
"""Each shared archive's catalogue, and its column of captions."""


@pytest.mark.parametrize(
    ("rules", "fault"),
    [
        ({"first": ["a", "z"], "each": ["b"], "never": ["c"], "only": ["a", "b"]}, None),
        ({"first": ["b"]}, "a is first"),
        ({"first": ["a"], "at_least": "named"}, "a is only likely"),
        ({"each": ["a", "c", "z"]}, "not found: c, z"),
        ({"first": ["a"], "never": ["b", "c"]}, "wrongly matched: b"),
        ({"only": ["b"]}, "wrongly matched: a"),
        ({"only": []}, "wrongly matched: a, b"),
    ],
)
def test_each_rule_names_its_fault(rules, fault):
    verdicts = {"a": "likely", "b": "named", "c": "weak"}
    hits = [tgir.Hit(id, 0, "", {}, match=match) for id, match in verdicts.items()]
    assert LabelledRequest(text="a mill", **rules).fault(hits) == fault


def test_no_hits_and_weak_hits_answer_only_what_nothing_answers():
    for hits in ([], [tgir.Hit("a", 0, "", {})]):
        assert LabelledRequest(text="a mill", first=["a"]).fault(hits)
        assert LabelledRequest(text="a mill", only=[]).fault(hits) is None


@pytest.fixture
def trial(command, presets, archive, index, tmp_path):
    """Run the trial on the small archive, with these lines as its file of requests."""

    def trial(lines, *options):
        (requests := tmp_path / "requests.toml").write_text(lines, "utf-8")
        given = "--captions", archive.captions, "--index", index.path, "--preset", presets.default
        return command(
            "eval", archive.images, "--trial=requests", "--requests", requests, *given, *options
        )

    return trial


def test_requests_are_scored_by_kind_and_failures_are_listed(trial, index):
    caption = index.get("coins.png").caption
    lines = f"""
        [[request]]
        kind = "pasted"
        paste = {{ id = "coins.png" }}
        first = ["coins.png"]
        at_least = "named"
        [[request]]
        kind = "title"
        text = "{caption}"
        never = ["coins.png"]
    """
    scores = json.loads(trial(lines, "--json").out)
    expected = {"queries": 2, "passed": 50, "passed_pasted": 100, "passed_title": 0}
    assert {name: scores[name] for name in expected} == expected
    assert scores["failures"] == [{"request": caption, "fault": "wrongly matched: coins.png"}]
    assert "wrongly matched: coins.png" in trial(lines).out


@pytest.mark.parametrize(
    ("lines", "remedy"),
    [
        ("text = ", "as TOML"),
        ('text = "a"', "give a rule"),
        ("only = []", "either text or paste"),
        ('text = "a"\nfrist = ["coins.png"]', "Correct request 1 frist"),
        ('text = "a"\nnever = ["coin.png"]', "'coin.png', which is no picture"),
        ('paste = {id = "coin.png"}\nonly = []', "'coin.png', which is no picture"),
        ('paste = {id = "coins.png", field = "notes"}\nonly = []', "no field 'notes'"),
    ],
)
def test_a_wrong_file_is_refused(trial, lines, remedy):
    result = trial(f"[[request]]\n{lines}")
    assert result.status == 1
    assert remedy in result.err


def test_the_file_and_the_trial_go_together(command, presets, archive):
    for options in (["--trial=requests"], ["--trial=crops", "--requests", archive.captions]):
        result = command("eval", archive.images, "--preset", presets.default, *options)
        assert "takes --requests" in result.err


@pytest.mark.full
@pytest.mark.usefixtures("remembered_networks")
@pytest.mark.parametrize("half", ["a", "b"])
def test_requests_are_answered(evaluate, shared, floor, report_figures, half):
    asked = failed = 0
    for name, (catalogue, column) in ARCHIVES.items():
        requests = "--trial=requests", "--requests", REQUESTS / f"half_{half}_{name}.toml"
        captions = "--captions", shared / name / catalogue, f"--caption-column={column}"
        # Other tests keep Tulsa's pictures with their titles, but the others' with no captions.
        index = name if name == "tulsa" else f"catalogued {name}"
        found = evaluate(index, shared / name, *requests, *captions)
        asked, failed = asked + found["queries"], failed + len(found.get("failures", []))
    report_figures([f"requests, half {half.upper()}"], {"asked": asked, "passed": asked - failed})
    assert 100 * (asked - failed) / asked >= floor["requests_passed"][half]
