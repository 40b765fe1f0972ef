"""The routes of the staff's review of suggestions. A public server does not have them.

The server stores no decision. The page keeps them, and sends them only to get them back as a table.
"""

from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from pydantic import TypeAdapter, ValidationError

import tgir
from tgir.server import shapes
from tgir.server.lanes import Lane, Lanes
from tgir.server.presenting import Presenter, Presenting
from tgir.server.searching import CSV
from tgir.server.settings import Settings
from tgir.server.uploads import UploadBudget
from tgir.store.filters import parse_where
from tgir.text.tables import as_csv

MOST_DRAFTS, MOST_HEADERS = 50, 100
_CHANGES = TypeAdapter(dict[str, dict[str, str]])
_BODY = {"requestBody": {"content": {"application/json": {"schema": _CHANGES.json_schema()}}}}


def review_routes(index: tgir.Index, settings: Settings, lanes: Lanes) -> APIRouter:
    """Build the router for /api/suggestions and /api/decisions.csv."""
    router, uploads = APIRouter(prefix="/api"), UploadBudget(settings)

    @router.get("/suggestions")
    async def suggestions(
        request: Request,
        presenter: Presenting,
        where: shapes.Where,
        start: shapes.Start = 0,
        count: Annotated[int, shapes.how_many(MOST_DRAFTS)] = MOST_DRAFTS,
    ) -> shapes.Drafts:
        """Suggest values for the records that pass `where` and have empty roles, a page at a time.

        Series are formed within the page.
        """
        passing = parse_where(where)

        def drafted() -> shapes.Drafts:
            ids = index.incomplete(passing)
            drafts = index.suggest_many(ids[start : start + count])
            cited = {name for d in drafts for each in d.suggestions for name in each.sources}
            held = index.get_many([*cited, *(draft.id for draft in drafts)])
            return shapes.Drafts(
                total=len(ids), drafts=[_shown(presenter, d, held) for d in drafts if d.id in held]
            )

        return await lanes.run(Lane.BULK, drafted, request=request)

    @router.post("/decisions.csv", openapi_extra=_BODY, response_class=Response, responses=CSV)
    async def decisions_as_csv(request: Request) -> Response:
        """Turn accepted values, given by id and then by header, into a CSV file for the catalogue.

        Nothing is stored.
        """
        async with uploads.body_of(request) as body:
            table = await lanes.run(Lane.BULK, lambda: as_csv(index.catalogue_rows(_changes(body))))
        headers = {"Content-Disposition": 'attachment; filename="decisions.csv"'}
        return Response(table, headers=headers, media_type="text/csv")

    return router


def _changes(body: bytes) -> dict[str, dict[str, str]]:
    try:
        changes = _CHANGES.validate_json(body)
    except ValidationError:
        raise HTTPException(400, 'The body is JSON, such as {"a.jpg": {"date": "1938"}}.') from None
    if len({header for cells in changes.values() for header in cells}) > MOST_HEADERS:
        raise HTTPException(400, f"A table of decisions has at most {MOST_HEADERS} columns.")
    return changes


def _shown(
    presenter: Presenter, draft: tgir.Draft, held: dict[str, tgir.StoredRecord]
) -> shapes.Draft:
    """Describe a draft with its sources' records, leaving out what rests on one that has gone."""
    suggestions = [
        shapes.Suggestion.model_validate(
            asdict(each)
            | {
                "why": presenter.language.say(each.why),
                "sources": [presenter.record(shapes.Record, held[n]) for n in each.sources],
            }
        )
        for each in draft.suggestions
        if all(name in held for name in each.sources)
    ]
    more = {"series": draft.series, "roles": draft.roles, "suggestions": suggestions}
    return presenter.record(shapes.Draft, held[draft.id], **more)
