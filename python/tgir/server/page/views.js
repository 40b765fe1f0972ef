// What the main column shows. Each gives its heading, a count, the records, and links to more.

import { link, uploaded } from "./address.js";
import { ask, pause } from "./api.js";
import { card, grid } from "./cards.js";
import { counted, make } from "./dom.js";

const PAGE = 60, HITS = 30, GROUPS = 20;
const KINDS = { copy: "a copy of", crop: "cropped from", uncropped: "shows more than" };

function pages(search, total, size) {
  const start = Number(search.start);
  const to = (at, label) => link({ ...search, start: at || null }, { className: "button" }, label);
  return total > size && start < total ? [
    start > 0 && to(Math.max(0, start - size), "Previous"),
    `Page ${Math.ceil(start / size) + 1} of ${Math.ceil(total / size).toLocaleString("en")}`,
    start + size < total && to(start + size, "Next"),
  ] : [];
}

const collection = {
  heading: () => "The collection",
  waiting: "Loading…",
  async load(search, about, signal) {
    const { where, start } = search, count = Math.min(PAGE, about.max_k);
    const { total, records } = await ask("records", { where, start, count }, { signal });
    return {
      records,
      status: `${counted(total, "picture")}.${total ? " Click one for more like it." : ""}`,
      content: grid(records.map((record) => card(record, search))),
      more: pages(search, total, count),
      empty: where.length ? "No picture passes these filters."
        : total ? "There is no such page." : "This index has no pictures yet.",
    };
  },
};

const hits = {
  heading({ id, upload, text, box }) {
    if (!id && !upload) return `“${text}”`;
    return `More like ${text ? `“${text}” in ` : ""}this ${box ? "region" : "picture"}`;
  },
  waiting: "Searching…",
  async load(search, about, signal) {
    const { id, text, box, where } = search, k = Number(search.k ?? Math.min(HITS, about.max_k));
    const file = search.upload && uploaded();
    const { hits: records } = await ask("search", { id, text, box, where, k }, { file, signal });
    const deeper = { ...search, k: Math.min(2 * k, about.max_k) };
    return {
      records,
      status: records.length ? `${counted(records.length, "picture")}, best first.` : "No pictures.",
      content: grid(records.map((record) => card(record, search))),
      more: [records.length === k && k < about.max_k && link(deeper, { className: "button" }, "Show more")],
      empty: `Nothing found. ${where.length ? "Try without a filter." : text ? "Try other words." : ""}`,
    };
  },
};

const duplicates = {
  heading: () => "Duplicates",
  waiting: "Comparing the pictures. In a large collection this takes minutes…",
  async load(search, about, signal) {
    let found;
    const values = { start: search.start, count: GROUPS };
    while (!(found = await ask("duplicates", values, { signal })).ready) await pause(1);
    // A crop's box lies in its source, not in itself.
    const groups = found.groups.map((group) => group.map((member) =>
      ({ ...member, box: group.find((other) => other.of === member.id && other.box)?.box })));
    const note = ({ kind, of, size }) =>
      `${size[0]} × ${size[1]}: ${of ? `${KINDS[kind]} ${of}` : "the largest"}`;
    return {
      records: groups.flat(),
      status: `${counted(found.total, "group")} of reprints, crops and rescans.`,
      content: make("div", { className: "groups" }, ...groups.map((group, at) => make("section", { className: "group" },
        make("h2", {}, `Group ${Number(search.start) + at + 1}`),
        grid(group.map((member) => card(member, search, note(member))))))),
      more: pages(search, found.total, GROUPS),
      empty: "No duplicates found.",
    };
  },
};

export function viewOf(search) {
  if (search.view === "duplicates") return duplicates;
  return search.id || search.upload || search.text ? hits : collection;
}
