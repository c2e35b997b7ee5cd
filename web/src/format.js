// Numbers, times and values as a person reads them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 7 });
const timeOfDay = new Intl.DateTimeFormat("en-GB", { timeStyle: "medium" });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const rate = (n) => (n > 0 && n < 10 ? String(Number(n.toFixed(1))) : n < 100_000 ? count(n) : brief.format(n));

/** @param {number} n */
export const measure = (n) => (Math.abs(n) >= 1e7 ? n.toExponential(2) : precise.format(n));

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} n */
export function bytes(n) {
  const step = Math.min(4, Math.floor(Math.log2(Math.max(n, 1)) / 10));
  return `${step === 0 ? count(n) : rate(n / 1024 ** step)} ${["B", "KiB", "MiB", "GiB", "TiB"][step]}`;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 100) return `${seconds} s`;
  if (seconds < 6000) return `${Math.round(seconds / 60)} min`;
  return seconds < 2 * 86_400 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86_400)} days`;
}

/** In the browser's zone. @param {number | Date} time */
export const clock = (time) => timeOfDay.format(time);

/** @param {string} text @param {number} most */
export const clip = (text, most) => (text.length > most ? `${text.slice(0, most)}…` : text);

/** @param {unknown} value @param {number} [indent] */
export function json(value, indent) {
  /** @type {(text: string) => unknown} */
  const raw = Reflect.get(JSON, "rawJSON") ?? String;
  return JSON.stringify(value, (_, part) => (typeof part === "bigint" ? raw(String(part)) : part), indent);
}

/** Text bare, and all else as JSON. @param {unknown} value */
export const plain = (value) => clip(typeof value === "string" ? value : (json(value) ?? ""), 300);

/** As SQL takes it: text that spells a number is one. NaN for what cannot be charted. @param {unknown} value */
export function numberIn(value) {
  if (typeof value === "string") return /^\s*-?\d+(\.\d+)?(e[-+]?\d+)?\s*$/i.test(value) ? Number(value) : NaN;
  return ["number", "bigint", "boolean"].includes(typeof value) ? Number(value) : NaN;
}
