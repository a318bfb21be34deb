// One item: its facts, a rating, why it is recommended, and more like it.

import { get, post, segment } from "./api.js";
import { art, cardOf, dismiss, facts, like, name } from "./cards.js";
import { $, h, icon, iconButton, load, placeholders, put } from "./dom.js";
import { respond, rules, session } from "./session.js";

const SHOWN_ELSEWHERE = ["title", "year", "image", "imdb"];

export function showDetail(card) {
  const dialog = $("detail");
  const [about, why, similar] = [h("dl"), h("div", { class: "quiet" }, "Working it out…"), h("div", {}, placeholders(6))];
  put(
    dialog,
    iconButton("close", "Close", () => dialog.close(), { id: "close" }),
    h("div", { class: "summary" }, h("div", { class: "tile" }, art(card)), h("div", {}, h("h1", {}, name(card)), facts(card, card.genres.join(" · ")), about, responses(card))),
    h("section", { id: "why" }, h("h2", {}, "Why this?"), why),
    h("section", { id: "similar" }, h("h2", {}, "More like this"), similar),
  );
  dialog.open || dialog.showModal();
  $("close").focus();
  dialog.scrollTop = 0;
  const path = `items/${segment(card.item)}`;
  load(about, async () => described((await get(path)).attributes));
  load(why, async () => explained(await post("explanations", { user: session.user, item: card.item, n: 16, ...rules() })));
  load(similar, async () => {
    const { items, request_id } = await get(`${path}/similar`, { n: 6 });
    return h("div", { class: "grid" }, items.map((other) => cardOf({ ...other, request_id })));
  });
}

function responses(card) {
  const { kind, low, high } = session.model.feedback;
  const rate = (stars) => () => respond(card, { type: "click", rating: Math.max(low, (stars * high) / 5) }, `You gave ${name(card)} ${stars} of 5.`);
  const stars = [1, 2, 3, 4, 5].map((count) => h("button", { "aria-label": `${count} of 5 stars`, onclick: rate(count) }, "★"));
  return h(
    "div",
    { class: "buttons" },
    h("button", { class: "primary", onclick: () => like(card) }, icon("like"), "Like"),
    h("button", { onclick: () => dismiss(card) }, "Not for me"),
    kind === "ratings" && h("span", { class: "stars", role: "group", "aria-label": "Rate" }, stars),
  );
}

const described = (attributes) =>
  Object.entries(attributes)
    .filter(([key, value]) => value != null && value.length !== 0 && ![...SHOWN_ELSEWHERE, session.model.genres?.column].includes(key))
    .map(([key, value]) => [h("dt", {}, key), h("dd", {}, Array.isArray(value) ? value.slice(0, 8).join(", ") : String(value))]);

function explained({ rank, rules: notes, history, attributes, sources }) {
  const columns = [
    ["From your history", history.map((each) => [name(each), each.effect])],
    ["In common with it", attributes.map((each) => [each.attribute.replace(/^[^:]*: /, ""), each.weight])],
    ["Models that favour it", sources.filter((each) => (each.effect ?? +each.proposed) > 0).slice(0, 5).map((each) => [each.source, each.effect ?? 1])],
  ].filter(([, rows]) => rows.length);
  const bars = (rows) => rows.map(([label, weight]) => h("li", { "--share": `${(100 * weight) / rows[0][1]}%` }, label));
  return [
    h("p", {}, rank ? `It is number ${rank} of your top picks.` : "It is not among your top picks.", notes.map((note) => ` ${note}`)),
    h("div", { class: "evidence" }, columns.map(([heading, rows]) => h("div", {}, h("h3", {}, heading), h("ul", {}, bars(rows))))),
  ];
}
