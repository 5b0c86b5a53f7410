// Ids, media and signatures in a framework's messages mean nothing to a hook, and a mask that fell on one would break
// the call. Hooks get a placeholder in their place, which also survives a hook that adds or moves messages.
import { isObject } from "../json.js";

const OPAQUE =
  /^(id|(toolCall|approval|call|item|file|response)_?id|data|image|audio|file|file_?data|redactedData|.*signature|.*encrypted_?content)$/i;
// These hold the users' own JSON, where a member that is merely named `id` or `data` is read like any other.
const USERS_OWN = new Set(["input", "arguments", "result", "value"]);

export class Placeholders {
  readonly #byValue = new Map<unknown, string>();
  readonly #values = new Map<unknown, unknown>();

  conceal<T>(messages: T): T {
    return replaceOpaque(messages, (value) => {
      // Letters in the form of a variable, which no detector takes for a number or a secret.
      const placeholder =
        this.#byValue.get(value) ?? `\${opaque_${String(this.#values.size).replace(/\d/g, (digit) => "abcdefghij".charAt(Number(digit)))}}`;
      this.#byValue.set(value, placeholder);
      this.#values.set(placeholder, value);
      return placeholder;
    }) as T;
  }

  reveal<T>(messages: T): T {
    return replaceOpaque(messages, (value) => this.#values.get(value) ?? value) as T;
  }
}

function replaceOpaque(value: unknown, replace: (opaque: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => replaceOpaque(item, replace));
  if (!isObject(value) || Object.getPrototypeOf(value) !== Object.prototype) return value;
  const members = Object.entries(value).map(([name, member]) => {
    if (USERS_OWN.has(name) && value.type !== "content") return [name, member];
    const isOpaque = OPAQUE.test(name) && (typeof member === "string" || member instanceof Uint8Array);
    return [name, isOpaque ? replace(member) : replaceOpaque(member, replace)];
  });
  return Object.fromEntries(members);
}
