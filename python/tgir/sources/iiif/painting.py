"""Finding which picture a canvas shows, among the annotations that paint it.

A canvas may hold choices, layers, crops and other media. The image that covers most of it is taken,
with the region and quarter turn that its selector gives.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from tgir.sources.iiif.image import IiifImage, request
from tgir.sources.iiif.values import (
    Node,
    address_of,
    are_all_nodes,
    nodes,
    several,
    size_of,
    sizes_of,
    type_of,
)

_MEDIA = {
    **dict.fromkeys(("image", "stillimage"), "image"),
    **dict.fromkeys(("sound", "audio"), "sound"),
    **dict.fromkeys(("video", "movingimage"), "film"),
    **dict.fromkeys(("text", "textualbody", "contentastext"), "text"),
    "model": "a 3D model",
}
_BOX = r"(pct:|percent:|pixel:)?((?:\d{1,10}(?:\.\d{1,20})?,){3}\d{1,10}(?:\.\d{1,20})?)"
DEEPEST_BODY = 8
_CANVAS_KEYS = ("items", "images", "content", "width", "height", "duration")


class NoImageError(Exception):
    """The canvas is no picture. The message says what it is."""


class UnseenImageError(NoImageError):
    """The canvas may have a picture that could not be seen, so its record must not be pruned."""


@dataclass(frozen=True)
class Painting:
    """A canvas's main picture."""

    image: IiifImage
    passed_over: int
    """How many other pictures, layers or media are on the canvas."""


def painting_of(canvas: Node, name: str, document: str, load: Callable[[str], Node]) -> Painting:
    """Return the image that covers most of a canvas, and of a choice the default.

    Args:
        canvas: Its JSON.
        name: Its id.
        document: The address of its manifest, against which links are resolved.
        load: Fetches a page of annotations that the canvas only links to.

    Raises:
        NoImageError: It is no picture, or else UnseenImageError if that is not certain.
    """
    annotations, is_whole = _paintings(canvas, document, load)
    found = []
    for annotation in annotations:
        bodies = list(_bodies(annotation.get("body", annotation.get("resource")), {}, 0))
        found += [(body, selector, annotation) for body, selector in bodies]
        is_whole &= bool(bodies)
    images = [each for each in found if medium_of(each[0]) == "image"]
    if not (images or is_whole):
        raise UnseenImageError("it has no image, but a part of it is missing or misshapen")
    if not images:
        media = " and ".join(dict.fromkeys(medium_of(body) for body, _, _ in found))
        raise NoImageError(f"it is {media}, not an image" if media else "it has no image")
    body, selector, annotation = max(images, key=lambda each: _area(each[2], canvas))
    image = _image(body, name, document)
    if not (image.base or image.plain).lower().startswith(("http://", "https://")):
        scheme = image.plain.partition(":")[0]
        if not scheme:
            raise UnseenImageError("its image has no address")
        raise NoImageError(
            f"its image has a {scheme:.20}: address, and only http and https are followed"
        )
    plain, _, fragment = image.plain.partition("#")
    region = _region(selector.get("region") or selector.get("value") or fragment)
    image = replace(image, plain=plain, region=region, rotation=_rotation(selector, annotation))
    if _area(annotation, canvas) == 1:
        image = replace(image, canvas_size=size_of(canvas))
    return Painting(image, len(found) - 1)


def is_reference(canvas: Node) -> bool:
    """Tell whether a canvas has neither content nor a size, and so is described elsewhere."""
    return not any(key in canvas for key in _CANVAS_KEYS)


def medium_of(body: Node) -> str:
    """Return "image" if an annotation's body is one, and else words for it, such as "sound"."""
    kind, form = type_of(body), str(body.get("format") or "").lower().partition("/")[0]
    if form in ("audio", "video"):
        return _MEDIA[form]
    if kind in _MEDIA or form in _MEDIA:
        return _MEDIA.get(kind) or _MEDIA[form]
    return f"of the type {kind}" if kind else "another kind of file" if form else "image"


def dialect_of(service: Node) -> tuple[int | None, int | None]:
    """Return the Image API version and compliance level that a service states, or None for each."""
    profile = " ".join(each for each in several(service.get("profile")) if isinstance(each, str))
    context = " ".join(each for each in several(service.get("@context")) if isinstance(each, str))
    version = re.search(
        r"(?:imageservice|api/image/|image-api/)([123])", f"{type_of(service)} {profile} {context}"
    )
    level = re.search(r"level(\d)", profile)
    if "auth" in profile or "search" in profile:
        return None, None
    return (
        int(version[1]) if version else 1 if "image-api" in profile else None,
        min(int(level[1]), 2) if level else None,
    )


def _paintings(canvas: Node, document: str, load: Callable[[str], Node]) -> tuple[list[Node], bool]:
    """Return the annotations that paint a canvas, and whether those are surely all of them."""
    listed = list(several(canvas.get("images")))
    pages = canvas.get("items") or canvas.get("content")
    is_whole = not is_reference(canvas) and are_all_nodes(pages)
    for page in nodes(pages):
        if "body" in page:  # The annotation stands in the place of its page.
            listed.append(page)
            continue
        is_linked = "items" not in page
        whole = load(address) if is_linked and (address := address_of(page, document)) else page
        listed += (items := several(whole.get("items")))
        # A linked page that comes back empty may be a server's passing fault.
        is_whole &= bool(items or not is_linked) and not whole.get("next")
    paintings = [
        annotation
        for annotation in nodes(listed)
        if "painting" in str(annotation.get("motivation") or "painting").lower()
    ]
    return paintings, is_whole and are_all_nodes(listed)


def _bodies(value: object, selector: Node, depth: int) -> Iterator[tuple[Node, Node]]:
    """Yield each resource in an annotation's body with its selector, a choice's default first."""
    for body in nodes(value) if depth < DEEPEST_BODY else ():
        if type_of(body) in ("choice", "composite", "list"):
            for key in ("default", "items", "item"):
                options = [each for each in several(body.get(key)) if each != "rdf:nil"]
                yield from _bodies(options, selector, depth + 1)
        elif inner := body.get("source") or body.get("full"):
            own = {"styleClass": body.get("styleClass") or body.get("style")}
            for each in nodes(body.get("selector")):
                own |= each
            # Presentation 2's own example puts the service beside the picture that it is for.
            whole = [{"service": body.get("service"), **each} for each in nodes(inner)]
            yield from _bodies(whole, own, depth + 1)
        else:
            yield body, selector


def _image(body: Node, canvas: str, document: str) -> IiifImage:
    """Return the picture that an annotation's body names, with the most capable of its services."""
    plain, services = address_of(body, document), []
    for service in nodes(body.get("service")):
        version, level = dialect_of(service)
        base = address_of(service, document).removesuffix("/info.json").rstrip("/")
        is_evident = plain.startswith(f"{base}/full/")
        if base.lower().startswith("http") and (version or level is not None or is_evident):
            version = version or (2 if "@id" in service else 3)
            services.append((level or 0, version, base, service))
    if not services:
        return IiifImage(canvas, plain, stated_size=size_of(body))
    level, version, base, service = max(services, key=lambda each: each[:2])
    is_file = plain.lower().startswith("http") and plain.rstrip("/") != base
    return IiifImage(
        canvas,
        plain=plain if is_file else request(base, version),
        base=base,
        version=version,
        level=level,
        stated_size=size_of(service) or size_of(body),
        sizes=() if level else sizes_of(service),
    )


def _area(annotation: Node, canvas: Node) -> float:
    """Return the share of a canvas that an annotation is painted on, from 0 to 1."""
    target = annotation.get("target", annotation.get("on"))
    if not (found := re.search(f"xywh={_BOX}", str(target))):
        return 1
    width, height = (100, 100) if found[1] == "percent:" else size_of(canvas) or (1e6, 1e6)
    across, down = map(float, found[2].split(",")[2:])
    return min(1, across * down / (width * height))


def _region(text: object) -> str:
    """Return a selector's or fragment's region as the Image API writes it, or "full"."""
    if found := re.fullmatch(f"(?:xywh=)?{_BOX}", str(text).replace(" ", "")):
        return f"pct:{found[2]}" if found[1] in ("pct:", "percent:") else found[2]
    return "square" if text == "square" else "full"


def _rotation(selector: Node, annotation: Node) -> int:
    """Return the clockwise quarter turn that a selector or style sheet gives, in degrees, or 0."""
    degrees = str(selector.get("rotation", ""))
    if isinstance(style := selector.get("styleClass"), str):
        sheet = str(annotation.get("stylesheet"))[:10_000]
        turn = re.search(rf"\.{re.escape(style)}\s*{{[^}}]*rotate\((-?\d+)deg", sheet)
        degrees = turn[1] if turn else degrees
    return {"90": 90, "180": 180, "270": 270, "-90": 270, "-180": 180, "-270": 90}.get(degrees, 0)
