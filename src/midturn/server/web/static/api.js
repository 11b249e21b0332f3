// Requests to the daemon. The token is kept per origin: a cookie would go to every port.

import { capital } from "./words.js";

const TOKEN = "midturn.token";

export class Problem extends Error {
  /** `status` is 0 when no answer came. */
  constructor(detail, status = 0) {
    super(capital(detail));
    this.status = status;
  }
}

export const hasToken = () => localStorage.getItem(TOKEN) !== null;

/** Checks a token, and keeps it. */
export async function signIn(token) {
  await send("GET", "/v1/sessions", { query: { limit: 1 }, token });
  localStorage.setItem(TOKEN, token);
}

export async function redeem(code) {
  localStorage.setItem(TOKEN, (await call("POST", "/web/sign-in", { token: code })).token);
}

export function signOut() {
  localStorage.removeItem(TOKEN);
  location.reload();
}

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export async function send(method, path, { query = {}, body, key, signal, token } = {}) {
  const headers = { Authorization: `Bearer ${token ?? localStorage.getItem(TOKEN)}` };
  if (body) headers["Content-Type"] = "application/json";
  if (key) headers["Idempotency-Key"] = key;
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  const request = { method, headers, signal, body: JSON.stringify(body), cache: "no-store" };
  const response = await fetch(`${path}?${search}`, request).catch(() => {
    throw new Problem("the daemon does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401 && token === undefined) signOut();
  const problem = await response.json().catch(() => ({}));
  throw new Problem(problem.detail || `the answer was HTTP ${response.status}`, response.status);
}

export async function call(...request) {
  const response = await send(...request);
  return response.status === 204 ? null : response.json();
}

export const get = (path, query) => call("GET", path, { query });

export const sessionPath = (id) => `/v1/sessions/${encodeURIComponent(id)}`;
