// The address holds the whole search. Only a dropped picture lives beside it, until the page closes.

import { make } from "./dom.js";

const SINGLE = ["view", "id", "upload", "text", "box", "k", "start", "detail"];
const uploads = new Map();
let onChange = () => {};

export function current() {
  const query = new URLSearchParams(location.search);
  const search = Object.fromEntries(SINGLE.map((name) => [name, query.get(name) || null]));
  return { ...search, where: query.getAll("where") };
}

export const uploaded = () => uploads.get(current().upload);

export function queryString(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) =>
    [value].flat().filter((item) => item !== null && item !== undefined).map((item) => [name, item]));
  return `?${new URLSearchParams(pairs)}`;
}

export function go(search, file) {
  if (file) uploads.set(search.upload, file);
  const address = queryString(search);
  const isSame = address === queryString(current());
  if (!isSame) history.pushState({ isInner: true }, "", address);
  onChange();
}

export const link = (search, properties, ...children) =>
  make("a", { href: queryString(search), ...properties }, ...children);

export function watch(listener) {
  onChange = listener;
  addEventListener("popstate", () => onChange());
  document.addEventListener("click", (event) => {
    const target = event.target.closest("a[href^='?']");
    if (!target || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    const query = new URLSearchParams(target.search);
    go({ ...Object.fromEntries(query), where: query.getAll("where") });
  });
}
