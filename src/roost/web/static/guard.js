// What has `data-guard` ignores presses at first: they were meant for whatever stood there before.
// It does so again when that attribute changes.

const SETTLING = 700; // ms
const view = document.getElementById("view");
const stood = new WeakMap(); // by element, its `data-guard`
const settling = new Map(); // by element, its timer

export const guarded = (node) => settling.has(node.closest("[data-guard]"));

function guard(node) {
  clearTimeout(settling.get(node));
  const settle = () => {
    settling.delete(node);
    node.ariaDisabled = null;
  };
  settling.set(node, setTimeout(settle, SETTLING));
}

view.addEventListener("drawn", () => {
  for (const node of view.querySelectorAll("[data-guard]")) {
    if (stood.get(node) !== node.dataset.guard) guard(node);
    stood.set(node, node.dataset.guard);
    node.ariaDisabled = settling.has(node) || null;
  }
});
// Typing that began before it came goes on being for something else.
document.addEventListener("keydown", ({ key }) => {
  if (key?.length === 1) [...settling.keys()].forEach(guard); // picking a suggestion has no key
});
