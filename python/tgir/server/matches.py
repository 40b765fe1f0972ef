"""The route that counts a search's matches, and their fields' values."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request

import tgir
from tgir.server import shapes
from tgir.server.facets import Conditions, counted_facet, facet_fields
from tgir.server.lanes import Lane
from tgir.server.presenting import Presenter, Presenting
from tgir.server.searching import Parameters, SearchParameters, SearchRunner
from tgir.server.settings import Settings
from tgir.server.uploads import BODY
from tgir.store.filters import Filter, comparable

OneField = Annotated[str | None, Query(description="Count only this field's values.")]
Containing = Annotated[str, Query(description="With `field`, only the values with this text.")]


def match_routes(index: tgir.Index, settings: Settings, searches: SearchRunner) -> APIRouter:
    """Build the router for /api/matches."""
    router, default = APIRouter(prefix="/api"), min(10, settings.max_k)
    limit = shapes.how_many(settings.max_k)

    def counted(
        presenter: Presenter,
        parameters: SearchParameters,
        picture: dict[str, Any],
        count: int,
        field: str | None,
        containing: str,
    ) -> shapes.Matches:
        query, found = parameters.arguments | picture, dict[Filter, tgir.Matches]()
        query |= {"sort": None, "at_least": query["at_least"].replace("weak", "likely")}
        del query["start"]

        def matches(where: Conditions) -> tgir.Matches:
            if (key := Filter.of(where)) not in found:
                found[key] = index.matches(**query | {"where": where})
            return found[key]

        fields, part = facet_fields(presenter), None
        if field is not None:
            index.values(field, count=0)  # This refuses a field that no record has.
            fields = [each for each in presenter.fields if each.name == comparable(field)]
            part = containing
        whole, where = matches(query["where"]), query["where"]
        facets = [counted_facet(index, presenter, f, where, count, matches, part) for f in fields]
        return shapes.Matches(total=len(whole), k=whole.k, facets=facets)

    @router.get("/matches")
    async def matches(
        request: Request,
        presenter: Presenting,
        parameters: Parameters,
        id: shapes.QueryId = None,
        count: Annotated[int, limit] = default,
        field: OneField = None,
        containing: Containing = "",
    ) -> shapes.Matches:
        """Count the hits of a search that are not weak, and give the facets of those.

        Each field is counted as in /api/facets. `start` and `sort` make no difference.
        """
        return await searches.with_record(
            request,
            id,
            lambda: counted(presenter, parameters, {"id": id}, count, field, containing),
            lane=Lane.COUNTING,
            reads_original=parameters.looks_into_picture,
        )

    @router.post("/matches", openapi_extra=BODY)
    async def matches_of_upload(
        request: Request,
        presenter: Presenting,
        parameters: Parameters,
        count: Annotated[int, limit] = default,
        field: OneField = None,
        containing: Containing = "",
    ) -> shapes.Matches:
        """Count the matches of the picture that you send as the body."""
        return await searches.with_upload(
            request,
            lambda image: counted(
                presenter, parameters, {"image": image}, count, field, containing
            ),
            lane=Lane.COUNTING,
        )

    return router
