// The Rules page: what exists, and beside it the one that is being edited.
import { call, find, ignoreUnreachable, poll, run } from "./api.js";
import { element, h, render } from "./dom.js";
import { count, plural } from "./format.js";
import { pulse } from "./pulse.js";
import { showEditor } from "./rule_editor.js";
import { address, badge, card, empty, objectAddress, placeholder, remainder } from "./widgets.js";

/** @import { Rule } from "./rule_graph.js" */
/**
 * @typedef {{name: string, state: string, rows_in: number, rows_out: number, rejected: Record<string, number>}} Listed
 */

const SHOWN = 100;
const OTHER_KINDS = ["stream", "table", "function"];

/** @param {Listed} rule */
function stateOf({ name, state, rejected }) {
  if (state !== "running") return badge("plain", state);
  if (pulse.alarms?.alarms.some(({ rule }) => rule === name)) return badge("bad", "alarm");
  return Object.values(rejected ?? {}).some(Boolean) ? badge("warn", "rejects") : badge("good", "running");
}

/** @param {string} kind @returns {Promise<Rule[]>} */
async function listOf(kind) {
  return (await run(`SHOW ${kind}s`)).filter(({ sql }) => sql);
}

/** @type {import("./main.js").Page} */
export function openRules(root, signal) {
  /** @type {Listed[] | null} */
  let rules = null;
  /** @type {{kind: string, name: string}[] | null} */
  let others = null;
  let picked = "";
  let showing = new AbortController();
  const search = element("input", { type: "search", placeholder: "Find", "aria-label": "Find a rule", oninput: draw });
  const list = element("div", { class: "list" });
  const detail = element("div", { class: "detail stack" });
  root.classList.add("split");
  root.append(list, detail);
  signal.addEventListener("abort", () => showing.abort());

  /** @param {string} kind @param {string} name @param {...import("./dom.js").Child} rest */
  function entry(kind, name, ...rest) {
    const href = objectAddress(kind, name);
    return h("a.entry", { key: href, href, "aria-current": picked === `${kind} ${name}` }, h("strong", {}, name), rest);
  }

  function draw() {
    if (!rules) return;
    /** @param {{name: string}} each */
    const matches = ({ name }) => name.toLowerCase().includes(search.value.trim().toLowerCase());
    const [found, rest] = [rules.filter(matches), others?.filter(matches) ?? []];
    render(list, card("Rules", h("a.button.primary.small", { href: address("rules", { new: "" }) }, "New rule"),
      (rules.length > 8 || search.value) && search,
      found.slice(0, SHOWN).map((rule) => entry("rule", rule.name, stateOf(rule),
        h("span.faint", {}, `${plural(rule.rows_in ?? 0, "row")} in, ${count(rule.rows_out ?? 0)} out`))),
      remainder(SHOWN, found.length),
      found.length === 0 && empty(rules.length === 0 ? "There are no rules yet." : "No rule matches."),
      rest.length > 0 && h("h3", {}, "What rules build on"),
      rest.slice(0, SHOWN).map(({ kind, name }) => entry(kind, name, badge("plain", kind)))));
  }

  async function refresh() {
    rules = await call("rules");
    draw();
    others ??= (await Promise.all(OTHER_KINDS.map(async (kind) =>
      (await listOf(kind)).map(({ name }) => ({ kind, name }))))).flat();
    draw();
  }

  function onChange() {
    others = null;
    refresh().catch(ignoreUnreachable);
  }

  /** Tries until the server answers. @param {string} kind @param {string} name @param {AbortSignal} until */
  function edit(kind, name, until) {
    const found = new AbortController();
    until.addEventListener("abort", () => found.abort());
    poll(found.signal, 1000, async () => {
      const object = kind === "rule" ? await find(`rules/${encodeURIComponent(name)}`)
        : (await listOf(kind)).find((each) => each.name === name);
      found.abort();
      if (until.aborted) return;
      if (object) showEditor(detail, { kind, object, onChange }, until);
      else render(detail, placeholder(`There is no ${kind} ${name}. `, h("a", { href: address("rules") }, "Back")));
    });
  }

  pulse.changes.addEventListener("change", draw, { signal });
  poll(signal, 2000, refresh);
  return (parameters) => {
    const name = parameters.get("name");
    const kind = OTHER_KINDS.find((each) => each === parameters.get("kind")) ?? "rule";
    showing.abort();
    showing = new AbortController();
    picked = `${kind} ${name}`;
    root.classList.toggle("picked", name !== null || parameters.has("new"));
    draw();
    if (name !== null) edit(kind, name, showing.signal);
    else if (parameters.has("new")) showEditor(detail, { kind, object: null, onChange }, showing.signal);
    else render(detail, placeholder("Pick a rule to see what it is doing, or start one from a field under ",
      h("a", { href: address("topics") }, "Topics"), "."));
  };
}
