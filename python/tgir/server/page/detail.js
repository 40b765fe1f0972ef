// One record, large, with all that is known of it.

import { current, go, link } from "./address.js";
import { byId, fill, make } from "./dom.js";
import { picture, release } from "./pictures.js";

const dialog = byId("detail");

function close() {
  if (history.state?.isInner) history.back();
  else go({ ...current(), detail: null });
}

dialog.oncancel = (event) => {
  event.preventDefault();
  close();
};

function field(name, value) {
  const items = [value].flat().map((item) => {
    if (typeof item === "object" || name.includes("=")) {
      return make("dd", {}, typeof item === "string" ? item : JSON.stringify(item));
    }
    const title = "All pictures with this value";
    return make("dd", {}, link({ where: `${name}=${item}` }, { title }, String(item)));
  });
  return [make("dt", {}, name), ...items];
}

export function showDetail(record) {
  release(dialog);
  if (!record) {
    fill(dialog);
    return dialog.close();
  }
  const { id, caption, size, score, metadata } = record;
  const facts = { Id: id, Size: `${size[0]} × ${size[1]} pixels`, Score: score?.toFixed(3) };
  fill(dialog,
    picture(record, "large"),
    make("div", { className: "facts" },
      make("div", { className: "actions" },
        link({ id, where: current().where }, { className: "button primary" }, "More like this"),
        make("button", { className: "close", onclick: close, autofocus: true }, "Close")),
      make("h2", { className: caption ? "" : "untitled" }, caption || "No caption"),
      make("dl", {},
        ...Object.entries(metadata).flatMap(([name, value]) => field(name, value)),
        ...Object.entries(facts).flatMap(([name, value]) =>
          value ? [make("dt", {}, name), make("dd", {}, value)] : []))));
  if (!dialog.open) dialog.showModal();
}
