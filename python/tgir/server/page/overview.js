// What a reader sees first of a large collection: its themes, and a varied choice of its pictures.

import { link } from "./address.js";
import { card, grid, skipLink } from "./cards.js";
import { make } from "./dom.js";
import { t } from "./language.js";
import { picture } from "./pictures.js";

function tile({ name, records }, at) {
  const pictures = records.map((record) => picture(record, "small", ""));
  return make("li", {}, link(name ? { text: name } : { id: records[0].id }, { className: "theme", key: `theme ${at}` },
    make("div", { className: "mosaic" }, ...pictures),
    make("span", { className: name ? "" : "untitled", dir: "auto" }, name || t("Pictures like these"))));
}

// Returns the nodes that show the server's overview.
export const overviewOf = ({ themes, records }, search) => [
  skipLink(),
  themes.length && make("h2", { className: "part" }, t("Themes")),
  themes.length && make("ul", { className: "themes" }, ...themes.map(tile)),
  make("h2", { className: "part" }, t("A varied choice")),
  grid(records.map((record) => card(record, search))),
];
