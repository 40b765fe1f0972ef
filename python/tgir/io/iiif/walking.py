"""From a collection to its manifests, through nesting and pages, breadth first."""

import contextvars
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from tgir.io.iiif.documents import Document, fetch_document
from tgir.io.iiif.manifests import Manifest, read_manifest
from tgir.io.iiif.values import Node, address_of, kind_of, nodes
from tgir.io.remote.credentials import masked
from tgir.io.remote.guard import Reach
from tgir.io.remote.visit import RemoteError, Visit
from tgir.progress import Progress, ProgressCallback
from tgir.settings import setting

DEEPEST_NESTING, MOST_BARREN_PAGES = 32, 20
_MEMBERS = ("items", "members", "collections", "manifests")
_OTHER_KINDS = {
    "annotation": "an annotation",
    "annotationlist": "a list of annotations",
    "annotationpage": "a page of annotations",
    "annotationcollection": "a collection of annotations",
}


class OtherKindError(RemoteError):
    """A sound document, which is no manifest or collection."""


@dataclass(frozen=True)
class _Link:
    url: str
    reach: Reach
    trail: tuple[str, ...] = ()
    """The collections that it lies in, and itself unless it is a page. The top is left out."""
    place: tuple[int, ...] = ()
    """Sorting by it gives the order in which a reader would come to them."""
    entry: Node = field(default_factory=dict)
    """What its collection says of it, which may be all of it."""
    page: int = 0
    barren: int = 0
    """How many pages before it brought nothing new."""


@dataclass
class Walk:
    """All that was found under one address."""

    root: str
    manifests: list[tuple[tuple[int, ...], Manifest]] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    doubtful: set[str] = field(default_factory=set)
    """The manifests and collections that could not be read in full, or were empty."""
    repeats: int = 0

    def __post_init__(self) -> None:
        self._seen = {self.root}

    def run(self, progress: ProgressCallback) -> None:
        """Raises RemoteError only if the top cannot be read."""
        visit, threads = Visit(), 2 * setting("connections")
        waiting, done = deque([_Link(self.root, Reach.ANY)]), 0
        running: deque[tuple[_Link, Future[Manifest | Document]]] = deque()
        pool = ThreadPoolExecutor(threads, "tgir-iiif")
        try:
            while waiting or running:
                while waiting and len(running) < 4 * threads:
                    link, context = waiting.popleft(), contextvars.copy_context()
                    running.append((link, pool.submit(context.run, _read, link, visit)))
                link, future = running.popleft()
                try:
                    waiting += self._take(link, future.result())
                except RemoteError as error:
                    if not done:
                        raise
                    self._give_up(link, error)
                done += 1
                progress(
                    Progress(
                        "Reading manifests", done, done + len(running) + len(waiting), "documents"
                    )
                )
        finally:
            visit.ended.set()
            pool.shutdown(wait=False, cancel_futures=True)
        self.manifests.sort(key=lambda each: each[0])

    def _take(self, link: _Link, found: Manifest | Document) -> list[_Link]:
        if isinstance(found, Manifest):
            self.manifests.append((link.place, found))
            if not (found.canvases or found.skipped):
                self._note_empty(link, "it has no canvases")
            return []
        node, url, reach = found
        entries = [entry for key in _MEMBERS for entry in nodes(node.get(key))]
        links = []
        for at, entry in enumerate(entries):
            address = address_of(entry, url)
            if not (address or _is_embedded(entry)):
                self.skipped.append((masked(url), f"its member {at + 1} has no address"))
                continue
            address = address or f"{link.url}#member-{at + 1}"
            trail, place = (*link.trail, masked(address)), (*link.place, link.page, at)
            links += self._admitted(_Link(address, reach, trail, place, entry))
        following = node.get("next") or (None if link.page else node.get("first"))
        for page in nodes(following)[:1]:
            barren = 0 if links else link.barren + 1
            address = address_of(page, url) or f"{link.url}#next"
            onward = replace(link, url=address, reach=reach, entry=page, page=link.page + 1)
            links += self._admitted(replace(onward, barren=barren))
        if not (entries or following) and link.page < 2:
            self._note_empty(link, "it is an empty collection")
        return links

    def _admitted(self, link: _Link) -> list[_Link]:
        """Stops cycles, and servers that make up links for ever."""
        most = setting("max_documents")
        if link.url in self._seen:
            self.repeats += 1
            return []
        if len(self._seen) >= most:
            reason = f"it has over {most:,} manifests and pages. Raise TGIR_MAX_DOCUMENTS"
            self._give_up(_Link(self.root, link.reach), RemoteError(reason))
            return []
        self._seen.add(link.url)
        if len(link.trail) > DEEPEST_NESTING:
            self._give_up(link, RemoteError(f"it is nested over {DEEPEST_NESTING} deep"))
        elif link.barren > MOST_BARREN_PAGES:
            self._give_up(link, RemoteError(f"{MOST_BARREN_PAGES} pages before it had nothing new"))
        else:
            return [link]
        return []

    def _give_up(self, link: _Link, error: RemoteError) -> None:
        name = masked(link.url)[:2000]
        if isinstance(error, OtherKindError) and not link.page:
            self.skipped.append((name, str(error)))
        else:
            self.unread[name] = f"Cannot read {name}: {error}."
        self.doubtful.add(link.trail[-1] if link.trail else self.root)

    def _note_empty(self, link: _Link, reason: str) -> None:
        self.skipped.append((masked(link.url), reason))
        self.doubtful.add(link.trail[-1] if link.trail else self.root)


def _read(link: _Link, visit: Visit) -> Manifest | Document:
    """A manifest, or else a collection or one of its pages."""
    if _is_embedded(link.entry):
        document = Document(link.entry, link.url, link.reach)
    else:
        document = fetch_document(link.url, link.reach, visit)
    node = document.node
    kind = kind_of(node) or kind_of(link.entry) * any(key in node for key in _MEMBERS)
    if kind in ("manifest", "canvas") or (not kind and "sequences" in node):
        try:
            return read_manifest(document, link.entry, link.trail, visit)
        except RecursionError:
            raise RemoteError("it is nested too deeply") from None
    if kind in ("collection", "collectionpage") or (
        not kind
        and ("manifests" in node or "collections" in node or (link.page and "items" in node))
    ):
        return document
    if kind in _OTHER_KINDS:
        raise OtherKindError(f"it is {_OTHER_KINDS[kind]}, not a manifest or collection")
    if "api/image" in str(node.get("protocol")):
        raise OtherKindError("it describes one image. Use the manifest that holds that")
    raise RemoteError("it is JSON, but no IIIF manifest or collection")


def _is_embedded(entry: Node) -> bool:
    return any(entry.get(key) for key in (*_MEMBERS, "sequences", "images"))
