// The filter panel around the facets: what is left out, a form for any field, and the filters in use.

import { changed, current, hasQuery, refine } from "./address.js";
import { condition, idField, inWords, isFilterable } from "./conditions.js";
import { byId, fill, make, submitting } from "./dom.js";
import { lookUp } from "./facets.js";
import { t } from "./language.js";
import { chip } from "./reading.js";

const form = byId("filter");

export function showFilters(search, about) {
  const own = about.field_info.filter(isFilterable);
  const fields = own.some(({ name }) => name === "id") || !own.length ? own : [...own, idField()];
  const { field, test, value } = form.elements;
  const chosen = () => fields.find(({ name }) => name === field.value), before = field.value;
  byId("filters").hidden = !(fields.length || hasQuery(search)) || Boolean(search.view);
  byId("without").hidden = !hasQuery(search);
  byId("without").elements.words.value = search.without ?? "";
  form.hidden = !fields.length;
  fill(field, ...fields.map(({ name, heading }) => make("option", { value: name, selected: name === before }, heading)));
  field.onchange = () => {
    value.value = "";
    value.placeholder = { date: "1860..1875", number: "10..20" }[chosen()?.kind] ?? t("value");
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

  const inUse = (label, changes) => chip(label, changed(search, changes), t("Remove the filter {filter}", { filter: label }));
  fill(byId("chips"),
    ...search.where.map((text) =>
      inUse(inWords(text, [...about.field_info, idField()]), { where: search.where.filter((other) => other !== text) })),
    search.without && inUse(t("Without {words}", { words: search.without }), { without: null }));
}

byId("without").onsubmit = submitting(({ words }) => refine({ without: words.value.trim() || null }));
byId("filters").open = matchMedia("(min-width: 46.01rem)").matches;
