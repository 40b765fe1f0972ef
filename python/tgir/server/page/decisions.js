// A cataloguer's decisions. The browser keeps them, as the server is read-only.
// Each has a record's `id`, a suggestion's `role` and `value`, `isAccepted`, and the `cells` to export.

// A decision is an item of its own, so that two tabs do not overwrite each other's work.
export function decisionsFor(collection) {
  const prefix = `tgir-decision ${JSON.stringify([location.pathname, collection])} `;
  const keyOf = (id, { role, value }) => prefix + JSON.stringify([id, role, value]);
  const keys = () => Object.keys(localStorage).filter((key) => key.startsWith(prefix)).sort();
  const under = (start) => keys().filter((key) => key.startsWith(start)).map((key) => JSON.parse(localStorage[key]));
  const all = () => under(prefix);
  const of = (id) => under(`${prefix}[${JSON.stringify(id)},`);
  const undo = (id, suggestion) => localStorage.removeItem(keyOf(id, suggestion));

  function decide(id, { role, value, cells }, isAccepted) {
    localStorage.setItem(keyOf(id, { role, value }), JSON.stringify({ id, role, value, cells, isAccepted }));
    // A record has several subjects, but one title, date and place.
    for (const other of isAccepted && role !== "subject" ? of(id) : []) {
      if (other.role === role && other.value !== value && other.isAccepted) undo(id, other);
    }
  }

  // Returns the accepted cells by id and header, with the terms under one header joined.
  function accepted() {
    const changes = Object.create(null);
    for (const { id, cells } of all().filter(({ isAccepted }) => isAccepted)) {
      const row = (changes[id] ??= Object.create(null));
      for (const [header, text] of Object.entries(cells)) row[header] = row[header] ? `${row[header]}; ${text}` : text;
    }
    return changes;
  }

  return { all, of, decide, undo, accepted, clear: () => keys().forEach((key) => localStorage.removeItem(key)) };
}
