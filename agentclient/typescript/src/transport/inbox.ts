import { randomUUID } from "node:crypto";

import * as nats from "@nats-io/transport-node";

import { NO_ANSWER, NO_WORKER, Outage } from "./transport.js";

export const NOT_CONNECTED = "NATS is not connected";

interface Waiter {
  subject: string;
  settle: (outcome: nats.Msg | Error) => void;
}

/** Makes requests on a connection. The connection's own `request` builds an Error for each, a large part of a call's cost. */
export class Inbox {
  readonly #prefix: string;
  readonly #waiters = new Map<string, Waiter>();
  #subscribed = false;
  #disconnected = false;
  #count = 0;

  constructor(
    readonly connection: nats.NatsConnection,
    prefix = "_INBOX",
  ) {
    this.#prefix = `${prefix}.${randomUUID()}.`;
    void this.#watch();
  }

  request(subject: string, body: Uint8Array, deadline: number, headers?: nats.MsgHdrs): Promise<nats.Msg> {
    return new Promise((resolve, reject) => {
      if (this.#disconnected) throw new Outage(NOT_CONNECTED);
      if (!this.#subscribed) this.connection.subscribe(`${this.#prefix}*`, { callback: (error, reply) => this.#deliver(error, reply) });
      this.#subscribed = true;
      const reply = this.#prefix + (this.#count++).toString(36);
      this.connection.publish(subject, body, { reply, headers });
      const settle: Waiter["settle"] = (outcome) => {
        clearTimeout(timer);
        this.#waiters.delete(reply);
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
      };
      const timer = setTimeout(() => settle(new Outage(NO_ANSWER)), Math.max(1, deadline - Date.now())).unref();
      this.#waiters.set(reply, { subject, settle });
    });
  }

  #deliver(error: Error | null, reply: nats.Msg): void {
    if (error) {
      // The server has ended the subscription, so the next request makes another.
      this.#subscribed = false;
      this.#fail(error);
    } else {
      this.#waiters.get(reply.subject)?.settle(reply.data.length === 0 && reply.headers?.code === 503 ? new Outage(NO_WORKER) : reply);
    }
  }

  /** Fails the requests on a subject, or all. */
  #fail(cause: Error, subject?: string): void {
    const isForbidden = cause instanceof nats.PermissionViolationError;
    const error = isForbidden ? new Error(`NATS permissions forbid this user's ${cause.operation} to ${cause.subject}`) : cause;
    for (const waiter of this.#waiters.values()) if ((subject ?? waiter.subject) === waiter.subject) waiter.settle(error);
  }

  async #watch(): Promise<void> {
    for await (const status of this.connection.status()) {
      if (status.type === "disconnect" || status.type === "reconnect") this.#disconnected = status.type === "disconnect";
      if (status.type === "error" && status.error instanceof nats.PermissionViolationError) this.#fail(status.error, status.error.subject);
    }
    this.#fail(new Error("the NATS connection is closed"));
  }
}
