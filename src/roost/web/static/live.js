// The socket that pushes the list and the view, and moving between places.

import { morph } from "./morph.js";
import { toast } from "./toasts.js";

const RETRY = 500; // ms
const view = document.getElementById("view");
const list = document.getElementById("list");
let socket;
let visit = 0;
let shown = null; // the path of the place that is drawn
let skew = 0; // seconds by which the server's clock is ahead

export function connect() {
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/live`);
  socket.onopen = look;
  socket.onmessage = ({ data }) => take(JSON.parse(data));
  socket.onclose = async () => {
    document.getElementById("offline").hidden = false;
    const answer = await fetch("/", { method: "HEAD" }).catch(() => null);
    if (answer?.status === 401)
      location.reload(); // signed out, which that page explains
    else setTimeout(connect, RETRY);
  };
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

function look() {
  document.body.classList.toggle("home", location.pathname === "/");
  tell({ url: location.pathname + location.search, visit: ++visit, width: view.clientWidth });
  document.dispatchEvent(new Event("moved"));
}

function tell(message) {
  if (socket.readyState !== WebSocket.OPEN) return;
  socket.send(JSON.stringify({ ...message, visible: !document.hidden }));
}

function take(message) {
  document.getElementById("offline").hidden = true;
  if (message.go) go(message.go);
  if (message.said) toast(message.said);
  if ("list" in message) {
    document.title = message.title;
    skew = message.now - Date.now() / 1000;
    draw(list, message.list, false);
  }
  if (message.visit === visit) {
    const arrived = shown !== location.pathname;
    shown = location.pathname;
    draw(view, message.view, arrived);
  }
}

function draw(root, html, arrived) {
  root.dispatchEvent(new Event("drawing", { bubbles: true }));
  if (arrived) root.replaceChildren();
  morph(root, html);
  root.dispatchEvent(new CustomEvent("drawn", { bubbles: true, detail: { arrived } }));
}

addEventListener("popstate", look);
document.addEventListener("visibilitychange", () => tell({}));
