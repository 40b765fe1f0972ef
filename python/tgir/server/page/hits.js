// The view of a search's hits: the matches, a line, and the weak ones. It grows by "Show more".

import { amend, changed, hasPicture, link, searchValues, uploaded } from "./address.js";
import { ask } from "./api.js";
import { card, grid, skipLink } from "./cards.js";
import { button, byId, fill, make } from "./dom.js";
import { t } from "./language.js";
import { exporting, manifestLink, ordering } from "./tools.js";

const FIRST = 30, MOST_AT_ONCE = 120, MOST_RESTORED = 1000;

function heading(search) {
  const { text: words, box, like } = search, count = like.length;
  if (hasPicture(search) && words) {
    return box ? t("More like “{words}” in this region", { words }) : t("More like “{words}” in this picture", { words });
  }
  if (hasPicture(search)) return box ? t("More like this region") : t("More like this picture");
  if (!words) return t("More like your examples", { count });
  return count ? t("“{words}”, like your examples", { words, count }) : t("“{text}”", { text: words });
}

function spelling(search, records) {
  if (search.correct) {
    // A literal search already says so, over the notes.
    const allowing = link(changed(search, { correct: null }), {}, t("Allow corrections"));
    return !search.literal && [t("The words were taken just as typed."), " ", allowing];
  }
  const pairs = Object.entries(Object.assign({}, ...records.map(({ corrected }) => corrected)));
  return pairs.length && [
    ...pairs.flatMap(([typed, word]) => [t("Searched for “{word}” in place of “{typed}”.", { word, typed }), " "]),
    link(changed(search, { correct: false }), {}, t("Search just as typed")),
  ];
}

// Says why a search by words has no match, as when no record holds a name among them.
function lack(search, matches, weak) {
  if (matches.length || !search.text || hasPicture(search)) return null;
  const whys = new Set(weak.map(({ why }) => why).filter((why) => why !== t("Nothing better was left.")));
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
  const more = button(t("Show more"), showMore), ending = make("p", { className: "hint", role: "status" });
  const fault = make("p", { className: "fault", role: "alert" });
  let fetched = 0, isAll = false, growing = null, reading = null, counted = null;
  const manifest = manifestLink(search, about);
  const isAtEnd = () => isAll || fetched >= about.max_hits;

  function status() {
    const count = counted?.total || matches.length, isWhole = counted ? count < counted.k : weak.length || isAll;
    if (!count) return t("Nothing matches.");
    return isWhole ? t("{count} matches.", { count }) : t("At least {count} matches.", { count });
  }

  // Describes which hits go into a CSV file or a manifest.
  function selection() {
    if (!matches.length) return { count: fetched, name: t("{count} weak hits", { count: fetched }) };
    const values = { at_least: "likely", k: Math.min(counted?.k ?? Infinity, about.max_hits) };
    return { count: counted?.total ?? Infinity, values, name: t("all the matches, and no weak hit") };
  }

  function refresh() {
    fill(byId("status"), status());
    if (manifest) manifest.select(selection());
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
    fill(line, matches.length ? t("Weak hits. These are only the next nearest pictures.")
      : t("Nothing matches. These are only the nearest pictures."));
    fill(ending, isAll ? fetched && t("That is all.") : isAtEnd() &&
      t("A search shows only its first {most} pictures. Add a word or a filter to see others.", { most: fetched }));
    return cards;
  }

  function grow() {
    growing ??= fetchSome(Math.min(fetched, MOST_AT_ONCE, about.max_k)).then((cards) => {
      amend({ k: fetched });
      refresh();
      return cards;
    }).finally(() => (growing = null));
    return growing;
  }

  async function showMore() {
    Object.assign(more, { textContent: t("Loading…"), ariaDisabled: "true" });
    fill(fault);
    try {
      const [first] = await grow();
      first?.prepend(skip);
      (first ?? byId("pages")).focus({ preventScroll: true });
    } catch (error) {
      fill(fault, `${t("No more could be shown.")} ${error.message}`);
    }
    Object.assign(more, { textContent: t("Show more"), ariaDisabled: null });
  }

  await fetchSome(Math.min(search.k ?? Math.min(FIRST, about.max_k), MOST_RESTORED));
  if (manifest) manifest.select(selection());
  const remedy = search.where.length ? t("Try without a filter.") : search.text ? t("Try other words.") : "";
  const placeOf = (id) => records().findIndex((each) => each.id === id);
  return {
    status: status(),
    reading,
    notes: [lack(search, matches, weak), spelling(search, records())],
    onCounted(answer) {
      counted = answer;
      refresh();
    },
    tools: fetched ? [ordering(search, about), exporting(search, about, selection), manifest] : [],
    content: [skip, grids[0], line, grids[1]],
    empty: `${t("Nothing matches.")} ${remedy}`,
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

export const hits = { heading, waiting: () => t("Searching…"), load };
