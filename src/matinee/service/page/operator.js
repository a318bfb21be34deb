// The operator's view: the live model, its sources, traffic, suspects, and retraining.

import { get, post } from "./api.js";
import { h, load, svg, toast } from "./dom.js";

const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });
const percent = (value) => (value == null ? "–" : `${(100 * value).toFixed(1)}%`);
const fixed = (value) => value?.toFixed(3) ?? "–";
const clock = (seconds) => new Date(1000 * seconds).toLocaleTimeString([], { hour: "2-digit", minute: "2-digit" });

export function operator() {
  const [figures, suspects] = [h("div", { class: "quiet" }, "Loading…"), h("div", { class: "quiet" }, "Looking…")];
  let [timer, last] = [];
  async function update() {
    clearTimeout(timer);
    const found = Promise.all([get("model"), get("model/clicks"), get("activity")]);
    const text = await found.then(JSON.stringify, String);
    if (text !== last) await load(figures, async () => overview(...(await found), update));
    last = text;
    timer = setTimeout(() => figures.isConnected && update(), 3000);
  }
  update();
  load(suspects, async () => attacks((await get("model/audit")).attacks));
  return h("div", { class: "operator" }, figures, h("section", { class: "panel" }, h("h2", {}, "Suspected fake accounts"), suspects));
}

function overview(model, clicks, { minutes }, update) {
  const act = (path, message) => () => post(path).then(() => toast(message), (error) => toast(error.message)).then(update);
  const { events, events_since, users, items } = model.counts;
  const figures = { "events trained on": count(events), "events since": count(events_since), users: count(users), items: count(items), "NDCG@10 in validation": fixed(model.validation?.ndcg) };
  const last = model.last_retraining;
  return [
    h(
      "section",
      { class: "panel" },
      h(
        "div",
        { class: "heading" },
        h("div", {}, h("p", { class: "eyebrow" }, "Live model"), h("h1", {}, model.name, " ", h("small", { id: "version" }, model.version))),
        h("button", { class: "primary", disabled: model.retraining, onclick: act("model/retrain", "Retraining has started.") }, model.retraining ? "Retraining…" : "Retrain"),
        h("button", { disabled: model.retraining || !model.previous_version, onclick: act("model/rollback", "The previous model is live again.") }, "Roll back"),
      ),
      h("div", { class: "figures" }, Object.entries(figures).map(([label, value]) => h("p", {}, h("b", {}, value), label))),
      last?.message && h("p", {}, `Last retraining, ${clock(last.time)}: ${last.message}`),
    ),
    h("div", { class: "panels" }, chart("Events a minute", minutes, "events"), chart("Lists a minute", minutes, "lists"), chart("Median latency, ms", minutes, "median_ms")),
    h("section", { class: "panel" }, h("h2", {}, "Sources"), sources(model, clicks)),
    h("section", { class: "panel" }, h("h2", {}, "Click-through by model"), table(["Version", "Shown", "Clicks", "Click-through"], clicks.versions.map((row) => [row.version, count(row.shown), count(row.clicks), percent(row.rate)]))),
  ];
}

function sources(model, clicks) {
  const trained = new Map((model.validation?.sources ?? []).filter((each) => each.kept).map((each) => [each.source, each]));
  const live = new Map(clicks.sources.map((each) => [each.source, each]));
  const rows = [...new Set([...live.keys(), ...trained.keys()])].map((source) => {
    const [served, measured] = [live.get(source), trained.get(source)];
    return [source, percent(served?.share), percent(served?.rate), fixed(measured?.alone), percent(measured?.recall)];
  });
  return table(["Source", "Share shown", "Click-through", "NDCG@10 alone", "Candidate recall"], rows);
}

function table(headings, rows) {
  if (!rows.length) return h("p", { class: "quiet" }, "Nothing has been shown yet.");
  const line = (tag, cells) => h("tr", {}, cells.map((cell) => h(tag, {}, cell)));
  return h("div", { class: "scroll" }, h("table", {}, line("th", headings), rows.map((cells) => line("td", cells))));
}

function chart(title, minutes, key) {
  const top = Math.max(...minutes.map((minute) => minute[key] ?? 0));
  const bar = (minute, at) => {
    const height = Math.max((24 * minute[key]) / (top || 1), 0.25);
    return svg("rect", { x: at, y: 24 - height, width: 0.75, height }, svg("title", {}, `${clock(minute.minute)}: ${count(minute[key] ?? 0)}`));
  };
  return h(
    "section",
    { class: "panel chart" },
    h("div", { class: "heading" }, h("h2", {}, title), h("span", { class: "quiet" }, `peak ${count(top)}`)),
    svg("svg", { viewBox: `0 0 ${minutes.length} 24`, preserveAspectRatio: "none", role: "img", "aria-label": title }, minutes.map(bar)),
    h("p", { class: "heading quiet" }, h("span", {}, "an hour ago"), "now"),
  );
}

function attacks(found) {
  if (!found.length) return "None found.";
  return found.map(({ title, attack, evidence, users }) =>
    h("details", {}, h("summary", {}, `${users.length} accounts ${attack} ${title}`), h("p", {}, `${evidence}.`), h("p", {}, users.slice(0, 200).join(", "))),
  );
}
