// A browser opens six connections to a server. Thumbnails take only four, so a search never waits.

import { pause, request } from "./api.js";
import { make } from "./dom.js";

const AT_ONCE = 4;
const waiting = [];
let running = 0;

const nearby = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    nearby.unobserve(target);
    enqueue(target);
  }
}, { rootMargin: "600px" });

function enqueue(sheet) {
  waiting[sheet.dataset.size === "large" ? "unshift" : "push"](sheet);
  if (running < AT_ONCE) drain();
}

async function drain() {
  running++;
  for (let sheet; (sheet = waiting.shift()); ) if (sheet.isConnected) await load(sheet);
  running--;
}

async function load(sheet) {
  const again = () => pause(0.5).then(() => enqueue(sheet));
  try {
    const response = await request("thumbnail", { ...sheet.dataset, wait: false });
    if (response.status === 202) again();
    else show(sheet, await response.blob());
  } catch (error) {
    if (error.status === 503) return void again();
    sheet.classList.replace("loading", "missing");
    sheet.append(error.status === 404 ? "Original missing" : "Not loaded");
  }
}

function show(sheet, blob) {
  const image = sheet.querySelector("img");
  image.onload = () => sheet.classList.remove("loading");
  image.src = URL.createObjectURL(blob);
}

// Frees the pictures of a part of the page that is about to be replaced.
export function release(node) {
  for (const sheet of node.querySelectorAll(".sheet")) {
    nearby.unobserve(sheet);
    URL.revokeObjectURL(sheet.querySelector("img").src);
  }
}

export function place(node, [x0, y0, x1, y1], [width, height]) {
  const percent = (length, whole) => `${(100 * length) / whole}%`;
  Object.assign(node.style, {
    left: percent(x0, width),
    top: percent(y0, height),
    width: percent(x1 - x0, width),
    height: percent(y1 - y0, height),
  });
  return node;
}

export const outline = (box, size, kind) => place(make("div", { className: `box ${kind}` }), box, size);

// `record` has a size, and an id or a blob. Its box, if it has one, is drawn.
export function picture(record, size = "small") {
  const image = make("img", { alt: record.caption || record.id, draggable: false });
  const sheet = make("div", { className: "sheet loading" }, image);
  sheet.style.setProperty("--shape", record.size[0] / record.size[1]);
  if (record.box) sheet.append(outline(record.box, record.size, "match"));
  if (record.blob) {
    show(sheet, record.blob);
  } else {
    Object.assign(sheet.dataset, { id: record.id, size });
    nearby.observe(sheet);
  }
  return sheet;
}
