// Drawing what the server pushes, and moving between places.

import { morph } from "./morph.js";
import { connect, tell } from "./socket.js";
import { toast } from "./toasts.js";

const [view, list, banners, offline, waiting] = [
  "view",
  "list",
  "banners",
  "offline",
  "waiting",
].map((id) => document.getElementById(id));
export const narrow = matchMedia("(width < 800px)");
let visit = 0;
let shown = null; // the path of the place that is drawn
let skew = 0; // seconds by which the server's clock is ahead
let summary = { title: document.title, waiting: 0, stale: false }; // of the list

export function start() {
  addEventListener("popstate", look);
  narrow.addEventListener("change", look);
  look();
  connect({ opened: look, took, doubted: () => document.body.classList.add("stale"), lost });
}

export function go(url, { replace = false } = {}) {
  const same = url === location.pathname + location.search;
  if (replace || same) history.replaceState(history.state, "", url);
  else history.pushState("within", "", url);
  look();
}

export function back() {
  if (history.state === "within") history.back();
  else go("/");
}

export const next = () => tell({ next: true });
export const now = () => Date.now() / 1000 + skew;

// Until the next view comes, what is pressed or typed is not meant for the last one.
function look() {
  document.body.classList.toggle("home", location.pathname === "/");
  view.inert = shown !== location.pathname;
  tell({ url: location.pathname + location.search, visit: ++visit, width: view.clientWidth });
  document.dispatchEvent(new Event("moved"));
}

function took(message) {
  skew = message.now - Date.now() / 1000;
  if (message.go) go(message.go);
  if (message.said) toast(message.said);
  if (message.summary) {
    summary = message.summary;
    offline.hidden = true;
    draw(list, message.list);
    morph(banners, message.banner);
  }
  if (message.visit === visit) {
    const arrived = shown !== location.pathname;
    shown = location.pathname;
    view.inert = false;
    draw(view, message.view, arrived);
  }
  summarise();
}

function lost() {
  offline.hidden = false;
  summarise();
}

function summarise() {
  const stale = summary.stale || !offline.hidden;
  const count = summary.waiting;
  const words = count ? `${count} waiting for you` : "";
  document.title = stale ? `${summary.title} · out of date` : summary.title;
  document.body.classList.toggle("stale", stale);
  view.style.setProperty("--waiting", count ? `"${count}"` : null);
  if (waiting.textContent !== words) waiting.textContent = words;
}

function draw(root, html, arrived = false) {
  root.dispatchEvent(new Event("drawing", { bubbles: true }));
  if (arrived) root.replaceChildren();
  morph(root, html);
  root.dispatchEvent(new CustomEvent("drawn", { bubbles: true, detail: { arrived } }));
}
