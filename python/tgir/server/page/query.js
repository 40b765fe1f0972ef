// The panel with the query picture, its box and its heatmap.

import { go, link, uploaded } from "./address.js";
import { ask, request } from "./api.js";
import { byId, fill, make } from "./dom.js";
import { drawOn } from "./drawing.js";
import { outline, picture, place, release } from "./pictures.js";

let shown = null;

async function ownPicture(about, signal) {
  const file = uploaded();
  if (!file) throw new Error("An address cannot carry your own picture. Choose or drop it again.");
  if (file.size > about.max_upload_mb * 1e6) {
    throw new Error(`The picture is over ${about.max_upload_mb} MB. Use a smaller copy.`);
  }
  const response = await request("preview", {}, { file, signal });
  const size = response.headers.get("Picture-Size").split(",").map(Number);
  return { caption: file.name || "Your picture", size, blob: await response.blob() };
}

export function hideQuery() {
  byId("query").hidden = true;
  release(byId("stage"));
  fill(byId("stage"));
  shown = null;
}

export async function showQuery(search, about, signal) {
  const { id, upload, text, where } = search, stage = byId("stage"), key = `${id} ${upload}`;
  if (shown?.key !== key) {
    hideQuery();
    const record = await (id ? ask("record", { id }, { signal }) : ownPicture(about, signal));
    signal.throwIfAborted();
    shown = { key, record, sheet: picture(record, "large") };
    fill(stage, shown.sheet);
    fill(byId("query-caption"), record.caption || record.id);
  }
  const { sheet, record } = shown, same = { id, upload, where };
  for (const old of sheet.querySelectorAll("canvas, .focus")) old.remove();
  drawOn(stage, sheet, record.size, search.box?.split(",").map(Number), (box) =>
    go({ ...same, box: box?.join(",") }));

  const phrase = byId("phrase");
  phrase.hidden = !about.can_locate;
  phrase.text.value = text ?? "";
  phrase.onsubmit = (event) => {
    event.preventDefault();
    go({ ...same, text: phrase.text.value.trim() || null });
  };
  fill(byId("query-actions"),
    (search.box || text) && link(same, { className: "button" }, "Whole picture"),
    id && link({ ...search, detail: id }, { className: "button" }, "Details"));
  byId("query").hidden = false;
}

export async function showHeatmap({ id, upload, text, box }, signal) {
  const found = await ask("locate", { id, text, box }, { file: upload && uploaded(), signal });
  const canvas = make("canvas", { width: found.grid[0].length, height: found.grid.length });
  Object.assign(canvas, { role: "img", ariaLabel: `Heatmap of “${text}”` });
  // Cold parts are dimmed, and hot ones glow.
  const colours = found.grid.flat().flatMap((heat) =>
    heat < 0.5 ? [0, 0, 0, 150 * (1 - 2 * heat)] : [255, 150, 0, 130 * (2 * heat - 1)]);
  const pixels = new ImageData(Uint8ClampedArray.from(colours), canvas.width);
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  signal.throwIfAborted();
  shown.sheet.append(place(canvas, found.area, found.size), outline(found.focus, found.size, "focus"));
}
