// SQL that has been typed and not saved. It outlasts a change of page and a reload, but not the tab.
import { address } from "./widgets.js";

/** @param {string} subject What is being edited; empty for something new. */
export function draftOf(subject) {
  return sessionStorage.getItem(`weir.draft.${subject}`);
}

/** @param {string} subject @param {string | null} sql Null discards it. */
export function keepDraft(subject, sql) {
  if (sql === null) sessionStorage.removeItem(`weir.draft.${subject}`);
  else sessionStorage.setItem(`weir.draft.${subject}`, sql);
}

/** Opens the editor on something new. @param {string} sql */
export function startDraft(sql) {
  keepDraft("", sql);
  location.hash = address("rules", { new: String(Date.now()) });
}
