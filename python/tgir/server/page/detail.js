// The Details dialog, which shows one record's picture with all that is known of it.

import { current, hasPicture, link, turnTo, withoutOverlay } from "./address.js";
import { ask } from "./api.js";
import { isBoxDoubtful } from "./cards.js";
import { condition, isFilterable } from "./conditions.js";
import { byId, figure, fill, make } from "./dom.js";
import { overlay } from "./overlays.js";
import { outline } from "./pictures.js";
import { WEB_ADDRESS, withLinks } from "./text.js";
import { viewer } from "./viewer.js";

const LONGEST_TERM = 100;
const { dialog, show, hide } = overlay("detail");
let shownId = null;

function entry(field) {
  const isShared = isFilterable(field) && (field.is_facet || ["list", "date"].includes(field.kind));
  const terms = field.terms.map((term) =>
    isShared && term.length <= LONGEST_TERM && !WEB_ADDRESS.test(term)
      ? [link({ where: condition(field, "=", term) }, { title: "All pictures with this value" }, term)]
      : withLinks(term));
  return [make("dt", {}, field.label), ...terms.map((content) => make("dd", { dir: "auto" }, ...content))];
}

const fact = (name, ...content) => [make("dt", {}, name), make("dd", {}, ...content)];

function lettering({ lettering: readings, size }, sheet) {
  const words = readings.map(({ text, box }) => {
    const mark = outline(box, size, "focus"), word = make("span", { className: "reading", tabIndex: 0 }, text);
    word.onpointerenter = word.onfocus = () => sheet.append(mark);
    word.onpointerleave = word.onblur = () => mark.remove();
    return word;
  });
  return words.length ? fact("Lettering, as a machine read it", ...words.flatMap((word) => [word, " "])) : [];
}

function showSteps(listing, id) {
  const place = listing.placeOf(id);
  const say = (text) => fill(byId("position"), text);
  say(place && `${figure(place.number)} of ${figure(place.total)}${place.isGrowing ? "+" : ""}`);
  for (const [name, step] of [["previous", -1], ["next", 1]]) {
    const isThere = place && (step < 0 ? place.number > 1 : !place.isLast);
    Object.assign(byId(name), { hidden: !place, ariaDisabled: String(!isThere) });
    byId(name).onclick = async () => {
      if (!isThere) return;
      // The step starts from the address, which is ahead of what is shown while a key is held down.
      const from = current().detail, changes = await listing.beside(from, step).catch((error) => say(error.message));
      if (changes && current().detail === from) turnTo(changes);
    };
  }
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
  show(node, make("div", { className: "facts", tabIndex: 0, role: "group", ariaLabel: "The record" },
    make("h2", { className: caption ? "" : "untitled", dir: "auto" }, ...withLinks(caption || "No caption")),
    (why || note) && make("p", { className: `why ${record.match ?? ""}` }, why || note),
    record.box && make("p", { className: "hint" },
      isDoubtful ? "The dotted outline is only the nearest region." : "The outline is the region that matched."),
    make("p", { className: "actions" },
      link({ id, where: search.where }, { className: "button primary" }, "Find similar"),
      pair && link({ ...withoutOverlay(search), compare: pair }, { className: "button" },
        record.of ? "Compare" : "Compare with query")),
    make("dl", {},
      ...entries.flatMap(entry),
      ...lettering(record, sheet),
      ...fact("Id", id),
      ...fact("Size", `${figure(size[0])} × ${figure(size[1])} pixels`),
      ...(about.credit ? fact("Credit", ...withLinks(about.credit)) : []))));
}

// Closes the dialog, and returns the id that it showed, or null.
export function hideDetail() {
  const id = shownId;
  shownId = null;
  hide();
  return id;
}

dialog.onkeydown = (event) => {
  const name = { ArrowLeft: "previous", ArrowRight: "next" }[event.key];
  if (name && !(event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey)) byId(name).click();
};
