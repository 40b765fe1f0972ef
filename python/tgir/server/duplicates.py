"""The route for duplicates, which are found once for each state of the index."""

import asyncio
from dataclasses import asdict
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

import tgir
from tgir.server import shapes
from tgir.server.lane import Lane
from tgir.server.records import HURRIED_SECONDS


def duplicate_routes(index: tgir.Index, lane: Lane, comparing: Lane) -> APIRouter:
    router = APIRouter()
    job: asyncio.Task[list[list[tgir.Duplicate]]] | None = None
    job_version, has_been_seen = "", False

    @router.get("/duplicates")
    async def duplicates(
        start: shapes.Start = 0, count: Annotated[int, Query(ge=1, le=100)] = 20
    ) -> shapes.Duplicates:
        """A page of the groups of reprints, crops and rescans. Finding them may take minutes."""
        nonlocal job, job_version, has_been_seen
        if not index.recipe.cells:
            raise HTTPException(400, "Finding duplicates needs an index with the default preset.")
        version = await lane.run(lambda: index.version)
        # An index that keeps changing must still get to show each result once.
        if not job or (has_been_seen and (version != job_version or job.exception())):
            job = asyncio.create_task(comparing.run(index.duplicates))
            job_version, has_been_seen = version, False
        await asyncio.wait([awaited := job], timeout=HURRIED_SECONDS)
        if not awaited.done():
            return shapes.Duplicates(ready=False)
        has_been_seen |= awaited is job
        page = (groups := awaited.result())[start : start + count]
        held = await lane.run(lambda: index.get_many(m.id for group in page for m in group))
        shown = [
            [
                shapes.Member.showing(
                    held[member.id], **asdict(member) | {"caption": held[member.id].caption}
                )
                for member in group
                if member.id in held
            ]
            for group in page
        ]
        return shapes.Duplicates(ready=True, total=len(groups), groups=shown)

    return router
