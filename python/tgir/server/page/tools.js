// The controls over a list of hits.

import { queryString, refine, uploaded } from "./address.js";
import { request, token } from "./api.js";
import { button, byId, figure, fill, make } from "./dom.js";

const ORDERS = { date: ["earliest first", "latest first"], number: ["lowest first", "highest first"] };

// Picks the parts of an address that the server's search route takes.
export const searchValues = ({ id, text, box, where, like, unlike, without, sort, correct, literal }) =>
  ({ id, text, box, where, like, unlike, without, sort, correct, literal });

export function ordering({ sort }, about) {
  // A role that joins several columns stands for them.
  const isJoined = ({ name, role }) => name !== role && about.fields.includes(role);
  const orders = about.field_info.filter((field) => !isJoined(field)).flatMap(({ name, label, kind }) =>
    (ORDERS[kind] ?? []).map((words, at) => [at ? `-${name}` : name, `${label}, ${words}`]));
  if (sort && !orders.some(([value]) => value === sort)) orders.push([sort, `By ${sort}`]);
  const onchange = ({ target }) => refine({ sort: target.value || null });
  return orders.length && make("select", { ariaLabel: "Order", key: "order", onchange },
    ...[["", "Best first"], ...orders].map(([value, label]) => make("option", { value, selected: value === sort }, label)));
}

// Sends a request, with `file` as its body if there is one, and saves the answer under a name.
export async function download(path, values, file, name) {
  const href = URL.createObjectURL((await request(path, values, { file })).blob);
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Builds the CSV export. `selection` returns what is exported: its `name`, its `count`, and any further `values` of the search.
export function exporting(search, about, selection) {
  const note = make("p");
  const save = button("Export CSV", async () => {
    if (save.ariaDisabled === "true") return;
    const { values, count, name } = selection(), k = Math.min(count, about.max_hits);
    const limit = Math.min(count, about.images) > k ? `, up to the first ${figure(k)}` : "";
    save.ariaDisabled = "true";
    try {
      await download("api/search.csv", { ...searchValues(search), ...values, k }, uploaded(), `${about.name}.csv`);
      fill(note, `Exported ${name}${limit}.`);
    } catch (error) {
      fill(note, `Nothing was exported. ${error.message}`);
    }
    save.ariaDisabled = null;
    if (save.isConnected) byId("notes").append(note);
  });
  return save;
}

// Returns a link to the hits' manifest, or false if that needs the token or an upload, which no viewer sends.
export const manifestLink = (search, about, { values, count }) => !token() && !search.upload && make("a", {
  className: "button",
  href: `iiif/search${queryString({ ...searchValues(search), ...values, k: Math.min(count, about.max_k) })}`,
  title: "These hits as a manifest. Copy this link into a IIIF viewer.",
}, "IIIF");
