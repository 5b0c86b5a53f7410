import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

import type { CompleteEvent } from "./codec.js";
import { stringify } from "./json.js";
import { type Decision, isRefusal, isTransient } from "./protocol.js";

const MAX_EVENTS = 4096;
const MAX_BYTES = 64 << 20;
const SENDERS = 16;
const RETRY_FOR_MS = 60_000;
const BACKOFF_MS = 250;

/** Counts of the events given to `observe`. */
export interface ObserveStats {
  /** Waiting, or on their way. */
  queued: number;
  /** Decided and recorded. */
  delivered: number;
  /** Found the queue full or the client closed. */
  dropped: number;
  /** Refused as invalid, or not taken by a worker within a minute. */
  failed: number;
}

type Send = (event: CompleteEvent, json: string, signal: AbortSignal) => Promise<Decision>;

export class ObserveQueue {
  readonly stats: ObserveStats = { queued: 0, delivered: 0, dropped: 0, failed: 0 };
  readonly #waiting: { event: CompleteEvent; json: string; bytes: number }[] = [];
  readonly #senders = new Set<Promise<void>>();
  readonly #abandon = new AbortController();
  readonly #send: Send;
  #bytes = 0;
  #closed = false;

  constructor(send: Send) {
    this.#send = send;
    setMaxListeners(SENDERS, this.#abandon.signal);
  }

  add(event: CompleteEvent): boolean {
    let json: string;
    try {
      // Encoded now, as the caller may go on to change its values.
      json = stringify(event.data);
    } catch {
      this.stats.failed++;
      return false;
    }
    const bytes = Buffer.byteLength(json);
    if (this.#closed || this.stats.queued >= MAX_EVENTS || this.#bytes + bytes > MAX_BYTES) {
      this.stats.dropped++;
      return false;
    }
    this.#waiting.push({ event: { ...event, observe: true, data: {} }, json, bytes });
    this.#bytes += bytes;
    // Each sender holds one event until the queue is empty, so this count says whether one is missing.
    if (++this.stats.queued - this.#waiting.length < SENDERS) {
      const sender = this.#drain().finally(() => this.#senders.delete(sender));
      this.#senders.add(sender);
    }
    return true;
  }

  async close(signal: AbortSignal): Promise<void> {
    this.#closed = true;
    const failedBefore = this.stats.failed;
    const abandon = (): void => this.#abandon.abort();
    if (signal.aborted) abandon();
    signal.addEventListener("abort", abandon);
    await Promise.all(this.#senders);
    signal.removeEventListener("abort", abandon);
    if (this.stats.failed > failedBefore) throw new Error(`${this.stats.failed - failedBefore} observed events were not delivered`);
  }

  async #drain(): Promise<void> {
    for (let next = this.#waiting.shift(); next; next = this.#waiting.shift()) {
      const delivered = await this.#deliver(next.event, next.json).catch(() => false);
      this.#bytes -= next.bytes;
      this.stats.queued--;
      this.stats[delivered ? "delivered" : "failed"]++;
    }
  }

  async #deliver(event: CompleteEvent, json: string): Promise<boolean> {
    const { signal } = this.#abandon;
    for (const until = Date.now() + RETRY_FOR_MS; Date.now() < until; await sleep(BACKOFF_MS, undefined, { signal })) {
      const decision = await this.#send(event, json, signal);
      // An event that reached a hook is recorded, whatever became of the hook.
      if (!isTransient(decision) || decision.hook) return !isRefusal(decision);
    }
    return false;
  }
}
