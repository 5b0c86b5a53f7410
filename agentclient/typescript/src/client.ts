import { AsyncLocalStorage } from "node:async_hooks";
import { randomUUID } from "node:crypto";

import { isSpanContextValid, trace } from "@opentelemetry/api";

import { type CompleteEvent, encodeEvent } from "./codec.js";
import { errorText } from "./errors.js";
import { ObserveQueue } from "./observe.js";
import { type Settings, isHttp } from "./options.js";
import { type Decision, type Event, MAX_EVENT_BYTES, POINTS, type Run, denial, isName } from "./protocol.js";
import { exchange } from "./transport/exchange.js";
import { HttpTransport } from "./transport/http.js";
import { NatsTransport } from "./transport/nats.js";
import { Dropped, Outage, type Transport } from "./transport/transport.js";

export const runs = new AsyncLocalStorage<Run>();

export interface SendOptions {
  signal?: AbortSignal;
  /** Overrides `failOpen`, which must not stand in for an approval. */
  failClosed?: boolean;
  /** The event's data as JSON, where that must not be encoded anew. */
  json?: string;
}

// How the gateway words an outage behind it. It uses the same code when NATS forbids it to publish.
const OUTAGE_BEHIND_GATEWAY = /no worker|NATS is not connected/;

/** Sends single events. */
export class Client {
  readonly observed = new ObserveQueue((event, json, signal) => this.decide(event, { json, signal }));
  readonly #transport: Transport;
  closed = false;

  constructor(readonly settings: Settings) {
    this.#transport = isHttp(settings.url) ? new HttpTransport(settings) : new NatsTransport(settings);
  }

  get run(): Run | undefined {
    return runs.getStore() ?? this.settings.run;
  }

  /** Fills in what an event leaves out, on a copy. */
  complete(event: Event): CompleteEvent {
    const agent = event.agent ?? this.settings.agent;
    const complete: CompleteEvent = {
      point: event.point,
      tenant: event.tenant ?? this.settings.tenant,
      agent,
      id: event.id ?? randomUUID(),
      source: event.source ?? `/${agent}`,
      attemptid: event.attemptid ?? randomUUID(),
      traceparent: event.traceparent,
      tracestate: event.tracestate,
      observe: event.observe,
      explain: event.explain,
      data: { ...event.data, run: event.data.run ?? this.run },
    };
    const span = event.traceparent ? undefined : trace.getActiveSpan()?.spanContext();
    if (span && isSpanContextValid(span)) {
      complete.traceparent = `00-${span.traceId}-${span.spanId}-0${span.traceFlags & 1}`;
      complete.tracestate = span.traceState?.serialize() || undefined;
    }
    return complete;
  }

  /** Every failure comes back as a denial. Only an abort rejects. */
  async decide(event: CompleteEvent, { signal, failClosed, json }: SendOptions = {}): Promise<Decision> {
    const { timeoutMs, failOpen } = this.settings;
    const deadline = Date.now() + timeoutMs;
    // The event expires a little early, so that a worker's word on a slow hook arrives in time.
    const text = encode(event, deadline - Math.min(timeoutMs / 20, 250), json);
    if (typeof text !== "string") return text;
    let decision: Decision;
    let absent: boolean;
    try {
      if (this.closed) throw new Error("the client is closed");
      decision = await exchange(this.#transport, event, text, deadline, signal);
      absent = decision.code === "unreachable" && OUTAGE_BEHIND_GATEWAY.test(decision.reason ?? "");
    } catch (error) {
      signal?.throwIfAborted();
      decision = denial(event.point, "unreachable", `Hookrail could not check the call: ${errorText(error)}.`);
      absent = error instanceof Outage && !(error instanceof Dropped) && !this.closed;
    }
    return absent && failOpen && !failClosed
      ? { verdict: "continue", code: "unreachable", reason: "The call was not checked, as Hookrail is absent." }
      : decision;
  }

  async close(signal: AbortSignal): Promise<void> {
    try {
      await this.observed.close(signal);
    } finally {
      this.closed = true;
      await this.#transport.close();
    }
  }
}

/** Returns an event's text, or the denial of one that cannot be sent. */
function encode(event: CompleteEvent, expires: number, json?: string): string | Decision {
  const refusal = (code: string, problem: string): Decision => denial(event.point, code, `The event was refused: ${problem}.`);
  if (!POINTS.includes(event.point) || !isName(event.tenant) || !isName(event.agent))
    return refusal("invalid_event", "its point, tenant or agent is not valid");
  try {
    const text = encodeEvent(event, expires, json);
    // Counting bytes takes a pass over the text, which only a long one needs.
    return text.length * 3 > MAX_EVENT_BYTES && Buffer.byteLength(text) > MAX_EVENT_BYTES
      ? refusal("too_large", "the limit is 32 MiB")
      : text;
  } catch {
    return refusal("invalid_event", "a value nests too deeply, or throws when it is read");
  }
}
