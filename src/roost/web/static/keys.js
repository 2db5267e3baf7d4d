// Single keys: each presses whatever on the page has it as its `data-key`.

import { focusView, leaveField } from "./focus.js";
import { back } from "./live.js";
import { move } from "./list.js";
import { openPalette } from "./palette.js";
import { clearToasts } from "./toasts.js";

const TYPING = "textarea, select, input:not([type=radio], [type=checkbox]), [data-keyboard] *";
const STEPS = { j: 1, k: -1 };
const ARROWS = { ArrowDown: 1, ArrowUp: -1 };

// Safari ends a composition before the Enter that confirms it, which then has this code.
export const composing = (event) => event.isComposing || event.keyCode === 229;
export const labelOf = (node) => node.dataset.label ?? node.ariaLabel ?? node.textContent.trim();

export function press(node) {
  if (node.matches(TYPING)) node.focus();
  else node.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
}

// The view's come before those that work everywhere.
export const offered = (selector) =>
  ["#view:not([inert])", "#notices", "#side"].flatMap((root) => [
    ...document.querySelectorAll(`${root} :is(${selector})`),
  ]);

export function showKeys() {
  const keyed = Map.groupBy(offered("[data-key]"), (node) => node.dataset.key);
  const rows = Array.from(keyed, ([key, [node]]) => {
    const row = document.createElement("div");
    row.innerHTML = "<dt><kbd></kbd></dt><dd></dd>";
    row.querySelector("kbd").textContent = key;
    row.querySelector("dd").textContent = labelOf(node);
    return row;
  });
  document.getElementById("keys-here").replaceChildren(...rows);
  document.getElementById("keys").showModal();
}

function leave(target) {
  const menu = document.querySelector(".menu[open]");
  if (menu) {
    menu.open = false;
    if (menu.contains(target)) menu.querySelector("summary").focus();
  } else if (target.matches(TYPING)) leaveField(target);
  else if (!clearToasts() && location.pathname !== "/") back();
}

function heed(event) {
  const { key, target } = event;
  const command = event.ctrlKey || event.metaKey;
  const alt = event.altKey && /\w/.test(key); // many a Mac types a bracket with Option
  if (command && key === "Enter" && target.form) target.form.requestSubmit();
  else if (document.querySelector("dialog[open]") || target.matches("[data-keyboard] *"))
    return false;
  else if (command && (key === "k" || key === "p")) openPalette();
  else if (key === "Escape") leave(target);
  else if (command || alt || target.matches(TYPING)) return false;
  else if (key in STEPS) move(STEPS[key]);
  else if (key in ARROWS && target.matches("#list .row")) move(ARROWS[key]);
  else if (key === "Enter" && target.matches("#list .row[aria-current]")) focusView();
  else {
    const node = offered("[data-key]").find((one) => one.dataset.key === key);
    if (!node) return false;
    if (!event.repeat) press(node); // a key that is held down must not answer one item after another
  }
  return true;
}

document.addEventListener("keydown", (event) => {
  if (!event.defaultPrevented && !composing(event) && heed(event)) event.preventDefault();
});
