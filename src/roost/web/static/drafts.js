// What is entered in a form with `data-draft` stays in this browser until it has been sent.

import { kept } from "./kept.js";

const TYPED = "[name]:is(textarea, [type=text], [type=number])";
const TICKED = "[type=radio], [type=checkbox]";
// A dialog asks for its choices afresh: one that was cancelled may have had "force" ticked.
const DRAFTED = `[data-draft] :is(${TYPED}, :is(${TICKED}, select):not(dialog *))`;
const restored = new WeakSet();

const draftOf = (form) => `draft:${form.id}`;
const propertyOf = (field) => (field.matches(TICKED) ? "checked" : "value");
const slotOf = (field) => field.name + (field.dataset.value ?? "");

export function restoreDrafts(root) {
  for (const field of root.querySelectorAll(DRAFTED)) {
    if (restored.has(field)) continue;
    restored.add(field);
    const entered = kept.get(draftOf(field.form))?.[slotOf(field)];
    if (entered === undefined) continue;
    field[propertyOf(field)] = entered;
    field.closest("form details")?.setAttribute("open", ""); // nothing is sent unseen
  }
}

// With the others of its name, which a choice changes too.
export function saveDraft({ form, name }) {
  const draft = kept.get(draftOf(form)) ?? {};
  for (const field of form.querySelectorAll(DRAFTED)) {
    if (field.name !== name) continue;
    if (field.matches(TYPED) && field.value === field.defaultValue) delete draft[slotOf(field)];
    else draft[slotOf(field)] = field[propertyOf(field)];
  }
  if (Object.keys(draft).length) kept.set(draftOf(form), draft);
  else kept.delete(draftOf(form));
}

export const typedIn = (form) => Array.from(form.querySelectorAll(TYPED), ({ value }) => value);

// `sent` is what `typedIn` gave as it was sent. Whatever has been typed since then stays.
export function clearDraft(form, sent) {
  const rests = typedIn(form).map((text, index) =>
    text.startsWith(sent[index]) ? text.slice(sent[index].length) : text,
  );
  form.reset();
  kept.delete(draftOf(form));
  form.querySelectorAll(TYPED).forEach((field, index) => {
    if (!rests[index]) return;
    field.value = rests[index];
    saveDraft(field);
  });
}
