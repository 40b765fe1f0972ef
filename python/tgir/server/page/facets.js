// The facets: each field's values or years, counted among a search's matches or else in the collection.

import { current, hasQuery, refine, searchValues, uploaded } from "./address.js";
import { ask } from "./api.js";
import { condition, isFilterable, isOn, parts } from "./conditions.js";
import { button, byId, fill, focusedKey, make, refocus } from "./dom.js";
import { dateRange } from "./histogram.js";
import { figure, t } from "./language.js";

const FEW = 5, MANY = 100;
const sought = new Map(); // It is keyed by the name of each unfolded facet.

// Returns the filters without those that choose among a field's values. What excludes some of them stays.
const apartFrom = (field) => current().where.filter((text) => !isOn(text, field) || parts(text).test.startsWith("!"));

const chosenOf = (field) =>
  current().where.filter((text) => isOn(text, field) && parts(text).test === "=" && parts(text).value);

const askForMatches = (search, values, signal) =>
  ask("matches", { ...searchValues(search), ...values }, { file: uploaded(), signal });

// Fetches a field's values that contain the input's text. Returns null if that fails or the text has changed.
export async function lookUp(field, input, count, isOfMatches = false) {
  const containing = input.value, query = { field: field.name, containing, count };
  const asked = isOfMatches ? askForMatches(current(), query).then(({ facets }) => facets[0].values)
    : ask("values", { ...query, where: apartFrom(field) });
  const found = await asked.catch(() => null);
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

function termList(facet, about, isOfMatches) {
  const list = make("ul", {}, ...choices(facet, facet.values.slice(0, FEW))), field = facet.heading;
  const finder = make("input", { type: "search", placeholder: t("Find"), hidden: true, key: `${facet.name} find` });
  Object.assign(finder, { ariaLabel: t("Find in {field}", { field }), value: sought.get(facet.name) ?? "", oninput: unfold });
  const more = button(t("More…"), () => unfold().then(() => finder.focus()), { className: "plain" });
  Object.assign(more, { ariaLabel: t("More of {field}", { field }), hidden: facet.values.length <= FEW });

  async function unfold() {
    sought.set(facet.name, finder.value);
    const found = await lookUp(facet, finder, Math.min(MANY, about.max_k), isOfMatches);
    if (!found) return;
    const key = focusedKey();
    fill(list, ...choices(facet, found), !found.length && make("li", { className: "hint" }, t("None has that.")));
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

const isWorthShowing = (facet) =>
  isFilterable(facet) && (facet.values.length || facet.histogram.some(({ count }) => count) || chosenOf(facet).length);

// Returns the facets' nodes, and the sentence that says what they count.
async function loadFacets(search, about, signal, onCounted) {
  const count = Math.min(FEW + 1, about.max_k), matches = hasQuery(search) && await askForMatches(search, { count }, signal);
  if (matches) onCounted(matches);
  // With no match there are only weak hits, which a reader may still want to filter.
  const isOfMatches = matches.total > 0;
  const counted = isOfMatches ? matches.facets : await ask("facets", { where: search.where, count }, { signal });
  const facets = counted.filter(isWorthShowing);
  const lists = facets.map((facet) => (facet.histogram.length ? years(facet) : termList(facet, about, isOfMatches)));
  await Promise.all(lists.map(({ ready }) => ready));
  const nodes = facets.map(({ heading }, at) =>
    make("div", { className: "facet", role: "group", ariaLabel: heading }, make("h2", {}, heading), ...lists[at].content));
  const scope = isOfMatches ? t("The counts are of the matches.") : t("Nothing matches, so the counts are of the collection.");
  return [matches && nodes.length && make("p", { className: "hint scope" }, scope), ...nodes];
}

// Draws the facets. For a search, `onCounted` is given the server's count of its matches.
export async function showFacets(search, about, signal, onCounted) {
  const again = () => showFacets(search, about, signal, onCounted);
  byId("facets").ariaBusy = "true";
  const nodes = await loadFacets(search, about, signal, onCounted).catch(() => [
    make("div", { className: "facet", role: "alert" },
      make("p", { className: "fault" }, t("The filters' values could not be loaded.")),
      button(t("Try again"), again, { key: "facets again" })),
  ]);
  if (signal.aborted) return;
  const key = focusedKey(), hadFocus = byId("facets").contains(document.activeElement);
  fill(byId("facets"), ...nodes);
  byId("facets").ariaBusy = "false";
  if (hadFocus) refocus(key, byId("facets").querySelector("input") ?? byId("filters").firstElementChild);
}
