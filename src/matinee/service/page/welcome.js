// The first screen: pick three titles, bring an export, or browse as a known user.

import { call, post } from "./api.js";
import { art, name } from "./cards.js";
import { h, icon, load, placeholders, state, toast } from "./dom.js";
import { become, liking, newUser, session } from "./session.js";

const WANTED = 3;

export function welcome() {
  const [chosen, unseen] = [new Map(), []];
  let offered = [];
  const grid = h("div", { id: "questions" }, placeholders(16));
  const progress = h("p", { class: "eyebrow", "aria-live": "polite" }, `Pick ${WANTED} to begin`);

  async function choose(card, button) {
    chosen.delete(card.item) || chosen.set(card.item, card);
    button.setAttribute("aria-pressed", chosen.has(card.item));
    progress.textContent = `${Math.max(WANTED - chosen.size, 0)} more to go`;
    if (chosen.size < Math.min(WANTED, session.model.counts.items)) return;
    const user = newUser();
    const events = [...chosen.keys()].map((item) => ({ user, item, ...liking() }));
    await post("events", events).then(() => become(user), (error) => toast(error.message));
  }

  const tile = (card) =>
    h(
      "button",
      { class: "tile", "aria-label": name(card), "aria-pressed": String(chosen.has(card.item)), onclick: (event) => choose(card, event.currentTarget) },
      art(card),
      h("span", { class: "tick" }, icon("check")),
    );

  const ask = () =>
    load(grid, async () => {
      unseen.push(...offered.map((card) => card.item).filter((item) => !chosen.has(item)));
      offered = (await post("onboarding", { likes: [...chosen.keys()], unseen, n: 16 - chosen.size })).items;
      const cards = [...chosen.values(), ...offered];
      return cards.length ? h("div", { class: "grid" }, cards.map(tile)) : state("No more to ask about", "Search for a title that you like instead.");
    });

  ask();
  return h(
    "div",
    { class: "welcome" },
    progress,
    h("h1", {}, "What have you loved?"),
    grid,
    h("p", { class: "buttons" }, h("button", { onclick: ask }, "Show me others")),
    h("div", { class: "panels" }, importing(), returning()),
  );
}

function importing() {
  async function send(file) {
    if (!file) return;
    const user = newUser();
    try {
      const { accepted, unmatched } = await call("POST", "import/history", { query: { user }, body: file });
      const missed = unmatched.length ? ` ${unmatched.length} not in this catalogue, such as ${unmatched[0]}.` : "";
      toast(`Matched ${accepted} titles.${missed}`);
      become(user);
    } catch (error) {
      toast(error.message);
    }
  }
  return h(
    "label",
    { class: "panel drop", ondragover: (event) => event.preventDefault(), ondrop: (event) => (event.preventDefault(), send(event.dataTransfer.files[0])) },
    h("h2", {}, "Or bring your history"),
    h("p", { class: "quiet" }, "Drop a Letterboxd, IMDb or Netflix export here."),
    h("input", { type: "file", onchange: (event) => send(event.target.files[0]) }),
  );
}

function returning() {
  const example = session.model.example_user;
  const field = h("input", { "aria-label": "User id", placeholder: example ?? "User id", required: !example, maxlength: 256 });
  const enter = (event) => (event.preventDefault(), become(field.value.trim() || example));
  return h(
    "form",
    { class: "panel", onsubmit: enter },
    h("h2", {}, "Or browse as a user"),
    h("p", { class: "quiet" }, `${session.model.counts.users.toLocaleString("en")} are known to this model.`),
    h("div", { class: "buttons" }, field, h("button", {}, "Browse")),
  );
}
