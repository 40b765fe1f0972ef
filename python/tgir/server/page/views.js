// What the main column shows. A view loads a listing, which has:
//   status, notes, tools, content, empty, pages    what is drawn
//   records()                                      those shown, in order
//   placeOf(id), beside(id, step)                  for Previous and Next in Details
//   onCounted(matches)                             is told the server's count of a search's matches
//   reading                                        how the server read the words, if there are any

import { amend, changed, hasQuery, link } from "./address.js";
import { ask, pause } from "./api.js";
import { card, grid, skipLink } from "./cards.js";
import { make } from "./dom.js";
import { hits } from "./hits.js";
import { t } from "./language.js";
import { overviewOf } from "./overview.js";
import { reviewOf } from "./review.js";
import { exporting } from "./tools.js";

const PAGE = 60, GROUPS = 20, DRAFTS = 50;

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
    const to = (at, key, label) => link(changed(search, { start: at || null }), { className: "button", key }, label);
    return found.total > size || start ? [
      start > 0 && to(Math.max(0, start - size), "previous page", t("Previous")),
      make("span", { className: "hint" },
        t("{first}–{last} of {total}", { first: start + 1, last: Math.min(start + size, found.total), total: found.total })),
      start + size < found.total && to(start + size, "next page", t("Next")),
    ] : [];
  };
  const notes = [isPast && found.total && [t("The list is shorter than this link expects. This is its last page.")]];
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

async function overview(search, about, signal) {
  const found = await ask("overview", {}, { signal }), count = about.images;
  const toAll = (key) => link({ all: true }, { className: "button", key }, t("Browse all {count} pictures", { count }));
  return {
    status: `${t("{count} pictures", { count })}. ${t("Click one for more like it.")}`,
    notes: [],
    tools: [toAll("all")],
    content: overviewOf(found, search),
    pages: [toAll("all again")],
    ...stepping(found.records, 0, found.records.length),
  };
}

const collection = {
  heading: () => t("The collection"),
  waiting: () => t("Loading…"),
  async load(search, about, signal) {
    const { where } = search, size = Math.min(PAGE, about.max_k);
    if (!(search.all || where.length || about.images <= PAGE)) return overview(search, about, signal);
    const load = (start, count = size) => ask("records", { where, start, count }, { signal });
    const { found: { total, records }, start, here, notes, tools, pages } = await paged(search, size, load);
    const selection = () => ({ count: total, name: t("{count} pictures", { count: total }) });
    const steps = stepping(records, start, total);
    return {
      status: `${selection().name}. ${total ? t("Click one for more like it.") : ""}`,
      notes,
      tools: [where.length && total && exporting(search, about, selection), ...tools],
      content: [skipLink(), grid(records.map((record) => card(record, here)))],
      empty: where.length ? t("No picture passes these filters.") : t("There are no pictures here yet."),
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
    const words = { mirrored: t("mirrored"), turned: t("turned"), negative: t("negative") };
    const ways = alterations.length ? ` (${alterations.map((each) => words[each]).join(", ")})` : "";
    const numbers = { number: numberOf(id), source: numberOf(of) }, sides = { width: size[0], height: size[1] };
    const name = {
      first: t("No. {number}", numbers),
      copy: t("No. {number}: the same photograph as no. {source}", numbers),
      crop: t("No. {number}: a part of no. {source}", numbers),
      uncropped: t("No. {number}: shows more than no. {source}", numbers),
    }[kind] + ways;
    const extent = isLargest ? t("{width} × {height} pixels, the most in this group", sides) : t("{width} × {height} pixels", sides);
    // A crop's box lies in its source, not in itself.
    const crops = group.filter((other) => other.of === id && other.box)
      .map((other) => ({ box: other.box, label: String(numberOf(other.id)) }));
    return { ...member, box: member.print, crops, note: `${name}\n${extent}` };
  });
}

const duplicates = {
  heading: () => t("Duplicates"),
  waiting: () => t("Comparing the pictures. In a large collection this takes minutes…"),
  async load(search, about, signal) {
    if (!about.can_find_duplicates) {
      throw Object.assign(new Error(t("This collection cannot list its duplicates.")), { status: 404 });
    }
    const { found, start, here, notes, tools, pages } = await paged(search, GROUPS, async (start) => {
      for (;; await pause(1)) {
        const answer = await ask("duplicates", { start, count: GROUPS }, { signal });
        if (answer.ready) return answer;
      }
    });
    const groups = found.groups.map(described), records = groups.flat();
    return {
      status: t("{count} groups of reprints, crops and rescans.", { count: found.total }),
      notes,
      tools,
      content: [skipLink(), make("div", { className: "groups" }, ...groups.map((group, at) =>
        make("div", { className: "group" },
          make("h2", {}, t("Group {number}", { number: start + at + 1 })), grid(group.map((member) => card(member, here))))))],
      empty: t("No duplicates found."),
      pages,
      ...stepping(records, 0, records.length),
    };
  },
};

const review = {
  heading: () => t("Review suggestions"),
  waiting: () => t("Comparing the pictures with the archive…"),
  async load(search, about, signal) {
    if (!about.can_review) throw Object.assign(new Error(t("This collection makes no suggestions.")), { status: 404 });
    const load = (start) => ask("suggestions", { where: search.where, start, count: DRAFTS }, { signal });
    const { found: { total, drafts }, here, notes, tools, pages } = await paged(search, DRAFTS, load);
    const own = reviewOf(drafts, here, about);
    return {
      status: t("{count} records with an empty title, date, place or subject.", { count: total }),
      notes: [...notes, ...own.notes],
      tools: [...own.tools, ...tools],
      content: own.content,
      empty: t("Nothing is missing here."),
      pages,
      ...stepping(drafts, 0, drafts.length),
    };
  },
};

export const viewOf = (search) => ({ duplicates, review })[search.view] ?? (hasQuery(search) ? hits : collection);
