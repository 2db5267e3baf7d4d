// Stays at the end of what grows, unless the person has scrolled away from there.

export default function (element, signal) {
  const scroll = element.closest(".scroll");
  let following = true;
  const follow = () => following && scroll.scrollTo(0, scroll.scrollHeight);
  const look = () => (following = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 8);
  document.addEventListener("drawing", look, { signal });
  document.addEventListener("drawn", follow, { signal });
  follow();
}
