import json

import pytest
from PIL import Image

import tgir
from support.pictures import noise
from tgir.evaluate import BenchmarkQuery, average_precision
from tgir.pictures.boxes import overlap


@pytest.fixture
def evaluate(command, presets, tmp_path):
    def evaluate(pictures, *options):
        """`pictures` maps names to seeds. Those with one seed are identical."""
        (tmp_path / "set/images").mkdir(parents=True, exist_ok=True)
        for name, seed in pictures.items():
            Image.fromarray(noise(seed)).save(tmp_path / f"set/images/{name}.png")
        result = command("eval", tmp_path / "set", "--preset", presets.default, "--json", *options)
        return json.loads(result.out) if result.status == 0 else result.err

    return evaluate


def test_average_precision():
    query = BenchmarkQuery("q", frozenset("adf"), frozenset("x"))
    assert average_precision("qaxbcdef", query) == pytest.approx(2 / 3)
    assert average_precision("ab", query) == pytest.approx(1 / 3)
    trapezoid = (1 + (1 / 3 + 2 / 4) / 2 + (2 / 5 + 3 / 6) / 2) / 3
    assert average_precision("qaxbcdef", query, trapezoid=True) == pytest.approx(trapezoid)


def test_holidays_layout(evaluate):
    scores = evaluate(
        {"100000": 0, "100001": 0, "100100": 1, "100101": 1, "100201": 2, "100300": 3}
    )
    assert (scores["layout"], scores["images"], scores["queries"]) == ("holidays", 6, 2)
    assert scores["mAP"] == 100


def test_ukbench_layout(evaluate):
    scores = evaluate({f"ukbench{n:05}": n // 4 for n in range(12)})
    assert (scores["layout"], scores["queries"], scores["top4"]) == ("ukbench", 12, 4)


def test_oxford_layout_ignores_junk(evaluate, tmp_path):
    (truth := tmp_path / "set/gt").mkdir(parents=True)
    lists = {"query": "oxc1_q 0 0 6.2 6", "good": "q", "ok": "ok", "junk": "twin"}
    for kind, content in lists.items():
        (truth / f"tower_1_{kind}.txt").write_text(content)
    assert evaluate({"q": 0, "twin": 0, "ok": 1})["mAP"] == 100
    (truth / "tower_1_junk.txt").write_text("")
    scores = evaluate({})
    assert (scores["mAP"], scores["mAP_with_source"]) == (50, pytest.approx(100 * (1 + 2 / 3) / 2))
    (truth / "tower_1_ok.txt").write_text("absent")
    assert "'absent'" in evaluate({})


def test_groups_table_and_a_kept_index(evaluate, tmp_path, runs):
    table = tmp_path / "truth.csv"
    table.write_text("Image;Group\na;x\nb.png;X\nc;\n")
    options = ("--groups", table, "--index", tmp_path / "kept")
    scores = evaluate({"a": 0, "b": 0, "c": 1, "d": 2}, *options)
    assert (scores["images"], scores["queries"], scores["mAP"]) == (4, 2, 100)
    runs.clear()
    assert evaluate({}, *options) == scores
    assert not runs
    table.write_text("image,group\na,x\ngone,x\n")
    assert "Line 3" in evaluate({}, *options)


def test_coordinates_layout_scores_each_verdict(evaluate, command, presets, tmp_path):
    rows = {
        "a": "50,001;8,0",
        "near": "50,003;8,0",  # 222 m from "a"
        "doubtful": "50,008;8,0",
        "far": "50,011;8,0",  # 1,112 m from "a", and 890 m from "near"
        "unlocated": ";",
    }
    (tmp_path / "set").mkdir()
    table = tmp_path / "set/places.csv"
    table.write_text("\n".join(["Image;Lat;Lon", *(f"{n}.png;{r}" for n, r in rows.items())]))
    scores = evaluate(dict.fromkeys(rows, 0) | {f"other{n}": n for n in range(1, 9)})
    assert (scores["layout"], scores["queries"], scores["mAP"]) == ("coordinates", 2, 75)
    likely = {row["half"]: row for row in scores["verdicts"] if row["at_least"] == "likely"}
    counts = {half: (row["right"], row["wrong"], row["answered"]) for half, row in likely.items()}
    assert counts == {"all": (2, 2, 2), "A": (2, 1, 2), "B": (0, 1, 0)}
    assert [(row["precision"], row["recall"]) for row in likely.values()] == [
        (50, 100),
        (pytest.approx(200 / 3), 100),
        (0, None),
    ]
    assert "precision" in command("eval", tmp_path / "set", "--preset", presets.default).out

    table.write_text("image,lat,lon\na.png,50°1',8\nnear.png,50,8\n")
    assert "degrees" in evaluate({})
    table.unlink()
    assert "lat and lon" in evaluate({}, "--layout", "coordinates")


def test_pointing_game(evaluate, presets, tmp_path):
    x, y = tgir.Localiser.load(presets.default).locate(noise(0), "cat").peak
    hit, miss = [x, y, x + 1, y + 1], [x + 1, y, x + 2, y + 1]
    lines = [{"image": "a.png", "phrase": "cat", "boxes": b} for b in ([miss, hit], [miss])]
    (tmp_path / "set").mkdir()
    (tmp_path / "set/images_phrases.jsonl").write_text("\n".join(map(json.dumps, lines)))
    scores = evaluate({"a": 0})
    assert (scores["phrases"], scores["pointing"]) == (2, 50)


def test_an_unknown_layout_is_refused(evaluate):
    assert "no known layout" in evaluate({"a": 0})


def test_queries_as_files_go_through_the_networks(evaluate, tmp_path, runs):
    pictures, kept = {"100000": 0, "100001": 0, "100100": 1}, ("--index", tmp_path / "kept")
    by_id = evaluate(pictures, *kept)
    for sweep in ((), ("--vary", "turns=on,off")):
        runs.clear()
        scores = evaluate({}, *kept, "--as-files", *sweep)
        assert (scores[0] if sweep else scores)["mAP"] == by_id["mAP"] == 100
        assert runs["image"] == 2 * 4  # networks and turns


def test_overlap():
    assert overlap((0, 0, 2, 2), (1, 0, 3, 2)) == pytest.approx(1 / 3)
    assert overlap((0, 0, 1, 1), (2, 2, 3, 3)) == 0


@pytest.mark.parametrize(
    ("trial", "measure"), [("crops", "first"), ("copies", "first"), ("text", "recall_at_1")]
)
def test_a_trial_counts_the_source_alone_as_right(evaluate, tmp_path, trial, measure):
    (tmp_path / "captions.csv").write_text("image,caption\na,cat\nb,cat\n")
    options = "--trial", trial, "--captions", tmp_path / "captions.csv"
    assert evaluate({"a": 0}, *options)[measure] == 100
    # Of two equal pictures, the first wins every time.
    scores = evaluate({"b": 0}, *options)
    assert (scores["trial"], scores["queries"], scores[measure]) == (trial, 2, 50)


def test_distractors_give_no_queries(evaluate, archive):
    scores = evaluate({"a": 0, "b": 1, "c": 2}, "--trial=crops", "--with", archive.images)
    assert (scores["images"], scores["queries"]) == (10, 3)
    assert evaluate({}, "--trial=copies", "--queries=2").keys() >= {"grey", "sepia"}


def test_a_pair_needs_a_phrase_that_fits_only_one(evaluate, tmp_path):
    def run(phrases):
        lines = [{"image": f"{n}.png", "phrase": p, "boxes": []} for n, p in enumerate(phrases)]
        (tmp_path / "set").mkdir(exist_ok=True)
        (tmp_path / "set/images_phrases.jsonl").write_text("\n".join(map(json.dumps, lines)))
        return evaluate({str(n): n for n in range(len(phrases))}, "--trial", "pairs")

    assert "no query" in run(["a cat", "two cats", "the cat", "Cats"])
    assert run(["cat", "cup", "man", "wall"]).keys() >= {"first", "picture_only", "phrase_only"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--trial=text"], "--captions"),
        (["--trial=crops", "--vary=beta=0,1"], "one recipe"),
        (["--queries=3"], "belong to --trial"),
    ],
)
def test_a_trials_options_are_checked(evaluate, options, message):
    assert message in evaluate({"a": 0}, *options)
