// Telling an album page's card from what is pasted on it.
//
// The card's colour is the commonest of the smooth places near the rim. A quadratic surface is
// fitted to it, to follow uneven light, and the card is whatever stays near that surface and is
// connected to the rim.
#pragma once

#include <vector>

#include "cpu/prints/masks.h"

namespace tgir::cpu {

struct Card {
  Mask has_colour;  // Where the scan has the card's colour, which may also be inside a print.
  Mask pasted;      // What is not card, less anything as thin as handwriting.
};

// Returns a card for each colour that may be one, given a small scan's one or three channels.
// Most photographs have no colour all around them, and so have none.
std::vector<Card> find_cards(const std::vector<Tones>& channels);

}  // namespace tgir::cpu
