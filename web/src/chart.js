// A line chart over time. Its legend is ours, so dygraphs is never given a name that came from a message.
import { element, h, render } from "./dom.js";
import { clip, clock, measure } from "./format.js";

/** @typedef {{name: string, points: [time: number, value: number][]}} Series */

/** @type {typeof import("dygraphs").default} index.html loads it, since it is not a module. */
const Dygraph = Reflect.get(window, "Dygraph");
// Its legend sets inline styles, which the policy forbids.
const plugins = Reflect.get(Dygraph, "PLUGINS");
plugins.splice(plugins.indexOf(Reflect.get(Dygraph, "Plugins").Legend), 1);

export const MAX_SERIES = 8;
const LEAST_SPAN_MS = 10_000;

// The page's policy sends any markup through here, and dygraphs' labels are all that there is.
Reflect.get(window, "trustedTypes")?.createPolicy("default", {
  createHTML: (/** @type {string} */ text) => text.replace(/[&<>]/g, (c) => `&#${c.charCodeAt(0)};`),
});

/** One row for each time, with null where a series has no point. @param {Series[]} series */
function align(series) {
  /** @type {Map<number, (number | null)[]>} */
  const rows = new Map();
  series.forEach(({ points }, index) => {
    for (const [time, value] of points) {
      const row = rows.get(time) ?? series.map(() => null);
      row[index] = value;
      rows.set(time, row);
    }
  });
  return [...rows].sort(([a], [b]) => a - b).map(([time, values]) => [new Date(time), ...values]);
}

export class Chart {
  #plot = element("div", { class: "plot", "aria-hidden": true });
  #legend = element("div", { class: "legend" });
  /** @type {InstanceType<typeof Dygraph> | undefined} */
  #graph;
  /** @type {Series[]} */
  #series = [];
  /** @type {number | null} */
  #pointedAt = null;
  #style;
  element = element("figure", { class: "chart" });

  /**
   * @param {AbortSignal} signal Ends it.
   * @param {{fromZero?: boolean, format?: (value: number) => string}} [style]
   */
  constructor(signal, { fromZero = false, format = measure } = {}) {
    this.#style = { fromZero, format };
    this.element.append(this.#plot, this.#legend);
    const watcher = new ResizeObserver(() => this.#draw());
    watcher.observe(this.element);
    signal.addEventListener("abort", () => {
      watcher.disconnect();
      this.#series = [];
      this.#graph?.destroy();
    });
  }

  /** @param {Series[]} series */
  show(series) {
    this.#series = series.slice(0, MAX_SERIES);
    this.#draw();
  }

  /** @param {number | null} time */
  #showLegend(time) {
    this.#pointedAt = time;
    render(this.#legend,
      this.#series.map(({ name, points }, index) => {
        const point = points.filter(([at]) => time === null || at <= time).at(-1);
        return h("span", {}, h("i", { style: { background: `var(--series-${index})` } }), clip(name, 60), " ",
          h("b", {}, point ? this.#style.format(point[1]) : "–"));
      }),
      time !== null && h("span.faint", {}, `at ${clock(time)}`));
  }

  #draw() {
    this.#showLegend(this.#pointedAt);
    const rows = align(this.#series);
    this.#plot.style.visibility = rows.length === 0 ? "hidden" : "";
    if (rows.length === 0 || this.element.clientWidth === 0) return;
    const theme = getComputedStyle(this.element);
    const [first, last] = [Number(rows[0][0]), Number(rows[rows.length - 1][0])];
    /** @type {import("dygraphs").dygraphs.Options} */
    const options = {
      labels: ["time", ...this.#series.map((_, index) => `series ${index}`)],
      colors: this.#series.map((_, index) => theme.getPropertyValue(`--series-${index}`)),
      gridLineColor: theme.getPropertyValue("--grid"),
      axisLineColor: theme.getPropertyValue("--grid"),
      dateWindow: [Math.min(first, last - LEAST_SPAN_MS), last],
      drawPoints: rows.length < 12,
    };
    if (!this.#graph) {
      this.#graph = new Dygraph(this.#plot, rows, { ...this.#fixedOptions(), ...options });
      return;
    }
    this.#graph.updateOptions({ ...options, file: rows });
    this.#graph.resize();
  }

  /** @returns {import("dygraphs").dygraphs.Options} */
  #fixedOptions() {
    return {
      interactionModel: {},
      includeZero: this.#style.fromZero,
      connectSeparatedPoints: true,
      strokeWidth: 1.75,
      pointSize: 2.5,
      gridLineWidth: 1,
      yRangePad: 8,
      xRangePad: 6,
      axisLabelFontSize: 11,
      highlightCallback: (_, time) => this.#showLegend(time),
      unhighlightCallback: () => this.#showLegend(null),
      axes: {
        x: { drawGrid: false, pixelsPerLabel: 90, axisLabelFormatter: (time) => clock(time) },
        y: { axisLabelWidth: 48, pixelsPerLabel: 28, axisLabelFormatter: (n) => this.#style.format(Number(n)) },
      },
    };
  }
}
