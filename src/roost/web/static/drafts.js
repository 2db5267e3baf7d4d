// What is typed into a form with `data-draft` stays in this browser until it has been sent.

const TYPED = "textarea[name], input[name][type=text], input[name][type=number]";
const restored = new WeakSet();

export const kept = {
  get: (name) => JSON.parse(localStorage.getItem(name)),
  set(name, value) {
    if (value) localStorage.setItem(name, JSON.stringify(value));
    else localStorage.removeItem(name);
  },
};

const nameOf = (field) => `draft:${field.form.getAttribute("id")}:${field.name}`;
const save = (field) => kept.set(nameOf(field), field.value !== field.defaultValue && field.value);

export function restoreDrafts(root) {
  for (const field of root.querySelectorAll(`form[data-draft] :is(${TYPED})`)) {
    if (!restored.has(field)) field.value = kept.get(nameOf(field)) ?? field.value;
    restored.add(field);
  }
}

// Returns a function that clears what the form holds now, and leaves whatever is typed after it.
export function sending(form) {
  const sent = Array.from(form.querySelectorAll(TYPED), (field) => [field, field.value]);
  const names = sent.map(([field]) => nameOf(field));
  return () => {
    const rests = sent.map(([{ value }, text]) =>
      value.startsWith(text) ? value.slice(text.length) : value,
    );
    form.reset();
    sent.forEach(([field], index) => {
      if (rests[index]) field.value = rests[index];
      kept.set(names[index], form.matches("[data-draft]") && rests[index]);
    });
  };
}

document.addEventListener("input", ({ target }) => {
  if (target.matches(`form[data-draft] :is(${TYPED})`)) save(target);
});
