// Building elements. Children are always added as text or nodes, never parsed, so a title cannot become markup.

const SVG = "http://www.w3.org/2000/svg";
const ICONS = {
  like: "M7 11v9H4v-9zM7 11l4-7c1.5 0 2.5 1 2.5 2.5L13 10h5.5a2 2 0 0 1 2 2.4l-1.2 6A2 2 0 0 1 17.3 20H7",
  close: "M6 6l12 12M18 6L6 18",
  left: "M15 5l-7 7 7 7",
  right: "M9 5l7 7-7 7",
  check: "M5 12.5l4.5 4.5L19 7.5",
};

function fill(element, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

export const h = (tag, properties = {}, ...children) => fill(document.createElement(tag), properties, children);
export const svg = (tag, properties = {}, ...children) => fill(document.createElementNS(SVG, tag), properties, children);
export const put = (parent, ...children) => parent.replaceChildren(...present(children));
export const $ = (id) => document.getElementById(id);

export const icon = (name) => svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

export const iconButton = (name, label, onclick, more = {}) =>
  h("button", { class: "round", "aria-label": label, title: label, onclick, ...more }, icon(name));

export const state = (heading, text, ...more) => h("div", { class: "state" }, h("h2", {}, heading), h("p", { class: "quiet" }, text), more);

export const failure = (error, retry) =>
  state("Something went wrong", error.message, h("button", { class: "primary", onclick: retry }, "Try again"));

export const placeholders = (count) =>
  h("div", { class: "grid", "aria-busy": "true", "aria-label": "Loading" }, Array.from({ length: count }, () => h("div", { class: "tile waiting" })));

// Fills an element from a request, with its error state. An answer that a later one has overtaken is dropped.
export async function load(element, build) {
  const turn = (element.turn = Symbol());
  const content = await build().catch((error) => failure(error, () => load(element, build)));
  if (element.turn === turn) put(element, content);
}

let toastTimer;

export function toast(text, undo) {
  const clear = () => put($("toast"));
  put($("toast"), h("span", {}, text), undo && h("button", { onclick: () => (clear(), undo()) }, "Undo"));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(clear, 12000);
}
