// One rule, stream, table or function, or a new one: its SQL, checked as it is typed, and what can be done with it.
import { call, find, ignoreUnreachable, poll, Refusal, run } from "./api.js";
import { h, render } from "./dom.js";
import { draftOf, keepDraft, startDraft } from "./drafts.js";
import { Editor, rangeOf } from "./editor.js";
import { sqlName } from "./fields.js";
import { Preview } from "./preview.js";
import { ruleStatus } from "./rule_graph.js";
import { address, badge, button, card, notice, objectAddress } from "./widgets.js";

/** @import { Rule } from "./rule_graph.js" */
/**
 * @typedef {{offset: number, length: number}} Span
 * @typedef {{statement: string, kind?: string, name?: string, query?: Span}} Statement
 * @typedef {{ok: boolean, statements: Statement[], error?: string, at?: Span}} Check
 * @typedef {{result: string, kind: string, name: string, state?: string}} Change
 */

const TYPING_MS = 350;
const EXAMPLE = "-- Start with a query. Its rows appear below as you edit.\nSELECT topic, payload FROM topic('#')\n";
const CREATE = /^CREATE\s+(?!OR\s)(\w+)\s+(IF\s+NOT\s+EXISTS\s+)?/i;

/** The last query, with the streams before it that are not saved yet. @param {string} sql @param {Check} check */
function previewSql(sql, { statements }) {
  const queries = statements.flatMap(({ kind, name = "", query }) => {
    const range = query && rangeOf(sql, query);
    return range ? [{ kind, name, text: sql.slice(range.from, range.to) }] : [];
  });
  const last = queries.pop()?.text ?? "";
  const streams = queries.filter(({ kind }) => kind === "stream")
    .map(({ name, text }) => `${sqlName(name)} AS (${text})`);
  return streams.length > 0 ? `WITH ${streams.join(", ")} SELECT * FROM (${last})` : last;
}

/** What, run again, would replace it. @param {Rule} object */
function editableSql({ file, sql }) {
  return `${file ? sql : sql.replace(CREATE, "CREATE OR REPLACE $1 ")};`;
}

/** @param {Change} change */
function describe({ result, kind, name, state }) {
  const outcome = { kept: ", and kept its state", reset: ", and reset its state" }[state ?? ""] ?? "";
  return `${result[0].toUpperCase()}${result.slice(1)} ${kind} ${name}${outcome}. `;
}

/** What the last change did, for the editor that opens next. */
let news = "";

/**
 * @param {HTMLElement} root
 * @param {{kind: string, object: Rule | null, onChange: () => void}} subject A null object is a new one.
 * @param {AbortSignal} signal
 */
export function showEditor(root, { kind, object, onChange }, signal) {
  const subject = object ? `${kind} ${object.name}` : "";
  const file = object?.file;
  let saved = object ? editableSql(object) : "";
  const editor = new Editor((file ? null : draftOf(subject)) ?? (saved || EXAMPLE), Boolean(file), onEdit);
  const preview = new Preview(signal);
  /** @type {Check | null} */
  let check = null;
  let checked = "";
  let [done, failure, confirming] = [news, "", false];
  let typing = 0;
  news = "";

  const isEdited = () => editor.text !== saved;
  const isQuery = () => check?.statements.some(({ statement }) => statement === "select");

  function onEdit() {
    keepDraft(subject, isEdited() ? editor.text : null);
    [done, failure] = ["", ""];
    clearTimeout(typing);
    typing = setTimeout(() => {
      typing = 0;
      verify().catch(ignoreUnreachable);
    }, TYPING_MS);
    draw();
  }

  async function verify() {
    const sql = editor.text;
    /** @type {Check} */
    const answer = await call("check", { method: "POST", body: sql }).catch((error) =>
      (error instanceof Refusal ? { ok: false, statements: [], error: error.message } : Promise.reject(error)));
    if (sql !== editor.text || signal.aborted) return;
    // The one thing wrong with a rule from a file is that it cannot be changed here.
    [check, checked] = [file ? { ok: true, statements: answer.statements } : answer, sql];
    editor.mark(check.at ? rangeOf(sql, check.at) : null);
    if (check.ok) preview.follow(previewSql(sql, check), isEdited() && sql !== EXAMPLE);
    preview.setOutdated(!check.ok);
    draw();
  }

  /** @param {string} sql @returns {Promise<Change[]>} None if it failed. */
  async function change(sql) {
    [done, failure, confirming] = ["", "", false];
    /** @type {Change[]} */
    const changes = await run(sql).then((lines) => lines.filter((line) => line.result), (error) => {
      failure = error.message;
      return [];
    });
    done = changes.map(describe).join("");
    onChange();
    await refresh().catch(ignoreUnreachable);
    return changes;
  }

  async function save() {
    const sql = editor.text;
    await verify().catch(ignoreUnreachable);
    if (file || isQuery() || (checked === sql && !check?.ok)) return;
    const changes = await change(sql);
    const last = check?.statements.at(-1);
    if (changes.length === 0 || signal.aborted) return;
    keepDraft(subject, editor.text === sql ? null : editor.text);
    if (`${last?.kind} ${last?.name}` === subject) {
      saved = sql;
      return draw();
    }
    news = done;
    const { kind: made = "", name = "" } = last ?? {};
    location.hash = last?.statement === "drop" ? address("rules") : objectAddress(made, name);
  }

  /** @param {string} verb */
  const apply = (verb) => change(`${verb} ${kind} ${sqlName(object?.name ?? "")}`);

  async function drop() {
    if ((await apply("DROP")).length === 0) return;
    keepDraft(subject, null);
    location.hash = address("rules");
  }

  /** @param {boolean} asking */
  function askToDrop(asking) {
    confirming = asking;
    draw();
    /** @type {HTMLElement | null} */ (root.querySelector(asking ? ".keep" : ".danger"))?.focus();
  }

  /** @param {string} sql */
  function replaceText(sql) {
    editor.text = sql;
    onEdit();
  }

  function wrapInRule() {
    const span = check?.statements.at(-1)?.query;
    if (!span || checked !== editor.text) return;
    const { from, to } = rangeOf(checked, span);
    const before = checked.slice(0, from).replace(EXAMPLE.split("SELECT")[0], "");
    const query = checked.slice(from, to);
    replaceText(`${before}CREATE RULE my_rule AS\n  ${query}\n  INTO topic('results/my_rule');\n`);
    editor.select({ from: before.length + 12, to: before.length + 19 });
  }

  function verdict() {
    if (failure) return notice("bad", h("pre", {}, failure));
    if (done) return notice("good", done);
    if (file) return notice("plain", "This comes from ", h("strong", {}, file), ", so it cannot be edited here.");
    if (!check) return null;
    if (check.ok) return isEdited() && check.statements.length > 0 && h("p.footnote", {}, "No errors.");
    const lines = (check.error ?? "").split("\n");
    const hint = lines.find((line, index) => line.startsWith("  hint: ") && index === lines.length - 1);
    const at = check.at && rangeOf(checked, check.at);
    return notice("bad", h("strong", {}, lines[0].replace(/^./, (c) => c.toUpperCase())), " ",
      at && button("Show", () => editor.select(at), { class: "small" }), hint && h("div", {}, hint.slice(8)));
  }

  function actions() {
    if (confirming) {
      return [h("span", {}, `Drop ${subject} and its state for good?`), button("Drop it", drop, { class: "danger" }),
        button("Keep it", () => askToDrop(false), { class: "keep" })];
    }
    const paused = object?.state === "paused";
    const copy = () => startDraft(saved.replace(/^(CREATE\s+(?:OR\s+REPLACE\s+)?\w+\s+\w+)/i, "$1_copy"));
    return [
      file ? button("Copy as new", copy)
        : isQuery() ? button("Make it a rule", wrapInRule, { class: "primary", disabled: !check?.ok })
          : button("Save", save, { class: "primary", disabled: !isEdited(), title: "Ctrl+Enter" }),
      object && !file && isEdited() && button("Revert", () => replaceText(saved)),
      h("span.gap"),
      object && kind === "rule" &&
        button(paused ? "Resume" : "Pause", () => void apply(paused ? "RESUME" : "PAUSE"), { key: "pause" }),
      object && !file && button("Drop", () => askToDrop(true), { class: "danger" }),
    ];
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (!(event.ctrlKey || event.metaKey) || !["Enter", "s"].includes(event.key)) return;
    event.preventDefault();
    if (isEdited()) save();
  }

  function draw() {
    if (signal.aborted) return;
    const state = kind === "rule" ? object?.state : kind;
    render(root,
      card(object?.name ?? "New rule",
        [object && isEdited() && badge("warn", "not saved"),
          state && badge(state === "running" ? "good" : "plain", state),
          h("a.button.small", { href: address("rules") }, "Close")],
        h("div", { onkeydown }, editor.element), h("div", { id: "verdict", role: "status" }, verdict()),
        h("div.toolbar", {}, actions())),
      h("div.halves", {}, preview.element, object?.operators && h("div.stack", {}, ruleStatus(object))));
  }

  /** Someone else may change it, or a reload of its file. What has been typed here stays. @param {Rule} latest */
  function follow(latest) {
    if (latest.sql !== object?.sql) {
      if (!isEdited()) editor.text = editableSql(latest);
      saved = editableSql(latest);
    }
    object = latest;
  }

  async function refresh() {
    try {
      if (object && (kind === "rule" || kind === "table")) {
        follow((await find(`rules/${encodeURIComponent(object.name)}`)) ?? { ...object, state: "dropped" });
      }
      if (checked !== editor.text && typing === 0) await verify();
    } finally {
      draw();
    }
  }

  draw();
  poll(signal, 1000, refresh);
}
