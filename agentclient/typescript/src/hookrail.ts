import { type CallContext, GovernedCall, type Reply } from "./call.js";
import { Client, runs } from "./client.js";
import { Denied, Paused } from "./errors.js";
import type { ObserveStats } from "./observe.js";
import { type HookrailOptions, settingsFrom } from "./options.js";
import type { Decision, Event, Handoff, Model, Point, Run, Tool, Usage } from "./protocol.js";
import { type StreamFormat, asText, streamReply } from "./stream.js";

export interface CallOptions {
  /** Aborting rejects the call with the signal's reason. A function that has not started never does. */
  signal?: AbortSignal;
  /** The call's id, such as the one that the model gave it. Default: the event's id. */
  id?: string;
  /** The before event's id. Choose it if the call may be made again after a crash, as in a workflow engine. */
  eventId?: string;
  /** Passes from hook to hook. */
  extra?: Record<string, unknown>;
}

/** A model's reply as the hooks left it. If a hook answered in the model's place, `output` is its string. */
export type ModelResult<Output> = (Reply<Output> & { handledBy?: undefined }) | (Reply<string> & { handledBy: string });

const CLOSE_TIMEOUT_MS = 10_000;

/**
 * Puts Hookrail's hooks around an agent's calls. A wrapped function gets its input as the hooks left it, and is not
 * called if the call is denied (`Denied`), paused (`Paused`) or answered. To resume, pass the `Paused` as the call.
 */
export class Hookrail {
  /** @internal */
  readonly client: Client;

  /** Connects at the first call. */
  constructor(options: HookrailOptions = {}) {
    this.client = new Client(settingsFrom(options));
  }

  /** Every call that `body` starts carries this run. */
  run<T>(run: Run, body: () => T): T {
    return runs.run(run, body);
  }

  /** Wraps a function as the tool of that name. */
  tool<Args, Output>(
    tool: string | Omit<Tool, "args">,
    body: (args: Args, call: CallContext) => Output,
  ): (args: Args, options?: CallOptions) => Promise<Awaited<Output>> {
    const described = typeof tool === "string" ? { name: tool } : tool;
    return (args, options) => this.callTool({ ...described, args }, body, options);
  }

  async callTool<Args, Output>(
    tool: Tool<Args> | Paused,
    body: (args: Args, call: CallContext) => Output,
    options: CallOptions = {},
  ): Promise<Awaited<Output>> {
    const call = await this.#begin("before_tool", "tool", tool, options);
    const result = await call.run(async (context) => ({ output: await body(call.data.tool?.args as Args, context) }), options.signal);
    return result.output as Awaited<Output>;
  }

  async callModel<Prompt, Output>(
    model: Model<Prompt> | Paused,
    body: (prompt: Prompt, call: CallContext) => Reply<Output> | PromiseLike<Reply<Output>>,
    options: CallOptions = {},
  ): Promise<ModelResult<Output>> {
    const call = await this.#begin("before_model", "model", model, options);
    const { output, usage, handled_by } = await call.run((context) => body(call.data.model?.prompt as Prompt, context), options.signal);
    return handled_by ? { output: asText(output), usage, handledBy: handled_by } : { output: output as Output, usage };
  }

  /** `callModel` for a streamed reply: `body` yields its text, and its usage if that is known. Iterating makes the call. */
  async *streamModel<Prompt>(
    model: Model<Prompt> | Paused,
    body: (prompt: Prompt, call: CallContext) => AsyncIterable<string | Usage>,
    options: CallOptions = {},
  ): AsyncGenerator<string, void> {
    const call = await this.#begin("before_model", "model", model, options);
    const format = textFormat((signal) => body(call.data.model?.prompt as Prompt, call.context(signal)));
    for await (const chunk of streamReply(call, format, options.signal)) {
      if (typeof chunk === "string" && chunk !== "") yield chunk;
    }
  }

  async handoff<Output>(
    handoff: Handoff | Paused,
    body: (handoff: Handoff, call: CallContext) => Output,
    options: CallOptions = {},
  ): Promise<Awaited<Output>> {
    const call = await this.#begin("before_handoff", "handoff", handoff, options);
    if (call.refusal) throw call.refusal;
    if (call.answered) throw new Denied({ code: "hook_error", hook: call.decision.hook, reason: "A handoff cannot be answered." });
    return await body(call.data.handoff as Handoff, call.context(options.signal));
  }

  /** Sends one event. Every failure comes back as a denial; the caller must act on the verdict and apply the changes. */
  decide(event: Event, options: { signal?: AbortSignal } = {}): Promise<Decision> {
    return this.client.decide(this.client.complete(event), { signal: options.signal });
  }

  /** Queues an event whose decision nobody acts on. It returns false if the event was dropped: the queue holds 4,096 events and 64 MiB. */
  observe(event: Event): boolean {
    return this.client.observed.add(this.client.complete(event));
  }

  get observeStats(): ObserveStats {
    return { ...this.client.observed.stats };
  }

  /** Sends what `observe` has queued, for 10 s or until the signal aborts, and disconnects. It rejects if some of that was not delivered. */
  close(options: { signal?: AbortSignal } = {}): Promise<void> {
    return this.client.close(options.signal ?? AbortSignal.timeout(CLOSE_TIMEOUT_MS));
  }

  #begin(
    point: Point,
    member: "tool" | "model" | "handoff",
    subject: Tool | Model | Handoff | Paused,
    { signal, id, eventId, extra }: CallOptions,
  ): Promise<GovernedCall> {
    if (subject instanceof Paused) return GovernedCall.resume(this.client, subject, point, signal);
    return GovernedCall.begin(this.client, { point, id: eventId, data: { call_id: id, [member]: subject, extra } }, { signal });
  }
}

function textFormat(open: (signal: AbortSignal) => AsyncIterable<string | Usage>): StreamFormat<string | Usage> {
  const reply: Reply<string> = { output: "" };
  return {
    open,
    add(chunk) {
      if (typeof chunk === "string") reply.output += chunk;
      else reply.usage = chunk;
      return typeof chunk === "string" ? [{ key: "", text: chunk }] : [];
    },
    isFinal: () => false,
    reply: () => ({ ...reply }),
    pass: (_key, text) => [text],
    complete: (checked, unpassed) => [unpassed(asText(checked.output))],
  };
}
