// Words that come up in a corner, and go. An error stays until it is clicked, or Esc is pressed.

const toasts = document.getElementById("toasts");
const LASTS = 4000; // ms, and more for a long one

export function toast(text, { failed = false } = {}) {
  const one = document.createElement("p");
  one.className = failed ? "toast failed" : "toast";
  one.textContent = text;
  one.onclick = () => getSelection().isCollapsed && one.remove();
  toasts.append(one);
  if (!failed) setTimeout(() => one.remove(), LASTS + text.length * 40);
}

export function clearToasts() {
  const some = toasts.hasChildNodes();
  toasts.replaceChildren();
  return some;
}
