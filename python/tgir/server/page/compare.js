// The Compare dialog, which shows two pictures side by side or aligned over each other.

import { current, turnTo } from "./address.js";
import { ask } from "./api.js";
import { button, byId, make, within } from "./dom.js";
import { t } from "./language.js";
import { overlay } from "./overlays.js";
import { picture } from "./pictures.js";
import { queryRecord } from "./query.js";
import { bylineOf, nameOf } from "./text.js";
import { viewer } from "./viewer.js";

const { show, hide } = overlay("compare");
let mode = "side";

const plain = ({ id, caption, size, blob }) => ({ id, caption, size, blob });

function label(record) {
  const facts = [current().view ? record.id : bylineOf(record), record.size.join(" × ")]; // Staff go by the file.
  return make("p", { className: "label" },
    make("span", { className: "caption", title: nameOf(record) }, nameOf(record)),
    make("span", { className: "hint" }, facts.filter(Boolean).join(" · ")));
}

// Returns the matrix that lays one box on another, centre on centre and with no stretch.
function boxOnBox(from, onto) {
  const extent = ([x0, y0, x1, y1]) => [x1 - x0, y1 - y0], middle = ([x0, y0, x1, y1]) => [(x0 + x1) / 2, (y0 + y1) / 2];
  const [[width, height], [across, down]] = [extent(from), extent(onto)];
  const scale = Math.sqrt((across * down) / (width * height));
  return new DOMMatrix().translate(...middle(onto)).scale(scale).translate(...middle(from).map((place) => -place));
}

async function alignment(first, second, search, hit, signal) {
  const frameOf = (record) => record.frame ?? [0, 0, ...record.size];
  const { map } = first.id ? await ask("alignment", { id: first.id, onto: second.id }, { signal }) : {};
  if (map) {
    const [a, b, c, d, e, f] = map;
    return { matrix: new DOMMatrix([a, d, b, e, c, f]), note: t("Aligned by what both show.") };
  }
  if (hit?.box && !search.text) {
    const sought = search.box?.split(",").map(Number) ?? frameOf(first);
    return { matrix: boxOnBox(sought, hit.box), note: t("Aligned by the region that matched.") };
  }
  return { matrix: boxOnBox(frameOf(first), frameOf(second)), note: t("Aligned only by their edges.") };
}

function sideBySide(pair, about) {
  return make("div", { className: "pair" }, ...pair.map((record) =>
    make("div", { className: "half" },
      viewer(plain(record), { isTiled: about.can_zoom && Boolean(record.id) }).node, label(record))));
}

function superimposed([first, second], aligned, swap) {
  const top = picture(plain(first), "large"), handle = make("div", { className: "handle" });
  const slider = make("input", { type: "range", value: 50, ariaLabel: t("How much of the first picture shows") });
  const byHand = make("input", { type: "checkbox" }), note = make("span", { className: "hint" }, aligned.note);
  let shown;

  function lay(matrix) {
    const { a, b, c, d, e, f } = (shown = matrix);
    const [x, y] = first.size.map((length, axis) => length / second.size[axis]);
    const shift = [e, f].map((length, axis) => `${(100 * length) / second.size[axis]}%`);
    top.style.transform = `translate(${shift}) matrix(${[a * x, b * x, c * y, d * y, 0, 0]})`;
  }

  const adjusting = {
    move: (shift) => lay(new DOMMatrix().translate(...shift).multiply(shown)),
    scale: (factor, [x, y]) => lay(new DOMMatrix().scale(factor, factor, 1, x, y).multiply(shown)),
  };
  const { node, sheet } = viewer(plain(second), { isTiled: false, diverted: () => byHand.checked && adjusting });
  sheet.append(make("div", { className: "over" }, top), handle);
  slider.oninput = () => sheet.style.setProperty("--share", `${slider.value}%`);
  byHand.onchange = () => {
    note.textContent = byHand.checked ? t("Drag the first picture. + and − size it.") : aligned.note;
    lay(aligned.matrix);
  };
  handle.onpointerdown = (event) => {
    event.stopPropagation();
    handle.setPointerCapture(event.pointerId);
  };
  handle.onpointermove = (event) => {
    if (!handle.hasPointerCapture(event.pointerId)) return;
    const { x, width } = sheet.getBoundingClientRect();
    slider.value = within((100 * (event.clientX - x)) / width, 0, 100);
    slider.oninput();
  };
  lay(aligned.matrix);
  slider.oninput();
  return make("div", { className: `stack ${mode}` }, node,
    make("div", { className: "sliding" }, label(first), slider, label(second)),
    make("div", { className: "actions" },
      note, make("label", { className: "choice" }, byHand, t("Adjust by hand")), swap && button(t("Swap"), swap)));
}

// Opens the dialog. `search.compare` has two ids, or one that is compared with the query picture.
export async function showComparison(search, listing, about, signal) {
  const records = await Promise.all(search.compare.slice(0, 2).map((id) => ask("record", { id }, { signal })));
  const isWithQuery = records.length === 1, pair = isWithQuery ? [queryRecord(), ...records] : records;
  if (!pair[0]) throw new Error(t("This link names only one of the two pictures to compare."));
  const hit = isWithQuery && listing.records().find(({ id }) => id === pair[1].id);
  const aligned = await alignment(...pair, search, hit, signal);
  const swap = pair[0].id && (() => turnTo({ compare: [pair[1].id, pair[0].id] }));

  function draw(chosen) {
    mode = chosen;
    for (const each of byId("modes").children) each.ariaPressed = String(each.value === mode);
    show(mode === "side" ? sideBySide(pair, about) : superimposed(pair, aligned, swap));
  }

  for (const each of byId("modes").children) each.onclick = () => draw(each.value);
  draw(mode);
}

export const hideComparison = hide;
