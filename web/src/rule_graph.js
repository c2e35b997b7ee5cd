// A running rule: why it is quiet, and its operators with the rows that pass between them.
import { h } from "./dom.js";
import { clip, clock, count, measure, plain, plural } from "./format.js";
import { ageOf } from "./pulse.js";
import { badge, card, notice, table } from "./widgets.js";

/**
 * @typedef {{operator: string, inputs: number[], rows_in: number, rows_out: number, held: number, replicas?: number,
 *   evicted: number, dropped: number}} Step
 * @typedef {{replicas: number, target_ms: number, measured_latency_ms: number | null, explanation?: string}} Scaled
 * @typedef {object} Rule
 * @property {string} name
 * @property {string} sql
 * @property {string | null} file
 * @property {string} [state]
 * @property {number} [rows_out]
 * @property {string[]} [into]
 * @property {Step[]} [operators]
 * @property {string[]} [why_quiet]
 * @property {string | null} [watermark]
 * @property {string | null} [held_back_by]
 * @property {{reason: string, detail: string, payload: string}[]} [rejected_samples]
 * @property {{queued: number, last_error: string}} [sink]
 * @property {{operators: Scaled[]}} [elastic]
 */

const HALF_DAY_MS = 12 * 3_600_000;

/** @param {string} title @param {string} text @param {import("./dom.js").Child} figures @param {string} [kind] */
function box(title, text, figures, kind) {
  return h("div.step", { class: kind }, h("div.what", {}, h("strong", {}, title), h("span.figures", {}, figures)),
    text && h("code", { title: text }, clip(text, 240)));
}

/** @param {number} rows */
function arrow(rows) {
  return h("div.arrow", { class: rows === 0 && "dry" }, plural(rows, "row"));
}

/** A step below its inputs. @param {Rule} rule @param {number} index @returns {import("./dom.js").Child} */
function stepView(rule, index) {
  const steps = rule.operators ?? [];
  const step = steps[index];
  const inputs = step.inputs.map((input) => [stepView(rule, input), arrow(steps[input].rows_out)]);
  // It computes nothing, and EXPLAIN leaves it out too.
  if (step.operator === "compute" && inputs.length === 1) return stepView(rule, step.inputs[0]);
  const [, title = "", text = ""] = /^(\w*(?: join| order)?)[\s:]*(.*)/s.exec(step.operator) ?? [];
  const isSource = inputs.length === 0;
  const replicas = step.replicas ?? 1;
  return [
    inputs.length > 1 ? h("div.inputs", {}, inputs.map((input) => h("div.flow", {}, input))) : inputs,
    box(isSource ? "from" : title, isSource ? step.operator : text, [
      isSource && badge("plain", `${count(step.rows_in)} read`),
      step.held > 0 && badge("plain", `${count(step.held)} held`),
      !isSource && (replicas > 1 || rule.elastic) && badge("good", plural(replicas, "replica")),
      step.evicted + step.dropped > 0 && badge("bad", `${count(step.evicted + step.dropped)} lost to a limit`),
    ], isSource ? "end" : step.rows_in > 0 && step.rows_out === 0 ? "stuck" : undefined),
  ];
}

/** The server's words, with today's times as the rest of the page shows them. @param {string} text */
function sentence(text) {
  /** @param {string} time */
  const local = (time) => (Math.abs(ageOf(time)) < HALF_DAY_MS ? clock(Date.parse(time)) + fractionOf(time) : time);
  return text.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, local).replace(/^1 rows were/, "1 row was").split("`")
    .map((part, index) => (index % 2 ? h("code", {}, clip(part, 120)) : part));
}

/** @param {string} time */
function fractionOf(time) {
  return /\.\d{1,3}/.exec(time)?.[0] ?? "";
}

/** @param {Scaled} scaled */
function latencyView({ replicas, target_ms: target, measured_latency_ms: measured, explanation }) {
  const text = `${plural(replicas, "replica")} for a latency of ${measure(target)} ms` +
    (measured === null ? "." : `; measured, ${measure(measured)} ms.`);
  return explanation ? notice("warn", `${text} ${explanation}`) : h("p.footnote", {}, text);
}

/** @param {Rule} rule */
export function ruleStatus(rule) {
  const { operators = [], why_quiet: reasons = [], rejected_samples: rejected = [], into = [], sink } = rule;
  if (operators.length === 0) return null;
  return [
    card("Graph", "since the server or the rule started",
      reasons.length > 0 && notice("plain", h("strong", {}, rule.rows_out ? "Worth knowing" : "Why it is quiet"),
        h("ul", {}, reasons.map((reason) => h("li", {}, sentence(reason))))),
      sink?.last_error && notice("bad", h("strong", {}, "Delivery has failed: "), sink.last_error),
      h("div.scroll", {}, h("div.flow", {}, stepView(rule, operators.length - 1),
        into.length > 0 && [arrow(rule.rows_out ?? 0),
          box("into", into.join(", "), sink && badge("plain", `${count(sink.queued)} queued`), "end")])),
      rule.elastic?.operators.map(latencyView),
      rule.watermark && h("p.footnote", {},
        `Its watermark is at ${clock(Date.parse(rule.watermark))}, set by ${rule.held_back_by}.`)),
    rejected.length > 0 && card("Rejected rows", "the latest of each kind", table(rejected, (_, at) => String(at), [
      ["Reason", (row) => [badge("bad", row.reason), h("div", {}, sentence(plain(row.detail)))], "wrap"],
      ["Payload", (row) => h("code", {}, plain(row.payload)), "wrap"],
    ])),
  ];
}
