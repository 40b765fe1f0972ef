"""A request's reading over HTTP."""


def test_the_answer_says_how_the_text_was_read(api):
    text = "Do you have any photos of a rocket before 1940 -coffee"
    answer = api("search", text=text).json
    assert answer["reading"] == {
        "text": text,
        "words": "rocket",
        "phrases": [],
        "either": [],
        "without": ["coffee"],
        "period": {"first": None, "last": 1939},
        "chips": [
            {"kind": "words", "label": "rocket", "text": "before 1940 -coffee"},
            {"kind": "period", "label": "before 1940", "text": "rocket -coffee"},
            {"kind": "without", "label": "coffee", "text": "rocket before 1940"},
        ],
    }
    for chip in answer["reading"]["chips"]:
        assert api("search", text=chip["text"]).status == 200
    literal = api("search", text=text, literal="true").json["reading"]
    assert (literal["words"], literal["chips"]) == (text, [])
    assert api("search", id="coffee.png").json["reading"] is None


def test_too_many_exclusions_are_refused(api):
    answer = api("search", text=" ".join(f"-thing{letter}" for letter in "abcdefghijklmnopq"))
    assert answer.status == 400
    assert "at most 16 exclusions" in answer.json["error"]
