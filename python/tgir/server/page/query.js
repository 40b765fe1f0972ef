// The panel with the query picture, its box and its heatmap.

import { current, go, hasPicture, refine, uploaded, withoutOverlay } from "./address.js";
import { ask, request } from "./api.js";
import { byId, fill, make, submitting } from "./dom.js";
import { drawOn } from "./drawing.js";
import { t } from "./language.js";
import { outline, picture, place, refill } from "./pictures.js";
import { nameOf } from "./text.js";

const phrase = byId("phrase"), stage = byId("stage");
let shown = null;

export const queryRecord = () => shown?.record;

// Returns a search's box as four numbers, or null unless it lies within the query picture.
export function boxOf({ box }) {
  const edges = box?.split(",").map(Number) ?? [];
  const fits = (axis) => 0 <= edges[axis] && edges[axis] < edges[axis + 2] && edges[axis + 2] <= shown.record.size[axis];
  return edges.length === 4 && fits(0) && fits(1) ? edges : null;
}

async function ownPicture(about, signal) {
  const file = uploaded(), name = file?.name || t("Your picture");
  const needsAnother = (message) => Object.assign(new Error(message), { needsFile: true });
  if (!file) throw needsAnother(t("A link cannot carry your own picture. Choose or drop it again."));
  if (file.size > about.max_upload_mb * 1e6) {
    throw needsAnother(t("“{name}” is over {most} MB. Use a smaller copy.", { name, most: about.max_upload_mb }));
  }
  const { headers, blob } = await request("api/preview", {}, { file, signal }).catch((error) => {
    if (![400, 413, 415].includes(error.status)) throw error;
    const cause = error.message.replace("Cannot read the image: ", "");
    throw needsAnother(t("“{name}” cannot be used: {cause}", { name, cause }));
  });
  return { caption: name, size: headers.get("Picture-Size").split(",").map(Number), blob };
}

// Clears the heatmap, and the picture if it has changed, so that no box is drawn on the previous query.
export function clearQuery({ id, upload }) {
  for (const old of stage.querySelectorAll("canvas, .focus")) old.remove();
  if (shown?.key === `${id} ${upload}`) return;
  byId("query").hidden = true;
  refill(stage);
  shown = null;
}

export async function showQuery(search, about, signal) {
  const { id, upload, text, box } = search;
  if (!hasPicture(search)) return;
  if (!shown) {
    const record = await (id ? ask("record", { id }, { signal }) : ownPicture(about, signal));
    signal.throwIfAborted();
    shown = { key: `${id} ${upload}`, record, sheet: picture(record, "large") };
    fill(stage, shown.sheet);
    fill(byId("query-caption"), nameOf(record));
  }
  const words = () => phrase.elements.text.value.trim() || null;
  drawOn(stage, shown.sheet, shown.record.size, boxOf(search), (drawn) => refine({ box: drawn?.join(","), text: words() }));
  phrase.hidden = !about.can_locate;
  phrase.elements.text.value = text ?? "";
  phrase.onsubmit = submitting(() => refine({ text: words() }));
  byId("query-details").hidden = !id;
  byId("query").classList.toggle("narrowed", Boolean(box || text));
  byId("query").hidden = false;
}

// Asks where a search's words point in its picture.
export const locate = ({ id, text, box }, signal) => ask("locate", { id, text, box }, { file: uploaded(), signal });

// Draws the heatmap that `locate` found, or returns a note if the picture does not seem to show the thing.
export function showHeatmap(found, text, box) {
  if (!found.found) {
    return [box ? t("“{words}” was not found in this region, so nothing can match it. Try other words.", { words: text })
      : t("“{words}” was not found in this picture, so nothing can match it. Try other words, or draw a box.", { words: text })];
  }
  const canvas = make("canvas", { width: found.grid[0].length, height: found.grid.length });
  Object.assign(canvas, { role: "img", ariaLabel: t("Heatmap of “{words}”", { words: text }) });
  // Cold parts are dimmed, and hot ones glow.
  const colours = found.grid.flat().flatMap((heat) =>
    heat < 0.5 ? [0, 0, 0, 150 * (1 - 2 * heat)] : [255, 150, 0, 130 * (2 * heat - 1)]);
  const pixels = new ImageData(Uint8ClampedArray.from(colours), canvas.width);
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  shown.sheet.append(place(canvas, found.area, found.size), outline(found.focus, found.size, "focus"));
  return null;
}

byId("whole").onclick = () => {
  stage.focus({ preventScroll: true }); // The button is about to disappear.
  refine({ box: null, text: null });
};
byId("query-details").onclick = () => go({ ...withoutOverlay(current()), detail: current().id });
