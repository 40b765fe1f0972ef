// Pictures that the reader marks as examples, or picks to compare, and the tray that acts on them.

import { changed, current, go, hasPicture, hasQuery, link, withoutOverlay } from "./address.js";
import { ask } from "./api.js";
import { button, byId, focusedKey, icon, make, refocus } from "./dom.js";
import { t } from "./language.js";
import { picture, refill } from "./pictures.js";
import { nameOf } from "./text.js";

const names = () => ({ like: t("More like this"), unlike: t("Not this"), pick: t("Compare") });
const marks = new Map(); // Each marked id maps to its `kind`, "like" or "unlike", and its `record`, until Refine.
const toTray = make("a", { className: "skip", href: "#tray" });
let picked = null, mostMarked = Infinity;

const isSet = (kind, id) => (kind === "pick" ? picked === id : marks.get(id)?.kind === kind);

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
  refocus(null, byId("results")); // The tray has gone, and the focus with it.
  if (search) go(search);
}

const comparing = (...ids) => ({ ...withoutOverlay(current()), compare: ids });

function toggle(kind, record) {
  const { id } = record;
  if (kind !== "pick") marks[isSet(kind, id) ? "delete" : "set"](id, { kind, record });
  else if (picked && picked !== id) return finish(comparing(picked, id));
  else picked = picked ? null : id;
  showTray();
}

// Marks outlast a search, so each is shown here, where its card may be long gone.
function markedPictures(kind) {
  const items = marked(kind).map((id) => {
    const { record } = marks.get(id), label = t("Remove the mark from {name}", { name: nameOf(record) });
    return make("li", {}, button(picture({ ...record, box: null }, "small", label), () => toggle(kind, record),
      { className: "mat example", title: t("Remove") }));
  });
  const heading = `${names()[kind]}: ${items.length}`;
  return items.length && make("div", { className: "marked" }, make("span", { role: "status" }, heading), make("ul", {}, ...items));
}

export function showTray() {
  for (const each of document.querySelectorAll(".mark")) each.ariaPressed = String(isSet(each.name, each.value));
  const tray = byId("tray"), canRefine = hasQuery(refined());
  const key = focusedKey(), hadFocus = tray.contains(document.activeElement);
  const advice = [
    marks.size && !canRefine && t("Also mark one that you want more of."), picked && t("Choose another to compare."),
  ].filter(Boolean).join(" ");
  tray.hidden = !marks.size && !picked;
  Object.assign(toTray, { hidden: !marks.size, textContent: t("Skip to Refine") });
  refill(tray,
    make("div", { className: "actions" },
      advice && make("span", { role: "status" }, advice),
      marks.size && canRefine && button(t("Refine"), () => finish(refined()), { className: "primary", key: "refine" }),
      picked && hasPicture(current()) && button(t("Compare with query"), () => finish(comparing(picked))),
      button(t("Clear"), () => finish(null))),
    markedPictures("like"), markedPictures("unlike"));
  if (hadFocus) refocus(key, tray.hidden ? byId("results") : tray);
}

export const markButton = (kind, record) => button(icon(kind), ({ currentTarget }) => {
  currentTarget.closest(".card").append(toTray);
  toggle(kind, record);
}, {
  className: "mark", name: kind, value: record.id, title: names()[kind], key: `${kind} ${record.id}`,
  ariaLabel: `${names()[kind]}: ${nameOf(record)}`, ariaPressed: String(isSet(kind, record.id)),
});

// Shows the examples that the current search already uses, each as a link that removes it.
export async function showExamples(search, about, signal) {
  mostMarked = about.max_marked;
  const rows = await Promise.all(["like", "unlike"].map(async (kind) => {
    const records = await Promise.all(search[kind].map((id) => ask("record", { id }, { signal })));
    const items = records.map((record) => make("li", {}, link(
      changed(search, { [kind]: search[kind].filter((id) => id !== record.id) }),
      { className: "mat example", title: t("Remove") },
      picture(record, "small", t("Remove the example {name}", { name: nameOf(record) })))));
    const heading = kind === "like" ? t("More like these") : t("Not these");
    return items.length && make("div", { className: "facet" }, make("h2", {}, heading), make("ul", {}, ...items));
  }));
  refill(byId("examples"), ...rows);
  byId("examples").hidden = !rows.some(Boolean);
}
