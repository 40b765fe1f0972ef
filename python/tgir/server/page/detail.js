// The Details dialog, which shows one record's picture with all that is known of it.

import { current, hasPicture, link, narrowedLike, turnTo, withoutOverlay } from "./address.js";
import { ask } from "./api.js";
import { isBoxDoubtful } from "./cards.js";
import { condition, isFilterable } from "./conditions.js";
import { byId, fill, make } from "./dom.js";
import { t } from "./language.js";
import { untilAnswered } from "./offline.js";
import { overlay } from "./overlays.js";
import { outline } from "./pictures.js";
import { bylineOf, nameOf, outward, WEB_ADDRESS, withLinks } from "./text.js";
import { viewer } from "./viewer.js";

const LONGEST_TERM = 100, MOST_OWED = 20;
const { dialog, show, hide } = overlay("detail");
let shownId = null;
// While the dialog is open: its `listing`, the steps that are `owed` to the reader's presses, and a way to `stop`.
let walk = null;

function termOf(field, term) {
  const isShared = isFilterable(field) && (field.is_facet || field.kind === "list");
  if (!isShared || term.length > LONGEST_TERM || WEB_ADDRESS.test(term)) return withLinks(term);
  const search = { where: condition(field, "=", term) };
  if (field.kind !== "date") return [link(search, { title: t("All pictures with this value") }, term)];
  // A filter on a date passes all that overlap it, so the date itself would be a misleading link.
  return field.is_facet ? [term, " ", link(search, { className: "aside" }, t("Pictures whose dates overlap this"))] : [term];
}

const entry = (field) =>
  [make("dt", {}, field.heading), ...field.terms.map((term) => make("dd", { dir: "auto" }, ...termOf(field, term)))];

const fact = (name, ...content) => [make("dt", {}, name), make("dd", {}, ...content)];

function lettering({ lettering: readings, size }, sheet) {
  const words = readings.map(({ text, box }) => {
    const mark = outline(box, size, "focus"), word = make("span", { className: "reading", tabIndex: 0 }, text);
    word.onpointerenter = word.onfocus = () => sheet.append(mark);
    word.onpointerleave = word.onblur = () => mark.remove();
    return word;
  });
  return words.length ? fact(t("Lettering, as a machine read it"), ...words.flatMap((word) => [word, " "])) : [];
}

// Takes the steps that are owed. Each starts from the address, which is ahead of what is shown while a key is held.
// A step onto another page of the list leaves the rest until that page has loaded.
async function takeSteps(own) {
  if (own.isWalking) return;
  own.isWalking = true;
  try {
    while (own === walk && own.owed && own.listing.placeOf(current().detail)) {
      const from = current().detail, step = Math.sign(own.owed);
      own.owed -= step;
      const changes = await untilAnswered(() => own.listing.beside(from, step), own.stop.signal);
      if (changes && current().detail === from) turnTo(changes);
    }
  } catch (error) {
    own.owed = 0;
    if (own === walk) fill(byId("position"), error.message);
  }
  own.isWalking = false;
}

function showSteps(listing, id) {
  const place = listing.placeOf(id);
  walk = Object.assign(walk ?? { owed: 0, stop: new AbortController() }, { listing });
  fill(byId("position"), place && `${t("{number} of {total}", place)}${place.isGrowing ? "+" : ""}`);
  for (const [name, step] of [["previous", -1], ["next", 1]]) {
    const isThere = place && (step < 0 ? place.number > 1 : !place.isLast);
    Object.assign(byId(name), { hidden: !place, ariaDisabled: String(!isThere) });
    byId(name).onclick = () => {
      if (!walk || Math.abs(walk.owed + step) > MOST_OWED) return;
      walk.owed += step;
      takeSteps(walk);
    };
  }
  takeSteps(walk);
}

export async function showDetail(search, listing, about, signal) {
  const id = search.detail, listed = listing.records().find((each) => each.id === id);
  const record = { ...listed, ...(await ask("record", { id }, { signal })) };
  const { caption, size, why, note, entries } = record;
  const { node, sheet } = viewer(record, { isTiled: about.can_zoom });
  const isDoubtful = isBoxDoubtful(record, search);
  sheet.classList.toggle("doubtful", isDoubtful);
  const pair = record.of ? [record.of, id] : hasPicture(search) && id !== search.id && [id];
  showSteps(listing, (shownId = id));
  const links = [record.link && { label: t("Catalogue record"), url: record.link }, ...record.links].filter(Boolean);
  show(node, make("div", { className: "facts", tabIndex: 0, role: "group", ariaLabel: t("The record") },
    make("h2", { className: caption ? "" : "untitled", dir: "auto" }, ...withLinks(nameOf(record))),
    bylineOf(record) && make("p", { className: "byline", dir: "auto" }, bylineOf(record)),
    (why || note) && make("p", { className: `why ${record.match ?? ""}` }, why || note),
    record.box && make("p", { className: "hint" },
      isDoubtful ? t("The dotted outline is only the nearest region.") : t("The outline is the region that matched.")),
    make("p", { className: "actions" },
      link(narrowedLike(search, { id }), { className: "button primary" }, t("Find similar")),
      pair && link({ ...withoutOverlay(search), compare: pair }, { className: "button" },
        record.of ? t("Compare") : t("Compare with query")),
      ...links.map(({ label, url }) => outward(url, { className: "button" }, label))),
    make("dl", {},
      ...entries.flatMap(entry),
      ...lettering(record, sheet),
      ...fact(t("Id"), id),
      ...fact(t("Size"), t("{width} × {height} pixels", { width: size[0], height: size[1] })),
      ...(about.credit ? fact(t("Credit"), ...withLinks(about.credit)) : []))));
}

// Closes the dialog, and returns the id that it showed, or null.
export function hideDetail() {
  const id = shownId;
  walk?.stop.abort();
  shownId = walk = null;
  hide();
  return id;
}

dialog.onkeydown = (event) => {
  const name = { ArrowLeft: "previous", ArrowRight: "next" }[event.key];
  if (name && !(event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey)) byId(name).click();
};
