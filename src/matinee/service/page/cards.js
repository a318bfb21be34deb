// Tiles, cards and rows of them.

import { h, iconButton } from "./dom.js";
import { liking, respond, watch } from "./session.js";

const MOTIFS = ["sun", "rays", "rings", "dunes", "beam", "moon"];

// "Matrix, The (1999)" reads "The Matrix".
export function name(card) {
  const bare = card.title.replace(/\s*\(\d{4}\)\s*$/, "").replace(/(?<=\w.{2,})\s+\([^()]*\)$/, "") || card.title;
  return bare.replace(/^(.+?), (The|An?|Les?|La|Il|El|Das|Der|Die)$/, "$2 $1");
}

export function tidy(reason) {
  const [, opening, title] = reason.match(/^(Because you (?:liked|have seen|looked at) )(.*)$/s) ?? [];
  return opening ? opening + name({ title }) : reason;
}

const hash = (text) => [...text].reduce((sum, letter) => Math.imul(sum ^ letter.codePointAt(0), 16777619), 2166136261) >>> 0;

// The poster where there is one. Otherwise art drawn from the title, so an item always looks the same.
export function art(card) {
  const seed = hash(card.item + card.title);
  const title = name(card);
  const size = title.length > 34 || /\S{12}/.test(title) ? "long" : title.length > 14 ? "middling" : "short";
  const poster = /^https?:/i.test(card.image ?? "") && h("img", { src: card.image, alt: "", loading: "lazy", onerror: (event) => event.target.remove() });
  return h(
    "span",
    { class: `art ${MOTIFS[(seed >>> 9) % MOTIFS.length]}`, "--hue": seed % 360, "--x": `${25 + ((seed >>> 14) % 50)}%` },
    h("span", { class: "genre" }, card.genres[0] ?? ""),
    h("span", { class: `lettering ${size}` }, title),
    poster,
  );
}

export const open = (card) => dispatchEvent(new CustomEvent("opened", { detail: card }));
export const like = (card) => respond(card, liking(), `You liked ${name(card)}.`);
export const dismiss = (card) => respond(card, { type: "dismiss" }, `${name(card)} is gone from your rows.`);

export const facts = (card, ...more) =>
  h("p", { class: "facts" }, card.match != null && h("b", {}, `${card.match}% match`), [card.year, ...more].filter(Boolean).map((fact) => h("span", {}, fact)));

export function cardOf(card, heading) {
  const title = name(card);
  const element = h(
    "article",
    { class: "card", "data-item": card.item },
    h("button", { class: "tile", "aria-label": title, onclick: () => open(card) }, art(card)),
    h("div", { class: "actions" }, iconButton("like", `Like ${title}`, () => like(card)), iconButton("close", `Dismiss ${title}`, () => dismiss(card))),
    h("h3", { title }, title),
    facts(card),
    card.reason && card.reason !== heading && h("p", { class: "reason" }, tidy(card.reason)),
  );
  if (card.request_id && card.reason) watch(element, card);
  return element;
}

export function rowOf({ kind, title, items, request_id }) {
  const strip = h("div", { class: "strip" }, items.map((card) => cardOf({ ...card, request_id }, title)));
  const slide = (way) => () => strip.scrollBy({ left: way * strip.clientWidth * 0.8, behavior: "smooth" });
  const arrows = [iconButton("left", "Earlier", slide(-1), { tabindex: -1 }), iconButton("right", "More", slide(1), { tabindex: -1 })];
  return h("section", { class: "row", "data-kind": kind }, h("div", { class: "heading" }, h("h2", {}, tidy(title)), arrows), strip);
}

// Arrow keys move between cards and rows.
addEventListener("keydown", (event) => {
  const card = event.target.closest?.(".card");
  const row = card?.closest(".row");
  const target = {
    ArrowLeft: card?.previousElementSibling,
    ArrowRight: card?.nextElementSibling,
    ArrowUp: row?.previousElementSibling,
    ArrowDown: row?.nextElementSibling,
  }[event.key]?.querySelector(".tile");
  if (target) {
    event.preventDefault();
    target.focus();
  }
});
