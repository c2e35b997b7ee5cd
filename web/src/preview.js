// The rows of a running SELECT, as a table or a chart. However fast they come, it reads a few hundred a second.
import { parseJson, Refusal, sleep, stream } from "./api.js";
import { Chart, MAX_SERIES } from "./chart.js";
import { element, h, render } from "./dom.js";
import { count, plain, plural } from "./format.js";
import { badge, button, card, empty, notice, table } from "./widgets.js";

/** @typedef {{row: Record<string, unknown>, time: number}} Seen */

const DRAW_MS = 250;
const HIDDEN_MS = 2 * 60_000;
const ROWS_PER_DRAW = 100;
const KEPT_ROWS = 2000;
const SHOWN_ROWS = 50;
const SHOWN_COLUMNS = 30;
const ISO_TIME = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;

/** A line for each numeric column and each combination of the text columns. @param {Seen[]} seen */
function seriesOf(seen) {
  /** @type {Map<string, [number, number][]>} */
  const lines = new Map();
  for (const { row, time } of seen) {
    const cells = Object.entries(row);
    const key = cells.filter(([name, v]) => typeof v === "string" && !ISO_TIME.test(v) && name !== "alarm")
      .map(([, text]) => text);
    // A number as large as an epoch time would flatten the other lines.
    const numbers = cells.filter(([name, v]) => typeof v === "number" && !(/^t(s|ime)/i.test(name) && v > 1e9));
    for (const [column, value] of numbers) {
      const name = [...key, column].join(" ");
      if (!lines.has(name)) lines.set(name, []);
      lines.get(name)?.push([time, Number(value)]);
    }
  }
  return [...lines].map(([name, points]) => ({ name, points })).sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** @param {Seen[]} seen @param {number} newest The last row's number. */
function rowsTable(seen, newest) {
  const rows = seen.slice(-SHOWN_ROWS).reverse().map(({ row }) => row);
  const names = [...new Set(rows.flatMap(Object.keys))].slice(0, SHOWN_COLUMNS);
  return table(rows, (_, index) => String(newest - index), names.map((name) => [
    plain(name),
    (row) => (Object.hasOwn(row, name) && row[name] !== null ? plain(row[name]) : h("span.faint", {}, "NULL")),
    rows.some((row) => typeof row[name] === "number") ? "number" : "",
  ]));
}

export class Preview {
  #sql = "";
  /** @type {"stopped" | "starting" | "running" | "finished"} */
  #state = "stopped";
  #running = new AbortController();
  /** @type {Seen[]} */
  #seen = [];
  /** @type {string[]} */
  #waiting = [];
  #total = 0;
  #read = 0;
  #error = "";
  #outdated = false;
  #asChart = false;
  #chart;
  #signal;
  element = element("div", { class: "preview" });

  /** @param {AbortSignal} signal Ends it. */
  constructor(signal) {
    this.#signal = signal;
    this.#chart = new Chart(signal);
    const timer = setInterval(() => this.#waiting.length > 0 && this.#takeWaiting(), DRAW_MS);
    signal.addEventListener("abort", () => {
      clearInterval(timer);
      this.#running.abort();
    });
    // A query costs the server something, so it does not run for long where nobody sees it.
    let hidden = 0;
    document.addEventListener("visibilitychange", () => {
      clearTimeout(hidden);
      if (document.hidden) hidden = setTimeout(() => this.#pause(), HIDDEN_MS);
    }, { signal });
    this.#draw();
  }

  /** Makes this the query, and starts it afresh if `start` is true or it has been running. */
  follow(/** @type {string} */ sql, /** @type {boolean} */ start) {
    if (sql === this.#sql && (!start || this.#isOn())) return;
    const wasOn = this.#isOn();
    this.#sql = sql;
    if (sql && (start || wasOn)) this.#start();
    else this.#stop();
  }

  /** @param {boolean} outdated Whether the editor has moved on to SQL that cannot run. */
  setOutdated(outdated) {
    this.#outdated = outdated;
    this.#draw();
  }

  #isOn() {
    return this.#state === "starting" || this.#state === "running";
  }

  #pause() {
    if (!this.#isOn()) return;
    this.#stop();
    document.addEventListener("visibilitychange", () => this.#start(), { once: true, signal: this.#signal });
  }

  #stop() {
    this.#running.abort();
    this.#state = "stopped";
    this.#draw();
  }

  async #start() {
    this.#running.abort();
    const { signal } = (this.#running = new AbortController());
    [this.#seen, this.#waiting, this.#total, this.#read, this.#error] = [[], [], 0, 0, ""];
    while (!signal.aborted && !this.#signal.aborted) {
      this.#state = "starting";
      this.#draw();
      const outcome = await stream(this.#sql, signal, (lines) => signal.aborted || this.#receive(lines))
        .then(() => "", (error) => (error instanceof Refusal ? error.message : null));
      if (signal.aborted) return;
      if (outcome !== null) return this.#finish(outcome);
      await sleep(1000);
    }
  }

  /** @param {string[]} lines */
  #receive(lines) {
    this.#total += lines.length;
    this.#waiting = this.#waiting.concat(lines.slice(-ROWS_PER_DRAW)).slice(-ROWS_PER_DRAW);
    if (this.#state === "running") return;
    this.#state = "running";
    this.#draw();
  }

  /** A query that fails on the way says why in its last line. @param {string} refusal */
  #finish(refusal) {
    const failed = this.#waiting.at(-1)?.match(/^\{"error":".*","failed":true\}$/s);
    if (failed) this.#total--;
    this.#error = failed ? parseJson(this.#waiting.pop() ?? "").error : refusal;
    this.#state = "finished";
    this.#takeWaiting();
  }

  #takeWaiting() {
    for (const line of this.#waiting.splice(0)) {
      const row = parseJson(line);
      const time = [row.event_time, ...Object.values(row)].find((v) => typeof v === "string" && ISO_TIME.test(v));
      this.#seen.push({ row, time: time ? Date.parse(time) : Date.now() });
      this.#read++;
    }
    this.#seen = this.#seen.slice(-KEPT_ROWS);
    this.#draw();
  }

  #rowsView() {
    if (!this.#asChart) return rowsTable(this.#seen, this.#read);
    const series = seriesOf(this.#seen);
    this.#chart.show(series);
    if (series.length === 0) return empty("These rows have no number to chart.");
    return [this.#chart.element,
      series.length > MAX_SERIES && h("p.footnote", {}, `Showing ${MAX_SERIES} of ${count(series.length)} lines.`)];
  }

  #draw() {
    /** @param {string} label @param {boolean} asChart */
    const choice = (label, asChart) => button(label, () => {
      this.#asChart = asChart;
      this.#draw();
    }, { class: "small", "aria-pressed": asChart === this.#asChart });
    const waitingFor = /\b(alarm\s+(by|when)|group\s+by|match_recognize)\b/i.test(this.#sql)
      ? "Waiting for a row. One comes when an alarm changes, a window closes or a pattern matches."
      : "Waiting for a row.";
    render(this.element, card("Preview", [
      this.#total > 0 && plural(this.#total, "row"),
      this.#state === "running" && badge("good", "running"),
      h("span.choices", {}, choice("Table", false), choice("Chart", true)),
      button(this.#isOn() ? "Stop" : "Run", () => (this.#isOn() ? this.#stop() : this.#start()),
        { key: "run", class: "small", disabled: !this.#sql }),
    ],
    this.#outdated && this.#state !== "stopped" && notice("warn", "This is the last query that had no error."),
    this.#error && notice("bad", h("pre", {}, this.#error)),
    this.#total > this.#read + this.#waiting.length &&
      notice("warn", h("strong", {}, "Sampling. "), "Rows come faster than this page shows them."),
    this.#seen.length > 0 ? this.#rowsView()
      : empty(this.#isOn() ? waitingFor
        : this.#state === "finished" ? "The query gave no rows."
          : "A preview runs the query on live messages, and sends nothing.")));
  }
}
