// A framework asks whether a tool call needs approval, and later makes it. Both steps share one decision.
import { createHash } from "node:crypto";

import { GovernedCall } from "../call.js";
import type { Client, SendOptions } from "../client.js";
import { Denied, Paused } from "../errors.js";
import { stringify } from "../json.js";
import type { Interrupt, Tool } from "../protocol.js";

export interface GovernOptions {
  /** Told of each tool call that Hookrail pauses, as the framework's own request has no room for the approval's id or the URL. */
  onInterrupt?: (interrupt: Interrupt, toolCallId: string) => void;
}

export interface ToolRequest {
  /** An object that the framework passes to both steps. A decision is forgotten with it. */
  scope: object;
  callId: string;
  /** How many earlier calls of the run had this id, as some providers reuse them. */
  repeat?: number;
  tool: Tool;
}

export class ToolGate {
  readonly #checked = new WeakMap<object, Map<string, GovernedCall | undefined>>();

  constructor(
    private readonly client: Client,
    private readonly options: GovernOptions,
  ) {}

  /** The approval check. It reports whether the framework must pause. */
  async check(request: ToolRequest): Promise<boolean> {
    // A client that waits out pauses does so in the second step, which has the signal.
    const call = this.client.settings.onPause ? undefined : await this.#begin(request, {});
    if (call?.refusal instanceof Paused) return true;
    const calls = this.#checked.get(request.scope) ?? new Map<string, GovernedCall | undefined>();
    this.#checked.set(request.scope, calls.set(this.#eventId(request), call));
    return false;
  }

  /** The call itself. It returns the output as the hooks left it, or throws Denied, Paused or the tool's error. */
  async run(request: ToolRequest, body: (args: unknown) => unknown, signal?: AbortSignal): Promise<unknown> {
    const calls = this.#checked.get(request.scope);
    const id = this.#eventId(request);
    const checked = calls?.get(id);
    // A call that skipped the check is being resumed.
    const failClosed = !calls?.delete(id);
    const call = checked ?? (await this.#begin(request, { signal, failClosed }));
    const result = await call.run(async ({ replayed }) => {
      if (replayed) throw new Denied({ reason: "This call's approval was used before, so it may have run already; do not repeat it." });
      return { output: await body(call.data.tool?.args) };
    }, signal);
    return result.output;
  }

  async #begin(request: ToolRequest, options: SendOptions): Promise<GovernedCall> {
    const data = { call_id: request.callId, tool: request.tool };
    const call = await GovernedCall.begin(this.client, { point: "before_tool", id: this.#eventId(request), data }, options);
    if (call.refusal instanceof Paused) this.options.onInterrupt?.(call.refusal.interrupt, request.callId);
    return call;
  }

  /** Made only of what a stored run keeps, so that another process sends the same event. */
  #eventId({ callId, repeat = 0, tool }: ToolRequest): string {
    const { run } = this.client;
    // A database may reorder the arguments' keys.
    const identity = stringify([
      run?.id ?? run?.thread ?? run?.session,
      run?.user,
      callId,
      repeat,
      tool.name,
      sortKeys(JSON.parse(stringify(tool.args))),
    ]);
    return createHash("sha256").update(identity).digest("hex").slice(0, 32);
  }
}

function sortKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(sortKeys);
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(
    Object.entries(value)
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .map(([name, member]) => [name, sortKeys(member)]),
  );
}
