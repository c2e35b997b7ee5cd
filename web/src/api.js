// The server's HTTP API, and whether it can be reached.

/** @typedef {"connecting" | "live" | "lost" | "locked"} Status */

const TOKEN = "weir.token";
const PATIENCE_MS = 30_000;

/** The server answered, and said no. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** The server did not answer, or wants another token. `connection.status` says which. */
export class Unreachable extends Error {}

export const connection = {
  /** @type {Status} */
  status: "connecting",
  onchange: () => {},
};

/** @param {Status} status */
function setStatus(status) {
  if (connection.status === status) return;
  connection.status = status;
  connection.onchange();
}

export function hasToken() {
  return localStorage.getItem(TOKEN) !== null;
}

/** @param {string | null} token Null forgets it. */
export function setToken(token) {
  if (token === null) localStorage.removeItem(TOKEN);
  else localStorage.setItem(TOKEN, token.trim().replace(/[^\x20-\x7e]/g, "?"));
  setStatus(token === null ? "locked" : "connecting");
}

/** @param {string} line */
function errorIn(line) {
  try {
    return String(JSON.parse(line).error);
  } catch {
    return line;
  }
}

/** @param {string} route @param {RequestInit} init */
async function request(route, init) {
  const token = localStorage.getItem(TOKEN);
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`api/v1/${route}`, { ...init, headers, cache: "no-store" }).catch(() => null);
  // A proxy answers these for a server that is down.
  if (!response || response.status === 502 || response.status === 504) {
    const cancelled = init.signal?.reason?.name === "AbortError";
    if (!cancelled && connection.status !== "locked") setStatus("lost");
    throw new Unreachable("The server cannot be reached.");
  }
  if (token === localStorage.getItem(TOKEN)) setStatus(response.status === 401 ? "locked" : "live");
  if (response.status === 401) throw new Unreachable("The server refused the token.");
  if (response.ok) return response;
  throw new Refusal(errorIn((await bodyOf(response)).trim().split("\n").at(-1) ?? ""), response.status);
}

/** @param {Response} response */
function bodyOf(response) {
  return response.text().catch(() => Promise.reject(new Unreachable("The answer was cut short.")));
}

/** An integer too large for a JavaScript number keeps its digits, where the browser allows. @param {string} text */
export function parseJson(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: {source?: string}) => unknown} */
  const exact = (_, value, { source = "" } = {}) =>
    typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? BigInt(source) : value;
  return JSON.parse(text, exact);
}

/** @param {string} route @param {RequestInit} [init] @returns {Promise<any>} */
export async function call(route, init = {}) {
  return parseJson(await bodyOf(await request(route, { ...init, signal: AbortSignal.timeout(PATIENCE_MS) })));
}

/** Null if there is no such thing. @param {string} route @returns {Promise<any>} */
export function find(route) {
  return call(route).catch((error) => (error.status === 404 ? null : Promise.reject(error)));
}

/** Runs statements that end. @param {string} sql @returns {Promise<any[]>} */
export async function run(sql) {
  const text = await bodyOf(await request("sql", { method: "POST", body: sql }));
  return text.split("\n").filter(Boolean).map(parseJson);
}

/**
 * Runs a SELECT until it ends or is aborted.
 * @param {string} sql
 * @param {AbortSignal} signal
 * @param {(lines: string[]) => void} onLines Called with none once the query has started.
 */
export async function stream(sql, signal, onLines) {
  const response = await request("sql", { method: "POST", body: sql, signal });
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  onLines([]);
  for (;;) {
    const { done, value } = await reader.read().catch(() => Promise.reject(new Unreachable("The stream broke.")));
    if (done) return;
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop() ?? "";
    onLines(lines);
  }
}

/** For catch(): the banner already tells of a server that is away. @param {unknown} error */
export function ignoreUnreachable(error) {
  if (!(error instanceof Unreachable)) reportError(error);
}

/** @param {number} ms */
export function sleep(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/**
 * Does the work now, and again each time that it has been done for `ms`, so a slow server or browser is asked less
 * often. A hidden tab asks nothing.
 * @param {AbortSignal} signal
 * @param {number} ms
 * @param {() => Promise<unknown>} work
 */
export async function poll(signal, ms, work) {
  while (!signal.aborted) {
    if (!document.hidden) await work().catch(ignoreUnreachable);
    await sleep(ms);
  }
}
