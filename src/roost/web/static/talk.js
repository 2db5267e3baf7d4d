// Keeps a conversation at its end, unless it was scrolled away; then what is being read stays put.

const NEAR = 24; // px from the end that count as being there

export default function (scroller, signal) {
  const view = document.getElementById("view");
  let stuck = true;
  let asked = scroller.dataset.asked;
  let marks = []; // blocks in sight, each with where it was
  let unfolded = [];
  let put = 0; // where this script last left the scroller

  const top = (node) => node.getBoundingClientRect().top;
  const live = () => scroller.hasAttribute("data-live");
  const away = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight;

  function settle() {
    if (stuck) scroller.scrollTop = scroller.scrollHeight;
    put = scroller.scrollTop;
    scroller.parentElement.style.setProperty("--latest", stuck ? "none" : "inline-flex");
  }

  function scrolled() {
    if (scroller.scrollTop === put) return;
    stuck = live() && (away() < 1 || (away() < NEAR && scroller.scrollTop > put));
    settle();
  }

  function seek() {
    const sought = document.getElementById(scroller.dataset.sought);
    for (let node = sought; node; node = node.parentElement)
      if (node.matches("details")) node.open = true;
    if (sought) scroller.scrollTop += top(sought) - top(scroller) - scroller.clientHeight / 4;
    stuck = !sought || (live() && away() < 1);
  }

  function drawing() {
    scrolled();
    unfolded = scroller.querySelectorAll(".talk > [open]");
    const blocks = stuck ? [] : [...scroller.querySelectorAll(".talk > .said")];
    const inSight = blocks.filter((node) => node.getBoundingClientRect().bottom > top(scroller));
    marks = inSight.slice(0, 5).map((node) => [node, top(node)]);
  }

  function drawn() {
    // A call that is being read stays in sight when it is gathered with others.
    for (const node of unfolded) node.parentElement?.closest("details")?.setAttribute("open", "");
    const moved = asked !== (asked = scroller.dataset.asked);
    const [node, was] = marks.find(([node]) => node.parentElement?.matches(".talk")) ?? [];
    if (moved && (!asked.includes("around=") || (!node && !stuck))) seek();
    else if (node) scroller.scrollTop += top(node) - was;
    stuck &&= live();
    settle();
  }

  function clicked({ target }) {
    if (target.closest("#latest")) stuck = true;
    // What opens must not push its own first line out of sight.
    else if (target.closest(".talk :is(summary, #earlier, #later)")) stuck = false;
    else return;
    settle();
  }

  const sizes = new ResizeObserver(() => {
    stuck ||= live() && away() < 1;
    settle();
  });
  for (const node of [scroller, scroller.firstElementChild]) sizes.observe(node);
  signal.addEventListener("abort", () => sizes.disconnect());
  scroller.addEventListener("scroll", scrolled);
  view.addEventListener("click", clicked, { signal });
  view.addEventListener("drawing", drawing, { signal });
  view.addEventListener("drawn", drawn, { signal });
  seek();
  settle();
}
