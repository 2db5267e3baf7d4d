// Arrows move between the boxes of a graph, and the selected one is kept in view.

import { go } from "./live.js";

const RESIZING = 200; // ms
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const corner = (node) => ["x", "y"].map((axis) => Number(node.parentNode.getAttribute(axis)));

function beside(graph, from, [right, down]) {
  const [x, y] = corner(from);
  const ahead = Array.from(graph.querySelectorAll(".node[href]"), (node) => {
    const [otherX, otherY] = corner(node);
    return { node, dx: otherX - x, dy: otherY - y };
  }).filter(({ dx, dy }) => dy * down > 0 || (dy === 0 && dx * right > 0));
  return ahead.sort((a, b) => Math.abs(a.dy) - Math.abs(b.dy) || Math.abs(a.dx) - Math.abs(b.dx))[0]
    ?.node;
}

// The server lays it out, for the width that it is told on each visit.
function keepFitted(graph, signal) {
  const view = graph.closest("#view");
  let resizing;
  function refit() {
    if (graph.isConnected && view.clientWidth !== Number(graph.dataset.width))
      go(location.pathname + location.search);
  }
  const observer = new ResizeObserver(() => {
    clearTimeout(resizing);
    resizing = setTimeout(refit, RESIZING);
  });
  observer.observe(view);
  signal.addEventListener("abort", () => observer.disconnect());
}

export default function (graph, signal) {
  let revealed = null;
  function reveal() {
    const selected = graph.querySelector("[aria-current]");
    const where = selected && String(corner(selected));
    if (where !== revealed) selected?.scrollIntoView({ block: "nearest", inline: "nearest" });
    revealed = where;
  }
  if (graph.dataset.width) keepFitted(graph, signal);
  reveal();
  document.addEventListener("drawn", reveal, { signal });
  graph.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS) || !event.target.matches(".node")) return;
    event.preventDefault();
    beside(graph, event.target, ARROWS[event.key])?.focus();
  });
}
