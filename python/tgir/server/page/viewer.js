// A picture that can be zoomed to its master's full resolution. Only the tiles in view are held.

import { button, make, within } from "./dom.js";
import { followGestures } from "./gestures.js";
import { t } from "./language.js";
import { picture, release, tile } from "./pictures.js";

const TILE_SIDE = 512, THUMBNAIL_SIDE = 1600, MOST_ENLARGED = 2, SETTLE_MILLISECONDS = 120;

function tileLayer(record) {
  const layer = make("div", { className: "tiles" }), held = new Map();

  // Holds the tiles that cover `view`, a box in the picture's pixels. With no `factor`, the thumbnail is enough.
  function cover(view, factor) {
    for (const [name, each] of held) {
      const isInView = [0, 1].every((axis) => each.box[axis] < view[axis + 2] && each.box[axis + 2] > view[axis]);
      const isBackdrop = factor && each.factor > factor && !each.node.classList.contains("loading");
      if (isInView && (each.factor === factor || isBackdrop)) continue;
      release(each.node);
      each.node.remove();
      held.delete(name);
    }
    if (!factor) return;
    const span = TILE_SIDE * factor, [width, height] = record.size;
    for (let y = Math.floor(view[1] / span) * span; y < view[3]; y += span) {
      for (let x = Math.floor(view[0] / span) * span; x < view[2]; x += span) {
        const box = [x, y, Math.min(x + span, width), Math.min(y + span, height)], name = `${box} ${factor}`;
        if (held.has(name)) continue;
        held.set(name, { box, factor, node: layer.appendChild(tile(record, box, factor)) });
      }
    }
  }

  return { layer, cover };
}

// Builds the viewer for a record. While `diverted` returns an object with `move` and `scale`, the gestures
// go to that, in the picture's pixels.
export function viewer(record, { isTiled, diverted = () => null }) {
  const { size } = record, sheet = picture(record, "large"), tiles = tileLayer(record);
  const frame = make("div", { className: "frame", tabIndex: 0, role: "application" }, sheet);
  frame.ariaLabel = t("The picture. Plus and minus zoom, and the arrow keys then move it.");
  const level = make("span", { className: "level" });
  let zoom = 1, centre = size.map((length) => length / 2), settling;
  sheet.querySelector("img").after(tiles.layer);

  const room = () => [frame.clientWidth, frame.clientHeight];
  const fit = () => Math.min(...room().map((length, axis) => length / size[axis]));
  const scale = () => fit() * zoom;
  const pixelAt = (point) => centre.map((place, axis) => place + point[axis] / scale());

  function sharpen() {
    if (!isTiled || !frame.isConnected) return;
    const halves = room().map((length) => length / 2), density = scale() * devicePixelRatio;
    const corners = [...pixelAt(halves.map((half) => -half)), ...pixelAt(halves)];
    const isBlurred = zoom > 1 && Math.min(density, 1) * Math.max(...size) > THUMBNAIL_SIDE;
    const factor = isBlurred ? 2 ** Math.max(0, Math.floor(-Math.log2(density))) : null;
    tiles.cover(corners.map((edge, side) => within(edge, 0, size[side % 2])), factor);
  }

  function draw() {
    if (!fit()) return;
    const [left, top] = room().map((length, axis) => {
      const reach = Math.min(length / 2 / scale(), size[axis] / 2);
      centre[axis] = within(centre[axis], reach, size[axis] - reach);
      return length / 2 - centre[axis] * scale();
    });
    const sides = { left, top, width: size[0] * scale(), height: size[1] * scale() };
    for (const [name, length] of Object.entries(sides)) sheet.style[name] = `${length}px`;
    frame.classList.toggle("zoomed", zoom > 1);
    level.textContent = `${Math.round(100 * scale())}%`;
    clearTimeout(settling);
    settling = setTimeout(sharpen, SETTLE_MILLISECONDS);
  }

  function zoomBy(factor, point) {
    const fixed = pixelAt(point);
    if (diverted()) return diverted().scale(factor, fixed);
    const sharpest = isTiled ? 1 : Math.min(1, THUMBNAIL_SIDE / Math.max(...size));
    zoom = within(zoom * factor, 1, Math.max(3, (MOST_ENLARGED * sharpest) / fit()));
    centre = fixed.map((place, axis) => place - point[axis] / scale());
    draw();
  }

  function move(shift, isKey) {
    const pixels = shift.map((length) => length / scale());
    if (diverted()) diverted().move(pixels.map((length) => (isKey ? length / 30 : length)));
    else centre = centre.map((place, axis) => place - pixels[axis]);
    draw();
    return zoom > 1 || diverted();
  }

  const step = (sign, point = [0, 0]) => zoomBy((diverted() ? 1.02 : 2) ** sign, point);
  followGestures(frame, { move, scale: zoomBy, step });
  new ResizeObserver(draw).observe(frame);
  const showWhole = () => {
    zoom = 1;
    draw();
  };
  // The bar grows to the left, so + comes last: it then stays under the finger when the others appear.
  const controls = make("div", { className: "zoom" },
    make("span", { className: "sharpening" }, t("Loading detail…")),
    button(t("Fit"), showWhole),
    button("−", () => step(-1), { ariaLabel: t("Zoom out") }),
    level,
    button("+", () => step(1), { ariaLabel: t("Zoom in") }));
  return { node: make("div", { className: "viewer" }, frame, controls), sheet };
}
