// The page's start: what a click does, and what follows each drawing.

import { act, ask } from "./actions.js";
import { kept, restoreDrafts } from "./drafts.js";
import { showKeys } from "./keys.js";
import { connect, go, next } from "./live.js";
import { openPalette } from "./palette.js";
import "./prose.js";

const SETTLING = 700; // ms in which a press was meant for whatever stood there before
const view = document.getElementById("view");
const appeared = new WeakSet();
const settling = new Map(); // by element, its timer
const scripts = new Map(); // by element, what ends its script

// The first selector that a click matches says what it does.
const CLICKS = {
  "[data-asks]": (button) => ask(button.querySelector("template")),
  "button[data-do]": (button) => act(button),
  "[data-close]": (button) => button.closest("dialog").close(),
  "[data-fills]": (button) => {
    const field = button.closest("label").control;
    field.value = button.dataset.fills;
    field.dispatchEvent(new Event("input", { bubbles: true }));
    if (field.form.matches("[action]")) field.form.requestSubmit();
  },
  "[data-enters]": (button) => button.closest("[data-guard]").querySelector("form [name]").focus(),
  "[data-next]": next,
  "#commands": openPalette,
  "#help": showKeys,
  "#theme": () => {
    const dark = document.documentElement.dataset.theme === "dark";
    kept.set("theme", dark ? "light" : "dark");
    applyTheme();
  },
  "a[href^='/']:not([target], [download])": (link) =>
    go(link.getAttribute("href"), { replace: link.hasAttribute("data-replace") }),
};

function clicked(event) {
  const { target } = event;
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.querySelector("summary").contains(target)) menu.open = false;
  }
  if (target.matches("#palette, #keys")) target.close(); // its backdrop
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (settling.has(target.closest("[data-guard]"))) return event.preventDefault();
  for (const [selector, carryOut] of Object.entries(CLICKS)) {
    const node = target.closest(selector);
    if (!node) continue;
    event.preventDefault();
    return carryOut(node);
  }
}

function guard(node) {
  clearTimeout(settling.get(node));
  const settle = () => {
    settling.delete(node);
    node.ariaDisabled = null;
  };
  settling.set(node, setTimeout(settle, SETTLING));
}

function drawn({ detail }) {
  restoreDrafts(view);
  for (const node of view.querySelectorAll("[data-guard]")) {
    if (!appeared.has(node)) guard(node);
    appeared.add(node);
    node.ariaDisabled = settling.has(node) || null;
  }
  for (const [node, ending] of scripts) {
    if (node.isConnected) continue;
    ending.abort();
    scripts.delete(node);
  }
  for (const node of view.querySelectorAll("[data-script]")) if (!scripts.has(node)) start(node);
  if (detail.arrived) focusView();
}

async function start(node) {
  const ending = new AbortController();
  scripts.set(node, ending);
  const script = await import(`./${node.dataset.script}.js`);
  if (!ending.signal.aborted) script.default(node, ending.signal);
}

// So that the keyboard scrolls the view. Someone who is going down the list keeps their place.
function focusView() {
  const wanted = view.querySelector(
    "[data-focus] :is(textarea, input), :is(textarea, input)[data-focus]",
  );
  const scroller = view.querySelector(".scroll");
  if (wanted) wanted.focus();
  else if (scroller && !document.activeElement.matches(".row:focus-visible")) {
    scroller.tabIndex = -1;
    scroller.focus({ preventScroll: true });
  }
}

const system = matchMedia("(prefers-color-scheme: dark)");
function applyTheme() {
  document.documentElement.dataset.theme = kept.get("theme") ?? (system.matches ? "dark" : "light");
  document.dispatchEvent(new Event("themed"));
}

system.addEventListener("change", applyTheme);
document.addEventListener("click", clicked);
// Typing that began before a card came goes on being for something else.
document.addEventListener(
  "keydown",
  ({ key }) => key.length === 1 && [...settling.keys()].forEach(guard),
);
view.addEventListener("drawn", drawn);
document.body.classList.toggle("home", location.pathname === "/");
applyTheme();
connect();
