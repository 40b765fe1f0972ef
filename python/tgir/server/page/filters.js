import { current, go, link } from "./address.js";
import { ask } from "./api.js";
import { byId, counted, fill, make } from "./dom.js";

const form = byId("filter");
let suggesting = null;

const filtered = (search, where) => ({ ...search, where, start: null, detail: null });

async function suggest() {
  suggesting?.abort();
  const { signal } = (suggesting = new AbortController());
  const query = { field: form.field.value, containing: form.value.value };
  const found = await ask("values", query, { signal }).catch(() => []);
  if (signal.aborted) return;
  fill(byId("values"), ...found.map(({ value, count }) =>
    make("option", { value, label: counted(count, "picture") })));
}

form.value.onfocus = form.value.oninput = suggest;
form.field.onchange = () => (form.value.value = "");
form.onsubmit = (event) => {
  event.preventDefault();
  const search = current(), added = `${form.field.value}=${form.value.value.trim()}`;
  form.value.value = "";
  go(filtered(search, [...new Set([...search.where, added])]));
};

export function showFilters(search, fields) {
  const chosen = form.field.value, usable = fields.filter((name) => !name.includes("="));
  form.hidden = !usable.length || search.view === "duplicates";
  fill(form.field, ...usable.map((name) => make("option", { value: name, selected: name === chosen }, name)));
  fill(byId("chips"), ...search.where.map((condition) => {
    const label = condition.replace("=", ": ");
    const without = filtered(search, search.where.filter((other) => other !== condition));
    const properties = { className: "button", ariaLabel: `Remove the filter ${label}` };
    return make("li", {}, link(without, properties, `${label} ✕`));
  }));
}
