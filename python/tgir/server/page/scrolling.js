// Each step of the history has its own scroll position and focus. A new step starts at the top.

import { focusedKey } from "./dom.js";
import { currentStep } from "./steps.js";

const KEPT = "tgir-places", MOST = 100;
const places = new Map(JSON.parse(sessionStorage.getItem(KEPT) ?? "[]"));
let onScreen = null;

function remember() {
  if (onScreen) places.set(onScreen, { top: scrollY, key: focusedKey() });
}

// Remembers where the reader is in the current step. Call it before the page changes.
export function leave() {
  remember();
  onScreen = null;
}

// Returns the key of the control that had the focus when this step was last left, if any.
export function arrive({ isRedrawn }) {
  const { top = 0, key } = places.get((onScreen = currentStep().entry)) ?? {};
  if (isRedrawn) scrollTo(0, top);
  return key;
}

history.scrollRestoration = "manual";
addEventListener("pagehide", () => {
  remember();
  sessionStorage.setItem(KEPT, JSON.stringify([...places].slice(-MOST)));
});
