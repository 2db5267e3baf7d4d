// Words that come up over the page, and go. An error stays until it is clicked, or Esc is pressed.

const toasts = document.getElementById("toasts");
const LASTS = 4000; // ms, and more for a long one

export function toast(text) {
  const one = add(text, "toast");
  setTimeout(() => one.remove(), LASTS + text.length * 40);
}

export function complain(text) {
  for (const same of [...toasts.children]) if (same.textContent === text) same.remove();
  add(text, "toast failed");
}

export function clearToasts() {
  const some = toasts.hasChildNodes();
  toasts.replaceChildren();
  return some;
}

function add(textContent, className) {
  const one = Object.assign(document.createElement("p"), { textContent, className });
  one.onclick = () => getSelection().isCollapsed && one.remove();
  return toasts.appendChild(one);
}
