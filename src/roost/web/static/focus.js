// Where the keyboard is: in a view's first field, or else on what the arrows should scroll.

const view = document.getElementById("view");
let within = false; // whether the view had the focus as it was drawn

export function focusView() {
  const scroller = view.querySelector(".scroll");
  if (!scroller) return;
  scroller.tabIndex = 0;
  scroller.focus({ preventScroll: true });
}

// Tab goes on from a field that was left, so one that scrolls with the view only lets go.
export function leaveField(field) {
  field.blur();
  if (!field.closest(".scroll")) focusView();
}

view.addEventListener("drawing", () => (within = view.contains(document.activeElement)));
view.addEventListener("drawn", ({ detail: { arrived } }) => {
  const field = view.querySelector(":is([data-focus], [data-focus] *):is(textarea, input)");
  const lost = within && document.activeElement === document.body;
  const browsing = document.activeElement.matches(".row:focus-visible"); // down the list
  if (arrived && field) field.focus();
  else if (lost || (arrived && !browsing)) focusView();
});
