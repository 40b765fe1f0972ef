"""The verdicts of a search by words alone, which claim nothing that a picture cannot show.

A record that holds the words is `named`. A picture that seems to show them is `likely`, but only if
its record holds every name, date and event among them. Otherwise it is `weak`, and says why.
"""

from functools import cached_property, partial

import numpy as np

from tgir.arrays import Floats, Ints, Mask
from tgir.pictures.boxes import Box
from tgir.search import parameters
from tgir.search.candidates import Similarity
from tgir.search.encoding import QueryFeatures
from tgir.search.gallery import Gallery
from tgir.search.regions import box_of_things, usual_region
from tgir.search.showable import remainder, unshowable
from tgir.search.showing import Showing
from tgir.search.text import Keywords, KeywordScores, explain, quotes
from tgir.search.text.names import is_confused, may_be_confused
from tgir.search.things import embed_words
from tgir.search.verdicts import Verdict
from tgir.text.messages import Message, all_of, any_of, sentences

CANNOT_SHOW = Message("A picture cannot show a name, a date or an event.")
OTHER_NAMES = Message("Its record holds the words only as parts of other names.")
MOST_MIXED = 20_000
"""The pictures of a name's records are all judged, to rank them, only if there are so few."""
RECORDS_PER_READ = 1000


class WordJudge:
    """The judge of the pictures and records of one gallery against one text.

    Args:
        gallery: The pictures.
        query: The encoded text.
        words: Its terms, looked up in the records.
        scores: How well each record answers them.
        similarity: The pictures' similarity to the text, if it has been searched for.

    Attributes:
        names: The terms that a picture cannot show, so that only a record can bear them out.
    """

    def __init__(
        self,
        gallery: Gallery,
        query: QueryFeatures,
        words: Keywords,
        scores: KeywordScores,
        similarity: Similarity | None = None,
    ) -> None:
        self._gallery, self._query, self._words = gallery, query, words
        self._similarity = similarity
        self._encoder = query.text_encoder if query.embedding is not None else None
        self.names = unshowable(words, self._encoder) if self._encoder else words.references
        by_position = gallery.snapshot.by_position
        everyone = np.ones(len(gallery), bool)
        self._holds_names = by_position(words.holders(self.names)) if self.names else everyone
        self._holds_words = scores.is_named & self._holds_names
        # A rare name can be most of the words' weight, but "street 1921" asks for a street too.
        things = [term for term in words.terms if term.is_content and term not in self.names]
        if self.names and things:
            self._holds_words &= by_position(words.holders(things, every=False))
        # Whether each record that has been read was confused, by key.
        self._confused: dict[int, bool] = {}
        if (own_key := query.lookup.named_key) is not None:
            self._holds_words[gallery.snapshot.every_position(np.array([own_key]))] = True
            self._confused[own_key] = False

    def is_named(self, positions: Ints) -> Mask:
        """Tell which of these pictures have a record that holds the words."""
        return self._confirmed(self._holds_words, positions)

    def all_named(self) -> Mask:
        """Return a mask of the named pictures. Only for a sort are all their records confirmed."""
        is_sorted = self._query.asked.sort is not None
        return self.is_named(np.arange(len(self._gallery))) if is_sorted else self._holds_words

    def shows(self, positions: Ints) -> Mask:
        """Tell which pictures seem to show the words that are no names. Without any, none does."""
        return self.showing.shows(positions) if self.showing else np.zeros(len(positions), bool)

    def box(self, position: int, _: tuple[int, int]) -> Box | None:
        """Return where a picture best shows the words, or None if they are only names.

        A word that no record holds may be a rare thing that was taken for a name, so it is boxed.
        A match's box is a claim, so a "View from the water tower" gets none for "water tower".
        """
        at = np.array([position])
        if self.showing:
            if self.is_named(at)[0] and self.showing.margins(at)[0] < parameters.BOX_LEAST_MARGIN:
                return None
            things = self.showing.words.things
        else:
            is_unknown = all(term.is_word and not term.found for term in self.names)
            if not is_unknown or self._query.embedding is None:
                return None
            things = self._query.embedding[None]
        return box_of_things(self._gallery, things, position, self._usual_region)

    def mixed_matches(self) -> Ints:
        """Return the pictures that show the other words, and whose records hold all the names."""
        holders = np.flatnonzero(self._holds_names & ~self._holds_words if self.names else [])
        return holders[self.shows(holders)] if 0 < len(holders) <= MOST_MIXED else holders[:0]

    def verdicts(self) -> list[Verdict]:
        """Return the verdicts, of which a hit gets the strongest that holds."""
        why, explained = Message("Its record holds the words."), partial(explain, self._words)
        named = Verdict("named", why, self.is_named, explained)
        confused = Verdict("weak", OTHER_NAMES, self._holds_words.__getitem__)
        if not self.names:
            likely = Verdict("likely", Message("The picture seems to show this."), self.shows)
            return [named, likely, confused]

        def is_likely(positions: Ints) -> Mask:
            return self._confirmed(self._holds_names, positions, self.shows(positions))

        why = Message(
            "Its record holds {names}, and the picture seems to show “{words}”.",
            names=all_of(quotes(self._words, self.names)),
            words=self._rest,
        )
        lacking = Verdict("weak", self._lack(), lambda at: ~self._holds_names[at])
        return [named, Verdict("likely", why, is_likely), confused, lacking]

    @cached_property
    def _usual_region(self) -> Floats:
        return usual_region(self._gallery, self._query)

    @cached_property
    def _rest(self) -> str:
        """The words beside the names. It is empty if no picture could match, whatever it shows."""
        is_a_file = any(term.is_file_name for term in self.names)
        is_open = self._holds_names.any() and not is_a_file
        return remainder(self._words, self.names) if is_open else ""

    @cached_property
    def showing(self) -> Showing | None:
        """The test of whether pictures show the words that are no names, if there are any."""
        if not (self._encoder and (text := self._rest if self.names else self._words.text)):
            return None
        words = embed_words(self._gallery.recipe, self._encoder, text)
        return Showing(self._gallery, self._query, words, None if self.names else self._similarity)

    def _lack(self) -> str:
        """Say which names are lacking, for the pictures whose records do not hold them all."""
        names = quotes(self._words, self.names)
        words = Message("all of {words}", words=all_of(names)) if names[1:] else names[0]
        if self._query.asked.using == "picture":
            lack = Message("The catalogue was not searched for {words}.", words=all_of(names))
        elif unheld := [term for term in self.names if not term.found]:
            lack = Message("No record holds {words}.", words=any_of(quotes(self._words, unheld)))
        elif self._holds_names.any():
            lack = Message("Its record does not hold {words}.", words=words)
        else:
            lack = Message("No record holds {words}.", words=words)
        is_a_file = any(term.is_file_name for term in self.names)
        return lack if is_a_file else sentences(lack, CANNOT_SHOW)

    def _confirmed(self, holders: Mask, positions: Ints, only: Mask | bool = True) -> Mask:
        """Tell which positions are among the `holders`, and not by mistaking one name for another.

        The records are read only now, as most will never be hits, and `only` where it is true.
        """
        holds, reading = holders[positions] & only, self._query.lookup.reading
        # Without the network to tell, any word may be a name.
        names = set(self.names if self._encoder else self._words.terms)
        if not (reading and holds.any() and may_be_confused(self._words, names)):
            return holds
        keys = self._gallery.snapshot.keys[positions[holds]].tolist()
        unread = [key for key in keys if key not in self._confused]
        for start in range(0, len(unread), RECORDS_PER_READ):
            with reading() as reader:
                records = reader.records(unread[start : start + RECORDS_PER_READ])
            for key, record in records.items():
                self._confused[key] = is_confused(self._words, names, record)
        holds[holds] = [not self._confused.get(key) for key in keys]
        return holds
