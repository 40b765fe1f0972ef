// The filter panel: the facets, a form for any field, and the filters in use.

import { changed, current, hasQuery, refine } from "./address.js";
import { ask } from "./api.js";
import { condition, ID_FIELD, inWords, isFilterable, isOn, parts } from "./conditions.js";
import { button, byId, figure, fill, focusedKey, make, refocus, submitting } from "./dom.js";
import { dateRange } from "./histogram.js";
import { chip } from "./reading.js";

const FEW = 5, MANY = 100;
const form = byId("filter"), sought = new Map(); // `sought` is keyed by the name of each unfolded facet.

const apartFrom = (field) => current().where.filter((text) => !isOn(text, field));

const chosenOf = (field) =>
  current().where.filter((text) => isOn(text, field) && parts(text).test === "=" && parts(text).value);

// Fetches a field's values that contain the input's text. Returns null if that fails or the text has changed.
async function lookUp(field, input, count) {
  const containing = input.value, query = { field: field.name, containing, count, where: apartFrom(field) };
  const found = await ask("values", query).catch(() => null);
  return containing === input.value ? found : null;
}

function choices(facet, values) {
  const chosen = chosenOf(facet), is = (text, value) => parts(text).value.toLowerCase() === value.toLowerCase();
  const unlisted = chosen.filter((text) => !values.some(({ value }) => is(text, value))).map(parts);
  return [...unlisted, ...values].map(({ value, count }) => {
    const own = chosen.find((text) => is(text, value)), text = own ?? condition(facet, "=", value);
    const box = make("input", { type: "checkbox", checked: Boolean(own), key: condition(facet, "=", value) });
    box.onchange = () => {
      const others = current().where.filter((other) => other !== text);
      refine({ where: box.checked ? [...others, text] : others });
    };
    return make("li", {}, make("label", { className: "choice", title: value },
      box, make("span", { className: "term" }, value), count && make("span", { className: "count" }, figure(count))));
  });
}

function termList(facet, about) {
  const list = make("ul", {}, ...choices(facet, facet.values.slice(0, FEW)));
  const finder = make("input", { type: "search", placeholder: "Find", hidden: true, key: `${facet.name} find` });
  Object.assign(finder, { ariaLabel: `Find in ${facet.label}`, value: sought.get(facet.name) ?? "", oninput: unfold });
  const more = button("More…", () => unfold().then(() => finder.focus()), { className: "plain" });
  Object.assign(more, { ariaLabel: `More of ${facet.label}`, hidden: facet.values.length <= FEW });

  async function unfold() {
    sought.set(facet.name, finder.value);
    const found = await lookUp(facet, finder, Math.min(MANY, about.max_k));
    if (!found) return;
    const key = focusedKey();
    fill(list, ...choices(facet, found), !found.length && make("li", { className: "hint" }, "None has that."));
    [finder.hidden, more.hidden, list.className] = [false, true, "long"];
    refocus(key);
  }

  return { content: [finder, list, more], ready: sought.has(facet.name) && unfold() };
}

function years(facet) {
  const [, from = "", to = ""] = parts(chosenOf(facet)[0] ?? "").value.match(/^(\d{4})?(?:\.\.(\d{4})?)?$/) ?? [];
  const isOneYear = from && !chosenOf(facet)[0].includes("..");
  const content = dateRange(facet, [from, isOneYear ? from : to], ([first, last]) => {
    const span = first === last ? first : `${first}..${last}`;
    refine({ where: [...apartFrom(facet), ...(span ? [condition(facet, "=", span)] : [])] });
  });
  return { content };
}

export async function showFacets({ where }, about, signal) {
  const asked = ask("facets", { where, count: Math.min(FEW + 1, about.max_k) }, { signal });
  const facets = (await asked.catch(() => [])).filter((facet) => // The page is still useful without facets.
    isFilterable(facet) && facet.values.length + facet.histogram.length);
  const lists = facets.map((facet) => (facet.histogram.length ? years(facet) : termList(facet, about)));
  await Promise.all(lists.map(({ ready }) => ready));
  if (signal.aborted) return;
  const key = focusedKey();
  fill(byId("facets"), ...facets.map(({ label }, at) =>
    make("div", { className: "facet", role: "group", ariaLabel: label }, make("h2", {}, label), ...lists[at].content)));
  refocus(key);
}

export function showFilters(search, about) {
  const own = about.field_info.filter(isFilterable);
  const fields = own.some(({ name }) => name === ID_FIELD.name) || !own.length ? own : [...own, ID_FIELD];
  const { field, test, value } = form.elements;
  const chosen = () => fields.find(({ name }) => name === field.value), before = field.value;
  byId("filters").hidden = !(fields.length || hasQuery(search)) || Boolean(search.view);
  byId("without").hidden = byId("facet-scope").hidden = !hasQuery(search);
  byId("without").elements.words.value = search.without ?? "";
  form.hidden = !fields.length;
  fill(field, ...fields.map(({ name, label }) => make("option", { value: name, selected: name === before }, label)));
  field.onchange = () => {
    value.value = "";
    value.placeholder = { date: "1860..1875", number: "10..20" }[chosen()?.kind] ?? "value";
  };
  field.onchange();
  test.onchange = () => (value.hidden = value.disabled = test.value === "missing");
  test.onchange();
  value.onfocus = value.oninput = async () => {
    const found = await lookUp(chosen(), value, Math.min(20, about.max_k));
    if (found) fill(byId("values"), ...found.map((each) => make("option", { value: each.value })));
  };
  form.onsubmit = submitting(() => {
    const asked = test.value === "missing" ? ["=", ""] : [test.value, value.value.trim()];
    refine({ where: [...current().where, condition(chosen(), ...asked)] });
  });

  const inUse = (label, changes) => chip(label, changed(search, changes), `Remove the filter ${label}`);
  fill(byId("chips"),
    ...search.where.map((text) =>
      inUse(inWords(text, [...about.field_info, ID_FIELD]), { where: search.where.filter((other) => other !== text) })),
    search.without && inUse(`Without ${search.without}`, { without: null }));
}

byId("without").onsubmit = submitting(({ words }) => refine({ without: words.value.trim() || null }));
byId("filters").open = matchMedia("(min-width: 46.01rem)").matches;
