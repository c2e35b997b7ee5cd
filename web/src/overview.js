// The Overview page: is all well, and if not, where?
import { call, ignoreUnreachable, poll } from "./api.js";
import { Chart } from "./chart.js";
import { element, h, render } from "./dom.js";
import { bytes, clock, count, duration, measure, plain, plural, rate } from "./format.js";
import { ageOf, pulse, ratesOf } from "./pulse.js";
import { address, badge, button, card, empty, notice, remainder, ruleLink, table, trouble } from "./widgets.js";

/** @import { Child } from "./dom.js" */
/** @import { Alarm, Counter, Overview } from "./pulse.js" */
/**
 * @typedef {{name: string, deadline: string | null, delivered: number, late: number, refused: number, dropped: number,
 *   p99: string | null, latency: {up_to_seconds: number | null, count: number}[]}} Channel
 * @typedef {{name: string, url: string, connected: boolean, queued: number, queued_bytes: number, sent: number,
 *   received: number, dropped: number, error: string}} Bridge
 * @typedef {{client_id: string, username: string, address: string, connected: boolean, since: string,
 *   subscriptions: number, queued: number, dropped: number}} Client
 */

const SHOWN_CLIENTS = 25;
// Listing more sessions than this every few seconds would cost the broker something.
const FOLLOWED_SESSIONS = 2000;

/** @param {Overview} now */
function tiles(now) {
  /** Over a few seconds, or a sensor that reports now and then would make it flicker. @param {Counter} counter */
  const latest = (counter) => ratesOf(counter).slice(-5).reduce((mean, [, n], _, all) => mean + n / all.length, 0);
  /** @param {string} label @param {Child} figure @param {string} detail */
  const tile = (label, figure, detail) => h("div.card.tile", {}, h("dt", {}, label), h("dd.figure", {}, figure),
    h("dd.faint", {}, detail));
  /** @param {Counter} counter */
  const perSecond = (counter) => [rate(latest(counter)), h("small", {}, " /s")];
  const lost = now.messages_dropped + now.messages_refused;
  return h("dl.tiles", {},
    tile("Messages in", perSecond("messages_received"), `${bytes(latest("bytes_received"))}/s from clients`),
    tile("Messages out", perSecond("messages_sent"), `${bytes(latest("bytes_sent"))}/s to clients`),
    tile("Clients", count(now.clients_connected), plural(now.sessions, "session")),
    tile("Queued", count(now.queued_messages), bytes(now.queued_bytes)),
    tile("Dropped or refused", lost > 0 ? trouble(lost) : "0", `${count(now.messages_denied)} denied by ACL`),
    tile("Running for", duration(ageOf(now.started)), `Weir ${now.version}`));
}

/** @param {Alarm} alarm */
function readingOf({ kind, key, row }) {
  const values = Object.entries(row).filter(([name, value]) => !(name in key) && value !== null);
  return [
    kind === "silent" && badge("warn", "silent"),
    values.slice(0, 4).map(([name, value]) => h("span.pair", {}, h("span.faint", {}, name), " ", plain(value))),
  ];
}

function alarmsCard() {
  if (!pulse.alarms) return card("Active alarms", null, empty("Asking the rules…"));
  const { raised, alarms } = pulse.alarms;
  const newestFirst = [...alarms].sort((a, b) => Date.parse(b.since ?? "1970") - Date.parse(a.since ?? "1970"));
  /** @param {Alarm} alarm */
  const keyOf = (alarm) => Object.values(alarm.key).map(plain).join(" · ");
  return card("Active alarms", badge(raised > 0 ? "bad" : "good", raised > 0 ? count(raised) : "none"),
    raised === 0
      ? empty("No alarm is raised. To make one, pick a field under ",
        h("a", { href: address("topics") }, "Topics"), ".")
      : table(newestFirst, (alarm) => `${alarm.rule} ${keyOf(alarm)}`, [
        ["Rule", (alarm) => [h("i.lamp"), ruleLink(alarm.rule), alarm.paused && badge("plain", "paused")]],
        ["Key", (alarm) => h("strong", {}, keyOf(alarm) || "–"), "wrap"],
        ["Latest", readingOf, "wrap"],
        ["For", ({ since }) => (since
          ? h("span", { title: `Since ${clock(Date.parse(since))}` }, duration(ageOf(since)))
          : h("span.faint", { title: "It was raised before the server started or the rule was replaced" }, "unknown")),
        "number"],
      ]),
    remainder(alarms.length, raised));
}

/** @param {string} text As the server writes it: "10ms", "1m30s". */
function secondsIn(text) {
  /** @type {Record<string, number>} */
  const units = { us: 1e-6, ms: 1e-3, s: 1, m: 60, h: 3600, d: 86_400 };
  return [...text.matchAll(/([\d.]+)([a-z]+)/g)].reduce((sum, [, n, unit]) => sum + Number(n) * units[unit], 0);
}

/** In one unit, so that a latency can be read against its deadline. @param {string} text "<= 2500us", "10ms". */
function inMilliseconds(text) {
  return `${text.replace(/\d.*/, "").replace("<=", "≤")}${measure(secondsIn(text) * 1000)} ms`;
}

/** Deliveries by latency, with a line at the deadline. @param {Channel} channel */
function histogram({ latency, deadline }) {
  const limit = deadline === null ? Infinity : secondsIn(deadline) * 1.0001;
  const firstLate = latency.findIndex((bucket) => (bucket.up_to_seconds ?? Infinity) > limit);
  const most = Math.max(1, ...latency.map((bucket) => bucket.count));
  return h("div.histogram", { "aria-hidden": true }, latency.map(({ up_to_seconds: bound, count: n }, index) => [
    index === firstLate && h("b", { title: `The deadline, ${deadline}` }),
    h("i", {
      class: n === 0 ? "none" : firstLate >= 0 && index >= firstLate ? "late" : "",
      title: `${count(n)} ${bound === null ? "slower still" : `in up to ${measure(bound * 1000)} ms`}`,
      style: { height: `${n === 0 ? 0 : 15 + (85 * n) / most}%` },
    }),
  ]));
}

/** @param {Channel[]} channels */
function channelsCard(channels) {
  return card("Channels", "since the start", table(channels, (channel) => channel.name, [
    ["Name", (channel) => h("strong", {}, channel.name)],
    ["Latency", histogram, "minor"],
    ["99% in", (channel) => (channel.p99 ? inMilliseconds(channel.p99) : "–"), "number"],
    ["Deadline", ({ deadline }) => (deadline ? inMilliseconds(deadline) : h("span.faint", {}, "none")), "number"],
    ["Sent", (channel) => count(channel.delivered), "number minor"],
    ["Late", (channel) => trouble(channel.late), "number"],
    ["Lost", (channel) => trouble(channel.refused + channel.dropped), "number"],
  ]));
}

/** @param {Bridge[]} bridges */
function bridgesCard(bridges) {
  return card("Bridges", null, bridges.length === 0
    ? empty("None. A ", h("code", {}, "[[bridge]]"), " in weir.toml links this server to another broker.")
    : table(bridges, (bridge) => bridge.name, [
      ["Name", (bridge) => [h("strong", {}, bridge.name), h("div.faint", {}, bridge.url)], "wrap"],
      ["State", (bridge) => (bridge.connected ? badge("good", "up") : badge("bad", "down"))],
      ["Backlog", (bridge) => [count(bridge.queued), h("div.faint", {}, bytes(bridge.queued_bytes))], "number"],
      ["Sent", (bridge) => count(bridge.sent), "number minor"],
      ["Received", (bridge) => count(bridge.received), "number minor"],
      ["Dropped", (bridge) => trouble(bridge.dropped), "number"],
    ]),
  bridges.map(({ name, connected, error }) => !connected && error && notice("bad", `${name}: ${error}`)));
}

/** Those with a backlog come first. @param {Client[]} clients @param {string} search */
function clientsTable(clients, search) {
  const found = clients
    .filter((client) => `${client.client_id} ${client.username} ${client.address}`.toLowerCase().includes(search))
    .sort((a, b) => Math.floor(b.queued / 100) - Math.floor(a.queued / 100) || (a.client_id < b.client_id ? -1 : 1));
  if (found.length === 0) return empty(search ? "No client matches." : "No client is connected.");
  return [
    table(found.slice(0, SHOWN_CLIENTS), (client) => client.client_id, [
      ["Client", (client) => h("strong", {}, plain(client.client_id)), "wrap"],
      ["State", (client) => [client.connected ? badge("good", "online") : badge("plain", "offline"),
        h("span.faint.minor", {}, ` for ${duration(ageOf(client.since))}`)]],
      ["User", (client) => plain(client.username) || h("span.faint", {}, "anonymous"), "minor wrap"],
      ["Address", (client) => client.address, "minor"],
      ["Subscriptions", (client) => count(client.subscriptions), "number minor"],
      ["Queued", (client) => count(client.queued), "number"],
      ["Dropped", (client) => trouble(client.dropped), "number"],
    ]),
    remainder(SHOWN_CLIENTS, found.length),
  ];
}

/** @type {import("./main.js").Page} */
export function openOverview(root, signal) {
  /** @type {{channels: Channel[], bridges: Bridge[], clients?: Client[]}} */
  const lists = { channels: [], bridges: [] };
  const chart = new Chart(signal, { fromZero: true, format: rate });
  const search = element("input", {
    type: "search", placeholder: "Find a client", "aria-label": "Find a client", oninput: draw,
  });
  const hasManySessions = () => (pulse.history.at(-1)?.sessions ?? 0) > FOLLOWED_SESSIONS;

  function draw() {
    const now = pulse.history.at(-1);
    if (!now) return;
    const listAgain = () => void listClients().catch(ignoreUnreachable);
    render(root, tiles(now),
      h("div.halves", {},
        alarmsCard(), card("Messages a second", `MQTT on ${now.mqtt}`, chart.element),
        channelsCard(lists.channels), bridgesCard(lists.bridges)),
      card("Clients", [hasManySessions() && button(lists.clients ? "Refresh" : "List them", listAgain), search],
        lists.clients
          ? clientsTable(lists.clients, search.value.trim().toLowerCase())
          : hasManySessions() && empty(`With ${plural(now.sessions, "session")}, they are listed only when you ask.`)));
    chart.show([
      { name: "In, from clients and bridges", points: ratesOf("messages_received") },
      { name: "Out, to those and rules", points: ratesOf("messages_sent") },
    ]);
  }

  async function listClients() {
    lists.clients = await call("clients");
    draw();
  }

  pulse.changes.addEventListener("change", draw, { signal });
  poll(signal, 2000, async () => {
    [lists.channels, lists.bridges] = await Promise.all([call("channels"), call("bridges")]);
    draw();
    if (pulse.history.length > 0 && !hasManySessions()) await listClients();
  });
  draw();
}
