// Draws the page from its address.

import { amend, current, go, hasPicture, link, listOf, narrowedLike, queryString, watch, withoutOverlay } from "./address.js";
import { ask } from "./api.js";
import { showBranding } from "./branding.js";
import { hideComparison, showComparison } from "./compare.js";
import { hideDetail, showDetail } from "./detail.js";
import { button, byId, fill, focusedKey, make, refocus, submitting } from "./dom.js";
import { showFacets } from "./facets.js";
import { showFilters } from "./filters.js";
import { language, LANGUAGES, preferredLanguage, speak, t } from "./language.js";
import { showExamples, showTray } from "./marks.js";
import { mend } from "./mending.js";
import { untilAnswered } from "./offline.js";
import { choosePicture } from "./own.js";
import { refill } from "./pictures.js";
import { clearQuery, locate, queryRecord, showHeatmap, showQuery } from "./query.js";
import { readingOf } from "./reading.js";
import { arrive, leave } from "./scrolling.js";
import { viewOf } from "./views.js";

const results = byId("results"), words = byId("words");
const gone = () => t("This link is to a picture that is not in the collection.");
let about = null, drawn = null, drawing = null, opening = null;

// While a search loads, the previous one's results stay visible, but cannot be used.
function setBusy(isBusy) {
  results.ariaBusy = String(isBusy);
  for (const id of ["results", "pages", "tools", "reading", "chips", "notes", "examples"]) {
    byId(id).inert = isBusy;
  }
}

function present({ status = "", notes = [], tools = [], content = [], empty, pages = [], records, reading }) {
  const isEmpty = records && !records().length;
  refill(results, ...(isEmpty ? [make("p", { className: "empty" }, empty)] : content));
  fill(byId("status"), status);
  fill(byId("reading"), ...readingOf(current(), reading));
  fill(byId("notes"), ...notes.filter(Boolean).map((note) => make("p", {}, ...note)));
  fill(byId("tools"), ...tools);
  fill(byId("pages"), ...pages);
  setBusy(false);
  showTray();
}

function report(error) {
  const isGone = error.status === 404 && current().id && !queryRecord();
  const remedy = error.needsFile ? button(t("Choose a picture"), choosePicture)
    : [400, 404].includes(error.status) ? link({}, { className: "button" }, t("Show the collection"))
    : button(t("Try again"), () => render(true));
  fill(byId("problem"), make("span", {}, isGone ? gone() : error.message), remedy);
}

async function loadCollection(signal) {
  if (!about) showBranding((about = await ask("collection", {}, { signal })));
  byId("to-duplicates").hidden = !about.can_find_duplicates;
  byId("to-review").hidden = !about.can_review;
  byId("to-review").href = queryString({ view: "review", where: current().where });
  if (about.upload_types) byId("file").accept = about.upload_types.join(",");
}

async function load(search, signal) {
  const view = viewOf(search);
  fill(byId("heading"), view.heading(search));
  fill(byId("status"), view.waiting());
  words.elements.text.value = hasPicture(search) ? "" : search.text ?? "";
  clearQuery(search);
  await loadCollection(signal);
  document.title = `${view.heading(search)} · ${about.title}`;
  showFilters(search, about);
  await showQuery(search, about, signal);
  const [listing, asTyped] = await Promise.all([
    view.load(search, about, signal),
    hasPicture(search) && search.text && locate(search, signal),
    showExamples(search, about, signal),
  ]);
  // The heatmap was asked for beside the search, to save time. It is of no use if the request held more than a thing.
  const thing = listing.reading?.chips.length ? listing.reading.words : search.text;
  const found = asTyped && thing && (thing === search.text ? asTyped : await locate({ ...search, text: thing }, signal));
  const warning = found && showHeatmap(found, thing, search.box);
  return { ...listing, notes: [warning, ...listing.notes] };
}

async function loadOrMend(signal) {
  try {
    return await load(current(), signal);
  } catch (error) {
    if (!about || ![400, 404].includes(error.status)) throw error;
    const { changes, notes } = await mend(current(), about, signal);
    if (!notes.length) throw error;
    amend(changes);
    const listing = await load(current(), signal);
    return { ...listing, notes: [...notes.map((note) => [note]), ...listing.notes] };
  }
}

// Draws the current address's list, and returns whether it got to the end.
async function redraw() {
  drawing?.abort();
  const { signal } = (drawing = new AbortController()), key = focusedKey();
  const hadFocus = document.activeElement !== document.body;
  let keyOnLeaving = null;
  drawn = null;
  setBusy(true);
  byId("facets").ariaBusy = "true";
  scrollTo(0, 0);
  try {
    const listing = await loadOrMend(signal);
    signal.throwIfAborted();
    drawn = { key: listOf(current()), listing };
    present(listing);
    keyOnLeaving = arrive({ isRedrawn: true });
    // Counting runs the search again, so it waits until the first hits are there.
    if (!current().view) showFacets(current(), about, signal, listing.onCounted);
  } catch (error) {
    if (signal.aborted) return false;
    present({});
    byId("examples").hidden = true;
    fill(byId("facets"));
    report(error);
  }
  // After a search, the next Tab should reach the hits, unless the reader has begun to type another.
  const isDone = words.contains(document.activeElement) && words.elements.text.value.trim() === current().text;
  if (isDone || (keyOnLeaving && document.activeElement === results)) document.activeElement.blur();
  if (hadFocus || keyOnLeaving) refocus(keyOnLeaving ?? key, byId("problem").querySelector("a, button") ?? results);
  return true;
}

function hideOverlays({ detail, compare }) {
  if (!compare.length) hideComparison();
  const id = detail && !compare.length ? null : hideDetail();
  // Previous and Next may have led far from the card that was opened.
  if (id && !compare.length) results.querySelector(`[data-key="${CSS.escape(`details ${id}`)}"]`)?.focus();
}

async function showOverlay(search, signal) {
  const show = search.compare.length ? showComparison : search.detail && showDetail;
  byId("main").classList.toggle("opening", Boolean(show));
  try {
    if (show) await untilAnswered(() => show(search, drawn.listing, about, signal), signal);
  } catch (error) {
    if (signal.aborted) return;
    amend(withoutOverlay(search));
    hideOverlays(current());
    fill(byId("problem"), error.status === 404 ? gone() : error.message);
    byId("problem").scrollIntoView({ block: "center" });
  } finally {
    byId("main").classList.remove("opening");
  }
}

async function render(isAgain) {
  leave();
  opening?.abort();
  const { signal } = (opening = new AbortController());
  hideOverlays(current());
  fill(byId("problem"));
  if (isAgain) about = null;
  if (!isAgain && drawn?.key === listOf(current())) arrive({ isRedrawn: false });
  else if (!(await redraw())) return;
  if (drawn) await showOverlay(current(), signal);
  else hideOverlays(withoutOverlay(current()));
}

words.onsubmit = submitting(({ text }) => go(narrowedLike(current(), { text: text.value.trim() || null })));
byId("language").onchange = async ({ target }) => {
  await speak(target.value, { isChosen: true });
  target.value = language();
  render(true);
};
await speak(preferredLanguage());
fill(byId("language"), ...Object.entries(LANGUAGES).map(([value, name]) =>
  make("option", { value, lang: value, selected: value === language() }, name)));
watch(render);
render();
