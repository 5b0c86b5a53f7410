import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";

import { type Client, type SendOptions, runs } from "./client.js";
import { type CompleteEvent, decodeEvent, encodeEvent } from "./codec.js";
import { Denied, Paused, errorText } from "./errors.js";
import { merge, parseVerbatim, stringify } from "./json.js";
import {
  type Changes,
  type Data,
  type Decision,
  type Event,
  type Piece,
  type Point,
  type Result,
  type Usage,
  denial,
  isRefusal,
  isTransient,
} from "./protocol.js";

const DEFAULT_POLL_MS = 1000;

/** What a wrapped function can learn of its call. */
export interface CallContext {
  /** Pairs the call's before and after events. */
  id: string;
  /** As the before hooks left it. */
  extra: Record<string, unknown> | undefined;
  /** True if the call's approval was granted to an earlier attempt too, so the call may have been made already. */
  replayed: boolean;
  signal: AbortSignal | undefined;
}

export interface Reply<Output = unknown> {
  output: Output;
  usage?: Usage;
}

/** One wrapped call, between its before and after events. */
export class GovernedCall {
  private constructor(
    private readonly client: Client,
    /** Holds the data as the hooks have left it so far. */
    private readonly event: CompleteEvent,
    readonly decision: Decision,
    /** Why the call must not be made. */
    readonly refusal: Denied | Paused | undefined,
  ) {}

  /** Sends the before event, and waits out a pause if the client is set to. Only an abort rejects. */
  static async begin(client: Client, before: Event, options: SendOptions = {}): Promise<GovernedCall> {
    const event = client.complete(before);
    event.data.call_id ??= event.id;
    let decision = await client.decide(event, options);
    if (decision.interrupt) decision = await waitOutPause(client, event, decision, options);
    if (decision.verdict === "deny") return new GovernedCall(client, event, decision, new Denied(decision));
    if (decision.interrupt) return new GovernedCall(client, event, decision, pauseOf(event, decision, options.json));
    apply(event.data, decision.changes);
    return new GovernedCall(client, event, decision, undefined);
  }

  /** Sends a paused event again, as a new attempt. A run in the context replaces the stored one, as a login token may be new. */
  static async resume(client: Client, paused: Paused, point: Point, signal?: AbortSignal): Promise<GovernedCall> {
    const { tenant, agent, event: text } = paused.toJSON();
    const stored = decodeEvent(text);
    if (stored.point !== point) throw new TypeError(`this is not a pause at ${point}`);
    const run = runs.getStore() ?? stored.data.run;
    const data = { ...stored.data, call_id: stored.data.call_id ?? stored.id, run };
    const json = stringify({ ...(parseVerbatim(text) as { data: object }).data, call_id: data.call_id, run });
    return GovernedCall.begin(
      client,
      { point, tenant, agent, id: stored.id, source: stored.source, data },
      { signal, json, failClosed: true },
    );
  }

  get data(): Data {
    return this.event.data;
  }

  /** Whether a hook stands in for the call. */
  get answered(): boolean {
    return this.decision.verdict === "handled";
  }

  /** How a streamed reply may reach its reader. */
  get streamMode(): string | undefined {
    const { observeAfter, holdStreams } = this.client.settings;
    return holdStreams ? "held" : observeAfter ? "untouched" : this.decision.stream;
  }

  context(signal?: AbortSignal): CallContext {
    return { id: this.data.call_id ?? this.event.id, extra: this.data.extra, replayed: this.decision.replayed ?? false, signal };
  }

  /** Makes the call, unless it was refused or answered, and returns or throws what the after hooks left of it. */
  async run(body: (context: CallContext) => Reply | PromiseLike<Reply>, signal?: AbortSignal): Promise<Result> {
    if (this.refusal) throw this.refusal;
    if (this.answered) return this.finishAnswered();
    const start = performance.now();
    let output: unknown;
    let usage: Usage | undefined;
    try {
      signal?.throwIfAborted();
      ({ output, usage } = await body(this.context(signal)));
    } catch (error) {
      return this.finish({ duration_ms: performance.now() - start }, { error });
    }
    return this.finish({ output, usage, duration_ms: performance.now() - start });
  }

  finishAnswered(): Promise<Result> {
    return this.finish({ output: this.decision.result?.output ?? null, handled_by: this.decision.hook ?? "hook" });
  }

  /** Sends the after event. It takes no signal: the record and the usage are owed even if the caller has given up. */
  async finish(result: Result, failure?: { error: unknown }): Promise<Result> {
    const sentError = failure && errorText(failure.error);
    const after = this.following({ result: { ...result, error: sentError } });
    if (this.client.settings.observeAfter) {
      this.client.observed.add(after);
      if (failure) throw failure.error;
      return result;
    }
    const decision = await this.client.decide(after);
    if (isRefusal(decision)) await this.reportWithoutOutput(after, decision);
    if (decision.verdict === "deny") throw new Denied(decision, true);
    apply(after.data, decision.changes);
    this.data.extra = after.data.extra;
    const checked = after.data.result ?? {};
    if (decision.verdict === "handled")
      return { ...checked, output: decision.result?.output ?? null, error: undefined, handled_by: decision.hook ?? "hook" };
    if (!checked.error) return checked;
    // A changed error has no cause, which would give the text away.
    throw failure && checked.error === sentError ? failure.error : new Error(checked.error);
  }

  decidePiece(piece: Piece, signal?: AbortSignal): Promise<Decision> {
    const event = this.following({ piece });
    event.data.model = { name: this.data.model?.name ?? "" };
    return this.client.decide(event, { signal });
  }

  /** The denial of a reply that was checked, but cannot be passed on. */
  withheld(reason: string): Denied {
    return new Denied(denial("after_model", "hook_error", reason), true);
  }

  private following(members: Data): CompleteEvent {
    const { model } = this.data;
    const data = { ...this.data, model: model && { ...model, prompt: undefined }, ...members };
    return { ...this.event, point: this.event.point === "before_tool" ? "after_tool" : "after_model", id: randomUUID(), data };
  }

  /** Sends what is left of an after event whose output could not be sent, so that the call has a record and its usage is settled. */
  private async reportWithoutOutput(after: CompleteEvent, refusal: Decision): Promise<void> {
    const { tool, result } = after.data;
    const data = {
      ...after.data,
      tool: tool && { ...tool, args: undefined },
      result: { ...result, output: undefined, error: `the output was withheld: ${refusal.code}` },
    };
    await this.client.decide({ ...after, id: randomUUID(), observe: true, data });
  }
}

function apply(data: Data, changes: Changes | undefined): void {
  for (const [name, member] of Object.entries(changes ?? {}) as [keyof Changes, unknown][]) {
    if (member) Object.assign(data, { [name]: merge(data[name], member) });
  }
}

async function waitOutPause(client: Client, event: CompleteEvent, paused: Decision, options: SendOptions): Promise<Decision> {
  const { onPause } = client.settings;
  const { signal } = options;
  let decision = paused;
  let announced: Decision["interrupt"];
  while (onPause && decision.interrupt) {
    const { interrupt } = decision;
    if (!announced || announced.id !== interrupt.id) await onPause((announced = interrupt));
    const wait = interrupt.retry_after_ms || DEFAULT_POLL_MS;
    if (announced.expires && Date.parse(announced.expires) - Date.now() < wait) break;
    await sleep(wait, undefined, { signal }).catch(() => signal?.throwIfAborted());
    // An outage or a broken hook does not end a pause, but closing the client does.
    const next = await client.decide(event, { ...options, failClosed: true });
    if (!isTransient(next)) decision = next;
    else if (client.closed) break;
  }
  return decision;
}

function pauseOf(event: CompleteEvent, { interrupt = { kind: "" }, hook = "", result, reason = "" }: Decision, json?: string): Paused {
  // Each resume is an attempt of its own, as a stored pause can be resumed twice.
  const text = encodeEvent({ ...event, attemptid: undefined }, undefined, json);
  const message = typeof result?.output === "string" ? result.output : reason;
  return new Paused({ version: 1, interrupt, hook, message, tenant: event.tenant, agent: event.agent, event: text });
}
