"""Keeping people's names out of the suggestions that rest on a likeness.

Two sitters in one studio look alike, and a crowd changes between two views of a square. So only a
copy may pass on a name. Catalogues mark some names by their form. The others are told from places
and things by the image-text model's embedding of the words, as in a nearest-centroid classifier.
"""

from functools import cached_property

import numpy as np
import regex

from tgir.arrays import Floats, unit_length
from tgir.localise.text import TextEncoder

# "Smith, John, 1890-1960", "Smith, J. R.", "Mrs. Smith"
_MARKED = regex.compile(
    r"^\p{Lu}[\p{L}' -]+, \p{Lu}(?:\.|[\p{L}. ()-]*, (?:[bd]\. )?\d{4} ?-)"
    r"|\b(?:Mrs?|Ms|Miss|Herr|Frau|Fräulein|Mme|Mlle|Madame|Monsieur|Rev|Prof)\.? (?:and |\p{Lu})"
)
_NAME = r"\p{Lu}[\p{L}'\u2019-]*"
_RUN = regex.compile(rf"(?:\p{{Lu}}\. ?|{_NAME} (?:(?:van|von|de|der|la|di|da) )*)*{_NAME}")
# In "11th & Lewis", the name is a street's.
_CROSSING = regex.compile(rf"\d(?:st|nd|rd|th) (?:&|and) {_NAME}")
_INVERTED = regex.compile(rf"^({_NAME}), ({_NAME}(?: {_NAME}\.?)?)$")

_PEOPLE = (
    "John Miller, Mary Wilson, George W. Baker, Alice Thompson, Hans Schneider, Anna Weber, "
    "Pierre Martin, Marie Dubois, Giuseppe Rossi, Carmen García, Jan Kowalski, Karin Lindqvist, "
    "Ivan Petrov, Ahmed Hassan, Margaret, William, Johnson, Hoffmann"
)
_OTHERS = (
    "Market Street, Washington Avenue, Grand Hotel, First Baptist Church, Lincoln High School, "
    "Union Station, Miller Building, Central Park, Wilson Lumber Company, Springfield, Brooklyn, "
    "Hamburg, Bahnhofstraße, Rathaus, Alte Brücke, Rue de la Paix, Ansicht, Buildings, History, "
    "Horses, Looking North, East River"
)
_PORTRAITS = "a portrait of a person, a group photograph of people, a family posing, a child"
_SCENES = "a street, a building, a landscape, a room, a vehicle, an object, a view of a town"
NAME_LEAD, LONE_NAME_LEAD, PORTRAIT_LEAD = -0.025, 0.005, 0.01
"""By how much several words, one word and a picture must be nearer to people than to the rest."""
MOST_RUNS = 12


class People:
    """The judge of names and portraits. Without an `encoder`, anything may be either."""

    def __init__(self, encoder: TextEncoder | None) -> None:
        self._encoder = encoder

    def may_be_named_in(self, text: str) -> bool:
        """Tell whether a title or a subject term may hold the name of a person."""
        parts = [
            _INVERTED.sub(r"\2 \1", part.strip()) for part in _CROSSING.sub("", text).split("--")
        ]
        runs = [run.split() for part in parts for run in _RUN.findall(part)]
        # A name may be only the end of a run, as in "Portrait Arthur Schopenhauer".
        phrases = sorted({" ".join(words) for run in runs for words in (run, run[-2:])})
        if not self._encoder or _MARKED.search(text) or len(phrases) > MOST_RUNS:
            return True
        leads = self._encoder.encode(phrases) @ self._towards_names if phrases else np.empty(0)
        return bool(
            (leads > [NAME_LEAD if " " in each else LONE_NAME_LEAD for each in phrases]).any()
        )

    def is_portrait(self, embedding: Floats) -> bool:
        """Tell from a picture's image-text embedding whether it is mainly of people."""
        portraits, scenes = self._kinds
        return bool((portraits @ embedding).max() > (scenes @ embedding).max() + PORTRAIT_LEAD)

    @cached_property
    def _towards_names(self) -> Floats:
        people, others = (unit_length(self._embedded(each).mean(0)) for each in (_PEOPLE, _OTHERS))
        return np.asarray(people - others)

    @cached_property
    def _kinds(self) -> tuple[Floats, Floats]:
        return self._embedded(_PORTRAITS), self._embedded(_SCENES)

    def _embedded(self, listed: str) -> Floats:
        assert self._encoder
        return self._encoder.encode(listed.split(", "))
