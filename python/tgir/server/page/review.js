// The staff's review: each suggestion beside its evidence, to accept, edit or reject.

import { link } from "./address.js";
import { decisionsFor } from "./decisions.js";
import { button, byId, fill, make, submitting } from "./dom.js";
import { t } from "./language.js";
import { picture } from "./pictures.js";
import { download } from "./tools.js";

const MOST_SOURCES = 3;

const roleNames = () => ({ title: t("Title"), date: t("Date"), place: t("Place"), subject: t("Subject") });

const isSame = (first, second) => first.role === second.role && first.value === second.value;

function step(row, by) {
  const rows = [...document.querySelectorAll(".suggestion")], next = rows[rows.indexOf(row) + by] ?? row;
  next.focus({ preventScroll: true });
  next.scrollIntoView({ block: "nearest" });
}

function evidence(draft, { sources = [] }, here) {
  return make("div", { className: "sources" }, ...sources.slice(0, MOST_SOURCES).map((source) =>
    link({ ...here, compare: [draft.id, source.id] },
      { className: "mat", title: source.caption || source.id, ariaLabel: t("Compare with {name}", { name: source.id }), tabIndex: -1 },
      picture(source))));
}

// Builds the row of one suggestion. `series` holds the drafts that a decision with Shift is for.
function suggestionRow(draft, suggestion, series, desk) {
  const { role, sure, why } = suggestion, { decisions } = desk;
  const value = make("div", { className: "value", dir: "auto" }), state = make("span", { className: "state" });
  const decided = () => decisions.of(draft.id).find((each) => isSame(each, suggestion));
  const cells = () => decided()?.cells ?? suggestion.cells;
  const isEdited = () => JSON.stringify(cells()) !== JSON.stringify(suggestion.cells);

  function act(change, isForSeries, edited = cells()) {
    const scans = isForSeries ? series.filter(({ roles }) => roles.includes(role)) : [draft];
    desk.saving(() => scans.forEach(({ id }) => change(id, { ...suggestion, cells: edited })));
    desk.refresh(scans);
    if (row.isConnected) step(row, change === decisions.undo ? 0 : 1);
    else byId("results").focus();
  }

  const accept = (id, each) => decisions.decide(id, each, true), reject = (id, each) => decisions.decide(id, each, false);

  function edit() {
    const fields = Object.entries(cells()).map(([header, text]) =>
      [header, make("input", { value: text, required: true, ariaLabel: header })]);
    const typed = () => Object.fromEntries(fields.map(([header, field]) => [header, field.value.trim()]));
    fill(value, make("form", { onsubmit: submitting(() => act(accept, false, typed())) },
      ...fields.map(([, field]) => field), make("button", {}, t("Save"))));
    fields[0][1].select();
    fields[0][1].focus();
  }

  function show() {
    const decision = decided();
    row.dataset.state = decision ? (decision.isAccepted ? "accepted" : "rejected") : "open";
    fill(value, isEdited() ? Object.values(cells()).join(", ") : suggestion.value);
    fill(state, decision && (decision.isAccepted ? (isEdited() ? t("Edited") : t("Accepted")) : t("Rejected")));
  }

  function onkeydown(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const isTyping = event.target.closest("form"), { shiftKey } = event;
    const handle = isTyping ? { escape: () => (show(), row.focus()) } : {
      arrowdown: () => step(row, 1),
      arrowup: () => step(row, -1),
      a: () => act(accept, shiftKey),
      r: () => act(reject, shiftKey),
      u: () => act(decisions.undo, shiftKey),
      e: edit,
      c: () => row.querySelector(".sources a")?.click(),
    };
    const chosen = handle[event.key.toLowerCase()];
    if (!chosen) return;
    event.preventDefault();
    chosen();
  }

  // The row has keys for all that its buttons do, so Tab need not stop at each.
  const action = (label, onclick) => button(label, onclick, { tabIndex: -1 });
  const row = make("li", { className: "suggestion", tabIndex: 0, onkeydown, show, suggestion },
    make("div", { className: "said" },
      make("p", { className: "hint" }, roleNames()[role], sure && make("strong", { className: "sure" }, t("sure")), state),
      value,
      make("p", { className: "hint" }, why),
      make("div", { className: "actions" },
        action(t("Accept"), () => act(accept)), action(t("Edit"), edit), action(t("Reject"), () => act(reject)),
        series.length > 1 && action(t("Accept for the series"), () => act(accept, true)),
        action(t("Undo"), () => act(decisions.undo)))),
    evidence(draft, suggestion, desk.here));
  show();
  return row;
}

function scanPanel(draft, series, desk) {
  const own = draft.suggestions.map((each) => suggestionRow(draft, each, series, desk));
  const list = make("ul", { className: "suggestions" }, ...own), shared = make("ul", { className: "suggestions" });
  const none = make("p", { className: "hint" }, t("The archive gives no ground for a suggestion."));
  const boxes = new Map(draft.suggestions.filter(({ print }) => print).map(({ print }) => [String(print), print]));
  const labelOf = (print) => String([...boxes.keys()].indexOf(String(print)) + 1);
  for (const row of own.filter(({ suggestion }) => suggestion.print)) {
    row.querySelector(".hint").prepend(t("Print {number}:", { number: labelOf(row.suggestion.print) }), " ");
  }

  // A value that was accepted for the whole series shows here too, though it was not suggested for this scan.
  function refresh() {
    const more = desk.decisions.of(draft.id)
      .filter((each) => each.isAccepted && !draft.suggestions.some((suggestion) => isSame(each, suggestion)));
    for (const row of [...shared.children]) if (!more.some((each) => isSame(each, row.suggestion))) row.remove();
    for (const each of more.filter((one) => ![...shared.children].some((row) => isSame(one, row.suggestion)))) {
      shared.append(suggestionRow(draft, { ...each, why: t("It was accepted for the series.") }, series, desk));
    }
    for (const row of [...own, ...shared.children]) row.show();
    none.hidden = Boolean(own.length + more.length);
  }

  desk.panels.set(draft, refresh);
  refresh();
  const crops = [...boxes.values()].map((box) => ({ box, label: labelOf(box) }));
  return make("article", { className: "scan", ariaLabel: draft.id },
    make("div", { className: "own" },
      link({ ...desk.here, detail: draft.id }, { className: "mat", ariaLabel: t("Details of {name}", { name: draft.id }), key: `details ${draft.id}` },
        picture({ ...draft, crops })),
      make("p", { className: "id" }, draft.id), draft.caption && make("p", { dir: "auto" }, draft.caption)),
    make("div", {}, list, shared, none));
}

// Returns the tools, notes and content that show a page of drafts.
export function reviewOf(drafts, here, about) {
  const decisions = decisionsFor(about.name), tally = make("span", { role: "status" }), fault = make("span", { className: "fault" });
  const desk = {
    decisions,
    here,
    panels: new Map(),
    saving(change) {
      fill(fault);
      try {
        change();
      } catch {
        fill(fault, t("The browser could not keep that decision. Export the others, and then forget them."));
      }
    },
    refresh(scans) {
      for (const draft of scans) desk.panels.get(draft)();
      const all = decisions.all(), accepted = all.filter(({ isAccepted }) => isAccepted).length;
      fill(tally, t("{accepted} accepted and {rejected} rejected, kept in this browser.", { accepted, rejected: all.length - accepted }));
    },
  };

  async function save() {
    const changes = decisions.accepted();
    if (!Object.keys(changes).length) return fill(fault, t("Nothing has been accepted yet."));
    fill(fault);
    await download("api/decisions.csv", {}, new Blob([JSON.stringify(changes)]), `${about.name}-decisions.csv`)
      .catch((error) => fill(fault, `${t("Nothing was exported.")} ${error.message}`));
  }

  function forget() {
    if (!confirm(t("Forget {count} decisions? Export them first.", { count: decisions.all().length }))) return;
    decisions.clear();
    desk.refresh(drafts);
  }

  const numbers = [...new Set(drafts.map(({ series }) => series))];
  const content = numbers.map((number) => {
    const series = drafts.filter((draft) => draft.series === number);
    return make("section", { className: "series" },
      series.length > 1 && make("h2", {}, t("A series of {count} scans", { count: series.length })),
      ...series.map((draft) => scanPanel(draft, series, desk)));
  });
  desk.refresh([]);
  return {
    content,
    tools: [button(t("Export CSV"), save, { className: "primary" }), button(t("Forget decisions"), forget)],
    notes: [
      [t("Up and Down move. A accepts, R rejects, E edits, U undoes and C compares."), " ", t("With Shift, A, R and U hold for the whole series.")],
      [tally, " ", fault],
    ],
  };
}
