// Arrows move between the boxes of a graph, and the selected one is kept in view.

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const corner = (node) => ["x", "y"].map((axis) => Number(node.querySelector("svg").getAttribute(axis)));

function beside(graph, from, [right, down]) {
  const [x, y] = corner(from);
  const ahead = Array.from(graph.querySelectorAll(".node[href]"), (node) => {
    const [otherX, otherY] = corner(node);
    return { node, dx: otherX - x, dy: otherY - y };
  }).filter(({ dx, dy }) => dy * down > 0 || (dy === 0 && dx * right > 0));
  return ahead.sort((a, b) => Math.abs(a.dy) - Math.abs(b.dy) || Math.abs(a.dx) - Math.abs(b.dx))[0]?.node;
}

export default function (graph, signal) {
  let revealed = null;
  function reveal() {
    const selected = graph.querySelector("[aria-current]");
    if (selected !== revealed) selected?.scrollIntoView({ block: "nearest", inline: "nearest" });
    revealed = selected;
  }
  const first = graph.querySelector(".node"); // a wide picture's corner may be empty
  if (first) graph.scrollLeft = corner(first)[0] + first.getBoundingClientRect().width * 1.5 - graph.clientWidth;
  reveal();
  document.addEventListener("drawn", reveal, { signal });
  graph.addEventListener("keydown", (event) => {
    if (!(event.key in ARROWS) || !event.target.matches(".node")) return;
    event.preventDefault();
    beside(graph, event.target, ARROWS[event.key])?.focus();
  });
}
