"""Asking an index what it holds as a whole, or how much of it a search matches."""

import copy
from typing import Any

import numpy as np

from tgir.arrays import Mask
from tgir.cataloguing.cells import Cells
from tgir.cataloguing.themes import Overview, overview_of, sampled
from tgir.errors import InputError
from tgir.index.facade.handle import Handle, at_work
from tgir.search.gallery import Gallery
from tgir.search.request import Query, require_page
from tgir.search.results import Matches


class Surveying(Handle):
    """The methods of `Index` that sum up many records."""

    @at_work
    def overview(self, count: int = 60) -> Overview:
        """Show what is in the collection, by its themes and by a varied choice of its pictures.

        No network runs. A view's overview comes only from the records and fields that it shows.

        Args:
            count: The most pictures to choose.

        Returns:
            The chosen records' `ids`, and up to 12 `themes`. Each of those has a `name` to search
            for, which may be empty, and the `ids` of three typical records. A collection of under
            24 pictures has no themes.

        Examples:
            >>> len(index.overview(count=3).ids)
            3
        """
        require_page(count=count)
        store, galleries = self._parts.store, self._parts.searcher.galleries

        def found() -> Overview:
            with store.searching() as reader:
                if not reader.count():
                    return Overview([], [])
                inverted, load = reader.inverted, galleries.open(reader)
            return inverted.remembered(("overview", count), lambda: made(load(), inverted.visible))

        def made(gallery: Gallery, visible: Mask) -> Overview:
            positions = sampled(gallery, np.flatnonzero(visible)).tolist()
            keys = dict(zip(gallery.snapshot.keys[positions].tolist(), positions, strict=True))
            with store.searching() as reader:
                cells, records = Cells(reader.listed_roles()), reader.records(list(keys))
            held = {at: records[key] for key, at in keys.items() if key in records}
            return overview_of(gallery, held, cells, int(count))

        return copy.deepcopy(galleries.mending(found))

    @at_work
    def matches(self, /, **query: Any) -> Matches:
        """Find all the matches of a search, to count them. That is quicker than asking for hits.

        Args:
            **query: The arguments of `search`, except `k` and `start`. By default, `at_least` is
                "likely", so that no weak hit counts.

        Returns:
            Up to 10,000 matches. `len` gives their number, and `values` and `histogram` count their
            fields if they are passed as `among`.

        Raises:
            InputError: The query is empty or malformed, or names an unknown id or field.
            ImageError: A picture that the query needs cannot be read.

        Examples:
            >>> found = index.matches(text="rocket", at_least="named")
            >>> len(found), index.values("year", among=found)
            (1, [('2015', 1)])
        """
        if {"k", "start"} & query.keys():
            raise InputError("All the matches are counted, so leave out `k` and `start`.")
        asked = Query.of(query, {"at_least": "likely"})
        return self._parts.searcher.matches(self._parts.store, asked)
