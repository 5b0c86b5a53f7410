// Users' values to JSON and back. JSON.stringify would throw on a BigInt or a cycle, and hide a Map from the hooks.
import { LosslessNumber, parse as parseLossless } from "lossless-json";

export type Members = Record<string, unknown>;

export function isObject(value: unknown): value is Members {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** The top level of a value as JSON has it, or undefined for what JSON leaves out. */
function view(value: unknown): unknown {
  if (typeof value === "function" || typeof value === "symbol") return undefined;
  if (typeof value === "number") return Number.isFinite(value) ? value : String(value);
  if (!isObject(value)) return value;
  if (ArrayBuffer.isView(value)) return Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString("base64");
  if (typeof value.toJSON === "function") return (value.toJSON as () => unknown)();
  if (Object.getPrototypeOf(value) === Object.prototype) return value;
  if (value instanceof ArrayBuffer) return Buffer.from(value).toString("base64");
  if (value instanceof Set) return [...value];
  if (value instanceof Map) return [...value.keys()].every((key) => typeof key === "string") ? Object.fromEntries(value) : [...value];
  if (value instanceof Error) return { ...value, name: value.name, message: value.message };
  return value;
}

function write(value: unknown, parents: unknown[]): string | undefined {
  const json = view(value);
  if (typeof json === "bigint" || json instanceof LosslessNumber) return json.toString();
  if (typeof json !== "object" || json === null) return JSON.stringify(json);
  if (parents.includes(value)) return '"[Circular]"';
  parents.push(value);
  let text = "";
  if (Array.isArray(json)) {
    for (const item of json) text += (text && ",") + (write(item, parents) ?? "null");
  } else {
    for (const name of Object.keys(json)) {
      const member = write((json as Members)[name], parents);
      if (member !== undefined) text += `${text && ","}${JSON.stringify(name)}:${member}`;
    }
  }
  parents.pop();
  return Array.isArray(json) ? `[${text}]` : `{${text}}`;
}

// Deep enough for nearly every event, and it ends the walk of a cycle.
const PLAIN_DEPTH = 32;

/** Whether JSON.stringify, which is several times quicker, writes the value as `write` would. */
function isPlain(value: unknown, depth: number): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object" || value === null) return typeof value !== "bigint";
  if (depth === 0) return false;
  if (Array.isArray(value)) return value.every((item) => isPlain(item, depth - 1));
  if (Object.getPrototypeOf(value) !== Object.prototype || "toJSON" in value) return false;
  for (const name in value) if (!isPlain((value as Members)[name], depth - 1)) return false;
  return true;
}

export function stringify(value: unknown): string {
  return (isPlain(value, PLAIN_DEPTH) ? JSON.stringify(value) : write(value, [])) ?? "null";
}

/** JSON.parse, but an integer that a double would round becomes a BigInt. */
export function parse(text: string): unknown {
  if (!/[:,[]\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return parseLossless(text, null, (digits) =>
    /^-?\d+$/.test(digits) && !Number.isSafeInteger(Number(digits)) ? BigInt(digits) : Number(digits),
  );
}

/** Parses JSON so that `stringify` spells each number as it came. */
export function parseVerbatim(text: string): unknown {
  return parseLossless(text);
}

/** Applies what hooks made of a value's JSON to the value. Each part that they left alone is the same object as before. */
export function merge(original: unknown, changed: unknown): unknown {
  const sent = view(original);
  if (Array.isArray(sent) && Array.isArray(changed)) {
    const items = changed.map((item: unknown, i) => (i < sent.length ? merge(sent[i], item) : item));
    if (items.length === sent.length && items.every((item, i) => Object.is(item, sent[i]))) return original;
    if (original instanceof Map && items.every(Array.isArray)) return new Map(items as [unknown, unknown][]);
    return original instanceof Set ? new Set(items) : items;
  }
  if (isObject(sent) && isObject(changed)) {
    // What JSON left out, such as a callback, stays.
    const members = new Map(Object.entries(sent).filter(([, member]) => view(member) === undefined));
    for (const [name, member] of Object.entries(changed)) {
      members.set(name, Object.hasOwn(sent, name) && !members.has(name) ? merge(sent[name], member) : member);
    }
    const same =
      members.size === Object.keys(sent).length &&
      [...members].every(([name, member]) => Object.hasOwn(sent, name) && Object.is(member, sent[name]));
    if (same) return original;
    return original instanceof Map ? members : Object.fromEntries(members);
  }
  if (original instanceof URL && typeof changed === "string" && changed !== sent && URL.canParse(changed)) return new URL(changed);
  const same = isNumeric(sent) && isNumeric(changed) ? String(sent) === String(changed) : (sent ?? null) === changed;
  return same ? original : changed;
}

function isNumeric(value: unknown): value is number | bigint {
  return typeof value === "number" || typeof value === "bigint";
}
