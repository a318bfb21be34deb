// Chooses the view from the address and the search box.

import { get } from "./api.js";
import { cardOf } from "./cards.js";
import { showDetail } from "./detail.js";
import { $, h, load, placeholders, put, state } from "./dom.js";
import { home, refresh } from "./home.js";
import { operator } from "./operator.js";
import { session } from "./session.js";
import { welcome } from "./welcome.js";

async function results(text) {
  const { items } = await get("items", { q: text, n: 40 });
  if (!items.length) return state("No such title", `Nothing matches “${text}”.`);
  return h("section", { class: "results" }, h("h2", {}, `Titles like “${text}”`), h("div", { class: "grid" }, items.map((card) => cardOf(card))));
}

function show() {
  const [text, operating] = [$("search").value.trim(), location.hash === "#operator"];
  $("who").hidden = !session.user;
  put($("who"), h("span", {}, session.user?.startsWith("guest-") ? "Guest" : `User ${session.user}`), "Switch");
  $("home-tab").setAttribute("aria-current", !operating);
  $("operator-tab").setAttribute("aria-current", operating);
  load($("view"), async () => {
    session.model ??= await get("model");
    return text ? results(text) : operating ? operator() : session.user ? home() : welcome();
  });
}

function navigated() {
  session.user = new URLSearchParams(location.search).get("user");
  $("search").value = "";
  $("detail").close();
  scrollTo(0, 0);
  show();
}

let typing;

$("search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(show, 120);
});
$("detail").addEventListener("click", (event) => {
  const { left, right, top, bottom } = $("detail").getBoundingClientRect();
  const inside = event.clientX >= left && event.clientX <= right && event.clientY >= top && event.clientY <= bottom;
  if (event.target === $("detail") && !inside) $("detail").close();
});
addEventListener("popstate", navigated);
addEventListener("navigated", navigated);
addEventListener("opened", (event) => showDetail(event.detail));
addEventListener("changed", () => {
  $("detail").close();
  if ($("rows")) refresh();
});
put($("view"), placeholders(14));
show();
