// Lets the reader draw a box on the query picture, by pointer or by keyboard.

import { within } from "./dom.js";
import { ARROWS } from "./gestures.js";
import { outline } from "./pictures.js";

const SMALLEST_DRAG = 8, KEY_STEP = 0.05;

// Shows the box `given`, and calls `choose` with each new box, or with null for none.
export function drawOn(stage, sheet, size, given, choose) {
  const [width, height] = size;
  let box = null, anchor = null;

  function show(next) {
    box = next;
    sheet.querySelector(".drawn")?.remove();
    if (box) sheet.append(outline(box, size, "drawn"));
  }

  function at(event) {
    const frame = sheet.getBoundingClientRect();
    return [
      within((event.clientX - frame.left) / frame.width, 0, 1) * width,
      within((event.clientY - frame.top) / frame.height, 0, 1) * height,
    ];
  }

  function finish() {
    choose(box.map((edge, side) => (side < 2 ? Math.floor(edge) : Math.ceil(edge))));
  }

  sheet.onpointerdown = (event) => {
    if (event.button !== 0) return;
    sheet.setPointerCapture(event.pointerId);
    anchor = at(event);
  };
  sheet.onpointermove = (event) => {
    if (!anchor) return;
    const [x, y] = at(event), [u, v] = anchor;
    show([Math.min(x, u), Math.min(y, v), Math.max(x, u), Math.max(y, v)]);
  };
  sheet.onpointerup = sheet.onpointercancel = (event) => {
    if (!anchor) return;
    const least = (SMALLEST_DRAG * width) / sheet.clientWidth;
    const isBox = at(event).every((place, axis) => Math.abs(place - anchor[axis]) >= least);
    anchor = null;
    if (isBox && event.type === "pointerup") finish();
    else show(given);
  };

  stage.onkeydown = (event) => {
    if (event.key === "Enter" && box) return finish();
    if (["Delete", "Backspace", "Escape"].includes(event.key)) return given ? choose(null) : show(null);
    if (!ARROWS[event.key] || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (!box) return show([width / 4, height / 4, (3 * width) / 4, (3 * height) / 4]);
    const next = [...box];
    ARROWS[event.key].forEach((sign, axis) => {
      const step = KEY_STEP * size[axis], [low, high] = [box[axis], box[axis + 2]];
      const move = within(sign * step, event.shiftKey ? low + step - high : -low, size[axis] - high);
      next[axis + 2] = Math.min(high + move, size[axis]);
      if (!event.shiftKey) next[axis] = Math.max(low + move, 0);
    });
    show(next);
  };

  show(given);
}
