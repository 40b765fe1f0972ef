// Draws the page from its address.

import { current, go, queryString, watch } from "./address.js";
import { ask } from "./api.js";
import { showDetail } from "./detail.js";
import { byId, fill, make } from "./dom.js";
import { showFilters } from "./filters.js";
import "./own.js";
import { release } from "./pictures.js";
import { hideQuery, showHeatmap, showQuery } from "./query.js";
import { viewOf } from "./views.js";

const results = byId("results"), scrolls = new Map();
let running = null, drawn = null;

const keyOf = (search) => queryString({ ...search, detail: null });

function report(error) {
  fill(byId("problem"), `${error.message} `, make("button", { onclick: render }, "Try again"));
}

function present(status, content, more = []) {
  release(results);
  fill(results, content);
  fill(byId("status"), status);
  fill(byId("pages"), ...more);
  results.ariaBusy = "false";
  if (document.activeElement === document.body && history.state?.isInner) {
    results.focus({ preventScroll: true }); // what had the focus is gone
  }
}

async function drawSearch(search, signal) {
  const view = viewOf(search), hasPicture = search.id || search.upload;
  fill(byId("heading"), view.heading(search));
  fill(byId("status"), view.waiting);
  fill(byId("problem"));
  results.ariaBusy = "true";
  byId("words").text.value = hasPicture ? "" : search.text ?? "";

  const about = await ask("collection", {}, { signal });
  document.title = `${view.heading(search)} · ${about.name}`;
  fill(byId("name"), about.name);
  byId("to-duplicates").hidden = !about.can_find_duplicates;
  showFilters(search, about.fields);
  if (hasPicture) await showQuery(search, about, signal);
  else hideQuery();
  const heatmap = hasPicture && search.text && showHeatmap(search, signal);
  const [found] = await Promise.all([view.load(search, about, signal), heatmap]);
  signal.throwIfAborted();
  const content = found.records.length ? found.content : make("p", { className: "empty" }, found.empty);
  present(found.status, content, found.more);
  return found.records;
}

async function render() {
  running?.abort();
  const { signal } = (running = new AbortController()), search = current();
  try {
    if (!search.detail) showDetail(null);
    if (drawn?.key !== keyOf(search)) {
      const before = drawn, place = keyOf({ ...search, k: null });
      if (before) scrolls.set(before.place, scrollY);
      drawn = null;
      drawn = { key: keyOf(search), place, records: await drawSearch(search, signal) };
      scrollTo(0, scrolls.get(place) ?? 0);
    }
    if (search.detail) {
      const listed = drawn.records.find(({ id }) => id === search.detail);
      showDetail(listed ?? (await ask("record", { id: search.detail }, { signal })));
    }
  } catch (error) {
    if (signal.aborted) return;
    if (!drawn) present("");
    report(error);
  }
}

byId("words").onsubmit = (event) => {
  event.preventDefault();
  drawn = null; // the same words again look for what is new
  go({ text: event.target.text.value.trim() || null, where: current().where });
};
byId("skip").onclick = (event) => {
  event.preventDefault();
  results.focus();
};
history.scrollRestoration = "manual";
watch(render);
render();
