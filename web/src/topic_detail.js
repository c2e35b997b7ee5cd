// One topic: its fields, a chart of those that are picked, and its recent messages.
import { find, poll } from "./api.js";
import { Chart } from "./chart.js";
import { h, render } from "./dom.js";
import { startDraft } from "./drafts.js";
import { alarmSql, decode, fieldsOf, valueAt } from "./fields.js";
import { bytes, clock, duration, json, numberIn, plain } from "./format.js";
import { ageOf } from "./pulse.js";
import { summaryOf } from "./topic_tree.js";
import { address, badge, button, card, empty, table } from "./widgets.js";

/** @import { Field } from "./fields.js" */
/** @typedef {import("./topic_tree.js").Message & {at: number, decoded: unknown}} Message */

const MAX_KEPT_BYTES = 2 << 20;
const SHOWN_MESSAGES = 8;

/** @param {Message} message */
function payloadText({ payload, payload_base64: base64 = "", decoded }) {
  if (payload !== undefined) return typeof decoded === "object" && payload.length < 8000 ? json(decoded, 2) : payload;
  const hex = [...atob(base64).slice(0, 1024)].map((c) => c.charCodeAt(0).toString(16).padStart(2, "0"));
  return hex.join(" ").replace(/(.{47}) /g, "$1\n");
}

/** @param {HTMLElement} root @param {string} topic @param {AbortSignal} signal */
export function showTopic(root, topic, signal) {
  /** @type {Message[]} Oldest first. */
  let messages = [];
  /** @type {Map<string, Field>} */
  const charted = new Map();
  const chart = new Chart(signal);

  /** @param {Field} field */
  function toggle(field) {
    if (!charted.delete(field.sql)) charted.set(field.sql, field);
    draw();
  }

  /** @param {Field} field */
  function actions(field) {
    return [
      Number.isFinite(numberIn(field.value)) && button("Chart", () => toggle(field),
        { class: "small", "aria-pressed": charted.has(field.sql), "aria-label": `Chart ${field.sql}` }),
      button("New rule", () => startDraft(alarmSql(topic, field)),
        { class: "small", "aria-label": `New rule from ${field.sql}` }),
    ];
  }

  /** @param {Message} last */
  function body(last) {
    const fields = last.payload && !last.cut ? fieldsOf(last.decoded) : [];
    return [
      h("p.facts", {}, badge("plain", `QoS ${last.qos}`), last.retain && badge("warn", "retained"),
        h("span", {}, `${bytes(last.size)}, ${duration(ageOf(last.time))} ago`),
        last.cut && h("span", {}, "(only its start is shown)")),
      fields.length > 0 && table(fields, (field) => field.sql, [
        ["Field", (field) => h("code", {}, plain(field.sql.replace(/^payload\./, ""))), "wrap"],
        ["Value", (field) => h("strong", {}, plain(field.value)), "wrap value"],
        ["", actions, "actions"],
      ]),
      charted.size > 0 && chart.element,
      h("h3", {}, "Payload"),
      last.size === 0 ? h("p.faint", {}, "Empty.") : h("pre.payload", { tabindex: 0 }, payloadText(last)),
      h("h3", {}, "Recent messages"),
      h("ol.recent", {}, messages.slice(-SHOWN_MESSAGES).reverse().map((message) =>
        h("li", {}, h("time", {}, clock(message.at)), h("span", {}, summaryOf(message))))),
    ];
  }

  function draw() {
    if (signal.aborted) return;
    const last = messages.at(-1);
    render(root, card(topic, h("a.button.small", { href: address("topics") }, "Close"),
      last ? body(last) : empty("Waiting for a message on this topic.")));
    chart.show([...charted.values()].map(({ sql, path }) => ({
      name: sql,
      points: messages.flatMap(({ at, decoded }) => {
        const value = numberIn(valueAt(decoded, path));
        return Number.isFinite(value) ? [[at, value]] : [];
      }),
    })));
  }

  poll(signal, 500, async () => {
    /** @type {import("./topic_tree.js").Message[]} */
    const recent = (await find(`topic?name=${encodeURIComponent(topic)}`))?.recent ?? [];
    const known = recent.map(({ time }) => time).lastIndexOf(messages.at(-1)?.time ?? "");
    for (const message of recent.slice(known + 1)) {
      messages.push({ ...message, at: Date.parse(message.time), decoded: decode(message.payload ?? "") });
    }
    const largest = Math.max(1000, ...recent.map(({ payload = "" }) => payload.length));
    messages = messages.slice(-Math.ceil(MAX_KEPT_BYTES / largest));
    draw();
  });
}
