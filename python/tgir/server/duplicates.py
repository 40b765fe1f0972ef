"""The route that lists duplicates, which are found once for each filter and state of the index."""

import asyncio
from dataclasses import asdict, dataclass
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query

import tgir
from tgir.server import shapes
from tgir.server.executor import busy
from tgir.server.lanes import MOST_DUPLICATE_JOBS, Lane, Lanes
from tgir.server.presenting import Presenter, Presenting
from tgir.server.records import HURRIED_SECONDS
from tgir.server.settings import Settings
from tgir.store.filters import Filter, Where, parse_where


@dataclass
class _DuplicatesJob:
    """One run of `Index.duplicates` in the background, which callers poll for its result."""

    task: asyncio.Task[list[list[tgir.Duplicate]]]
    state: object
    """The index's version and the number of records that passed the filter, when it started."""
    has_been_seen: bool = False
    """Whether a caller has been given its result or its error."""


def duplicate_routes(index: tgir.Index, settings: Settings, lanes: Lanes) -> APIRouter:
    """Build the router for GET /api/duplicates."""
    router, jobs = APIRouter(prefix="/api"), dict[Filter, _DuplicatesJob]()

    def job_for(where: Where, state: object) -> _DuplicatesJob:
        """Return the job for this filter, and start one if there is none or it is out of date."""
        # Popping a job and putting it back keeps the least recently used one first.
        job = jobs.pop(key := Filter.of(where), None)
        # An index that keeps changing must still get to show each result once.
        if not job or (job.has_been_seen and (state != job.state or job.task.exception())):
            if len(jobs) >= MOST_DUPLICATE_JOBS:
                if not (finished := [old for old, each in jobs.items() if each.task.done()]):
                    raise busy()
                del jobs[finished[0]]
            finding = lanes.run(Lane.DUPLICATES, lambda: index.duplicates(where))
            job = _DuplicatesJob(asyncio.create_task(finding), state)
        jobs[key] = job
        return job

    @router.get("/duplicates")
    async def duplicates(
        presenter: Presenting,
        where: shapes.Where,
        start: shapes.Start = 0,
        count: Annotated[int, Query(ge=1, le=100)] = 20,
    ) -> shapes.Duplicates:
        """List the groups of reprints, crops and rescans, a page at a time.

        Finding them may take minutes. Until then `ready` is false, and you should ask again. A
        server that does not offer duplicates answers 404.
        """
        if not settings.allows_duplicates:
            raise HTTPException(404, "This server does not list duplicates. See --duplicates.")
        if not index.recipe.cells:
            raise HTTPException(400, "Finding duplicates needs an index with the default preset.")
        passing = parse_where(where)
        state = await lanes.run(Lane.BROWSING, lambda: (index.version, index.count(passing)))
        job = job_for(passing, state)
        await asyncio.wait([job.task], timeout=HURRIED_SECONDS)
        if not job.task.done():
            return shapes.Duplicates(ready=False)
        job.has_been_seen = True
        found = job.task.result()
        held = await lanes.run(
            Lane.BULK, lambda: index.get_many((m.id for group in found for m in group), passing)
        )
        # A member that was closed or removed meanwhile would still show as another's `of`.
        groups = [group for group in found if all(member.id in held for member in group)]
        if len(groups) < len(found):
            job.state = None
        page = groups[start : start + count]
        shown = await lanes.run(
            Lane.BROWSING,
            lambda: [[_shown_member(presenter, m, held[m.id]) for m in group] for group in page],
        )
        return shapes.Duplicates(ready=True, total=len(groups), groups=shown)

    return router


def _shown_member(
    presenter: Presenter, member: tgir.Duplicate, record: tgir.StoredRecord
) -> shapes.Member:
    """Describe a group's member with its record's current caption, which may have changed."""
    return presenter.record(shapes.Member, record, **asdict(member) | {"caption": record.caption})
