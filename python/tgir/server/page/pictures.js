// Loads thumbnails and tiles. A browser opens six connections to a server, and pictures take only four of
// them, so a search never waits for one.

import { pause, request } from "./api.js";
import { fill, make } from "./dom.js";
import { t } from "./language.js";
import { RETRY_SECONDS, setUnanswered } from "./offline.js";
import { nameOf } from "./text.js";

const AT_ONCE = 4, FIRST_POLL_SECONDS = 0.25;
const jobs = new WeakMap(), waiting = [];
let running = 0;

const nearby = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) {
    if (!isIntersecting) continue;
    nearby.unobserve(target);
    enqueue(target);
  }
}, { rootMargin: "600px" });

function enqueue(holder) {
  waiting[jobs.get(holder)?.isUrgent ? "unshift" : "push"](holder);
  if (running < AT_ONCE) drain();
}

async function drain() {
  running++;
  for (let holder; (holder = waiting.shift()); ) if (jobs.has(holder)) await load(holder);
  running--;
}

async function load(holder) {
  const job = jobs.get(holder), { path, values, controller } = job;
  const again = (seconds) => void pause(seconds).then(() => enqueue(holder));
  try {
    const { status, blob } = await request(path, { ...values, wait: false }, { signal: controller.signal });
    setUnanswered(holder, false);
    if (status === 202) again(Math.min(FIRST_POLL_SECONDS * ++job.polls, RETRY_SECONDS));
    else if (jobs.has(holder)) show(holder, blob);
  } catch (error) {
    if (controller.signal.aborted) return;
    const isLasting = error.status < 500;
    setUnanswered(holder, !isLasting && error.status !== 503);
    if (!isLasting) return again(RETRY_SECONDS);
    holder.classList.replace("loading", "missing");
    holder.append(make("span", {}, t("Original missing")));
  }
}

function show(holder, blob) {
  const image = holder.querySelector("img");
  image.onload = () => holder.classList.remove("loading");
  image.src = URL.createObjectURL(blob);
}

// Frees the pictures in a part of the page that is about to go.
export function release(node) {
  for (const holder of [node, ...node.querySelectorAll("*")].filter((each) => jobs.has(each))) {
    nearby.unobserve(holder);
    jobs.get(holder).controller.abort();
    jobs.delete(holder);
    setUnanswered(holder, false);
    URL.revokeObjectURL(holder.querySelector("img").src);
  }
}

export function refill(node, ...children) {
  release(node);
  fill(node, ...children);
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

export const outline = (box, size, kind, label) =>
  place(make("div", { className: `box ${kind}` }, label && make("span", {}, label)), box, size);

function holding(kind, alt, job) {
  const holder = make("div", { className: `${kind} loading` }, make("img", { alt, draggable: false }));
  jobs.set(holder, { ...job, polls: 0, controller: new AbortController() });
  return holder;
}

// Returns the element for a record's picture. `record` has a size, and an id or a blob.
// Its `box` and its labelled `crops` are outlined.
export function picture(record, size = "small", alt = nameOf(record)) {
  const { id, blob, box, crops = [] } = record, isUrgent = size === "large";
  const sheet = holding("sheet", alt, { path: "api/thumbnail", values: { id, size }, isUrgent });
  sheet.style.setProperty("--shape", record.size[0] / record.size[1]);
  if (box) sheet.append(outline(box, record.size, "match"));
  sheet.append(...crops.map((crop) => outline(crop.box, record.size, "match", crop.label)));
  if (blob) show(sheet, blob);
  else if (isUrgent) enqueue(sheet);
  else nearby.observe(sheet);
  return sheet;
}

// Returns the element for a box of a record's picture, loaded `factor` times smaller from the IIIF routes.
export function tile({ id, size }, [x0, y0, x1, y1], factor) {
  const base64 = btoa(String.fromCharCode(...new TextEncoder().encode(id)));
  const name = base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  const extent = [x1 - x0, y1 - y0], shrunk = extent.map((length) => Math.ceil(length / factor));
  const path = `iiif/image/${name}/${[x0, y0, ...extent]}/${shrunk}/0/default.jpg`;
  const holder = place(holding("tile", "", { path, isUrgent: true }), [x0, y0, x1, y1], size);
  enqueue(holder);
  return holder;
}
