// Views build their elements anew, and this makes the page's own match them. An element that stays keeps what the
// reader has done to it: its scroll position, the focus and selected text.

const HANDLERS = ["onclick", "onkeydown", "onpointermove", "onpointerleave"];

let sparingSelection = false;

/** Old and new nodes with one identity are paired off in order. A row goes by its first control. */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const keyed = node.matches("tr, li") && !node.dataset.key ? node.querySelector("[data-key]") : node;
  return `${node.nodeName} ${node.id || (keyed?.dataset.key ?? node.classList[0] ?? "")}`;
}

const isSelected = (node) => !getSelection().isCollapsed && getSelection().containsNode(node, true);

function patchNode(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.data !== fresh.data && !(sparingSelection && isSelected(old))) old.data = fresh.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    // The page's security policy lets a style be set only in this way.
    if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  patchChildren(old, [...fresh.childNodes]);
  return old;
}

export function patchChildren(parent, freshNodes) {
  const unpaired = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const name = identity(node);
    if (!unpaired.has(name)) unpaired.set(name, []);
    unpaired.get(name).push(node);
  }
  const nodes = freshNodes.map((fresh) => {
    const old = unpaired.get(identity(fresh))?.pop();
    return old ? patchNode(old, fresh) : fresh;
  });
  for (const node of [...unpaired.values()].flat()) node.remove();

  let next = parent.firstChild;
  for (const node of nodes) {
    // To move a node is to take it out of the page, so the others go round one that is in use.
    if (node !== next && node.parentNode === parent && (node.contains(document.activeElement) || isSelected(node))) {
      while (next !== node) {
        next = next.nextSibling;
        parent.append(next.previousSibling);
      }
    }
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** For a change that the reader did not ask for: a figure that they are about to copy stays as it is. */
export function sparingSelectedText(draw) {
  sparingSelection = true;
  try {
    draw();
  } finally {
    sparingSelection = false;
  }
}
