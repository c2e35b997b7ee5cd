// The fields of a payload as SQL sees them, and the SQL that starts a rule from one.
import { parseJson } from "./api.js";
import { numberIn } from "./format.js";

/** @typedef {(string | number)[]} Path Empty for a payload that is one value. */
/** @typedef {{path: Path, sql: string, value: unknown}} Field */

const MAX_FIELDS = 200;
const RESERVED = new RegExp("^(select|from|where|having|qualify|union|join|into|as|and|or|not|case|when|then|else|" +
  "in|is|between|distinct|null|true|false|end|for|interval|cast|silent)$", "i");
// Columns that hide a field of the same name.
const BUILT_IN = /^(topic|payload|event_time|alarm)$/i;

/** @param {string} name */
export function sqlName(name) {
  return /^[a-z_]\w*$/i.test(name) && !RESERVED.test(name) ? name : `"${name.replaceAll('"', '""')}"`;
}

/** @param {string} text */
const sqlText = (text) => `'${text.replaceAll("'", "''")}'`;

/** @param {Path} path */
function sqlPath(path) {
  const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${sqlName(step)}`)).join("");
  if (typeof path[0] !== "string") return `value${steps}`;
  return BUILT_IN.test(path[0]) ? `payload${steps}` : steps.slice(1);
}

/** JSON if it is JSON, and else the text. @param {string} payload @returns {unknown} */
export function decode(payload) {
  try {
    return parseJson(payload);
  } catch {
    return payload;
  }
}

/** @param {unknown} decoded */
export function fieldsOf(decoded) {
  /** @type {Field[]} */
  const fields = [];
  /** @param {unknown} value @param {Path} path */
  const visit = (value, path) => {
    if (fields.length >= MAX_FIELDS) return;
    const members = typeof value === "object" && value !== null && path.length < 16 ? Object.entries(value) : [];
    if (members.length === 0) fields.push({ path, sql: sqlPath(path), value });
    for (const [name, member] of members) visit(member, [...path, Array.isArray(value) ? Number(name) : name]);
  };
  visit(decoded, []);
  return fields;
}

/** @param {unknown} decoded @param {Path} path */
export function valueAt(decoded, path) {
  return path.reduce((value, step) => (typeof value === "object" && value ? Reflect.get(value, step) : null), decoded);
}

/** A condition that does not hold now, as a first guess. @param {Field} field */
function conditionFor({ sql, value }) {
  if (typeof value === "boolean") return value ? `NOT ${sql}` : sql;
  const number = numberIn(value);
  if (Number.isFinite(number)) return `${sql} > ${Number((number + (Math.abs(number) / 10 || 1)).toPrecision(2))}`;
  return typeof value === "string" ? `${sql} <> ${sqlText(value)}` : `${sql} IS NOT NULL`;
}

/** @param {string} topic */
function sourceFor(topic) {
  // Braces in a filter would make a column.
  const filter = topic.split("/").map((level) => (/[{}]/.test(level) ? "+" : level)).join("/");
  return `FROM topic(${sqlText(filter)})${filter === topic ? "" : ` WHERE topic = ${sqlText(topic)}`}`;
}

/** @param {string} topic @param {Field} field */
export function alarmSql(topic, field) {
  const words = [topic.split("/").at(-1), field.path.at(-1) ?? "alarm"].join("_");
  const name = words.toLowerCase().replace(/\W+/g, "_").slice(0, 40).replace(/^(?![a-z])_*/, "watch_");
  const column = field.path.length === 0 || field.sql === field.path[0] ? field.sql : `${field.sql} AS reading`;
  return `CREATE RULE ${name} AS
  SELECT topic, alarm, event_time, ${column}
  ${sourceFor(topic)}
  ALARM BY topic WHEN ${conditionFor(field)} FOR '5s'
  INTO topic('alarms/${name}', qos => 1);
`;
}
