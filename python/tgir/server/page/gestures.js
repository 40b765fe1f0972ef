// Recognises moving and scaling by mouse, fingers, wheel or keys. Points are relative to the node's centre.

export const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SCALING_KEYS = { "+": 1, "=": 1, "-": -1 };

// Reports the gestures on a node. `move` is called with an offset in pixels, `scale` with a factor and the
// point that stays fixed, and `step` with 1 to zoom in or -1 to zoom out.
export function followGestures(node, { move, scale, step }) {
  const pointers = new Map();

  function at({ clientX, clientY }) {
    const { x, y, width, height } = node.getBoundingClientRect();
    return [clientX - x - width / 2, clientY - y - height / 2];
  }

  function grip() {
    const [first, second = first] = pointers.values();
    const spread = Math.hypot(first[0] - second[0], first[1] - second[1]);
    return { middle: first.map((place, axis) => (place + second[axis]) / 2), spread };
  }

  node.onpointerdown = (event) => {
    if (event.button !== 0) return;
    node.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, at(event));
  };
  node.onpointermove = (event) => {
    if (!pointers.has(event.pointerId)) return;
    const before = grip();
    pointers.set(event.pointerId, at(event));
    const { middle, spread } = grip();
    move(middle.map((place, axis) => place - before.middle[axis]));
    if (spread && before.spread) scale(spread / before.spread, middle);
  };
  node.onpointerup = node.onpointercancel = ({ pointerId }) => pointers.delete(pointerId);
  node.ondblclick = (event) => step(1, at(event));
  node.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
    scale(2 ** (-pixels / (event.ctrlKey ? 100 : 300)), at(event));
  }, { passive: false });
  node.onkeydown = (event) => {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (SCALING_KEYS[event.key]) step(SCALING_KEYS[event.key], [0, 0]);
    // If the picture cannot move, the arrow keys are left to other handlers.
    else if (!ARROWS[event.key] || !move(ARROWS[event.key].map((sign) => -60 * sign), true)) return;
    event.preventDefault();
  };
}
