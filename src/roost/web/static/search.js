// Searching as you type, and the arrows between the words and what they found.

import { composing } from "./keys.js";
import { go } from "./live.js";

const PAUSE = 120; // ms without a key, after which it is worth searching
const STEPS = { ArrowDown: 1, ArrowUp: -1 };

export default function (form, signal) {
  const view = form.closest("#view");
  const on = (target, kind, heed) => target.addEventListener(kind, heed, { signal });
  let pause;

  function search() {
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    go(query.size ? `/search?${query}` : "/search", { replace: true });
    view.querySelector("#found").scrollTop = 0;
  }

  on(form, "input", () => {
    clearTimeout(pause);
    pause = setTimeout(search, PAUSE);
  });
  on(form, "submit", (event) => event.preventDefault());
  on(document, "moved", () => {
    clearTimeout(pause);
    const query = new URLSearchParams(location.search);
    for (const field of form.elements) field.value = query.get(field.name) ?? "";
  });
  on(view, "keydown", (event) => {
    const stops = [form.q, ...view.querySelectorAll("#found a")];
    const at = stops.indexOf(event.target);
    // Enter leaves the field too, which puts a phone's keyboard away.
    const step = at === 0 && event.key === "Enter" ? 1 : STEPS[event.key];
    if (at < 0 || !step || composing(event)) return;
    event.preventDefault();
    stops[at + step]?.focus();
  });
  if (form.q.value !== form.q.defaultValue) search(); // typed while this was loading
}
