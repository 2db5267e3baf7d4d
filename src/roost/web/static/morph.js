// Makes part of the page equal to new HTML, keeping the nodes that it can, and with them the
// focus, the selection, what has been typed and what has been unfolded.

const OURS = new Set(["open", "style", "aria-busy", "tabindex"]); // set here, and unknown to the server

export function morph(root, html) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  const focused = document.activeElement;
  const known = new Map(Array.from(root.querySelectorAll("[id]"), (node) => [node.id, node]));
  fill(root, fresh.content, known);
  if (focused !== document.activeElement && root.contains(focused)) {
    focused.focus({ preventScroll: true }); // moving a node takes the focus from it
  }
}

// A node with an id goes on as the one with that id, and any other as the next of its kind.
// A form with a field named "remove" has no method of that name.
function fill(parent, fresh, known) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), (node) => !node.id && node.nodeName);
  const pairs = Array.from(fresh.childNodes, (wanted) => {
    const old = wanted.id ? known.get(wanted.id) : spare.get(wanted.nodeName)?.pop();
    return [old && (isStub(wanted) || old.nodeName === wanted.nodeName) ? old : wanted, wanted];
  });
  const staying = new Set(pairs.map(([node]) => node));
  for (const node of [...parent.childNodes]) if (!staying.has(node)) parent.removeChild(node);
  let at = parent.firstChild;
  for (const [node] of pairs) {
    // Text makes way for an element, which would lose its selection and scrolling if it were moved.
    while (node.id && node.parentNode === parent && at instanceof Text) at = at.nextSibling;
    if (node === at) at = at.nextSibling;
    else parent.insertBefore(node, at);
  }
  for (const [node, wanted] of pairs) update(node, wanted, known);
}

function update(node, wanted, known) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    if (!wanted.data.startsWith(node.data)) node.data = wanted.data;
    else if (node.length < wanted.length) node.appendData(wanted.data.slice(node.length)); // a selection stays
  } else if (node === wanted) {
    for (const stub of node.querySelectorAll("[data-same]")) stub.replaceWith(known.get(stub.id));
  } else if (!isStub(wanted) && !node.hasAttribute("data-keep")) {
    for (const { name } of [...node.attributes]) {
      if (!wanted.hasAttribute(name) && !OURS.has(name)) node.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (name !== "open" && node.getAttribute(name) !== value) node.setAttribute(name, value);
    }
    fill(node.content ?? node, wanted.content ?? wanted, known);
  }
}

const isStub = (node) => node.dataset?.same !== undefined;
