// The controls over a list of hits.

import { queryString, refine, searchValues, uploaded } from "./address.js";
import { request, token } from "./api.js";
import { button, byId, fill, make } from "./dom.js";
import { t } from "./language.js";

// Builds the menu of orders. It offers one date: the role's, which stands for all its columns, or else the most useful.
export function ordering({ sort }, about) {
  const dates = about.field_info.filter(({ kind }) => kind === "date");
  const date = dates.find(({ name }) => name === "date") ?? dates.find(({ role }) => role === "date") ?? dates[0];
  const orders = date ? [[date.name, t("Earliest first")], [`-${date.name}`, t("Latest first")]] : [];
  if (sort && !orders.some(([value]) => value === sort)) orders.push([sort, t("By {field}", { field: sort })]);
  const onchange = ({ target }) => refine({ sort: target.value || null });
  return orders.length && make("select", { ariaLabel: t("Order"), key: "order", onchange },
    ...[["", t("Best first")], ...orders].map(([value, label]) => make("option", { value, selected: value === sort }, label)));
}

// Sends a request, with `file` as its body if there is one, and saves the answer under a name.
export async function download(path, values, file, name) {
  const href = URL.createObjectURL((await request(path, values, { file })).blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// A selection says what is exported. It has a `name` for the reader, the `count` of its pictures, and the
// `values` that its search needs, which may include another `k`.
const valuesOf = (search, about, { count, values }) =>
  ({ ...searchValues(search), k: Math.min(count, about.max_hits), ...values, examples: search.like.length ? true : null });

function described(search, about, { name, count }) {
  const all = search.like.length ? t("your examples, then {selection}", { selection: name }) : name;
  const isCut = count >= about.max_hits && about.images > about.max_hits;
  return isCut ? t("{selection}, up to the first {most}", { selection: all, most: about.max_hits }) : all;
}

// Builds the CSV export of whatever `selection` returns when it is pressed.
export function exporting(search, about, selection) {
  const note = make("p");
  const save = button(t("Export CSV"), async () => {
    if (save.ariaDisabled === "true") return;
    const chosen = selection();
    save.ariaDisabled = "true";
    try {
      await download("api/search.csv", valuesOf(search, about, chosen), uploaded(), `${about.name}.csv`);
      fill(note, t("Exported {selection}.", { selection: described(search, about, chosen) }));
    } catch (error) {
      fill(note, `${t("Nothing was exported.")} ${error.message}`);
    }
    save.ariaDisabled = null;
    if (save.isConnected) byId("notes").append(note);
  }, { key: "export" });
  return save;
}

// Returns a link to the hits' manifest, or false if that needs the token or an upload, which no viewer sends.
// Its method `select` points it at the same selection as a CSV file would hold.
export const manifestLink = (search, about) => !token() && !search.upload && make("a", {
  className: "button",
  select(chosen) {
    this.href = `iiif/search${queryString(valuesOf(search, about, chosen))}`;
    this.title = t("A manifest of {selection}. Copy this link into a IIIF viewer.", { selection: described(search, about, chosen) });
  },
}, "IIIF");
