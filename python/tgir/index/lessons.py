"""Learning on one index for the sake of another."""

import json
from pathlib import Path

from tgir.errors import InputError, StoreError
from tgir.index.views import view
from tgir.recipe import Recipe
from tgir.search.learning import CROWDS, Lessons, lessons_of
from tgir.store import Reader, Store


def stored_recipe(reader: Reader, folder: Path) -> Recipe:
    try:
        return Recipe.parse(json.loads(reader.setting("recipe")), folder)
    except InputError:
        reader.require_sound_recipe()
        raise
    except ValueError as error:
        raise StoreError(f"The recipe of {folder} is damaged. Restore a backup.") from error


def learn_elsewhere(recipe: Recipe) -> Lessons:
    """What a pinned recipe learns on the index that it names. No network runs."""
    if recipe.learn_from is None:
        return {}
    store = Store.open(Path(recipe.learn_from))
    with store.reading() as reader:
        theirs, load = stored_recipe(reader, store.folder), reader.pin_vectors()
    ours, snapshot = view(theirs, recipe, store.folder), load()
    if len(snapshot) < 2:
        raise InputError(f"{store.folder} has too few pictures to learn from. Fill it first.")
    lessons = lessons_of(snapshot, ours, {})
    return {name: arrays for name, arrays in lessons.items() if name != CROWDS}  # their captions
