// The card that shows one record in a list.

import { hasPicture, link, narrowedLike, withoutOverlay } from "./address.js";
import { make } from "./dom.js";
import { t } from "./language.js";
import { markButton } from "./marks.js";
import { picture } from "./pictures.js";
import { bylineOf, nameOf, outward } from "./text.js";

// Words have a nearest region in every picture, even in one that does not show them. On a weak hit, that
// would pass for a find.
export const isBoxDoubtful = ({ match }, search) => match === "weak" && !hasPicture(search);

export function card(record, search) {
  const { id, caption, match, why, note, of } = record, here = withoutOverlay(search), name = nameOf(record);
  const marks = search.view ? ["pick"] : ["like", "unlike", "pick"], byline = bylineOf(record);
  const shown = isBoxDoubtful(record, search) ? { ...record, box: null } : record;
  const node = make("li", { className: "card", tabIndex: -1 },
    link(narrowedLike(search, { id }), { className: "mat", title: t("Find similar"), key: `similar ${id}` }, picture(shown)),
    make("p", { className: caption ? "caption" : "caption untitled", title: name, dir: "auto" }, name),
    byline && make("p", { className: "byline", title: byline, dir: "auto" }, byline),
    // Copies often have one title, and staff must be able to tell their files apart.
    search.view && make("p", { className: "id", title: id }, id),
    note && make("p", { className: "note" }, note),
    match && match !== "weak" && make("p", { className: `why ${match}` }, why),
    make("p", { className: "foot" },
      link({ ...here, detail: id }, { ariaLabel: t("Details of {name}", { name }), key: `details ${id}` }, t("Details")),
      record.link && outward(record.link, { ariaLabel: `${t("Catalogue")}: ${name}` }, t("Catalogue")),
      of && link({ ...here, compare: [of, id] }, { key: `compare ${id}` }, t("Compare both")),
      make("span", { className: "marks" }, ...marks.map((kind) => markButton(kind, record)))));
  node.dataset.id = id;
  return node;
}

export const grid = (cards) => make("ul", { className: "grid" }, ...cards);

// Returns a link that lets keyboard users skip the cards, which are hundreds of Tabs long.
export const skipLink = () => make("a", { className: "skip", href: "#pages" }, t("Skip past the pictures"));
