// The view of a search's hits: the matches, a line, and the weak ones. It grows by "Show more".

import { amend, changed, hasPicture, link, uploaded } from "./address.js";
import { ask } from "./api.js";
import { card, grid, skipLink } from "./cards.js";
import { button, byId, counted, figure, fill, make } from "./dom.js";
import { exporting, manifestLink, ordering, searchValues } from "./tools.js";

const FIRST = 30, MOST_AT_ONCE = 120, MOST_RESTORED = 1000;
const PLAIN_WHY = "Nothing better was left."; // That of a weak hit with no other reason.

function heading(search) {
  const { text, box, like } = search, part = box ? "region" : "picture";
  if (hasPicture(search)) return `More like ${text ? `“${text}” in ` : ""}this ${part}`;
  const examples = like.length === 1 ? "your example" : "your examples";
  return !text ? `More like ${examples}` : like.length ? `“${text}”, like ${examples}` : `“${text}”`;
}

function spelling(search, records) {
  if (search.correct) {
    // A literal search already says so, over the notes.
    return !search.literal &&
      ["The words were taken just as typed. ", link(changed(search, { correct: null }), {}, "Allow corrections")];
  }
  const pairs = Object.entries(Object.assign({}, ...records.map(({ corrected }) => corrected)));
  return pairs.length && [
    `Searched for ${pairs.map(([typed, found]) => `“${found}” in place of “${typed}”`).join(", and ")}. `,
    link(changed(search, { correct: false }), {}, "Search just as typed"),
  ];
}

// Says why a search by words has no match, as when no record holds a name among them.
function lack(search, matches, weak) {
  if (matches.length || !search.text || hasPicture(search)) return null;
  const whys = new Set(weak.map(({ why }) => why).filter((why) => why !== PLAIN_WHY));
  return whys.size && [[...whys].slice(0, 2).join(" ")];
}

// A match may score under a weak hit, so the matches are all asked for before any weak one.
// Returns a function that fetches the next `count` hits, or fewer at the end.
// `onReading` is told how the server read the words.
function pager(search, about, signal, onReading) {
  const known = new Set(), spare = [];
  let [atLeast, start] = ["likely", 0];
  return async (count) => {
    while (atLeast && spare.length < count) {
      const toPass = atLeast === "weak" ? Math.max(0, known.size - start) : 0;
      const k = Math.min(count - spare.length + toPass, about.max_k);
      const values = { ...searchValues(search), at_least: atLeast, start, k };
      const { hits, reading } = await ask("search", values, { file: uploaded(), signal });
      onReading(reading);
      spare.push(...hits.filter(({ id }) => !known.has(id) && known.add(id)));
      [atLeast, start] = hits.length === k ? [atLeast, start + k] : [atLeast === "likely" && "weak", 0];
    }
    return spare.splice(0, count);
  };
}

async function load(search, about, signal) {
  const matches = [], weak = [], grids = [grid([]), grid([])], records = () => [...matches, ...weak];
  const line = make("h2", { className: "line" }), skip = skipLink();
  const next = pager(search, about, signal, (answered) => (reading = answered));
  const more = button("Show more", showMore), ending = make("p", { className: "hint", role: "status" });
  const fault = make("p", { className: "fault", role: "alert" });
  let fetched = 0, isAll = false, growing = null, reading = null;
  const isAtEnd = () => isAll || fetched >= about.max_hits;

  function status() {
    if (!matches.length) return "Nothing matches.";
    const count = counted(matches.length, "match", "matches");
    return weak.length || isAll ? `${count}.` : `The first ${count}.`;
  }

  // Fetches up to `wanted` more hits, and returns the cards that it added for them.
  async function fetchSome(wanted) {
    const count = Math.min(wanted, about.max_hits - fetched), hits = await next(count);
    [fetched, isAll] = [fetched + hits.length, hits.length < count];
    const cards = hits.map((hit) => {
      const isWeak = hit.match === "weak";
      (isWeak ? weak : matches).push(hit);
      return grids[Number(isWeak)].appendChild(card(hit, search));
    });
    grids[0].hidden = !matches.length;
    grids[1].hidden = line.hidden = !weak.length;
    more.hidden = isAtEnd();
    fill(line, matches.length ? "Weak hits. These are only the next nearest pictures."
      : "Nothing matches. These are only the nearest pictures.");
    fill(ending, isAll ? fetched && "That is all." : isAtEnd() &&
      `A search shows only its first ${figure(fetched)} pictures. Add a word or a filter to see others.`);
    return cards;
  }

  // Describes which hits go into a CSV file or a manifest.
  const selection = () => matches.length
    ? { values: { at_least: "likely" }, count: Infinity, name: "all the matches, and no weak hit" }
    : { count: fetched, name: counted(fetched, "weak hit") };

  function grow() {
    growing ??= fetchSome(Math.min(fetched, MOST_AT_ONCE, about.max_k)).then((cards) => {
      amend({ k: fetched });
      fill(byId("status"), status());
      return cards;
    }).finally(() => (growing = null));
    return growing;
  }

  async function showMore() {
    Object.assign(more, { textContent: "Loading…", ariaDisabled: "true" });
    fill(fault);
    try {
      const [first] = await grow();
      first?.prepend(skip);
      (first ?? byId("pages")).focus({ preventScroll: true });
    } catch (error) {
      fill(fault, `No more could be shown. ${error.message}`);
    }
    Object.assign(more, { textContent: "Show more", ariaDisabled: null });
  }

  await fetchSome(Math.min(search.k ?? Math.min(FIRST, about.max_k), MOST_RESTORED));
  const placeOf = (id) => records().findIndex((each) => each.id === id);
  return {
    status: status(),
    reading,
    notes: [lack(search, matches, weak), spelling(search, records())],
    tools: fetched
      ? [ordering(search, about), exporting(search, about, selection), manifestLink(search, about, selection())]
      : [],
    content: [skip, grids[0], line, grids[1]],
    empty: `Nothing matches. ${search.where.length ? "Try without a filter." : search.text ? "Try other words." : ""}`,
    pages: [more, ending, fault],
    records,
    placeOf(id) {
      const number = placeOf(id) + 1, total = records().length;
      return number && { number, total, isGrowing: !isAtEnd(), isLast: isAtEnd() && number === total };
    },
    async beside(id, step) {
      if (placeOf(id) + step === records().length && !isAtEnd()) await grow();
      const next = records()[placeOf(id) + step];
      return next && { detail: next.id };
    },
  };
}

export const hits = { heading, waiting: "Searching…", load };
