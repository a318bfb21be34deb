// A user's rows, under a banner and the filters.

import { get, segment } from "./api.js";
import { art, facts, like, name, open, rowOf, tidy } from "./cards.js";
import { h, icon, load, placeholders, state } from "./dom.js";
import { rules, session, stopWatching } from "./session.js";

const YEARS = {
  "Any year": "",
  "2010 and later": "year >= 2010",
  "2000s": "year in 2000..2009",
  "1990s": "year in 1990..1999",
  "1980s": "year in 1980..1989",
  "1970s": "year in 1970..1979",
  "Before 1970": "year < 1970",
};

let rows;

export function home() {
  rows = h("div", { id: "rows" }, placeholders(14));
  refresh();
  return [filters(), rows];
}

// Keeps each row's scroll, and the keyboard's place, since the card that had it is usually gone.
export async function refresh() {
  if (!rows) return;
  const strips = () => [...rows.querySelectorAll(".strip")];
  const scrolls = strips().map((strip) => strip.scrollLeft);
  const card = document.activeElement?.closest("#rows .card");
  const place = card && [strips().indexOf(card.parentElement), [...card.parentElement.children].indexOf(card)];
  await load(rows, async () => content(await get(`users/${segment(session.user)}/home`, { n: 16, ...rules() })));
  strips().forEach((strip, at) => (strip.scrollLeft = scrolls[at] ?? 0));
  if (place) strips()[place[0]]?.children[place[1]]?.querySelector(".tile").focus({ preventScroll: true });
}

function content(page) {
  stopWatching();
  if (!page.rows.length) return state("Nothing to show", "No unseen title passes these filters.");
  const [first, ...rest] = page.rows[0].items;
  const others = [{ ...page.rows[0], items: rest }, ...page.rows.slice(1)].filter((row) => row.items.length);
  return [banner({ ...first, request_id: page.rows[0].request_id }, page.newcomer), others.map(rowOf)];
}

function banner(card, newcomer) {
  return h(
    "section",
    { class: "banner", "data-item": card.item },
    art(card),
    h(
      "div",
      {},
      h("p", { class: "eyebrow" }, newcomer ? "Like a few titles, and these rows become yours" : "Your top pick"),
      h("h1", {}, name(card)),
      facts(card, card.genres.slice(0, 3).join(" · ")),
      h("p", {}, tidy(card.reason)),
      h("div", { class: "buttons" }, h("button", { class: "primary", onclick: () => like(card) }, icon("like"), "Like"), h("button", { onclick: () => open(card) }, "Why this?")),
    ),
  );
}

function filters() {
  const { genres, has_years } = session.model;
  const set = (key) => (event) => {
    session.filters[key] = event.target.type === "range" ? event.target.valueAsNumber : event.target.value;
    refresh();
  };
  const choice = (key, label, options) =>
    h("select", { "aria-label": label, onchange: set(key) }, options.map(([text, value]) => h("option", { value, selected: value === session.filters[key] }, text)));
  return h(
    "div",
    { class: "filters" },
    genres && choice("genre", "Genre", [["All genres", ""], ...genres.values.map((genre) => [genre, genre])]),
    has_years && choice("years", "Years", Object.entries(YEARS)),
    h("label", {}, "Variety", h("input", { type: "range", min: 0, max: 1, step: 0.1, value: session.filters.diversity, onchange: set("diversity") })),
  );
}
