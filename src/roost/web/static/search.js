// Searching as you type, and the arrows between the words and what they found.

import { composing } from "./keys.js";
import { go } from "./live.js";

const PAUSE = 120; // ms without a key, after which it is worth searching
const STEPS = { ArrowDown: 1, ArrowUp: -1 };

export default function (form, signal) {
  const view = form.closest("#view");
  const on = (target, kind, heed) => target.addEventListener(kind, heed, { signal });
  let pause = null;
  let stale = false; // whether what is shown was found for other words

  function search() {
    pause = null;
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    go(query.size ? `/search?${query}` : "/search", { replace: true });
    view.querySelector("#found").scrollTop = 0;
  }

  on(form, "input", () => {
    stale = true;
    clearTimeout(pause);
    pause = setTimeout(search, PAUSE);
  });
  on(view, "drawn", () => (stale = pause !== null));
  on(document, "moved", () => {
    clearTimeout(pause);
    pause = null;
    const query = new URLSearchParams(location.search);
    for (const field of form.elements) field.value = query.get(field.name) ?? "";
  });
  on(view, "keydown", (event) => {
    const stops = [form.q, ...view.querySelectorAll("#found a")];
    const at = stops.indexOf(event.target);
    if (at < 0 || composing(event)) return;
    if (event.key in STEPS) stops[at + STEPS[event.key]]?.focus();
    else if (event.key !== "Enter" || at > 0) return;
    else if (!stale) stops[1]?.click();
    event.preventDefault();
  });
}
