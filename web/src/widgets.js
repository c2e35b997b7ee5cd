// The pieces that every page is made of.
import { h } from "./dom.js";
import { count } from "./format.js";

/** @import { Child } from "./dom.js" */

/** @param {string} title @param {Child} aside Beside the title. @param {...Child} body */
export function card(title, aside, ...body) {
  return h("section.card", { key: title, "aria-label": title },
    h("header", {}, h("h2", {}, title), h("div.aside", {}, aside)), body);
}

/** @param {"good" | "warn" | "bad" | "plain"} tone @param {Child} text */
export function badge(tone, text) {
  return h("span.badge", { class: tone }, text);
}

/** @param {"good" | "warn" | "bad" | "plain"} tone @param {...Child} body */
export function notice(tone, ...body) {
  return h("div.notice", { class: tone }, body);
}

/** What stands where there is nothing to show. @param {...Child} body */
export function empty(...body) {
  return h("div.empty", {}, body);
}

/** What stands beside a list until something is picked from it. @param {...Child} body */
export function placeholder(...body) {
  return h("div.placeholder", {}, body);
}

/** @param {string} label @param {() => void} onclick @param {Record<string, unknown>} [props] */
export function button(label, onclick, props = {}) {
  return h("button", { type: "button", key: label, onclick, ...props }, label);
}

/** @param {string} page @param {Record<string, string>} [parameters] */
export function address(page, parameters) {
  return parameters ? `#/${page}?${new URLSearchParams(parameters)}` : `#/${page}`;
}

/** @param {string} kind A rule, stream, table or function. @param {string} name */
export function objectAddress(kind, name) {
  return address("rules", kind === "rule" ? { name } : { name, kind });
}

/** @param {string} name */
export function ruleLink(name) {
  return h("a", { href: objectAddress("rule", name) }, name);
}

/** A count that should be zero. @param {number} n */
export function trouble(n) {
  return h(n > 0 ? "strong.bad" : "span.faint", {}, count(n));
}

/** @param {number} shown @param {number} all */
export function remainder(shown, all) {
  return all > shown && h("p.footnote", {}, `Showing ${count(shown)} of ${count(all)}.`);
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row, index: number) => string} keyOf
 * @param {[title: string, cell: (row: Row) => Child, classes?: string][]} columns "minor" hides one on a phone.
 */
export function table(rows, keyOf, columns) {
  const head = columns.map(([title, , classes]) => h("th", { class: classes, scope: "col" }, title));
  const body = rows.map((row, index) => h("tr", { key: keyOf(row, index) },
    columns.map(([, cell, classes]) => h("td", { class: classes }, cell(row)))));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}
