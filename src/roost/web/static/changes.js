// Moving through a review by line and by file, and opening the form for a comment on a line.

import { ask } from "./actions.js";

const STEPS = { ArrowDown: 1, ArrowUp: -1 };
const STOPS = "[data-spot], .review-remark";

export default function (review, signal) {
  const all = (selector) => [...review.querySelectorAll(selector)];
  const edge = () => review.getBoundingClientRect().top;

  function focus(node, block) {
    node.tabIndex = -1;
    node.focus({ preventScroll: true });
    node.scrollIntoView({ block });
  }

  // From the focus if that is in sight, or else from the upper edge.
  function nearest(selector, by) {
    const nodes = all(selector);
    const inSight = (node) => {
      const { top, bottom } = node.getBoundingClientRect();
      return bottom > edge() + 40 && top < innerHeight;
    };
    const here = document.activeElement.closest(selector);
    if (here && inSight(here)) return nodes[nodes.indexOf(here) + by];
    const below = nodes.findIndex((node) => node.getBoundingClientRect().top > edge());
    return nodes[(below < 0 ? nodes.length : below) - (by < 0)];
  }

  function comment(line) {
    if (!review.matches(".review-open")) return;
    focus(line, "nearest");
    const spot = JSON.parse(line.dataset.spot);
    const template = review.querySelector("[data-adding]").cloneNode(true);
    const form = template.content.querySelector("form");
    form.setAttribute("id", `${form.getAttribute("id")}-${line.id}`); // which names its draft
    form.dataset.fields = JSON.stringify({ ...JSON.parse(form.dataset.fields), spot });
    const quoted = line.cloneNode(true);
    for (const name of ["id", "tabindex"]) quoted.removeAttribute(name);
    form.querySelector(".field > span").textContent =
      `${line.closest(".diff").ariaLabel}:${spot.line}`;
    form.querySelector(".field > span").after(quoted);
    ask(template);
  }

  function pressed(event) {
    const { target } = event;
    const by = Number(target.dataset.turn);
    const file = document.getElementById(target.closest("[data-file]")?.dataset.file);
    if (target.matches("[data-spot] > i")) comment(target.parentElement);
    else if (by) {
      const next = nearest(".diff", by);
      if (next) focus(next, "start");
      else review.querySelector(by > 0 ? "[data-rest]" : "[data-before]")?.click();
    } else if (file && !file.querySelector(".review-more")) {
      event.preventDefault();
      event.stopPropagation();
      focus(file, "start");
    }
  }

  function typed(event) {
    const { key, target } = event;
    const next = key in STEPS && nearest(STOPS, STEPS[key]);
    const buttons = target.matches(".review-remark")
      ? target.querySelectorAll(".buttons > button")
      : [];
    if (next) focus(next, "nearest");
    else if (key === "Enter" && target.dataset.spot) comment(target);
    else if (key === "Enter" && buttons[0]) buttons[0].click();
    else if (key === "Delete" && buttons[1]) buttons[1].click();
    else return;
    event.preventDefault();
  }

  review.addEventListener("click", pressed, { signal });
  review.addEventListener("keydown", typed, { signal });
  const unfolded = ({ target }) =>
    target.matches(".review-turns[open]") && target.querySelector("a").focus();
  document.addEventListener("toggle", unfolded, { signal, capture: true });
  // The arrows go on working when what had the focus has gone, as a deleted comment does.
  const regain = () =>
    document.activeElement === document.body && review.focus({ preventScroll: true });
  review.tabIndex = -1;
  document.addEventListener("drawn", regain, { signal });
  regain();
}
