"""Looking after an index as a whole."""

from pathlib import Path

from tgir.index import maintenance
from tgir.index.facade.handle import Handle, Parts, PathLike, at_work
from tgir.index.results import Verification
from tgir.presets import Preset, load_preset


class Upkeep(Handle):
    """The methods of `Index` that refit, check and copy it."""

    @at_work
    def refit(self, *, afresh: bool = False) -> None:
        """Derive the whitening, graph and inverted index now, rather than in the next search.

        Args:
            afresh: Fit everything again. Otherwise that happens only once the changes come to over
                a quarter of the index, and smaller ones are added to the last fit.

        Raises:
            StoreError: This is a restricted view.
        """
        self._parts.store.require_unrestricted()
        self._parts.store.tidy_inverted_index()
        galleries = self._parts.searcher.galleries
        galleries.refit(-1 if afresh else maintenance.MOST_DRIFT)
        if afresh:
            galleries.delete_other_rankings()

    @at_work
    def adopt_ranking(self, preset: Preset | None = None) -> None:
        """Store a preset's ranking, as far as the stored vectors allow. No network runs.

        Args:
            preset: By default, today's version of the preset that the index was built with.

        Raises:
            InputError: The preset is unknown or invalid.
            StoreError: Another process is writing, or this is a restricted view.
        """
        parts = self._parts
        with parts.store.writing() as writer:
            writer.require_sound_recipe()
            recipe = (stored := writer.recipe()).ranked_as(load_preset(preset or stored.name))
            if recipe != stored:
                writer.set_recipe(recipe.model_dump_json())
        self.recipe, indexer = recipe, parts.indexer
        self._open = Parts.of(parts.store, recipe, indexer.device, parts.runtime, indexer.library)

    @at_work
    def verify(self, *, repair: bool = False) -> Verification:
        """Check every checksum, and rebuild whatever can be derived with no network.

        Args:
            repair: Also describe again the pictures whose vectors are damaged, from the originals.

        Returns:
            What was found and what was mended.

        Raises:
            StoreError: The database cannot be read at all, or this is a restricted view.

        Examples:
            >>> index.verify().ok
            True
        """
        parts = self._parts
        return maintenance.verify(parts.store, parts.indexer, parts.searcher.galleries, repair)

    def backup(self, path: PathLike) -> None:
        """Copy the latest commit to a new index, while searches and a writer go on.

        Args:
            path: The copy's folder. It must not exist, or must be empty.

        Raises:
            StoreError: Something is already at `path`, a segment is damaged, or this is a view.
        """
        self._parts.store.back_up(Path(path), self._parts.indexer.library.progress)
