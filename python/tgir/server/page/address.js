// The address holds the whole search. Only a dropped picture lives beside it, until the page closes.

import { make } from "./dom.js";
import { amendStep, currentStep, pushStep, replaceStep, returnToStepBeneath, watchSteps } from "./steps.js";

const SINGLE = ["view", "id", "upload", "text", "box", "without", "sort", "correct", "literal", "k", "start", "all", "detail"];
const SEVERAL = ["where", "like", "unlike", "compare"];
const uploads = new Map();
let onChange = () => {};

// Parses a query string into a search. Parts that mean nothing, as in a link that was cut short, are left out.
function read(text) {
  const query = new URLSearchParams(text);
  const search = Object.fromEntries([
    ...SINGLE.map((name) => [name, query.get(name)?.trim() ? query.get(name) : null]),
    ...SEVERAL.map((name) => [name, [...new Set(query.getAll(name))].filter(Boolean)]),
  ]);
  for (const name of ["k", "start"]) search[name] = /^\d{1,15}$/.test(search[name]) && Number(search[name]) || null;
  if (search.correct !== "false") search.correct = null;
  if (search.literal !== "true" || !search.text) search.literal = null;
  if (["duplicates", "review"].includes(search.view)) {
    const { view, start, detail, compare } = search, where = view === "review" ? search.where : [];
    return { ...read(""), view, start, detail, compare, where };
  }
  search.view = null;
  if (search.id) search.upload = null;
  if (!hasPicture(search)) search.box = null;
  if (!hasQuery(search)) Object.assign(search, { unlike: [], without: null, sort: null, k: null });
  // `all` asks for the list of all pictures, in place of the overview.
  search.all = !hasQuery(search) && (search.all || (search.start && !search.where.length)) ? "true" : null;
  return search;
}

export const hasPicture = ({ id, upload }) => Boolean(id || upload);

export const hasQuery = (search) => hasPicture(search) || Boolean(search.text || search.like.length);

export const current = () => read(currentStep().address);

// Returns a new search that keeps what narrows another: its filters, and what it leaves out.
export const narrowedLike = ({ where, without }, query) => ({ ...query, where, without });

// Picks the parts of an address that the server's search routes take.
export const searchValues = ({ id, text, box, where, like, unlike, without, sort, correct, literal }) =>
  ({ id, text, box, where, like, unlike, without, sort, correct, literal });

export const uploaded = () => uploads.get(current().upload);

export function queryString(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value].flat().filter((item) => item !== null && item !== undefined).map((item) => [name, item]));
  return `?${new URLSearchParams(pairs)}`;
}

export const withoutOverlay = (search) => ({ ...search, detail: null, compare: [] });

const hasOverlay = ({ detail, compare }) => Boolean(detail || compare.length);

// Returns a key that is equal for all addresses that show the same list, whatever overlay is open.
export const listOf = (search) => queryString({ ...withoutOverlay(search), k: null });

// Returns a copy of the search with `changes`, on its first page and with no overlay.
export const changed = (search, changes) => ({ ...withoutOverlay(search), k: null, start: null, ...changes });

export function go(search, file) {
  if (file) uploads.set(search.upload, file);
  const now = current(), next = read(queryString(search)), address = queryString(next);
  const isAgain = address === queryString(now), isOverlay = hasOverlay(next) && listOf(next) === listOf(now);
  // Details that are still loading give way to others, or closing those would show the first.
  if (isAgain || (isOverlay && now.detail && next.detail)) replaceStep(address, currentStep().beneath);
  else pushStep(address, isOverlay ? currentStep() : null);
  onChange(isAgain);
}

export const refine = (changes) => go(changed(current(), changes));

// Corrects the address, without adding a step to the history or redrawing the page.
export const amend = (changes) => amendStep(queryString({ ...current(), ...changes }));

// Shows something else in an overlay, with no new step for Back.
export function turnTo(changes) {
  // On another page of the list, closing must not return to the page that lay beneath.
  if ("start" in changes) replaceStep(currentStep().address, null);
  amend(changes);
  onChange();
}

export function closeOverlay() {
  if (!currentStep().beneath) return turnTo(current().compare.length ? { compare: [] } : { detail: null });
  returnToStepBeneath();
  onChange();
}

export const link = (search, properties, ...children) =>
  make("a", { href: queryString(search), ...properties }, ...children);

// Calls `listener` after each navigation, with true if the same address was asked for again.
export function watch(listener) {
  onChange = listener;
  watchSteps(listener);
  document.addEventListener("click", (event) => {
    const target = event.target.closest("a[href^='?'], a[href^='#']");
    if (!target || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    if (target.hash) return document.querySelector(target.hash).focus();
    const search = read(target.search);
    // An overlay lies on the list as it is now, which may have grown since the link was made.
    go(hasOverlay(search) ? { ...search, k: current().k } : search);
  });
}
