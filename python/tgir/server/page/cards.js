// The card that shows one record in a list.

import { hasPicture, link, withoutOverlay } from "./address.js";
import { make } from "./dom.js";
import { markButton } from "./marks.js";
import { picture } from "./pictures.js";

// Words have a nearest region in every picture, even in one that does not show them. On a weak hit, that
// would pass for a find.
export const isBoxDoubtful = ({ match }, search) => match === "weak" && !hasPicture(search);

export function card(record, search) {
  const { id, caption, match, why, note, of } = record, here = withoutOverlay(search);
  const marks = search.view ? ["pick"] : ["like", "unlike", "pick"];
  const shown = isBoxDoubtful(record, search) ? { ...record, box: null } : record;
  return make("li", { className: "card", tabIndex: -1 },
    link({ id, where: search.where }, { className: "mat", title: "Find similar" }, picture(shown)),
    make("p", { className: caption ? "caption" : "caption untitled", title: caption, dir: "auto" },
      caption || "No caption"),
    make("p", { className: "id", title: id }, id),
    note && make("p", { className: "note" }, note),
    match && match !== "weak" && make("p", { className: `why ${match}` }, why),
    make("p", { className: "foot" },
      link({ ...here, detail: id }, { ariaLabel: `Details of ${id}`, key: `details ${id}` }, "Details"),
      of && link({ ...here, compare: [of, id] }, { ariaLabel: `Compare both ${id} and ${of}` }, "Compare both"),
      ...marks.map((kind) => markButton(kind, id))));
}

export const grid = (cards) => make("ul", { className: "grid" }, ...cards);

// Returns a link that lets keyboard users skip the cards, which are hundreds of Tabs long.
export const skipLink = () => make("a", { className: "skip", href: "#pages" }, "Skip past the pictures");
