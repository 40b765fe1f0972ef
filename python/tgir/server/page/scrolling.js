// Each step of the history has its own scroll position. A new step starts at the top.

import { currentStep } from "./steps.js";

const KEPT = "tgir-scrolls", MOST = 100;
const positions = new Map(JSON.parse(sessionStorage.getItem(KEPT) ?? "[]"));
let onScreen = null;

// Remembers the current step's scroll position. Call it before the page changes.
export function leave() {
  if (onScreen) positions.set(onScreen, scrollY);
  onScreen = null;
}

export function arrive({ isRedrawn }) {
  onScreen = currentStep().entry;
  if (isRedrawn) scrollTo(0, positions.get(onScreen) ?? 0);
}

history.scrollRestoration = "manual";
addEventListener("pagehide", () => {
  if (onScreen) positions.set(onScreen, scrollY);
  sessionStorage.setItem(KEPT, JSON.stringify([...positions].slice(-MOST)));
});
