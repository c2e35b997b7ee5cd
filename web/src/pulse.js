// What the console follows on every page: the server's counters and its alarms.
import { call } from "./api.js";

/**
 * @typedef {object} Overview
 * @property {string} version
 * @property {string} started
 * @property {string} time
 * @property {string} mqtt
 * @property {number} messages_received
 * @property {number} messages_sent
 * @property {number} messages_denied
 * @property {number} messages_refused
 * @property {number} messages_dropped
 * @property {number} bytes_received
 * @property {number} bytes_sent
 * @property {number} clients_connected
 * @property {number} sessions
 * @property {number} subscriptions
 * @property {number} retained_messages
 * @property {number} queued_messages
 * @property {number} queued_bytes
 * @property {number} store_bytes
 * @property {boolean} store_full
 */
/**
 * @typedef {object} Alarm
 * @property {string} rule
 * @property {"condition" | "silent"} kind
 * @property {string | null} since
 * @property {boolean} paused
 * @property {Record<string, unknown>} key
 * @property {Record<string, unknown>} row
 */
/** @typedef {"messages_received" | "messages_sent" | "bytes_received" | "bytes_sent"} Counter */

const HISTORY_MS = 10 * 60_000;

export const pulse = {
  /** @type {Overview[]} Oldest first. */
  history: [],
  /** @type {{raised: number, alarms: Alarm[]} | undefined} */
  alarms: undefined,
  changes: new EventTarget(),
};

export async function takePulse() {
  const overview = await call("overview");
  const oldest = Date.parse(overview.time) - HISTORY_MS;
  pulse.history = [...pulse.history.filter(({ time }) => Date.parse(time) > oldest), overview];
  pulse.changes.dispatchEvent(new Event("change"));
}

/** Apart from the counters, since busy rules may be slow to answer. */
export async function listAlarms() {
  pulse.alarms = await call("alarms");
  pulse.changes.dispatchEvent(new Event("change"));
}

/** How long ago, by the server's clock: the browser's may be wrong. @param {string} time */
export function ageOf(time) {
  return Date.parse(pulse.history.at(-1)?.time ?? time) - Date.parse(time);
}

/** Its rise a second. There is no point across a restart. @param {Counter} counter @returns {[number, number][]} */
export function ratesOf(counter) {
  return pulse.history.slice(1).flatMap((now, index) => {
    const before = pulse.history[index];
    const seconds = (Date.parse(now.time) - Date.parse(before.time)) / 1000;
    if (now.started !== before.started || seconds <= 0) return [];
    return [[Date.parse(now.time), (now[counter] - before[counter]) / seconds]];
  });
}
