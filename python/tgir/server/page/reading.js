// How the server read a request: a chip for each part, and the way to have the words taken as typed.
// Only the server parses. Each chip comes with the text that is left when its part is dropped.

import { changed, link } from "./address.js";
import { make } from "./dom.js";
import { t } from "./language.js";

const WORDING = {
  either: (words, isFirst) => (isFirst ? t("Either {words}", { words }) : t("or {words}", { words })),
  phrase: (words) => t("The phrase “{words}”", { words }),
  without: (words) => t("Without {words}", { words }),
  period: (period) => t("Dated {period}", { period }),
};

// Returns a list item with a link to the search that lacks what `label` names. `name` is for screen readers.
export const chip = (label, search, name, key) => make("li", {},
  link(search, { className: "button", ariaLabel: name, key }, make("bdi", {}, label), " ✕"));

// Returns the nodes that show a search's reading. There are none if its words were simply taken as they stand.
export function readingOf(search, reading) {
  // Both links have one key, so that the focus passes from each to the other.
  const switchTo = (changes, label) => link(changed(search, changes), { className: "switch", key: "literal" }, label);
  if (search.literal) {
    return [
      make("span", { className: "hint" }, t("The words were taken exactly as typed.")),
      switchTo({ literal: null, correct: null }, t("Read them as a request")),
    ];
  }
  if (!reading?.chips.length) return [];
  const chips = reading.chips.map(({ kind, label, text }, at) => {
    const wording = WORDING[kind]?.(label, reading.chips[at - 1]?.kind !== kind) ?? label;
    // A chip's key is its place, so that the focus stays in the row when the chip has gone.
    return chip(wording, changed(search, { text: text || null }), t("Remove {part}", { part: wording }), `reading ${at}`);
  });
  return [
    make("span", { className: "hint" }, t("Read as")),
    make("ul", { className: "chips", ariaLabel: t("The parts of your request") }, ...chips),
    switchTo({ literal: true, correct: false }, t("Search for the words exactly as typed")),
  ];
}
