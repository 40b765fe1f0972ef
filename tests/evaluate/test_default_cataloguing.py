"""The figures of docs/results/cataloguing.md: prints, suggestions and the audit."""

import io
import json
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

import tgir
from support.albums import compose
from tgir.cataloguing.places import point_of
from tgir.evaluate.alterations import ALTERATIONS, resaved
from tgir.pictures.boxes import overlap
from tgir.text.dates import DAYS_A_YEAR, read_date

pytestmark = pytest.mark.usefixtures("remembered_networks")
CATALOGUES = {"tulsa": "catalogue.csv", "oldnyc": "catalogue.csv", "mylius": "mylius.csv"}


@pytest.fixture
def floor(floors):
    return floors["cataloguing"]


@pytest.fixture
def archive(kept, shared, tmp_path):
    """Opens a copy of a shared archive's index, with its catalogue, which the test may change."""

    def archive(name):
        with kept.path(f"catalogued {name}") as path, tgir.Index.open_or_create(path) as index:
            index.add(
                tgir.read_collection(shared / name / "images", shared / name / CATALOGUES[name])
            )
        return tgir.Index.open(shutil.copytree(path, tmp_path / name))

    return archive


def percent(outcomes):
    return 100 * float(np.mean(outcomes))


def mount_of(record):
    """Mylius's catalogue has no mounts, but the scans of one item share their number."""
    return record.metadata.get("mount") or record.id.split("_")[0]


def suggested(index, record, roles):
    """Suggest with the record's own row, and the other prints of its mount, hidden."""
    mount = mount_of(record)
    hidden = [name for name in index.ids() if name.startswith((f"{mount}-", f"{mount}_"))]
    return index.suggest(id=record.id, roles=roles, where={"id": tgir.Not([record.id, *hidden])})


def test_the_prints_of_real_albums_are_found(shared, floor, report_figures):
    pages = map(json.loads, (shared / "albums/prints.jsonl").read_text().splitlines())
    found, extra = [], 0
    for page in pages:
        boxes = tgir.find_prints(shared / "albums/images" / page["image"])
        if len(page["prints"]) > 1:
            own = [any(overlap(box, true) >= 0.6 for box in boxes) for true in page["prints"]]
            found, extra = found + own, extra + max(0, len(boxes) - sum(own))
        else:
            assert len(boxes) == 1, page["image"]
    report_figures(
        ["albums"], {"prints": len(found), "found": percent(found), "other boxes": extra}
    )
    assert percent(found) >= floor["prints_found"]


@pytest.mark.full
def test_single_pictures_stay_whole(shared, floor, report_figures):
    names = ("oldnyc", "tulsa", "mylius", "fsa_negatives")
    files = [file for name in names for file in (shared / name / "images").iterdir()]
    split = Counter(file.parent.parent.name for file in files if tgir.find_prints(file)[1:])
    report_figures(["split singles"], {"pictures": len(files), **split})
    assert 100 - 100 * split.total() / len(files) >= floor["singles_left_whole"]


def as_jpeg(picture):
    picture.save(file := io.BytesIO(), "JPEG", quality=85)
    return file.getvalue()


@pytest.mark.full
@pytest.mark.parametrize("name", ["tulsa", "oldnyc"])
def test_composed_pages(archive, floor, report_figures, name):
    index, rng = archive(name), np.random.default_rng(7)
    copied = {member.id for group in index.duplicates() for member in group}
    singles = [r for r in index.records(count=len(index)) if not r.prints and r.id not in copied]
    chosen, pages = (singles[at] for at in rng.permutation(len(singles))), {}
    for number, style in enumerate(["plain", "askew", "oval", "touching"] * 4):
        records = [next(chosen) for _ in range(rng.integers(2, 7))]
        page, boxes = compose([Image.open(each.original()) for each in records], rng, style)
        pages[f"page {number}"] = as_jpeg(page), records, boxes

    named, held = [], []
    for page, records, _ in pages.values():
        verdicts = {hit.id: hit.match for hit in index.holds(page).hits}
        named += [record.id in verdicts for record in records]
        held += [verdicts.get(record.id) == "copy" for record in records]
    index.remove([record.id for _, records, _ in pages.values() for record in records])
    index.add(tgir.Record(key, page) for key, (page, _, _) in pages.items())
    first, boxed = [], []
    for key, (_, records, boxes) in pages.items():
        for record, box in zip(records, boxes, strict=True):
            (hit,) = index.search(image=record.original(), k=1)
            first.append(hit.id == key)
            boxed.append(hit.id == key and bool(hit.box) and overlap(hit.box, box) >= 0.6)
    figures = {"named": named, "as held": held, "page first": first, "and boxed": boxed}
    report_figures(
        ["pages", name], {"prints": len(first)} | {k: percent(v) for k, v in figures.items()}
    )
    assert percent(named) >= floor["held_prints_named"]
    assert percent(first) >= floor["prints_find_their_page"]


def years_of(text):
    days = read_date(str(text or ""))
    return days and (days[0] // DAYS_A_YEAR, days[1] // DAYS_A_YEAR)


@pytest.mark.full
@pytest.mark.parametrize("name", CATALOGUES)
def test_dates(archive, floor, report_figures, name):
    index, outcomes = archive(name), []
    records = index.records(count=len(index))
    for record in records[:: 3 if name == "oldnyc" else 1]:
        true = years_of(record.metadata.get("date") or record.metadata.get("Datierung"))
        if true and true[1] - true[0] <= 25 and not record.prints:
            said = next((years_of(each.value) for each in suggested(index, record, "date")), None)
            outcomes.append((np.mean(true), *(said or (np.nan, np.nan))))
    for part, own in (("all", outcomes), ("half A", outcomes[::2]), ("half B", outcomes[1::2])):
        true, first, last = np.array(own)[~np.isnan(own).any(1)].T
        figures = {
            "pictures": len(own),
            "answered": 100 * len(true) / len(own),
            "median error": float(np.median(abs((first + last) / 2 - true))),
            "of a guess": float(np.median(abs(np.median(true) - true))),
            "in range": percent((first <= true) & (true <= last)),
            "median width": float(np.median(last - first)),
        }
        report_figures(["dates", name, part], figures)
        if part == "all":
            assert figures["in range"] >= floor["date_in_range"]
            assert figures["answered"] >= 90
            assert name != "tulsa" or figures["median error"] <= floor["most_date_error_in_years"]


@pytest.mark.full
@pytest.mark.parametrize("name", ["oldnyc", "tulsa"])
def test_titles_and_places(archive, floor, report_figures, name):
    index, near = archive(name), {True: [], False: []}
    records = index.get_many(index.ids())
    for record in records.values():
        for first in suggested(index, record, "place")[:1]:
            ours, theirs = (point_of(r.metadata) for r in (record, records[first.sources[0]]))
            near[first.sure] += [ours.metres_to(theirs) <= 250] if ours and theirs else []
    figures = {"sure": len(near[True]), "of those near": sum(near[True])}
    figures |= {"others": len(near[False]), "of these near": sum(near[False])}
    report_figures(["places", name], {"pictures": len(records), **figures})
    assert near[True]
    assert name != "oldnyc" or percent(near[True]) >= floor["sure_within_250_m"]


@pytest.mark.full
def test_subjects(archive, report_figures):
    index = archive("tulsa")
    terms = {
        record.id: {term.strip() for term in record.metadata["subjects"].split(";")}
        for record in index.records({"subject": tgir.Not(tgir.Missing())}, count=len(index))
    }
    ours = {n: {each.value for each in index.suggest(id=n, roles="subject")} for n in terms}
    nearest = {n: terms.get(index.search(id=n, k=1, using="picture")[0].id, set()) for n in terms}
    everywhere = {term for term, count in index.values("subject") if 2 * count > len(index)}

    def f1(said, ids, ignored):
        right = sum(len((said[n] & terms[n]) - ignored) for n in ids)
        return 200 * right / sum(len(said[n] - ignored) + len(terms[n] - ignored) for n in ids)

    for part, ids in (("all", list(terms)), ("half B", list(terms)[1::2])):
        for words, ignored in (("every term", set()), ("telling terms", everywhere)):
            figures = {"F1": f1(ours, ids, ignored), "nearest picture": f1(nearest, ids, ignored)}
            report_figures(["subjects", part, words], figures)
            assert part != "all" or figures["F1"] > figures["nearest picture"]


@pytest.mark.full
def test_a_stranger_gets_no_date_or_subject(archive, shared, report_figures):
    index, holidays = archive("tulsa"), sorted((shared / "holidays/images").iterdir())[::27]
    drafts = index.suggest_many(tgir.Record(file.name, file) for file in holidays)
    helped = [draft.id for draft in drafts if draft.suggestions]
    report_figures(["strangers"], {"pictures": len(drafts), "with a suggestion": len(helped)})
    assert len(helped) <= len(drafts) // 10


@pytest.mark.full
def test_series(archive, report_figures):
    index = archive("oldnyc")
    records = index.records(start=1000, count=200)
    series = [draft.series for draft in index.suggest_many([r.id for r in records], roles=[])]
    pairs = [(a, b) for a in range(len(records)) for b in range(a)]
    points = [point_of(record.metadata) for record in records]
    near = [points[a].metres_to(points[b]) <= 250 for a, b in pairs if series[a] == series[b]]
    joined = [
        series[a] == series[b] for a, b in pairs if mount_of(records[a]) == mount_of(records[b])
    ]
    figures = {
        "series": len(set(series)),
        "pairs near": percent(near),
        "mounts joined": percent(joined),
    }
    report_figures(["series"], {"scans": len(records), **figures})
    assert figures["pairs near"] >= 70
    assert figures["mounts joined"] >= 50


@pytest.mark.full
def test_the_audit_of_tulsa(archive):
    found = [(finding.kind, *finding.ids) for finding in archive("tulsa").audit()]
    assert {("date conflict", "42.jpg", "69.jpg"), ("missing value", "157.jpg", "13239.jpg")} <= {
        *found
    }


def plant_errors(index):
    """Plant 50 errors, and return each one's kind with the id that its finding must name."""
    records = [r for r in index.records(count=len(index)) if not r.prints and "date" in r.metadata]
    chosen, planted = (records[at] for at in np.random.default_rng(0).permutation(len(records))), []

    def moved(record):
        return record.metadata | {"lat": str(float(record.metadata["lat"]) + 0.03)}

    rows = {
        "date conflict": lambda record: record.metadata | {"date": "1975"},
        "place conflict": moved,
        "missing value": lambda record: {k: v for k, v in record.metadata.items() if k != "date"},
        "mirrored": lambda record: record.metadata,
    }
    for kind in [*rows, "sideways", "negative"] * 7:
        record = next(chosen)
        scan = resaved(ALTERATIONS.get(kind, ALTERATIONS["faded"])(Image.open(record.original())))
        name = f"copy of {record.id}" if kind in rows else record.id
        index.add(
            [tgir.Record(name, scan, record.caption, rows.get(kind, rows["mirrored"])(record))]
        )
        planted.append((kind, name))
    # Only a record that has another view in the archive can be seen to lie in the wrong place.
    viewed = (r for r in chosen if index.search(id=r.id, at_least="same", using="picture"))
    for record, _ in zip(viewed, range(8), strict=False):
        index.update(record.id, metadata=moved(record))
        planted.append(("distant views", record.id))
    return planted


@pytest.mark.full
def test_planted_errors_are_found(archive, floor, report_figures):
    index = archive("oldnyc")
    planted = plant_errors(index)
    findings, touched = index.audit(), {name for _, name in planted}
    said = {(finding.kind, name) for finding in findings for name in finding.ids}
    others = [finding for finding in findings if touched.isdisjoint(finding.ids)]
    report_figures(["audit, missed"], dict(Counter(kind for kind, _ in set(planted) - said)))
    report_figures(["audit, others"], dict(Counter(finding.kind for finding in others)))
    assert len(planted) == 50
    assert percent([each in said for each in planted]) >= floor["planted_errors_found"]
