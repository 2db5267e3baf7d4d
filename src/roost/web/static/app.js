// The page's start: what a click does, and the scripts that a view asks for.

import { act, ask } from "./actions.js";
import { restoreDrafts } from "./drafts.js";
import { guarded } from "./guard.js";
import { showKeys } from "./keys.js";
import { go, next, start } from "./live.js";
import { openPalette } from "./palette.js";
import "./prose.js";
import { switchTheme } from "./theme.js";

const view = document.getElementById("view");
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
  "#theme": switchTheme,
  "a[href^='/']:not([target], [download])": (link) =>
    go(link.getAttribute("href"), { replace: link.hasAttribute("data-replace") }),
};

function clicked(event) {
  const { target } = event;
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!menu.querySelector("summary").contains(target)) menu.open = false;
  }
  if (target.matches("#palette, #keys")) target.close(); // its backdrop
  if (guarded(target)) event.preventDefault();
  if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey) return;
  for (const [selector, carryOut] of Object.entries(CLICKS)) {
    const node = target.closest(selector);
    if (!node) continue;
    event.preventDefault();
    return carryOut(node);
  }
}

// An element's `data-script` names a module, whose default runs for as long as the element is there.
async function run(node) {
  const ending = new AbortController();
  scripts.set(node, ending);
  const script = await import(`./${node.dataset.script}.js`);
  if (!ending.signal.aborted) script.default(node, ending.signal);
}

function drawn() {
  restoreDrafts(view);
  for (const [node, ending] of scripts) {
    if (node.isConnected) continue;
    ending.abort();
    scripts.delete(node);
  }
  for (const node of view.querySelectorAll("[data-script]")) if (!scripts.has(node)) run(node);
}

document.addEventListener("click", clicked);
view.addEventListener("drawn", drawn);
start();
