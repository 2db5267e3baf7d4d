// Carries out the buttons and forms of templates/actions.html, each press once.

import { kept, restoreDrafts, sending } from "./drafts.js";
import { go } from "./live.js";
import { toast } from "./toasts.js";

const TRIES = 60;
const RETRY = 500; // ms
const UNREACHED = {
  code: "UNAVAILABLE",
  message: "could not reach `roost web`",
  recover: "Try again: it will not be done twice.",
};
const asking = document.getElementById("asking");

// `source` has the attributes of the macro `does`. Resolves to whether it was done.
export async function act(
  source,
  entries = {},
  failed = (words) => toast(words, { failed: true }),
) {
  if (source.ariaBusy) return false;
  const name = keyName(source);
  const key = kept.get(name) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
  const { do: verb, fields, done } = source.dataset;
  const request = { do: verb, fields: JSON.parse(fields), entries, key };
  const from = location.pathname;
  // A form's key lasts as its draft does, so that sending it again after a reload repeats nothing.
  if (source.matches("form")) kept.set(name, key);
  source.ariaBusy = "true";
  let answer = await post(request);
  while (answer.question && (await agrees(answer.question))) {
    answer = await post({ ...request, agreed: answer.question });
  }
  source.ariaBusy = null;
  kept.set(name, answer.error?.code === "UNAVAILABLE" && key);
  if (answer.error) failed(sentences(answer.error));
  if (answer.error || answer.question) return false;
  if (answer.said || done) toast(answer.said || done);
  if (answer.go && from === location.pathname) go(answer.go);
  return true;
}

export function ask(template) {
  asking.replaceChildren(template.content.cloneNode(true));
  restoreDrafts(asking);
  asking.showModal();
}

const keyName = (source) => `key:${source.getAttribute("id")}`;

function sentences({ message, recover }) {
  return `${message[0].toUpperCase()}${message.slice(1)}\n${recover}`.trim();
}

async function post(request) {
  const headers = { "content-type": "application/json" };
  for (let tries = 0; tries < TRIES; tries++) {
    try {
      const response = await fetch("/act", {
        method: "POST",
        headers,
        body: JSON.stringify(request),
      });
      return await response.json();
    } catch {
      await new Promise((resolve) => setTimeout(resolve, RETRY));
    }
  }
  return { error: UNREACHED };
}

function agrees(question) {
  const dialog = document.createElement("dialog");
  dialog.append(document.getElementById("question").content.cloneNode(true));
  dialog.querySelector("p").textContent = question;
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    };
  });
}

// A name or a value that an agent chose travels as JSON, since what is shown of it is not exact.
function entriesOf(form, submitter) {
  const entries = {};
  for (const field of form.querySelectorAll("[name]")) {
    const name = field.dataset.name ? JSON.parse(field.dataset.name) : field.name;
    const exact = (field.selectedOptions?.[0] ?? field).dataset.value;
    const value = exact ? JSON.parse(exact) : field.value;
    const chosen = field.matches("button") ? field === submitter : field.checked;
    if (field.matches("[data-switch]")) entries[name] = chosen;
    else if (value === "" || (field.matches("button, [type=radio], [type=checkbox]") && !chosen))
      continue;
    else if (field.matches("[type=checkbox], [data-list]")) (entries[name] ??= []).push(value);
    else entries[name] = value;
  }
  return entries;
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.matches("[action]")) {
    event.preventDefault();
    go(`${form.getAttribute("action")}?${new URLSearchParams(new FormData(form))}`, {
      replace: true,
    });
  }
  if (!form.matches("[data-do]")) return;
  event.preventDefault();
  const clear = sending(form);
  const slot = form.querySelector(".error");
  slot?.replaceChildren();
  const failed = (words) => {
    if (slot?.checkVisibility() || slot?.parentElement.checkVisibility()) slot.textContent = words;
    else toast(words, { failed: true });
  };
  if (!(await act(form, entriesOf(form, event.submitter), failed))) return;
  clear();
  form.closest("dialog")?.close();
  form.dispatchEvent(new Event("done"));
});

document.addEventListener("input", ({ target }) => {
  if (target.form) kept.set(keyName(target.form), null); // it is another request now
  // An option and words of your own take each other's place.
  for (const rival of target.closest("fieldset:has([type=radio])")?.elements ?? []) {
    if (rival.type === target.type) continue;
    if (rival.type === "radio") rival.checked = false;
    else rival.value = "";
  }
});
