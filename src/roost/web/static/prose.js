// An agent's link gets its href only when a person reaches for it, and it is the address that they
// can see. Cookies know no ports, so this page's host is left out whatever the port.
for (const type of ["focusin", "pointerdown", "click"]) {
  document.addEventListener(
    type,
    ({ target }) => {
      if (!target.matches?.("a.address") || !URL.canParse(target.textContent)) return;
      const url = new URL(target.textContent);
      const own =
        url.hostname === location.hostname || /^(localhost|127\.|\[::1\])/.test(url.hostname);
      if (own)
        target.title = "A link to this machine is not opened from here. Copy it if you trust it.";
      else target.href = url.href;
    },
    true,
  );
}
