import { decodeEvent } from "./codec.js";
import { isObject } from "./json.js";
import type { Code, Decision, Interrupt } from "./protocol.js";

/** A call that was denied, or whose result was withheld. */
export class Denied extends Error {
  override readonly name = "Denied";
  readonly code: Code;
  readonly hook: string | undefined;
  /** A sentence that a model or a user can read. */
  readonly reason: string;
  /** True if the call was made and only its result was withheld. It must not be repeated. */
  readonly ran: boolean;

  constructor({ code = "policy", hook, reason = "" }: Pick<Decision, "code" | "hook" | "reason">, ran = false) {
    super(`hookrail denied the call (${code}): ${reason}`);
    this.code = code;
    this.hook = hook;
    this.reason = reason;
    this.ran = ran;
  }
}

/** A pause in the form that every Hookrail client stores and reads. */
export interface StoredPause {
  version: 1;
  interrupt: Interrupt;
  hook: string;
  message: string;
  tenant: string;
  agent: string;
  /** Text, as a database would respell nested JSON, and an approval is bound to the exact content. */
  event: string;
}

/**
 * A call that has not run and waits for a person. Store it with `JSON.stringify`, and read it with `Paused.parse`
 * in any process. The stored form holds the call's input and run unredacted.
 */
export class Paused extends Error {
  override readonly name = "Paused";
  readonly interrupt: Interrupt;
  readonly hook: string;
  // Private, so that logging the error does not print the call's input.
  readonly #stored: StoredPause;

  constructor(stored: StoredPause) {
    super(stored.message);
    this.interrupt = stored.interrupt;
    this.hook = stored.hook;
    this.#stored = stored;
  }

  static parse(text: string): Paused {
    try {
      const stored = JSON.parse(text) as StoredPause;
      decodeEvent(stored.event);
      if (stored.version === 1 && isObject(stored.interrupt)) return new Paused(stored);
    } catch {
      // A parser's own error would quote the text.
    }
    throw new TypeError("this is not a stored pause of version 1");
  }

  toJSON(): StoredPause {
    return this.#stored;
  }
}

/** Never empty, as an empty `result.error` means success. */
export function errorText(error: unknown): string {
  const text = isObject(error) ? error.message : String(error);
  return typeof text === "string" && text !== "" ? text : "failed";
}
