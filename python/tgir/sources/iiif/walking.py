"""Walking from a IIIF collection to its manifests, through nesting and pages, breadth first.

Pruning removes the records that a walk has not found, so the walk also notes every part that it
could not see for sure. Each canvas has a trail, which is the addresses through which it was found,
and its record is kept while any address on that trail is doubtful.
"""

from collections import deque
from concurrent.futures import Future
from contextlib import closing
from dataclasses import dataclass, field

from tgir.progress import Progress, ProgressCallback
from tgir.settings import setting
from tgir.sources.iiif.documents import Document, fetch_document
from tgir.sources.iiif.manifests import Manifest, read_manifest
from tgir.sources.iiif.members import (
    MEMBER_KEYS,
    CollectionMember,
    is_embedded,
    linked_page,
    members_of,
    nested_page,
    stated_total,
)
from tgir.sources.iiif.values import Node, type_of
from tgir.sources.remote.credentials import masked
from tgir.sources.remote.guard import NetworkZone
from tgir.sources.remote.session import RemoteError, RequestSession
from tgir.text.spelling import counted
from tgir.threads import BackgroundPool

# A chain of so many documents in a row that lead only to the next one is taken to be endless.
DEEPEST_BARE_NESTING, MOST_PAGES_WITH_NOTHING_NEW = 32, 20
# A trail names only the outermost collections, as pages that nest may go thousands deep.
MOST_TRAIL_COLLECTIONS = 3
_OTHER_KINDS = {
    "annotation": "an annotation",
    "annotationlist": "a list of annotations",
    "annotationpage": "a page of annotations",
    "annotationcollection": "a collection of annotations",
}


class OtherKindError(RemoteError):
    """The document is valid IIIF, but is no manifest or collection."""


@dataclass(eq=False)
class _Tally:
    """What all the pages of one collection have listed, against what they have promised."""

    head: "_Link"
    members: set[str] = field(default_factory=set)
    manifests_below: int = 0
    """How many manifests it and its subcollections list. Some servers' totals count those."""
    total: int = 0
    starts_late: bool = False
    """Whether the walk began at a later page, so that the total does not apply."""
    pages: set[str] = field(default_factory=set)
    last_page: str = ""
    oddities: list[tuple[str, str]] = field(default_factory=list)
    """Addresses with signs that members are missing, which only a stated total can refute."""
    has_failed: bool = False
    """Whether one of its pages has been reported as unread."""


@dataclass(eq=False)
class _Link:
    """A document that is to be read."""

    url: str
    zone: NetworkZone
    scope: str
    """What is doubted if it is not seen in full. That is on the trail of every canvas under it."""
    trail: tuple[str, ...] = ()
    """The outermost collections that it lies in, without the top, and then itself if a member."""
    entry: Node = field(default_factory=dict)
    """What its collection says of it, which may be all of it."""
    listed_in: _Tally | None = None
    is_page: bool = False
    """Whether it continues the collection `listed_in`, rather than being a member of it."""
    is_nested: bool = True
    """Whether it was listed among members, and not named by `first` or `next`."""
    barren: int = 0
    """How many documents in a row before it have led only to the next."""
    onward: "list[_Link]" = field(default_factory=list)
    manifest: Manifest | None = None


@dataclass
class CollectionWalk:
    """All that was found under one address.

    Attributes:
        root: The address of a manifest or collection.
        manifests: The manifests, in the order in which a reader would come to them.
        skipped: The addresses that gave nothing, each with its reason.
        unread: By address, a message for each document that could not be read in full.
        doubtful: The manifests and collections that may hold more than was seen.
        repeats: How many links led to what had been met already.
    """

    root: str
    manifests: list[Manifest] = field(default_factory=list)
    skipped: list[tuple[str, str]] = field(default_factory=list)
    unread: dict[str, str] = field(default_factory=dict)
    doubtful: set[str] = field(default_factory=set)
    repeats: int = 0

    def __post_init__(self) -> None:
        self._top = _Link(self.root, NetworkZone.ANY, scope=self.root)
        self._seen = {self.root}
        self._tallies: list[_Tally] = []

    def run(self, progress: ProgressCallback) -> None:
        """Read every document once. Raises RemoteError only if the top cannot be read."""
        session, threads = RequestSession(), 2 * setting("connections")
        waiting, done = deque([self._top]), 0
        running: deque[tuple[_Link, Future[Manifest | Document]]] = deque()
        with BackgroundPool(threads, "tgir-iiif") as pool, closing(session):
            while waiting or running:
                while waiting and len(running) < 4 * threads:
                    link = waiting.popleft()
                    running.append((link, pool.submit(_read, link, session)))
                link, future = running.popleft()
                try:
                    found = future.result()
                except RemoteError as error:
                    if link is self._top:
                        raise
                    self._give_up(link, error)
                else:
                    if isinstance(found, Manifest):
                        self._take_manifest(link, found)
                    else:
                        self._take_collection(link, found)
                link.entry = {}  # The link is kept to the end, and its entry may be large.
                waiting += link.onward
                done += 1
                total = done + len(running) + len(waiting)
                progress(Progress("Reading manifests", done, total, "documents"))
        self._check_tallies()
        self._order_manifests()

    def _take_manifest(self, link: _Link, manifest: Manifest) -> None:
        """Keep a manifest, count it for its collection, and note what was not seen of it."""
        link.manifest = manifest
        if link.listed_in:
            link.listed_in.members.add(link.url)  # It may have been taken for a page.
            link.listed_in.manifests_below += 1
        for address, reason in manifest.unread.items():
            self._report_unread(address, reason)
        if manifest.is_incomplete:
            self._keep_records_under(link)
        elif not (manifest.canvases or manifest.skipped):
            self._doubt(link, link.url, "it has no canvases")

    def _take_collection(self, link: _Link, document: Document) -> None:
        """Note what a collection or one of its pages lists, and where to go on from there."""
        node, url, zone = document
        tally, members = self._tally_for(link, document), self._addressed_members(link, document)
        unmet = [each for each in members if each.address not in self._seen]
        nested = nested_page(node, url, unmet, is_page=link.is_page)
        listed = {each.address for each in members if each is not nested} - tally.pages
        has_new_members = not listed <= tally.members
        tally.members |= listed

        barren_pages = 0 if has_new_members else link.barren + 1
        barren_levels = 0 if len(members) > 1 else link.barren + 1
        for member in members:
            if member is nested:
                onward = _page_link(link, member, zone, tally, barren_pages, is_nested=True)
            else:
                onward = _member_link(link, member, zone, tally, barren_levels)
            self._follow(link, onward)

        following = linked_page(node, "next", url)
        first = linked_page(node, "first", url) if link.is_nested and not following else None
        if first and first.address not in tally.pages:
            tally.members -= listed  # Its pages will list these again.
            self._turn_page(link, first, zone, tally, barren_pages)
            return
        if following:
            self._turn_page(link, following, zone, tally, barren_pages)
        if not has_new_members:
            if link.is_page or following or (nested and nested.is_labelled_next):
                reason = "it is a page with nothing new" if listed else "it is an empty page"
                tally.oddities.append((url, reason))
            elif not nested:
                tally.oddities.append((link.url, "it is an empty collection"))

    def _addressed_members(self, link: _Link, document: Document) -> list[CollectionMember]:
        """Return the members that can be read, and report the others."""
        members = []
        for number, member in enumerate(members_of(document.node, document.url), 1):
            if member.address:
                members.append(member)
            elif is_embedded(member.entry):
                members.append(member._replace(address=f"{link.url}#member-{number}"))
            else:
                self._doubt(link, document.url, f"its member {number} has no address")
        return members

    def _turn_page(
        self, link: _Link, page: CollectionMember, zone: NetworkZone, tally: _Tally, barren: int
    ) -> None:
        """Go on to the page that `first` or `next` names."""
        if not (page.address or is_embedded(page.entry)):
            self._doubt(link, link.url, "its next page has no address")
            return
        if page.address in self._seen:
            tally.oddities.append((link.url, "its next page has been read before"))
        self._follow(link, _page_link(link, page, zone, tally, barren, is_nested=False))

    def _tally_for(self, link: _Link, document: Document) -> _Tally:
        """Return the tally that a document counts towards, with the document's promises noted."""
        node, url, _ = document
        if link.is_page and link.listed_in:
            tally = link.listed_in
        else:
            self._tallies.append(tally := _Tally(link, starts_late=bool(node.get("prev"))))
        tally.pages |= {link.url, url}
        if not tally.starts_late:
            tally.total = max(tally.total, stated_total(node))
        if last := linked_page(node, "last", url):
            tally.last_page = last.address
        return tally

    def _follow(self, link: _Link, onward: _Link) -> None:
        """Have `onward` read, unless it closes a cycle or a server is making up links for ever."""
        if onward.url in self._seen:
            self.repeats += 1
            return
        if len(self._seen) >= (most := setting("max_documents")):
            reason = f"it has over {most:,} manifests and pages. Raise TGIR_MAX_DOCUMENTS"
            self._give_up(self._top, RemoteError(reason))
            return
        self._seen.add(onward.url)
        if onward.is_page and onward.barren > MOST_PAGES_WITH_NOTHING_NEW:
            reason = f"{MOST_PAGES_WITH_NOTHING_NEW} pages before it had nothing new"
            self._give_up(onward, RemoteError(reason))
        elif onward.barren > DEEPEST_BARE_NESTING:
            reason = f"it is nested over {DEEPEST_BARE_NESTING} deep in collections of one member"
            self._give_up(onward, RemoteError(reason))
        else:
            link.onward.append(onward)

    def _check_tallies(self) -> None:
        """Doubt each collection that has listed less than it promised, or may have."""
        for tally in reversed(self._tallies):  # Subcollections come before their parents.
            head, count = tally.head, len(tally.members)
            if head.listed_in:
                head.listed_in.manifests_below += tally.manifests_below
            if tally.total and (count >= tally.total or tally.manifests_below == tally.total):
                continue
            for address, reason in tally.oddities:
                self._doubt(head, address, reason)
            if tally.has_failed or masked(head.url) in self.unread:
                continue
            if tally.total:
                reason = f"it lists only {count:,} of its {counted(tally.total, 'member')}"
                self._give_up(head, RemoteError(f"{reason}. Run this again, or tell its publisher"))
            elif tally.last_page and tally.last_page not in tally.pages:
                reason = "its pages end before the one that it names as the last"
                self._give_up(head, RemoteError(f"{reason}. Run this again, or tell its publisher"))

    def _order_manifests(self) -> None:
        """List the manifests depth first, without recursion, as pages may nest thousands deep."""
        stack = [self._top]
        while stack:
            link = stack.pop()
            if link.manifest:
                self.manifests.append(link.manifest)
            stack += reversed(link.onward)

    def _give_up(self, link: _Link, error: RemoteError) -> None:
        """Report a document that could not be read, and keep the records that may lie under it."""
        if isinstance(error, OtherKindError) and not link.is_page:
            self._doubt(link, link.url, str(error))
            return
        self._report_unread(link.url, str(error))
        self._keep_records_under(link)
        if link.is_page and link.listed_in:
            link.listed_in.has_failed = True

    def _report_unread(self, address: str, reason: str) -> None:
        name = masked(address)[:2000]
        self.unread[name] = f"Cannot read {name}: {reason}."

    def _doubt(self, link: _Link, address: str, reason: str) -> None:
        """Report something at `address` that is no failure, but may hide records under `link`."""
        self.skipped.append((masked(address)[:2000], reason))
        self._keep_records_under(link)

    def _keep_records_under(self, link: _Link) -> None:
        # Its own address counts too, as an earlier run may have come to it by another way.
        self.doubtful |= {link.scope, masked(link.url)}


def _member_link(
    parent: _Link, member: CollectionMember, zone: NetworkZone, tally: _Tally, barren: int
) -> _Link:
    """Return the link to a collection's member, with the trail that its canvases will store."""
    name = masked(member.address)
    # Trails do not name a collection that lies too deep, and a place in a list is no lasting name.
    # Such a member is doubted through the collection that holds it.
    is_deep = len(parent.trail) >= MOST_TRAIL_COLLECTIONS and type_of(member.entry) != "manifest"
    is_nameless = member.address.startswith(f"{parent.url}#member-")
    return _Link(
        member.address,
        zone,
        scope=tally.head.scope if is_deep or is_nameless else name,
        trail=(*parent.trail[:MOST_TRAIL_COLLECTIONS], name),
        entry=member.entry,
        listed_in=tally,
        barren=barren,
    )


def _page_link(
    previous: _Link,
    page: CollectionMember,
    zone: NetworkZone,
    tally: _Tally,
    barren: int,
    *,
    is_nested: bool,
) -> _Link:
    """Link to a further page. Members move between pages, so its failure is its collection's."""
    address, trail = page.address or f"{previous.url}#next", previous.trail
    if is_nested:  # It may be a true subcollection, so its trail is the same as if it were.
        trail = (*trail[:MOST_TRAIL_COLLECTIONS], masked(address))
    return _Link(
        address,
        zone,
        scope=tally.head.scope,
        trail=trail,
        entry=page.entry,
        listed_in=tally,
        is_page=True,
        is_nested=is_nested,
        barren=barren,
    )


def _read(link: _Link, session: RequestSession) -> Manifest | Document:
    """Read a manifest, or else fetch a collection or one of its pages. Raises RemoteError."""
    if is_embedded(link.entry):
        document = Document(link.entry, link.url, link.zone)
    else:
        document = fetch_document(link.url, link.zone, session)
    node = document.node
    kind = type_of(node)
    if not kind and any(key in node for key in MEMBER_KEYS):
        kind = type_of(link.entry)
    if kind in ("manifest", "canvas") or (not kind and "sequences" in node):
        try:
            return read_manifest(document, link.entry, link.trail, session)
        except RecursionError:
            raise RemoteError("it is nested too deeply") from None
    has_members = "manifests" in node or "collections" in node or (link.is_page and "items" in node)
    if kind in ("collection", "collectionpage") or (not kind and has_members):
        return document
    if kind in _OTHER_KINDS:
        raise OtherKindError(f"it is {_OTHER_KINDS[kind]}, not a manifest or collection")
    if "api/image" in str(node.get("protocol")):
        raise OtherKindError("it describes one image. Use the manifest that holds that")
    raise RemoteError("it is JSON, but no IIIF manifest or collection")
