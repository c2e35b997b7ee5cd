// The Cluster page: the nodes, what runs on each, and what flows between them.
import { call, poll } from "./api.js";
import { layOut } from "./cluster_layout.js";
import { h, render } from "./dom.js";
import { bytes, clip, count, duration, measure, plural } from "./format.js";
import { ageOf, pulse } from "./pulse.js";
import { badge, card, empty, notice, remainder, ruleLink, table } from "./widgets.js";

/** @import { Point } from "./cluster_layout.js" */
/**
 * @typedef {{name: string, up: boolean, state: string, role?: string, silent_since?: string | null,
 *   coordinates?: number[], round_trip_ms?: number | null}} ClusterNode
 * @typedef {{id: string, rule: string, rules?: string[], operator: string, node: string | null, state: string,
 *   why: string, rows_out: number, backlog: number}} Operator
 * @typedef {{from: string, to: string, rule: string, bytes_per_second: number | null, backlog: number}} Flow
 * @typedef {{clustered: boolean, node: string | null, connected?: boolean, in_touch?: boolean, error?: string,
 *   nodes: ClusterNode[], operators?: Operator[], flows?: Flow[]}} Cluster
 */

const RADIUS = 22;
const SHOWN = 100;

/** Those between different nodes, summed by `keyOf`. */
function sumFlows(/** @type {Flow[]} */ flows, /** @type {(flow: Flow) => string} */ keyOf) {
  /** @type {Map<string, Flow & {rate: number}>} */
  const sums = new Map();
  for (const flow of flows.filter(({ from, to }) => from && from !== to)) {
    const { rate = 0, backlog = 0 } = sums.get(keyOf(flow)) ?? {};
    sums.set(keyOf(flow), { ...flow, rate: rate + (flow.bytes_per_second ?? 0), backlog: backlog + flow.backlog });
  }
  return [...sums.values()];
}

/** It bends to its right, so that the flow back has room. @param {Point} a @param {Point} b @param {number} rate */
function flowView(a, b, rate, /** @type {boolean} */ labelled) {
  const length = Math.hypot(b.x - a.x, b.y - a.y) || 1;
  /** @param {number} aside */
  const middle = (aside) => ({
    x: (a.x + b.x) / 2 - ((b.y - a.y) / length) * aside, y: (a.y + b.y) / 2 + ((b.x - a.x) / length) * aside,
  });
  const [bend, label] = [middle(44), middle(22 + 12 + (26 * Math.abs(b.y - a.y)) / length)];
  const [start, end] = [a, b].map(({ x, y }) => {
    const part = (RADIUS + 9) / Math.hypot(bend.x - x, bend.y - y);
    return `${x + (bend.x - x) * part} ${y + (bend.y - y) * part}`;
  });
  return h("g.link", { class: rate === 0 && "idle" },
    h("path", { d: `M${start} Q${bend.x} ${bend.y} ${end}`, "marker-end": "url(#head)",
      "stroke-width": Math.min(5, 1 + Math.log10(1 + rate) / 2) }),
    labelled && rate > 0 && h("text", { x: label.x, y: label.y + 4 }, `${bytes(rate)}/s`));
}

/** @param {Cluster} cluster @param {number} width */
function mapCard({ node: self, nodes, operators = [], flows = [] }, width) {
  const height = 340;
  const reach = { x: width / 2 - 72, y: height / 2 - 62 };
  const { points, byLatency } = layOut(nodes.map((node) => node.coordinates), reach);
  const places = new Map(nodes.map(({ name }, index) => [name, points[index]]));
  const links = sumFlows(flows, ({ from, to }) => `${from} ${to}`);
  return card("Map", byLatency ? "nearer means less latency" : "all within a millisecond, or not measured yet",
    h("svg.map", { viewBox: `${-width / 2} ${-height / 2} ${width} ${height}`, "aria-hidden": true },
      h("marker", { id: "head", viewBox: "0 0 10 10", refX: 5, refY: 5, markerWidth: 11, markerHeight: 11,
        markerUnits: "userSpaceOnUse", orient: "auto" }, h("path", { d: "M0 0L10 5L0 10z" })),
      links.map(({ from, to, rate }) => {
        const [a, b] = [places.get(from), places.get(to)];
        return a && b && flowView(a, b, rate, links.length <= 16);
      }),
      nodes.map(({ name, up, state }, index) => {
        const { x, y } = points[index];
        return h("g.node", { class: !up ? "down" : name === self && "self", transform: `translate(${x} ${y})` },
          h("circle", { r: RADIUS }),
          h("text.load", { y: 5 }, up ? operators.filter(({ node }) => node === name).length : "!"),
          h("text", { y: y < 0 ? -RADIUS - 8 : RADIUS + 17 }, clip(name, 18), !up && ` (${state})`));
      })),
    h("p.footnote", {}, "The number in a node is how many operators run there."));
}

/** @param {Cluster} cluster */
function nodesCard({ node: self, nodes, operators = [] }) {
  return card("Nodes", `${nodes.filter(({ up }) => up).length} of ${nodes.length} up`,
    table(nodes, (node) => node.name, [
      ["Name", (node) => [h("strong", {}, node.name),
        node.name === self && h("span.faint", {}, " (this one)")], "wrap"],
      ["State", (node) => [badge(node.up ? "good" : "bad", node.state),
        node.silent_since && h("span.faint.minor", {}, ` for ${duration(ageOf(node.silent_since))}`)]],
      ["Role", (node) => node.role, "minor"],
      ["Round trip", (node) => (node.round_trip_ms ? `${measure(node.round_trip_ms)} ms` : "–"), "number"],
      ["Operators", ({ name }) => count(operators.filter(({ node }) => node === name).length), "number"],
    ]));
}

/** @param {Operator[]} operators */
function operatorsCard(operators) {
  return card("Operators", null, operators.length === 0 ? empty("No rule is spread over the cluster.")
    : table(operators.slice(0, SHOWN), (each) => each.id, [
      ["Rule", (each) => (each.rules ?? [each.rule]).map((rule, at) => [at > 0 && ", ", ruleLink(rule)]), "wrap"],
      ["Operator", (each) => each.operator],
      ["Node", (each) => (each.node ? h("strong", {}, each.node) : badge("bad", "none"))],
      ["Why there", (each) => each.why, "minor wrap faint"],
      ["State", (each) => each.state, "wrap"],
      ["Rows out", (each) => count(each.rows_out), "number minor"],
      ["Backlog", (each) => count(each.backlog), "number minor"],
    ]), remainder(SHOWN, operators.length));
}

/** @param {Flow[]} all */
function flowsCard(all) {
  /** @param {Flow} flow */
  const keyOf = ({ from, to, rule }) => `${from} ${to} ${rule}`;
  const flows = sumFlows(all, keyOf);
  return card("Flows between nodes", null, flows.length === 0 ? empty("No rule's rows cross the network.")
    : table(flows.slice(0, SHOWN), keyOf, [
      ["Route", (flow) => `${flow.from} → ${flow.to}`, "wrap"],
      ["Rule", (flow) => ruleLink(flow.rule), "wrap"],
      ["Rate", (flow) => `${bytes(flow.rate)}/s`, "number"],
      ["Backlog", (flow) => count(flow.backlog), "number"],
    ]), remainder(SHOWN, flows.length));
}

/** @param {number} rules */
function singleNode(rules) {
  const clients = pulse.history.at(-1)?.clients_connected ?? 0;
  return h("div.halves", {},
    card("This server", badge("good", "up"),
      h("svg.map.single", { viewBox: "-100 -45 200 110", "aria-hidden": true },
        h("g.node.self", {}, h("circle", { r: RADIUS }), h("text.load", { y: 5 }, rules),
          h("text", { y: RADIUS + 17 }, location.hostname))),
      empty(`It is the only node, with ${plural(rules, "rule")} and ${plural(clients, "client")}.`)),
    card("Add more nodes", null,
      h("p", {}, "The nodes of a cluster act as one broker, and take over each other's rules. ",
        "To try three on this machine:"),
      h("pre.payload", {}, "weir cluster up 3"),
      h("p", {}, "To write the configuration for real machines:"),
      h("pre.payload", {}, "weir cluster init --help")));
}

/** @type {import("./main.js").Page} */
export function openCluster(root, signal) {
  poll(signal, 2000, async () => {
    /** @type {Cluster} */
    const cluster = await call("cluster");
    if (!cluster.clustered) return render(root, singleNode((await call("rules")).length));
    const width = Math.max(300, (root.clientWidth >= 900 ? root.clientWidth / 2 : root.clientWidth) - 40);
    return render(root,
      !(cluster.connected && cluster.in_touch) && notice("warn",
        h("strong", {}, "This node is out of touch with the others. "), cluster.error),
      h("div.halves", {}, mapCard(cluster, width),
        h("div.stack", {}, nodesCard(cluster), flowsCard(cluster.flows ?? []))),
      operatorsCard(cluster.operators ?? []));
  });
}
