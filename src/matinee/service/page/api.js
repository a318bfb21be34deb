// Calls to the service's public API.

import { $ } from "./dom.js";

let asking;

function askForKey() {
  asking ??= new Promise((resolve) => {
    const dialog = $("key");
    $("key-note").textContent = sessionStorage.key ? "That key was not right." : "It is kept until you close this tab.";
    dialog.onclose = () => {
      sessionStorage.key = dialog.querySelector("input").value.replace(/[^ -~]/g, "");
      asking = null;
      resolve();
    };
    dialog.showModal();
  });
  return asking;
}

export async function call(method, path, { query = {}, body } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const isFile = body instanceof Blob;
  const headers = { "Content-Type": isFile ? "application/octet-stream" : "application/json" };
  if (sessionStorage.key) headers.Authorization = `Bearer ${sessionStorage.key}`;
  const options = { method, headers, body: isFile ? body : JSON.stringify(body) };
  const response = await fetch(`v1/${path}?${new URLSearchParams(given)}`, options).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (response.status === 401) return askForKey().then(() => call(method, path, { query, body }));
  const answer = await response.json().catch(() => null);
  if (!response.ok) throw new Error(answer?.detail ?? `The service answered ${response.status}.`);
  return answer;
}

export const get = (path, query) => call("GET", path, { query });
export const post = (path, body) => call("POST", path, { body });
export const segment = encodeURIComponent;
