"""The routes that show what an index holds. They run no network, and decode no original."""

from typing import Annotated

from fastapi import APIRouter, HTTPException

import tgir
from tgir.search.request import MOST_EXAMPLES
from tgir.server import shapes
from tgir.server.facets import counted_facet, facet_fields, shown_values
from tgir.server.lanes import Lane, Lanes
from tgir.server.languages import Language
from tgir.server.originals import OriginalsMonitor
from tgir.server.presenting import Presenter, Presenting
from tgir.server.settings import MOST_HITS, Settings
from tgir.server.uploads import PUBLIC_SIGNATURES
from tgir.store.filters import Where, comparable, parse_where
from tgir.text.messages import Message

JPEG: shapes.Responses = {200: {"content": {"image/jpeg": {}}}}
NO_SUCH_RECORD = Message("The index has no record with that id.")
# A route that callers poll waits this long for its result, before it says that it is not ready.
HURRIED_SECONDS = 0.5
OVERVIEW_PICTURES = 60


def require_record(index: tgir.Index, record_id: str, where: Where = None) -> tgir.StoredRecord:
    """Return the record with this id, or answer 404 if there is none or it fails `where`."""
    if not (record := index.get_many([record_id], where).get(record_id)):
        raise HTTPException(404, NO_SUCH_RECORD)
    return record


def index_name(index: tgir.Index) -> str:
    """Return the name of an index's folder without .tgir, as text that UTF-8 can encode."""
    return index.path.name.removesuffix(".tgir").encode(errors="replace").decode()


def title_of(index: tgir.Index, settings: Settings, language: Language) -> str:
    """Return the title of the page and of manifests."""
    return language.choose(settings.title) or index_name(index)


def record_routes(
    index: tgir.Index, settings: Settings, originals: OriginalsMonitor, lanes: Lanes
) -> APIRouter:
    """Build the router for browsing records, fields and facets, and for the server's health."""
    router = APIRouter(prefix="/api")
    limit, default = shapes.how_many(settings.max_k), min(50, settings.max_k)

    @router.get("/health")
    async def health() -> shapes.Health:
        """Check that the index can be read, and that its originals' disks are mounted.

        This never waits behind searches, so it suits a load balancer's probe.
        """
        images, ok = await lanes.run(Lane.HEALTH, lambda: (len(index), originals.are_reachable()))
        return shapes.Health(status="ok" if ok else "originals missing", images=images)

    @router.get("/collection")
    async def collection(presenter: Presenting) -> shapes.Collection:
        """Describe the collection and its fields, and this server's features and limits."""

        def described() -> tuple[int, list[shapes.FieldInfo]]:
            return len(index), [
                shapes.FieldInfo(**presenter.field(f), role=f.role) for f in presenter.fields
            ]

        images, fields = await lanes.run(Lane.BROWSING, described)
        return shapes.Collection(
            name=index_name(index),
            title=title_of(index, settings, presenter.language),
            credit=presenter.language.choose(settings.credit),
            has_logo=bool(settings.logo),
            colour=settings.colour,
            links=presenter.links(),
            images=images,
            fields=sorted(field.name for field in fields),
            field_info=fields,
            can_locate=bool(index.recipe.localiser),
            can_find_duplicates=settings.allows_duplicates and bool(index.recipe.cells),
            can_review=not settings.public and bool(index.recipe.cells),
            can_zoom=settings.allows_zoom,
            max_k=settings.max_k,
            max_hits=MOST_HITS,
            max_marked=MOST_EXAMPLES,
            max_upload_mb=settings.max_upload_mb,
            upload_types=list(PUBLIC_SIGNATURES) if settings.public else None,
        )

    @router.get("/record")
    async def record(presenter: Presenting, id: shapes.Id, where: shapes.Where) -> shapes.Details:
        """Get one record, with its caption, metadata, lettering and frame.

        A record that does not pass `where` answers 404, as an unknown id does.
        """
        return await lanes.run(
            Lane.LOOKUP, lambda: _details(index, presenter, id, parse_where(where))
        )

    @router.get("/records")
    async def records(
        presenter: Presenting,
        where: shapes.Where,
        start: shapes.Start = 0,
        count: Annotated[int, limit] = default,
    ) -> shapes.Records:
        """List the records that pass `where`, a page at a time, in the order of their ids."""
        passing = parse_where(where)

        def listed() -> shapes.Records:
            page = index.records(passing, start=start, count=count)
            shown = [presenter.record(shapes.Record, each) for each in page]
            return shapes.Records(total=index.count(passing), records=shown)

        return await lanes.run(Lane.BROWSING, listed)

    @router.get("/overview")
    async def overview(presenter: Presenting) -> shapes.Overview:
        """Show what the collection holds: a varied choice of its pictures, and its themes."""

        def surveyed() -> shapes.Overview:
            found = index.overview(min(OVERVIEW_PICTURES, settings.max_k))
            held = index.get_many([*found.ids, *(n for theme in found.themes for n in theme.ids)])

            def shown(ids: list[str]) -> list[shapes.Record]:
                return [presenter.record(shapes.Record, held[name]) for name in ids if name in held]

            # A theme's name may have come from a record that has just been closed.
            whole = (theme for theme in found.themes if held.keys() >= set(theme.ids))
            themes = [shapes.Theme(name=each.name, records=shown(each.ids)) for each in whole]
            return shapes.Overview(records=shown(found.ids), themes=themes)

        return await lanes.run(Lane.BROWSING, surveyed)

    @router.get("/values")
    async def values(
        field: str,
        where: shapes.Where,
        containing: str = "",
        count: Annotated[int, limit] = default,
    ) -> list[shapes.Value]:
        """List a metadata field's commonest values among the records that pass `where`.

        With `containing`, only the values that contain that text are listed.
        """
        passing = parse_where(where)
        found = await lanes.run(
            Lane.BROWSING,
            lambda: index.values(field, containing=containing, count=count, where=passing),
        )
        return shown_values(found)

    @router.get("/facets")
    async def facets(
        presenter: Presenting,
        where: shapes.Where,
        count: Annotated[int, limit] = min(10, settings.max_k),
    ) -> list[shapes.Facet]:
        """List up to eight fields that suit filtering, with counts of their values or years.

        Each field is counted within the filters on the other fields, and within what has been
        excluded of its own values.
        """
        passing = parse_where(where)

        def counted() -> list[shapes.Facet]:
            index.get_many([], passing)  # This refuses a filter on a field that no record has.
            fields = facet_fields(presenter)
            return [counted_facet(index, presenter, field, passing, count) for field in fields]

        return await lanes.run(Lane.BROWSING, counted)

    @router.get("/alignment")
    async def alignment(id: shapes.Id, onto: shapes.Id) -> shapes.Alignment:
        """Find the affine map from the pixels of the record `id` to those of the record `onto`."""
        found = await lanes.run(
            Lane.PICTURE_SEARCH,
            lambda: index.align(require_record(index, id).id, require_record(index, onto).id),
        )
        return shapes.Alignment(map=found)

    return router


def _details(
    index: tgir.Index, presenter: Presenter, record_id: str, where: Where
) -> shapes.Details:
    """Describe a record in full, or answer 404 if there is none or it fails `where`."""
    if where:
        require_record(index, record_id, where)
    try:
        record = index.get(record_id)
    except tgir.InputError as error:
        raise HTTPException(404, NO_SUCH_RECORD) from error
    values = {comparable(name): value for name, value in record.metadata.items()}
    entries = [
        shapes.Entry(
            **presenter.field(field),
            is_facet=presenter.suits_browsing(field) or bool(field.role),
            terms=terms,
        )
        for field in presenter.fields
        if values.get(field.name) is not None and (terms := field.terms(values[field.name]))
    ]
    lettering = [shapes.Lettering(text=each.text, box=each.box) for each in record.lettering or ()]
    more = {"frame": record.frame, "prints": record.prints, "links": presenter.links(record)}
    return presenter.record(shapes.Details, record, entries=entries, lettering=lettering, **more)
