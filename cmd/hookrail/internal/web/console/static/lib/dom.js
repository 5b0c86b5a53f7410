// Every node is made here, and text only ever becomes a text node.

// Controls, and characters that hide or reorder text. An approver must see what is really there.
const unseen = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
const reveal = (text) => text.replace(unseen, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

function nodes(children) {
  return children.flat(Infinity)
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : document.createTextNode(reveal(String(child)))));
}

function build(create, selector, children) {
  const [tag, ...classes] = selector.split('.');
  const node = create(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') node[name] = value;
    else if (name === 'style') Object.assign(node.style, value);
    else if (value !== undefined && value !== false) node.setAttribute(name, value === true ? '' : value);
  }
  node.append(...nodes(children));
  return node;
}

// h('a.quiet', { href }, 'text') makes an element. The attributes may be left out, and empty children are.
export const h = (selector, ...children) => build((tag) => document.createElement(tag), selector, children);
export const svg = (selector, ...children) => build((tag) => document.createElementNS('http://www.w3.org/2000/svg', tag), selector, children);

// fill replaces a node's children. It leaves alone what has not changed, and so the focus and the selection.
export function fill(parent, ...children) {
  const focusable = (within) => [within, ...within.querySelectorAll('a, button, summary, [tabindex]')];
  const focused = document.activeElement;
  const scope = (parent.contains(focused) && focused.closest('[data-row]')) || parent;
  const place = focusable(scope).indexOf(focused);
  merge(parent, nodes(children));
  if (place < 0 || focused.isConnected) return;
  const again = scope === parent ? parent : [...parent.querySelectorAll('[data-row]')].find((row) => row.dataset.row === scope.dataset.row);
  if (again) focusable(again)[place]?.focus({ preventScroll: true });
}

const containers = new Set(['TABLE', 'TBODY', 'SECTION']);

function merge(parent, wanted) {
  const keyOf = (node, index) => node.dataset?.row ?? index;
  const old = new Map([...parent.childNodes].map((node, index) => [keyOf(node, index), node]));
  const kept = wanted.map((node, index) => {
    const was = old.get(keyOf(node, index));
    if (was === node || was?.isEqualNode(node)) return was;
    if (!containers.has(node.nodeName) || !was?.cloneNode().isEqualNode(node.cloneNode())) return node;
    merge(was, [...node.childNodes]);
    return was;
  });
  const staying = new Set(kept);
  for (const node of [...parent.childNodes]) if (!staying.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of kept) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

export function search(values) {
  const text = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  return text && `?${text}`;
}

export const href = (page, values = {}) => `#/${page}${search(values)}`;
export const link = (page, values, ...children) => h('a', { href: href(page, values) }, children);
