// Pictures that the reader marks as examples, or picks to compare, and the tray that acts on them.

import { changed, current, go, hasPicture, hasQuery, link, withoutOverlay } from "./address.js";
import { ask } from "./api.js";
import { button, byId, fill, focusedKey, icon, make, refocus } from "./dom.js";
import { picture, refill } from "./pictures.js";

const NAMES = { like: "More like this", unlike: "Not this", pick: "Compare" };
const marks = new Map(); // Each marked id maps to "like" or "unlike", until the search is refined.
const toTray = make("a", { className: "skip", href: "#tray" }, "Skip to Refine");
let picked = null, mostMarked = Infinity;

const isSet = (kind, id) => (kind === "pick" ? picked === id : marks.get(id) === kind);

const marked = (kind) => [...marks.keys()].filter((id) => isSet(kind, id));

function refined() {
  const search = current();
  const all = (kind) => [...search[kind].filter((id) => !marks.has(id)), ...marked(kind)]
    .filter((id) => id !== search.id).slice(-mostMarked);
  return changed(search, { view: null, like: all("like"), unlike: all("unlike") });
}

function finish(search) {
  if (!search?.compare.length) marks.clear();
  picked = null;
  showTray();
  if (search) go(search);
  else refocus(null, byId("results"));
}

const comparing = (...ids) => ({ ...withoutOverlay(current()), compare: ids });

function toggle(kind, id) {
  if (kind !== "pick") marks[isSet(kind, id) ? "delete" : "set"](id, kind);
  else if (picked && picked !== id) return finish(comparing(picked, id));
  else picked = picked ? null : id;
  showTray();
}

export function showTray() {
  for (const each of document.querySelectorAll(".mark")) each.ariaPressed = String(isSet(each.name, each.value));
  const counts = ["like", "unlike"].filter((kind) => marked(kind).length)
    .map((kind) => `${NAMES[kind]}: ${marked(kind).length}.`);
  const canRefine = hasQuery(refined()), key = focusedKey();
  const advice = [
    marks.size && !canRefine && "Also mark one that you want more of.", picked && "Choose another to compare.",
  ];
  byId("tray").hidden = !marks.size && !picked;
  toTray.hidden = !marks.size;
  fill(byId("tray"),
    make("span", { role: "status" }, [...counts, ...advice].filter(Boolean).join(" ")),
    marks.size && canRefine && button("Refine", () => finish(refined()), { className: "primary", key: "refine" }),
    picked && hasPicture(current()) && button("Compare with query", () => finish(comparing(picked))),
    button("Clear", () => finish(null)));
  refocus(key);
}

export const markButton = (kind, id) => button(icon(kind), ({ currentTarget }) => {
  currentTarget.closest(".card").append(toTray);
  toggle(kind, id);
}, {
  className: "mark", name: kind, value: id, title: NAMES[kind],
  ariaLabel: `${NAMES[kind]}: ${id}`, ariaPressed: String(isSet(kind, id)),
});

// Shows the examples that the current search already uses, each as a link that removes it.
export async function showExamples(search, about, signal) {
  mostMarked = about.max_marked;
  const rows = await Promise.all(["like", "unlike"].map(async (kind) => {
    const records = await Promise.all(search[kind].map((id) => ask("record", { id }, { signal })));
    const items = records.map((record) => make("li", {}, link(
      changed(search, { [kind]: search[kind].filter((id) => id !== record.id) }),
      { className: "mat", title: "Remove", ariaLabel: `Remove the example ${record.id}` }, picture(record))));
    const heading = kind === "like" ? "More like these" : "Not these";
    return items.length && make("div", { className: "facet" }, make("h2", {}, heading), make("ul", {}, ...items));
  }));
  refill(byId("examples"), ...rows);
  byId("examples").hidden = !rows.some(Boolean);
}
