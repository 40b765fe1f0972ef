"""Whether an archive holds a scan's picture, or each of its prints."""

from collections.abc import Callable, Sequence

from tgir.index.results import Holding
from tgir.pictures.boxes import Box
from tgir.pictures.images import ImageSource, read_picture
from tgir.pictures.prints import enlarged_for, several_prints
from tgir.search.request import Query
from tgir.search.results import Hit
from tgir.store import Filter

MOST_HELD = 100
"""No more hits than this are looked at for one picture."""


def holding(
    search: Callable[[Sequence[Query]], list[list[Hit]]],
    image: ImageSource,
    where: Filter,
    enough: int,
) -> Holding:
    """Search for a scan, and for each print if it has several, at `enough` pixels a side."""

    def query(picture: ImageSource, box: Box | None = None) -> Query:
        return Query(
            image=picture, box=box, where=where, k=MOST_HELD, using="picture", at_least="same"
        )

    scan = read_picture(image, enough=enough)
    if not (boxes := several_prints(scan)):
        return _answer(search([query(scan.decoded)])[0])
    larger = enlarged_for(boxes, scan, image, 0, enough)
    # With a box, the whole scan is searched for as one picture, and is not split again.
    whole = query(scan.decoded, (0, 0, *scan.decoded.size))
    own, *by_print = search([whole, *(query(larger.crop(box).decoded) for box in boxes)])
    prints = [_answer(hits, box=box) for hits, box in zip(by_print, boxes, strict=True)]
    # Two pages of one album are no views of the same thing, however alike they are laid out.
    copies = [hit for hit in own if hit.match == "copy"]
    return _answer([*(hit for hits in by_print for hit in hits), *copies], prints)


def _answer(
    found: Sequence[Hit], prints: Sequence[Holding] = (), box: Box | None = None
) -> Holding:
    by_id: dict[str, Hit] = {}
    for hit in sorted(found, key=lambda hit: hit.match != "copy"):
        by_id.setdefault(hit.id, hit)
    hits = list(by_id.values())
    is_held = bool(hits) and hits[0].match == "copy"
    return Holding("held" if is_held else "same view" if hits else "no", hits, list(prints), box)
