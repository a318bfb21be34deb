// Who is browsing, with which filters, and what they tell the service.

import { call, post } from "./api.js";
import { toast } from "./dom.js";

export const session = {
  user: new URLSearchParams(location.search).get("user"),
  model: null,
  filters: { genre: "", years: "", diversity: 0 },
};

export const newUser = () => `guest-${crypto.getRandomValues(new Uint32Array(2)).reduce((text, part) => text + part.toString(36), "")}`;

export function become(user) {
  session.user = user;
  history.pushState(null, "", `?${new URLSearchParams({ user })}`);
  dispatchEvent(new Event("navigated"));
}

export function rules() {
  const { genre, years, diversity } = session.filters;
  const quoted = genre.includes('"') ? `'${genre}'` : `"${genre}"`;
  const where = [genre && `"${session.model.genres.column}" = ${quoted}`, years].filter(Boolean).join(" and ");
  return { where: where || null, diversity: diversity || null };
}

// A like is sent as a click on the list that showed it, which is what click-through counts.
export function liking() {
  const { kind, high } = session.model.feedback;
  return { type: "click", rating: kind === "ratings" || kind === "thumbs" ? high : null };
}

export async function respond(card, event, message) {
  const user = session.user ?? newUser();
  const changed = () => dispatchEvent(new Event("changed"));
  const complain = (error) => toast(error.message);
  try {
    await post("events", [{ user, item: card.item, request_id: card.request_id, ...event }]);
  } catch (error) {
    return complain(error);
  }
  toast(message, () => call("DELETE", "events", { query: { user, item: card.item } }).then(changed, complain));
  session.user ? changed() : become(user);
}

// Each card is reported once a visit, when most of it has been on the screen.
const reported = new Set();
const watcher = new IntersectionObserver(
  (entries) => {
    const cards = entries.filter((entry) => entry.isIntersecting).map((entry) => entry.target.card);
    const fresh = cards.filter(({ item }) => !reported.has(item) && reported.add(item));
    const events = fresh.map(({ item, request_id }) => ({ user: session.user, item, request_id, type: "shown" }));
    if (events.length) post("events", events).catch(() => {}); // A lost count is not worth a message.
  },
  { threshold: 0.7 },
);

export function watch(element, card) {
  element.card = card;
  watcher.observe(element);
}

export const stopWatching = () => watcher.disconnect();
