// The tree of topics, with the keys of a WAI-ARIA tree view.
import { element, h, render } from "./dom.js";
import { bytes, clip, count, plural, rate } from "./format.js";

/**
 * @typedef {{time: string, payload?: string, payload_base64?: string, size: number, cut: boolean, qos: number,
 *   retain: boolean}} Message
 * @typedef {{branches: number, children?: Branch[]}} Parent
 * @typedef {Parent & {name: string, path: string, topics: number, messages: number, last?: Message}} Branch
 * @typedef {{branch: Branch, level: number, open: boolean, unlisted?: number}} Row
 */

// A branch of up to this many topics starts open.
const OPEN_UP_TO = 20;
const MAX_QUERY_LENGTH = 12_000;
const RATE_SPAN_MS = 5000;

/** @param {Message} message */
export function summaryOf({ payload, size }) {
  if (payload === undefined) return h("em", {}, `${bytes(size)} of binary`);
  return payload === "" ? h("em", {}, "empty") : clip(payload, 160);
}

/** @type {Map<string, boolean>} What the user has opened or closed, latest last. It outlasts the page. */
const chosen = new Map();

/** @param {string} path @param {boolean} open */
function choose(path, open) {
  chosen.delete(path);
  chosen.set(path, open);
}

export class TopicTree {
  /** @type {Parent} */
  #root = { branches: 0 };
  /** @type {Row[]} */
  #rows = [];
  /** @type {Map<string, [time: number, messages: number][]>} */
  #counts = new Map();
  /** @type {string | undefined} */
  #focused;
  /** @type {string | null} */
  #selected = null;
  #events;
  element = element("div", {
    class: "tree", role: "tree", "aria-label": "Topics",
    onkeydown: (/** @type {KeyboardEvent} */ event) => this.#onKey(event),
  });

  /** @param {{onSelect: (topic: string) => void, onOpen: () => void}} events */
  constructor(events) {
    this.#events = events;
  }

  /** The parameters that ask the server for what is open. */
  query() {
    let query = `open_up_to=${OPEN_UP_TO}`;
    for (const [path, open] of [...chosen].reverse()) {
      if (open && query.length + path.length * 3 < MAX_QUERY_LENGTH) query += `&open=${encodeURIComponent(path)}`;
    }
    return query;
  }

  /** @param {string | null} topic */
  select(topic) {
    this.#selected = topic;
    const levels = topic?.split("/") ?? [];
    for (let depth = 1; depth < levels.length; depth++) choose(levels.slice(0, depth).join("/"), true);
    this.#draw();
  }

  /** @param {Parent} root @param {number} time */
  show(root, time) {
    this.#root = root;
    this.#counts = new Map(this.#rowsUnder(root, 1).map(({ branch: { path, messages } }) => {
      const recent = (this.#counts.get(path) ?? []).filter(([at, n]) => at > time - RATE_SPAN_MS && n <= messages);
      return [path, [...recent, [time, messages]]];
    }));
    this.#draw();
  }

  /** @param {Parent} parent @param {number} level @returns {Row[]} */
  #rowsUnder({ branches, children = [] }, level) {
    return children.flatMap((branch, index) => {
      const open = chosen.get(branch.path) ?? (branch.topics <= OPEN_UP_TO && !branch.path.startsWith("$"));
      const below = open ? this.#rowsUnder(branch, level + 1) : [];
      const unlisted = index === children.length - 1 ? branches - children.length : 0;
      const row = { branch, level, open: open && branch.branches > 0 };
      return unlisted > 0 ? [row, ...below, { ...row, unlisted }] : [row, ...below];
    });
  }

  /** @param {Row} row @param {boolean} open */
  #setOpen({ branch }, open) {
    choose(branch.path, open);
    this.#draw();
    if (open) this.#events.onOpen();
  }

  /** @param {Row} row */
  #activate(row) {
    if (row.branch.last) this.#events.onSelect(row.branch.path);
    else this.#setOpen(row, !row.open);
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    const rows = this.#rows.filter((row) => !row.unlisted);
    const at = rows.findIndex(({ branch }) => branch.path === this.#focused);
    const row = rows[at];
    /** @param {number} index */
    const focus = (index) => /** @type {HTMLElement | undefined} */ (
      this.element.querySelectorAll("[role=treeitem]")[index])?.focus();
    const parent = () => rows.slice(0, at).map(({ level }) => level).lastIndexOf(row.level - 1);
    /** @type {Record<string, (() => void) | undefined>} */
    const actions = {
      ArrowDown: () => focus(at + 1),
      ArrowUp: () => focus(at - 1),
      Home: () => focus(0),
      End: () => focus(rows.length - 1),
      ArrowRight: () => (row.open ? focus(at + 1) : this.#setOpen(row, true)),
      ArrowLeft: () => (row.open ? this.#setOpen(row, false) : focus(parent())),
      Enter: () => this.#activate(row),
      " ": () => this.#activate(row),
    };
    const action = actions[event.key];
    if (!row || !action || event.altKey) return;
    event.preventDefault();
    action();
  }

  /** @param {Branch} branch */
  #activity({ path, messages }) {
    const counts = this.#counts.get(path) ?? [];
    const [[since, before] = [0, messages], [until] = [0]] = [counts[0], counts.at(-1)];
    const perSecond = until > since ? ((messages - before) * 1000) / (until - since) : 0;
    return h("span.activity", { class: perSecond > 0 && "busy", title: plural(messages, "message") },
      perSecond > 0 && `${rate(perSecond)}/s`);
  }

  /** @param {Row} row @param {boolean} tabbable */
  #rowView(row, tabbable) {
    const { branch, level, open, unlisted } = row;
    const style = { "--level": String(Math.min(level, 10) - 1) };
    if (unlisted) return h("div.row.unlisted", { style }, `and ${count(unlisted)} more: search to find one`);
    /** @param {Event} event */
    const toggle = (event) => {
      event.stopPropagation();
      this.#setOpen(row, !open);
    };
    return h("div.row", {
      key: `/${branch.path}`, role: "treeitem", style, tabindex: tabbable ? 0 : -1, "aria-level": level,
      "aria-selected": branch.path === this.#selected, "aria-expanded": branch.branches > 0 ? open : undefined,
      onclick: () => this.#activate(row),
      onfocus: () => {
        this.#focused = branch.path;
        this.#draw();
      },
    },
    h("span.twist", { onclick: branch.branches > 0 ? toggle : undefined }),
    h("span.name", {}, branch.name || h("em", {}, "(empty)")),
    h("span.payload", { class: !branch.last && "total" },
      branch.last ? summaryOf(branch.last) : plural(branch.topics, "topic")),
    this.#activity(branch));
  }

  #draw() {
    this.#rows = this.#rowsUnder(this.#root, 1);
    const stop = this.#rows.find(({ branch }) => branch.path === (this.#focused ?? this.#selected)) ?? this.#rows[0];
    render(this.element, this.#rows.map((row) => this.#rowView(row, row === stop)));
  }
}
