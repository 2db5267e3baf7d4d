// A live terminal. web/viewer.py describes its socket.

import { FitAddon, Terminal } from "./xterm/index.js";

const RETRY = 500; // ms
const CHUNK = 1 << 16; // bytes of a paste in one message
const HUES = ["black", "red", "green", "yellow", "blue", "magenta", "cyan", "white"];
const COLOURS = [
  ...["background", "foreground", "cursor", "cursor-accent", "selection-background"],
  ...HUES.flatMap((hue) => [hue, `bright-${hue}`]),
];
const KEYS = { Escape: "\x1b", Tab: "\t", Enter: "\r" };
const ARROWS = { Up: "A", Down: "B", Right: "C", Left: "D" };
const BRACKET = 221; // the key that xterm.js takes for "]", on layouts that have none too
const [LINK, CLIPBOARD] = [8, 52]; // operating system commands
const WIDE_EMOJI = /(?!\p{Regional_Indicator})\p{Emoji_Presentation}/u;

// xterm.js colours its spans by their style attribute. The page's policy forbids that to markup,
// and lets a script do the same this way.
HTMLSpanElement.prototype.setAttribute = function (name, value) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
};

await new Promise((onload) => {
  const sheet = { rel: "stylesheet", href: "/static/xterm/xterm.css", onload };
  document.head.append(Object.assign(document.createElement("link"), sheet));
});

export default function (element, signal) {
  const terminal = open(element, signal);
  const send = connect(element, terminal, signal);
  const modified = offerKeys(element.querySelector(".tty-keys"), terminal);
  terminal.onData((keys) => send(new TextEncoder().encode(modified(keys))));
  terminal.onBinary((report) => send(Uint8Array.from(report, (byte) => byte.charCodeAt(0))));
  terminal.attachCustomKeyEventHandler((event) => isForProgram(event, terminal));
  // The next Ctrl-C interrupts again.
  element.addEventListener("copy", () => terminal.clearSelection());
  element.querySelector(".tty-enter").onclick = () => terminal.focus();
  // Someone who is going down the list, or on a phone, has not asked to type.
  const browsing =
    document.querySelector(".row:focus-visible") || matchMedia("(pointer: coarse)").matches;
  if ("focus" in element.dataset && !browsing) terminal.focus();
}

function isForProgram(event, terminal) {
  const { ctrlKey, shiftKey, key, keyCode } = event;
  const leaves = ctrlKey && (key === "]" || keyCode === BRACKET);
  const breaksLine = shiftKey && key === "Enter";
  if (leaves || breaksLine) {
    event.preventDefault();
    if (leaves) terminal.blur();
    else if (event.type === "keydown") terminal.input("\n"); // to an agent, Enter would mean "send"
    return false;
  }
  // Left to the browser, which then copies or pastes.
  const copies = key.toLowerCase() === "c" && terminal.hasSelection();
  return !(ctrlKey && (copies || (shiftKey && key === "V")));
}

function open(element, signal) {
  const screen = element.querySelector(".tty-screen");
  const { fontFamily, fontSize } = getComputedStyle(screen);
  const terminal = new Terminal({
    fontFamily,
    fontSize: parseFloat(fontSize),
    minimumContrastRatio: 4.5, // most programs take the background to be dark
    scrollback: 10_000,
  });
  for (const command of [LINK, CLIPBOARD]) terminal.parser.registerOscHandler(command, () => true);
  widenEmoji(terminal);
  const paint = () => (terminal.options.theme = theme(screen));
  paint();
  document.addEventListener("themed", paint, { signal });

  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(screen);
  fit.fit();
  scrollByTouch(screen, terminal);
  const resized = new ResizeObserver(() => fit.fit());
  resized.observe(screen);
  signal.addEventListener("abort", () => (resized.disconnect(), terminal.dispose()));
  return terminal;
}

// xterm.js has the widths of Unicode 6. Programs and the keeper give an emoji two cells.
function widenEmoji(terminal) {
  const widths = terminal._core.unicodeService._activeProvider;
  const old = widths.wcwidth.bind(widths);
  widths.wcwidth = (code) =>
    code > 0xff && WIDE_EMOJI.test(String.fromCodePoint(code)) ? 2 : old(code);
}

// xterm.js heeds only the wheel, which is also how a full-screen program is told to scroll.
function scrollByTouch(screen, terminal) {
  let from;
  screen.addEventListener("touchstart", ({ touches }) => (from = touches[0].clientY));
  screen.addEventListener("touchmove", ({ target, touches: [{ clientX, clientY }] }) => {
    const height = screen.clientHeight / terminal.rows;
    const lines = Math.trunc((from - clientY) / height);
    from -= lines * height;
    if (terminal.buffer.active.type === "normal") return terminal.scrollLines(lines);
    const wheel = {
      clientX,
      clientY,
      deltaY: lines,
      deltaMode: WheelEvent.DOM_DELTA_LINE,
      bubbles: true,
    };
    if (lines) target.dispatchEvent(new WheelEvent("wheel", wheel));
  });
}

function theme(screen) {
  const entries = COLOURS.map((name) => {
    screen.style.color = `var(--${name})`;
    return [
      name.replace(/-(.)/, (_, first) => first.toUpperCase()),
      getComputedStyle(screen).color,
    ];
  });
  return Object.fromEntries(entries);
}

// Returns a way to send keys. Those typed while it reconnects are dropped: they would come unseen.
function connect(element, terminal, signal) {
  const note = element.querySelector(".tty-note");
  const url = `${location.origin.replace("http", "ws")}/live/terminal/${element.dataset.session}`;
  const tell = (to, message) => to.readyState === WebSocket.OPEN && to.send(message);
  const size = () => JSON.stringify({ cols: terminal.cols, rows: terminal.rows });
  let socket;
  let ahead = []; // what is typed until the first connection opens

  function attach() {
    if (signal.aborted) return;
    const own = (socket = Object.assign(new WebSocket(url), { binaryType: "arraybuffer" }));
    let painted = false;
    own.onopen = () => {
      for (const message of [size(), ...(ahead ?? [])]) own.send(message);
      ahead = null;
    };
    own.onmessage = ({ data }) => {
      if (typeof data === "string") {
        own.onclose = null;
        note.textContent = JSON.parse(data).over;
        terminal.options.disableStdin = true;
        terminal.write("\x1b[?25l");
        return terminal.blur();
      }
      if (!painted) {
        painted = true;
        note.textContent = "";
        terminal.write("\x1bc\x1b]10;?\x07\x1b]11;?\x07"); // afresh; and the keeper learns our colours
      }
      const taken = JSON.stringify({ taken: data.byteLength });
      terminal.write(new Uint8Array(data), () => tell(own, taken));
    };
    own.onclose = () => {
      ahead = null;
      note.textContent = "Reconnecting…";
      setTimeout(attach, RETRY);
    };
  }

  attach();
  terminal.onResize(() => tell(socket, size()));
  signal.addEventListener("abort", () => socket.close());
  return (bytes) => {
    if (ahead) return ahead.push(bytes);
    for (let at = 0; at < bytes.length; at += CHUNK) tell(socket, bytes.subarray(at, at + CHUNK));
  };
}

// The keys that a phone's keyboard lacks. Returns what applies its Ctrl to the next key.
function offerKeys(row, terminal) {
  const control = row.querySelector("[value=Control]");
  row.onpointerdown = (event) => event.preventDefault(); // which would put the keyboard away
  row.onclick = ({ target }) => {
    const arrow = `\x1b${terminal.modes.applicationCursorKeysMode ? "O" : "["}`;
    if (target.value in ARROWS) terminal.input(arrow + ARROWS[target.value]);
    else if (target.value in KEYS) terminal.input(KEYS[target.value]);
    else if (target === control) {
      control.ariaPressed = control.ariaPressed !== "true";
      terminal.focus();
    }
  };
  return (keys) => {
    if (control.ariaPressed !== "true" || !/^[ @-_a-z]$/.test(keys)) return keys;
    control.ariaPressed = false;
    return String.fromCharCode(keys.charCodeAt(0) & 0x1f);
  };
}
