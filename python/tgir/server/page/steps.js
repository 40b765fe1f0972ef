// The page's place in the browser's history. No other module changes the history.
//
// history.back() returns before the browser has moved, and a step that is added meanwhile is then
// left behind or dropped. So the page keeps its own record of the current step, which changes at
// once, and changes to the browser's history wait in a queue until the browser has moved.

const newEntry = () => Math.random().toString(36).slice(2);
const stepInBrowser = () => ({ entry: newEntry(), address: location.search, ...history.state });
const queue = [];
let step = stepInBrowser(), isGoingBack = false;

function flush() {
  while (queue.length && !isGoingBack) queue.shift()();
}

function enqueue(change) {
  queue.push(change);
  flush();
}

function write(method, next) {
  step = next;
  enqueue(() => history[method](next, "", next.address));
}

// Returns the current step. Its `address` is the query string, and its `entry` a name that survives a reload.
// An overlay that was opened over a list also has that list's step, as `beneath`.
export const currentStep = () => step;

export const pushStep = (address, beneath) => write("pushState", { entry: newEntry(), address, beneath });

export const replaceStep = (address, beneath) => write("replaceState", { entry: newEntry(), address, beneath });

// Changes only the address. The step keeps its name, and so its scroll position.
export const amendStep = (address) => write("replaceState", { ...step, address });

export function returnToStepBeneath() {
  step = step.beneath;
  enqueue(() => {
    isGoingBack = true;
    history.back();
  });
}

// `listener` is called when the browser moves to a step that the page does not already show.
export function watchSteps(listener) {
  history.replaceState(step, "");
  addEventListener("popstate", () => {
    isGoingBack = false;
    if (queue.length) return flush();
    const shown = step;
    step = stepInBrowser();
    if (step.entry !== shown.entry || step.address !== shown.address) listener();
  });
}
