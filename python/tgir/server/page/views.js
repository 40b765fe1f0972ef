// What the main column shows. A view loads a listing, which has:
//   status, notes, tools, content, empty, pages    what is drawn
//   records()                                      those shown, in order
//   placeOf(id), beside(id, step)                  for Previous and Next in Details
//   reading                                        how the server read the words, if there are any

import { amend, changed, hasQuery, link } from "./address.js";
import { ask, pause } from "./api.js";
import { card, grid, skipLink } from "./cards.js";
import { counted, figure, make } from "./dom.js";
import { hits } from "./hits.js";
import { reviewOf } from "./review.js";
import { exporting } from "./tools.js";

const PAGE = 60, GROUPS = 20, DRAFTS = 50;
const KINDS = { copy: "the same photograph as", crop: "a part of", uncropped: "shows more than" };

// Loads one page of `size` items, and builds its pager. `load(start)` returns the items with their `total`.
// A link that points past the end gets the last page.
async function paged(search, size, load) {
  let start = search.start ?? 0, found = await load(start);
  const isPast = start > 0 && start >= found.total;
  if (isPast) {
    start = Math.max(0, Math.ceil(found.total / size) - 1) * size;
    found = await load(start);
    amend({ start: start || null });
  }
  const pager = () => {
    const to = (at, label) =>
      link(changed(search, { start: at || null }), { className: "button", key: label }, label);
    return found.total > size || start ? [
      start > 0 && to(Math.max(0, start - size), "Previous"),
      make("span", { className: "hint" },
        `${figure(start + 1)}–${figure(Math.min(start + size, found.total))} of ${figure(found.total)}`),
      start + size < found.total && to(start + size, "Next"),
    ] : [];
  };
  const notes = [isPast && found.total && ["The list is shorter than this link expects. This is its last page."]];
  // Both have the same keys, so paging from the foot leaves the focus at the head, in view.
  return { found, start, notes, here: { ...search, start: start || null }, tools: pager(), pages: pager() };
}

// Returns a listing's `records`, `placeOf` and `beside`, for a page that skips `start` of `total` records.
function stepping(records, start, total) {
  const indexOf = (id) => records.findIndex((each) => each.id === id);
  return {
    records: () => records,
    placeOf(id) {
      const number = start + indexOf(id) + 1;
      return indexOf(id) >= 0 && { number, total, isLast: number === total };
    },
    async beside(id, step) {
      const next = records[indexOf(id) + step];
      return next && { detail: next.id };
    },
  };
}

const collection = {
  heading: () => "The collection",
  waiting: "Loading…",
  async load(search, about, signal) {
    const { where } = search, size = Math.min(PAGE, about.max_k);
    const load = (start, count = size) => ask("records", { where, start, count }, { signal });
    const { found: { total, records }, start, here, notes, tools, pages } = await paged(search, size, load);
    const selection = () => ({ count: total, name: counted(total, "picture") });
    const steps = stepping(records, start, total);
    return {
      status: `${counted(total, "picture")}.${total ? " Click one for more like it." : ""}`,
      notes,
      tools: [where.length && total && exporting(search, about, selection), ...tools],
      content: [skipLink(), grid(records.map((record) => card(record, here)))],
      empty: where.length ? "No picture passes these filters." : "There are no pictures here yet.",
      pages,
      ...steps,
      async beside(id, step) {
        const onThisPage = await steps.beside(id, step), at = start + (step < 0 ? -1 : records.length);
        if (onThisPage || at < 0) return onThisPage;
        const [next] = (await load(at, 1)).records;
        return next && { detail: next.id, start: Math.max(0, start + step * size) || null };
      },
    };
  },
};

// Gives each member of a group of duplicates a note with its number, kind and size, and outlines its crops.
function described(group) {
  const numberOf = (id) => group.findIndex((member) => member.id === id) + 1;
  const pixels = ({ size }) => size[0] * size[1];
  return group.map((member) => {
    const { id, kind, of, size, alterations } = member;
    const isLargest = group.every((other) => other === member || pixels(other) < pixels(member));
    const ways = alterations.length ? ` (${alterations.join(", ")})` : "";
    const name = `No. ${numberOf(id)}${of ? `: ${KINDS[kind]} no. ${numberOf(of)}${ways}` : ""}`;
    const extent = `${size[0]} × ${size[1]} pixels${isLargest ? ", the most in this group" : ""}`;
    // A crop's box lies in its source, not in itself.
    const crops = group.filter((other) => other.of === id && other.box)
      .map((other) => ({ box: other.box, label: String(numberOf(other.id)) }));
    return { ...member, box: member.print, crops, note: `${name}\n${extent}` };
  });
}

const duplicates = {
  heading: () => "Duplicates",
  waiting: "Comparing the pictures. In a large collection this takes minutes…",
  async load(search, about, signal) {
    if (!about.can_find_duplicates) {
      throw Object.assign(new Error("This collection cannot list its duplicates."), { status: 404 });
    }
    const { found, start, here, notes, tools, pages } = await paged(search, GROUPS, async (start) => {
      for (;; await pause(1)) {
        const answer = await ask("duplicates", { start, count: GROUPS }, { signal });
        if (answer.ready) return answer;
      }
    });
    const groups = found.groups.map(described), records = groups.flat();
    return {
      status: `${counted(found.total, "group")} of reprints, crops and rescans.`,
      notes,
      tools,
      content: [skipLink(), make("div", { className: "groups" }, ...groups.map((group, at) =>
        make("div", { className: "group" },
          make("h2", {}, `Group ${start + at + 1}`), grid(group.map((member) => card(member, here))))))],
      empty: "No duplicates found.",
      pages,
      ...stepping(records, 0, records.length),
    };
  },
};

const review = {
  heading: () => "Review suggestions",
  waiting: "Comparing the pictures with the archive…",
  async load(search, about, signal) {
    if (!about.can_review) throw Object.assign(new Error("This collection makes no suggestions."), { status: 404 });
    const load = (start) => ask("suggestions", { where: search.where, start, count: DRAFTS }, { signal });
    const { found: { total, drafts }, here, notes, tools, pages } = await paged(search, DRAFTS, load);
    const own = reviewOf(drafts, here, about);
    return {
      status: `${counted(total, "record")} with an empty title, date, place or subject.`,
      notes: [...notes, ...own.notes],
      tools: [...own.tools, ...tools],
      content: own.content,
      empty: "Nothing is missing here.",
      pages,
      ...stepping(drafts, 0, drafts.length),
    };
  },
};

export const viewOf = (search) => ({ duplicates, review })[search.view] ?? (hasQuery(search) ? hits : collection);
