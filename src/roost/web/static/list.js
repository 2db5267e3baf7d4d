// The list's current row, and the ages that tick everywhere.

import { go, narrow, now } from "./live.js";

const UNITS = Object.entries({ d: 86400, h: 3600, m: 60, s: 1 });
const list = document.getElementById("list");

const current = () => document.getElementById(`row-${location.pathname.split("/")[2]}`);

// Where the list stands alone this only moves the focus, and Enter opens the row.
export function move(step) {
  const rows = [...list.querySelectorAll(".row")];
  const from = rows.indexOf(
    (narrow.matches && document.activeElement.closest(".row")) || current(),
  );
  const row = rows[from + step];
  if (!row) return;
  row.focus();
  if (!narrow.matches || (from >= 0 && current())) go(row.pathname, { replace: from >= 0 });
}

// Only one row is a stop for Tab, or there would be hundreds before the view.
function mark() {
  for (const row of list.querySelectorAll(".row[tabindex='0']")) {
    row.tabIndex = -1;
    row.ariaCurrent = null;
  }
  (current() ?? list.querySelector(".row"))?.setAttribute("tabindex", 0);
  current()?.setAttribute("aria-current", "page");
}

function tick() {
  if (document.hidden) return;
  for (const time of document.querySelectorAll("time[data-since]")) {
    const seconds = Math.max(now() - time.dataset.since, 0);
    const [unit, size] = UNITS.find(([, size]) => seconds >= size) ?? UNITS.at(-1);
    const words = Math.floor(seconds / size) + unit;
    if (time.textContent !== words) time.textContent = words;
  }
}

list.addEventListener("drawn", mark);
document.addEventListener("drawn", tick);
document.addEventListener("moved", () => {
  mark();
  current()?.scrollIntoView({ block: "nearest" });
});
setInterval(tick, 1000);
