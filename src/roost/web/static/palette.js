// The command palette: all that the page offers at this moment, and every row of the list.

import { composing, labelOf, offered, press } from "./keys.js";

const MOST = 50;
const palette = document.getElementById("palette");
const input = palette.querySelector("input");
const choices = document.getElementById("choices");
let commands = [];
let matches = [];
let chosen = 0;

export function openPalette() {
  const labelled = Map.groupBy(offered("[data-key], [data-command]"), labelOf);
  commands = Array.from(labelled, ([label, [node]]) => ({ label, node, key: node.dataset.key }));
  for (const node of document.querySelectorAll("#list .row")) {
    const [label, about] = ["b", ".state"].map((part) => node.querySelector(part).textContent);
    commands.push({ label, node, about });
  }
  input.value = "";
  filter();
  palette.showModal();
}

function filter() {
  const typed = input.value.toLowerCase().trim();
  const words = typed.split(/\s+/);
  const begins = ({ label }) => label.toLowerCase().startsWith(typed);
  matches = commands
    .filter(({ label }) => words.every((word) => label.toLowerCase().includes(word)))
    .sort((one, other) => begins(other) - begins(one))
    .slice(0, MOST);
  choices.replaceChildren(...matches.map(option));
  choose(0);
}

function option({ label, key, about }, index) {
  const item = document.createElement("li");
  const aside = document.createElement(key ? "kbd" : "small");
  aside.textContent = key ?? about ?? "";
  item.append(label, aside);
  Object.assign(item, { id: `choice-${index}`, role: "option", onclick: () => run(index) });
  return item;
}

function choose(index) {
  choices.children[chosen]?.removeAttribute("aria-selected");
  chosen = (index + matches.length) % matches.length;
  choices.children[chosen]?.setAttribute("aria-selected", "true");
  choices.children[chosen]?.scrollIntoView({ block: "nearest" });
  input.setAttribute("aria-activedescendant", `choice-${chosen}`);
}

function run(index) {
  palette.close();
  if (matches[index]) press(matches[index].node);
}

input.addEventListener("input", filter);
input.addEventListener("keydown", (event) => {
  if (composing(event)) return;
  if (event.key === "ArrowDown") choose(chosen + 1);
  else if (event.key === "ArrowUp") choose(chosen - 1);
  else if (event.key === "Enter") run(chosen);
  else return;
  event.preventDefault();
});
