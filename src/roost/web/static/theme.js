// Light or dark: the system's, unless the person has switched to the other.

import { kept } from "./kept.js";

const dark = matchMedia("(prefers-color-scheme: dark)");
const usual = () => (dark.matches ? "dark" : "light");

export function switchTheme() {
  const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
  if (other === usual()) kept.delete("theme");
  else kept.set("theme", other);
  apply();
}

function apply() {
  document.documentElement.dataset.theme = kept.get("theme") ?? usual();
  document.dispatchEvent(new Event("themed"));
}

dark.addEventListener("change", apply);
apply();
