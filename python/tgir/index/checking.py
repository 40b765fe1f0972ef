"""Finding damage, and mending what can be mended."""

from tgir.index.editing import describe_again
from tgir.index.results import Verification
from tgir.index.state import OpenIndex
from tgir.index.wording import afresh


def verify(index: OpenIndex, repair: bool) -> Verification:
    store, mended = index.store, []
    found = store.audit(index.progress)
    if found.has_bad_lookups:
        with store.writing() as writer:
            writer.rebuild_lookups()
        if not (found := store.audit(index.progress)).has_bad_lookups:
            mended.append("Rebuilt the keywords, filters and database indexes.")
    if repair and (lost := sorted(set(found.without_vectors) - set(found.garbled))):
        with store.writing() as writer:
            writer.amend([afresh(record) for record in map(writer.record, lost) if record])
            report = describe_again(index, writer, lost)
        if report.updated:
            mended.append(f"Described {report.updated:,} pictures again from their originals.")
        found = store.audit(index.progress)
        if report.failed:
            found.faults.append(
                f"{len(report.failed):,} originals cannot be read. Add those pictures again, or "
                f"remove their records. The first: {report.failed[0].reason}"
            )
    if found.has_bad_lookups:
        found.faults.append("The database is damaged beyond repair. Restore a backup.")

    caches = [cache for cache in (store.derived, store.tier_files) if cache.is_damaged()]
    for cache in caches:
        cache.clear()
    if caches:
        index.forget_gallery()
    if not found.faults:
        index.refit(afresh=False)
    if any(cache.is_damaged() for cache in caches):
        found.faults.append(f"{store.folder / 'derived'} is damaged and read-only. Delete it.")
    elif caches:
        mended.append("Replaced damaged files of the whitening, codes or graph.")
    damaged = sorted({*found.without_vectors, *found.garbled})
    return Verification(found.records, mended, found.faults, damaged)
