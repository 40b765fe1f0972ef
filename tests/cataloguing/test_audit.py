import csv

import pytest
from PIL import ImageOps

import tgir
from support.pictures import photo

AS_HELD = {"date": "1931", "place": "Mainz, Dom", "subject": "Cats"}


def found(index, **options):
    return [(finding.kind, *finding.ids) for finding in index.audit(**options)]


@pytest.mark.parametrize(
    ("changes", "kinds"),
    [
        ({}, []),
        ({"date": "ca. 1930s", "lat": 50.0011, "lon": 8.2711, "place": "Mayence"}, []),
        ({"date": "June 1931"}, ["date conflict"]),
        ({"place": "Wiesbaden"}, ["place conflict"]),
        ({"lat": "50.1", "lon": "8.271"}, ["place conflict"]),
    ],
)
def test_copies_must_agree(museum, reprint, changes, kinds):
    museum.index.add([tgir.Record("b", reprint("chelsea.png"), "Cat", AS_HELD | changes)])
    assert found(museum.index) == [(kind, "A1_001.png", "b") for kind in kinds]


def test_findings_come_most_certain_first_and_say_why(museum, reprint, command, tmp_path):
    index = museum.index
    index.add(
        [
            tgir.Record("dated", reprint("coffee.png"), "Cup {0}", {"date": "1960"}),
            tgir.Record(
                "mirror", ImageOps.mirror(reprint("chelsea.png")), "Cat", AS_HELD | {"date": "1990"}
            ),
        ]
    )
    assert found(index) == [
        ("date conflict", "A1_001.png", "mirror"),
        ("mirrored", "A1_001.png", "mirror"),
        ("missing value", "A3_001.png", "dated"),
    ]
    assert "“Mai 1931” and “1990”" in index.audit()[0].why
    assert found(index, where={"id": tgir.Not("mirror")}) == [
        ("missing value", "A3_001.png", "dated")
    ]
    assert found(index.restricted({"Zugang": "offen"})) == []
    assert [kind for kind, *_ in found(index.restricted(fields=[]))] == ["mirrored"]

    assert command("audit", index.path, "--csv", tmp_path / "audit.csv").status == 0
    with (tmp_path / "audit.csv").open(encoding="utf-8-sig") as file:
        rows = [(row["kind"], *row["ids"].split("; ")) for row in csv.DictReader(file)]
    assert rows == found(index)


@pytest.mark.usefixtures("remembered_networks")
def test_wrongly_made_scans_and_distant_views(shared, tmp_path):
    street = tgir.read_picture(shared / "tulsa/images/157.jpg").image
    views = (shared / f"holidays/images/1000{n:02}.jpg" for n in (0, 1))
    with tgir.Index.create(tmp_path / "real") as index:
        index.add(
            [
                tgir.Record("sideways", street.rotate(90, expand=True)),
                tgir.Record("negative", ImageOps.invert(photo("camera.png"))),
                *(
                    tgir.Record(f"view {n}", v, "", {"lat": 40 + n, "lon": 4})
                    for n, v in enumerate(views)
                ),
            ]
        )
        why = {(finding.kind, *finding.ids): finding.why for finding in index.audit()}
    assert why == {
        ("sideways", "sideways"): "It needs a quarter turn clockwise to stand upright.",
        ("negative", "negative"): "It looks like a negative.",
        (
            "distant views",
            "view 0",
            "view 1",
        ): "They show one place, but their coordinates are 111.2 km apart.",
    }
