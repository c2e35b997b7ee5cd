// Views are functions from data to descriptions of elements. render() changes only what differs, so focus,
// scrolling and selected text outlast a refresh. A string is always text: there is no way to pass markup.

/** @typedef {Record<string, unknown>} Props */
/** @typedef {{tag: string, props: Props, children: Child[]}} View */
/** @typedef {View | Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Children} Child */
/** @typedef {Child[]} Children */

const SVG = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();

/**
 * @param {string} selector A tag and its classes, as in "td.number".
 * @param {Props} [props] Attributes; on* handlers; `style`, an object; and `key`, which tells siblings apart.
 * @param {...Child} children A Node is put in as it is.
 * @returns {View}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const names = [...classes, props.class].filter(Boolean).join(" ");
  return { tag, props: { ...props, class: names || undefined }, children };
}

/** @param {HTMLElement | SVGElement} target @param {string} name @param {unknown} value */
function assign(target, name, value) {
  if (name.startsWith("on")) {
    Reflect.set(target, name, value ?? null);
  } else if (name === "style") {
    for (const [property, text] of Object.entries(value ?? {})) target.style.setProperty(property, text);
  } else if (value === undefined || (value === false && !name.startsWith("aria-"))) {
    target.removeAttribute(name);
  } else if (name !== "key") {
    target.setAttribute(name, String(value));
  }
}

/** @param {HTMLElement | SVGElement} target @param {View} view */
function update(target, view) {
  const before = shown.get(target)?.props ?? {};
  for (const name of Object.keys({ ...before, ...view.props })) {
    if (before[name] !== view.props[name]) assign(target, name, view.props[name]);
  }
  shown.set(target, view);
  if (view.children.length > 0 || target.firstChild) render(target, view.children);
}

/** @param {Children} children @returns {(View | Node | string | number)[]} */
function flatten(children) {
  return children.flatMap((child) => (Array.isArray(child) ? flatten(child) : child || child === 0 ? [child] : []));
}

/** @param {View} view */
function identity(view) {
  return `${view.tag} ${view.props.key ?? ""}`;
}

/** @param {Element} parent @param {...Child} children */
export function render(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of [...parent.childNodes].reverse()) {
    const view = shown.get(node);
    const name = view ? identity(view) : node instanceof Text ? "text" : "foreign";
    spare.set(name, spare.get(name) ?? []);
    spare.get(name)?.push(node);
  }
  const nodes = flatten(children).map((child) => {
    if (child instanceof Node) return child;
    if (typeof child !== "object") {
      const text = spare.get("text")?.pop() ?? new Text();
      if (text.nodeValue !== String(child)) text.nodeValue = String(child);
      return text;
    }
    const inSvg = child.tag === "svg" || parent.namespaceURI === SVG;
    const target = /** @type {HTMLElement | SVGElement} */ (
      spare.get(identity(child))?.pop() ??
        (inSvg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag))
    );
    update(target, child);
    return target;
  });
  // Removing comes first, since a node that is moved loses the focus.
  const wanted = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!wanted.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * An element that its owner keeps, and that render() leaves alone.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props} [props]
 */
export function element(tag, props = {}) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(props)) assign(made, name, value);
  return made;
}
