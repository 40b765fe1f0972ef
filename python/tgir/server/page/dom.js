// Every node is made here. Strings become text nodes, so no caption or name is ever markup.

export const byId = (id) => document.getElementById(id);

// Creates an element. A `key` names a control, so that its successor gets the focus after a redraw.
export function make(tag, { key, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  if (key) node.dataset.key = key;
  node.append(...children.filter(Boolean));
  return node;
}

export const fill = (node, ...children) => node.replaceChildren(...children.filter(Boolean));

export const button = (label, onclick, properties) =>
  make("button", { type: "button", onclick, ...properties }, label);

export const icon = (name) => {
  const svg = byId("icons").content.getElementById(name).cloneNode(true);
  svg.removeAttribute("id");
  return svg;
};

export const focusedKey = () => document.activeElement?.dataset.key;

// Focuses the control named `key`, or else `fallback`, but only if what had the focus is gone.
export function refocus(key, fallback) {
  if (document.activeElement !== document.body) return;
  const successor = key && document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  (successor || fallback)?.focus({ preventScroll: true });
}

// Returns a submit handler that passes the form's elements to `handle`, and does not leave the page.
export const submitting = (handle) => (event) => {
  event.preventDefault();
  handle(event.target.elements);
};

export const within = (value, low, high) => Math.min(Math.max(value, low), high);
