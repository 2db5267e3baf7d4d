// Carries out the buttons and forms of templates/actions.html, each press once.

import { clearDraft, restoreDrafts, saveDraft, typedIn } from "./drafts.js";
import { kept } from "./kept.js";
import { go } from "./live.js";
import { newKey, post, sentences } from "./posting.js";
import { complain, toast } from "./toasts.js";

const asking = document.getElementById("asking");
const buttonKeys = new Map();

// `source` has the attributes of the macro `does`. Resolves to whether it was done.
export async function act(source, entries = {}, failed = complain) {
  if (source.ariaBusy) return false;
  // A form's key lasts as its draft does, so that sending it again after a reload repeats nothing.
  const keys = source.matches("form") ? kept : buttonKeys;
  const key = keys.get(keyName(source)) ?? newKey();
  keys.set(keyName(source), key);
  const { do: verb, fields, done } = source.dataset;
  const request = { do: verb, fields: JSON.parse(fields), entries, key };
  const from = location.pathname;

  source.ariaBusy = "true";
  let answer = await post("/act", request);
  while (answer.question && (await agrees(answer.question))) {
    answer = await post("/act", { ...request, agreed: answer.question });
  }
  source.ariaBusy = null;

  if (answer.error?.code !== "UNAVAILABLE") keys.delete(keyName(source));
  if (answer.error) failed(sentences(answer.error));
  if (answer.error || answer.question) return false;
  if (answer.said || done) toast(answer.said || done);
  if (answer.go && from === location.pathname) go(answer.go);
  return true;
}

export function ask(template) {
  asking.replaceChildren(template.content.cloneNode(true));
  asking.ariaLabel = asking.querySelector("h2")?.textContent;
  restoreDrafts(asking);
  asking.showModal();
}

// Call it for a field that a script has changed.
export function edited(field) {
  kept.delete(keyName(field.form)); // it is another request now
  // An option and words of your own take each other's place.
  for (const rival of field.closest("fieldset:has([type=radio])")?.elements ?? []) {
    if (rival.type === field.type) continue;
    if (rival.type === "radio") rival.checked = false;
    else rival.value = "";
  }
  saveDraft(field);
}

const keyName = (source) => `key:${source.id}`;

function agrees(question) {
  const dialog = document.getElementById("question").content.firstElementChild.cloneNode(true);
  dialog.querySelector("p").textContent = dialog.ariaLabel = question;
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
  for (const field of form.querySelectorAll("[name]:not([type=checkbox]:indeterminate)")) {
    const name = field.dataset.name ? JSON.parse(field.dataset.name) : field.name;
    const exact = (field.selectedOptions?.[0] ?? field).dataset.value;
    const value = exact ? JSON.parse(exact) : field.value;
    const passedOver =
      field.matches("button, [type=radio], [type=checkbox]") &&
      !field.checked &&
      field !== submitter;
    if (field.matches("[data-switch]")) entries[name] = field.checked;
    else if (value === "" || passedOver) continue;
    else if (field.matches("[type=checkbox], [data-list]")) (entries[name] ??= []).push(value);
    else entries[name] = value;
  }
  return entries;
}

async function submit(form, submitter) {
  const [entries, sent] = [entriesOf(form, submitter), typedIn(form)];
  const slot = form.querySelector(".error");
  slot?.replaceChildren();
  function failed(words) {
    if (!slot || !form.checkVisibility()) return complain(words);
    slot.textContent = words;
    slot.scrollIntoView({ block: "nearest" });
  }
  if (!(await act(form, entries, failed))) return;
  const current = document.getElementById(form.id) ?? form; // one may have left, and come back
  clearDraft(current, sent);
  current.closest("dialog")?.close();
  current.dispatchEvent(new CustomEvent("done", { detail: entries }));
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.matches("[data-do]")) submit(form, event.submitter);
  else if (form.matches("[action]")) {
    const query = new URLSearchParams(new FormData(form));
    go(`${form.getAttribute("action")}?${query}`, { replace: true });
  } else return;
  event.preventDefault();
});
document.addEventListener("input", ({ target }) => target.form && edited(target));
