// A link may be old or damaged. When the server refuses its search, this finds the parts at fault.

import { ask } from "./api.js";
import { inWords } from "./conditions.js";
import { t } from "./language.js";
import { boxOf, queryRecord } from "./query.js";

async function refusedAmong(items, probe) {
  const isRefused = (item) => probe(item).then(() => false, (error) => [400, 404].includes(error.status));
  const verdicts = await Promise.all(items.map(isRefused));
  return items.filter((_, at) => verdicts[at]);
}

// Returns the `changes` that leave the refused parts out of a search, and `notes` that tell the reader so.
export async function mend(search, about, signal) {
  const changes = {}, notes = [];
  const leaveOut = (name, refused, note) => {
    if (!refused.length) return;
    changes[name] = Array.isArray(search[name]) ? search[name].filter((item) => !refused.includes(item)) : null;
    notes.push(...new Set(refused.map(note)));
  };

  leaveOut("where", await refusedAmong(search.where, (where) => ask("records", { where, count: 1 }, { signal })), (text) =>
    t("The filter “{filter}” does not fit this collection, and was left out.", { filter: inWords(text, about.field_info) })
    + (text.includes("..") ? ` ${t("A range is two years or numbers, the lower first, as in 1860..1875.")}` : ""));
  for (const name of ["like", "unlike"]) {
    const gone = await refusedAmong(search[name], (id) => ask("record", { id }, { signal }));
    leaveOut(name, [...gone, ...search[name].slice(about.max_marked)], () =>
      t("A marked picture is not in the collection, and was left out."));
  }
  if (search.box && queryRecord() && !boxOf(search)) {
    leaveOut("box", [search.box], () => t("This link's box does not fit the picture, so the whole picture was used."));
  }
  const orders = ["id", ...about.field_info.flatMap(({ name, role }) => [name, role])];
  if (search.sort && !orders.includes(search.sort.replace(/^-/, ""))) {
    leaveOut("sort", [search.sort], () => t("This link's order is not one that the collection has, and was left out."));
  }
  signal.throwIfAborted();
  return { changes, notes };
}
