// Shows a note while the element before it has more to scroll to. Phones draw no scrollbar.

export default function (note, signal) {
  const body = note.previousElementSibling;
  const look = () => (note.hidden = body.scrollHeight - body.scrollTop - body.clientHeight < 4);
  const sizes = new ResizeObserver(() => requestAnimationFrame(look));
  sizes.observe(body);
  body.addEventListener("scroll", look, { signal });
  signal.addEventListener("abort", () => sizes.disconnect());
}
