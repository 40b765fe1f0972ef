import { link } from "./address.js";
import { make } from "./dom.js";
import { picture } from "./pictures.js";

export function card(record, search, note) {
  const { id, caption, score } = record;
  return make("li", { className: "card" },
    link({ id, where: search.where }, { className: "mat", title: "More like this" }, picture(record)),
    make("p", { className: caption ? "caption" : "caption untitled", title: caption },
      caption || "No caption"),
    note && make("p", { className: "note" }, note),
    make("p", { className: "foot" },
      score !== undefined && make("span", { className: "score", title: "Score" }, score.toFixed(2)),
      make("span", { className: "id", title: id }, make("bdi", {}, id)),
      link({ ...search, detail: id }, { ariaLabel: `Details of ${id}` }, "Details")));
}

export const grid = (cards) => make("ul", { className: "grid" }, ...cards);
