"""Records put straight into a store, for tests that need no pictures and no networks."""

import numpy as np

from tgir.sources.kinds import stored_source
from tgir.store import StoredRecord


def put_records(store, metadata_by_id):
    """Add records with this metadata and a token vector each, and return them."""
    records = [
        StoredRecord(name, "", metadata, stored_source(None, None), (1, 1))
        for name, metadata in metadata_by_id.items()
    ]
    with store.writing() as writer:
        writer.put(records, {"vector": np.ones((len(records), 4), np.float16)})
    return records
