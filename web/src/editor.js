// A SQL editor: a plain text area, so that keys, undo and screen readers work, over a coloured copy of its text.
import { element, h, render } from "./dom.js";

/** @typedef {{from: number, to: number}} Range In UTF-16 units, as JavaScript counts. */

const KEYWORDS = "alarm all and as asof between by case clear create define distinct drop else end expect filter for " +
  "from function group having in interval into is join key left like limit match_recognize measures not null on or " +
  "order over partition pattern qualify replace rule select silent stream table then union using when where " +
  "with within";
const TOKENS = new RegExp([
  "(?<comment>--.*|/\\*[^]*?(?:\\*/|$))",
  "(?<text>'[^']*'?)",
  '(?<name>"[^"]*"?)',
  // `alarm` and `key` are keywords only before another word, and are otherwise columns.
  `(?<keyword>\\b(?!(?:alarm|key)\\b(?!\\s+\\w))(?:${KEYWORDS.replaceAll(" ", "|")})\\b)`,
  "(?<call>\\b[a-z_]\\w*(?=\\())",
  "(?<number>\\b\\d+(?:\\.\\d+)?\\b)",
].join("|"), "gi");
const MAX_COLOURED = 30_000;

/** The server counts bytes of UTF-8. @param {string} text @param {{offset: number, length: number}} span */
export function rangeOf(text, { offset, length }) {
  const bytes = new TextEncoder().encode(text);
  /** @param {number} end */
  const units = (end) => new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes.subarray(0, end)).length;
  return { from: units(offset), to: units(offset + length) };
}

/** @param {string} text @returns {[kind: string, text: string][]} */
function tokenize(text) {
  /** @type {[string, string][]} */
  const tokens = [];
  let at = 0;
  for (const match of text.length <= MAX_COLOURED ? text.matchAll(TOKENS) : []) {
    const [kind] = Object.entries(match.groups ?? {}).find(([, found]) => found) ?? [""];
    tokens.push(["", text.slice(at, match.index)], [kind, match[0]]);
    at = match.index + match[0].length;
  }
  return [...tokens, ["", text.slice(at)]];
}

/** One view for each line. @param {string} text @param {Range | null} fault */
function colour(text, fault) {
  /** @type {{parts: import("./dom.js").Children, faulty: boolean}[]} */
  const lines = [{ parts: [], faulty: false }];
  const [from, to] = fault ? [fault.from, Math.max(fault.to, fault.from + 1)] : [-1, -1];
  let at = 0;
  // The space is something to underline when what is wrong is the end.
  for (const [kind, token] of tokenize(`${text} `)) {
    for (const piece of token.split(/(\n)/).filter(Boolean)) {
      const line = lines[lines.length - 1];
      const [start, end] = [from, to].map((place) => Math.min(Math.max(place - at, 0), piece.length));
      line.faulty ||= end > start;
      at += piece.length;
      if (piece === "\n") lines.push({ parts: [], faulty: false });
      else line.parts.push(h("span", { class: kind && `sql-${kind}` }, piece.slice(0, start),
        end > start && h("mark", {}, piece.slice(start, end)), piece.slice(end)));
    }
  }
  return lines.map(({ parts, faulty }) => h("div.line", { class: faulty && "faulty" }, parts));
}

export class Editor {
  #copy = element("div", { class: "copy", "aria-hidden": true });
  #input = element("textarea", {
    "aria-label": "SQL", "aria-describedby": "verdict", spellcheck: "false", autocapitalize: "off", autocomplete: "off",
  });
  element = element("div", { class: "editor" });

  /** @param {string} text @param {boolean} readOnly @param {() => void} onEdit */
  constructor(text, readOnly, onEdit) {
    this.element.append(this.#copy, this.#input);
    this.element.classList.toggle("read-only", readOnly);
    this.#input.readOnly = readOnly;
    this.#input.oninput = () => {
      this.mark(null);
      onEdit();
    };
    this.text = text;
  }

  get text() {
    return this.#input.value;
  }

  set text(text) {
    this.#input.value = text;
    this.mark(null);
  }

  /** @param {Range | null} fault */
  mark(fault) {
    this.#input.ariaInvalid = String(fault !== null);
    render(this.#copy, colour(this.text, fault));
  }

  /** @param {Range} range */
  select({ from, to }) {
    this.#input.focus();
    this.#input.setSelectionRange(from, to);
  }
}
