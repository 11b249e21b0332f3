// Builds DOM nodes. A string is always a text node, never markup.

const SVG = "http://www.w3.org/2000/svg";
const present = (value) => value != null && value !== false && value !== "";

/** `h("a.quiet", {href, onclick}, "text", node)`. The attributes may be left out. */
export const h = (spec, ...rest) => build((tag) => document.createElement(tag), spec, rest);
export const svg = (spec, ...rest) =>
  build((tag) => document.createElementNS(SVG, tag), spec, rest);

function build(create, spec, children) {
  const [tag, ...classes] = spec.split(".");
  const node = create(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return add(node, children);
}

/** Appends children, flattening lists and skipping what is empty. */
export function add(node, ...children) {
  for (const child of children.flat(Infinity)) if (present(child)) node.append(child);
  return node;
}

export function fill(node, ...children) {
  node.replaceChildren();
  return add(node, children);
}

export const button = (spec, label, onclick, attributes = {}) =>
  h(`button${spec}`, { type: "button", onclick, ...attributes }, label);

export function form(spec, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return h(`form${spec}`, { onsubmit }, children);
}

export const field = (label, control) => h("label.field", h("span", label), control);

export const errorLine = () => h("p.error", { role: "alert" });

/** Makes an action that runs one at a time, and shows its failure in `line`. */
export function guarded(line, action) {
  let running = false;
  return async (...values) => {
    if (running) return;
    running = true;
    fill(line);
    try {
      await action(...values);
    } catch (error) {
      fill(line, error.message);
    } finally {
      running = false;
    }
  };
}

/** Shows a modal dialog, which leaves the document when it closes. */
export function openDialog(title, content) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", title), content);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** As `fill`, but a child that stays is not taken out, which would cost its focus and layout. */
export function arrange(parent, children) {
  const [wanted, focused] = [new Set(children.filter(present)), document.activeElement];
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let place = parent.firstChild;
  for (const child of wanted) {
    if (child === place) place = place.nextSibling;
    else parent.insertBefore(child, place);
  }
  if (focused !== document.activeElement && focused.isConnected) focused.focus();
}

/** Keeps one child of `parent` for each item, so that focus and typed text survive an update. */
export function keyed(parent, create, update = () => {}) {
  let nodes = new Map();
  return (items) => {
    nodes = new Map(items.map((item) => [item.id, nodes.get(item.id) ?? create(item)]));
    for (const item of items) update(nodes.get(item.id), item);
    arrange(parent, [...nodes.values()]);
  };
}

export const announcer = h("div.unseen", { role: "status" });

/** Tells a screen reader, which would drown in a transcript that streams. */
export const announce = (text) => fill(announcer, h("p", text));
