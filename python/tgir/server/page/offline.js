// What waits for a server that does not answer, and the notice that says so meanwhile.

import { pause } from "./api.js";
import { byId, fill } from "./dom.js";
import { t } from "./language.js";

export const RETRY_SECONDS = 2;
const unanswered = new Set();

// Shows the notice for as long as any `waiter` is unanswered.
export function setUnanswered(waiter, isSo) {
  unanswered[isSo ? "add" : "delete"](waiter);
  const notice = unanswered.size ? t("The server is not answering. The pictures will come back when it does.") : "";
  if (byId("offline").textContent === notice) return;
  byId("offline").togglePopover(Boolean(notice)); // A popover also shows over a dialog.
  fill(byId("offline"), notice);
}

// Returns what `task` gives, trying again while the server is away. A proxy then answers 502 or 504 in its place.
export async function untilAnswered(task, signal) {
  const waiter = {}, giveUp = () => setUnanswered(waiter, false);
  signal.addEventListener("abort", giveUp);
  try {
    for (;; await pause(RETRY_SECONDS)) {
      signal.throwIfAborted();
      try {
        return await task();
      } catch (error) {
        if (signal.aborted || !(error.isUnanswered || [502, 503, 504].includes(error.status))) throw error;
        setUnanswered(waiter, true);
      }
    }
  } finally {
    signal.removeEventListener("abort", giveUp);
    giveUp();
  }
}
