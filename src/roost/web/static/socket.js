// The socket to `roost web`, and knowing whether it is alive. After a sleep or a change of network
// it can stay open and carry nothing, so the server answers every message, and silence ends it.

import { pause, resendAll } from "./posting.js";

const QUIET = 10_000; // ms without a message, after which one is asked for
const PATIENCE = 6_000; // ms for that to come
let socket = null;
let heard = Date.now();
let deadline = null;
let listener;

// `to` has `opened()`, `took(message)`, `doubted()` and `lost()`.
export function connect(to = listener) {
  listener = to;
  socket = new WebSocket(`${location.origin.replace("http", "ws")}/live`);
  socket.onopen = listener.opened;
  socket.onclose = reconnect;
  socket.onmessage = ({ data }) => {
    heard = Date.now();
    stopWaiting();
    listener.took(JSON.parse(data));
  };
  awaitAnswer();
}

export function tell(message) {
  if (socket?.readyState !== WebSocket.OPEN) return;
  socket.send(JSON.stringify({ ...message, visible: !document.hidden }));
  awaitAnswer();
}

function awaitAnswer() {
  deadline ??= setTimeout(() => {
    resendAll();
    reconnect();
  }, PATIENCE);
}

function stopWaiting() {
  clearTimeout(deadline);
  deadline = null;
}

// It knocks by HTTP, since Firefox delays a WebSocket for longer after each one that has failed.
async function reconnect() {
  stopWaiting();
  socket.onclose = null;
  socket.close();
  socket = null;
  listener.lost();
  while (true) {
    await pause();
    const signal = AbortSignal.timeout(PATIENCE);
    const answer = await fetch("/", { method: "HEAD", signal }).catch(() => null);
    if (answer?.status === 401) return location.reload(); // signed out, which that page explains
    if (!answer?.ok) continue;
    if (answer.headers.get("roost-edition") === document.body.dataset.edition) return connect();
    // Roost was upgraded. Drafts outlast a reload, but a dialog or a request would not.
    if (!document.querySelector("dialog[open], [aria-busy]")) return location.reload();
  }
}

// Timers stop while a device sleeps, and the clock does not.
function sound() {
  const silence = Date.now() - heard;
  if (silence > QUIET + PATIENCE) listener.doubted();
  if (silence > QUIET) tell({});
}

setInterval(sound, 1000);
document.addEventListener("visibilitychange", () => {
  sound();
  tell({});
});
