// Serves a `remote` hook from a plain function; see docs/remote-hooks.md.
import { createHash, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import type { AddressInfo } from "node:net";

import * as nats from "@nats-io/transport-node";

import { decodeEvent } from "./codec.js";
import { stringify } from "./json.js";
import { type Connection, type ConnectionOptions, connectionFrom, isHttp } from "./options.js";
import type { Decision, Event } from "./protocol.js";
import { readBody } from "./transport/http.js";
import { natsOptions } from "./transport/nats.js";

export interface HookEvent extends Event {
  tenant: string;
  agent: string;
  id: string;
  /** The same for every attempt of one event at one hook. */
  idempotencykey: string;
  /** When the worker stops waiting. */
  expirytime: string;
}

/** Returns a decision, or nothing for no objection. What it throws is the hook's failure, which denies the call by default. */
export type Hook = (event: HookEvent) => Decision | void | PromiseLike<Decision | void>;

export interface ServeOptions extends Omit<ConnectionOptions, "tokenFile"> {
  /** An `http:` address to listen on, or the NATS servers. */
  url?: string;
  /** With NATS, the subject. Processes that serve the same one share its load. */
  subject?: string;
  /** With HTTP, the bearer token that requests must have. It is not read from the environment. */
  token?: string;
  /** Gets what the hook throws, which the worker is not told. Default: `console.error`. */
  onError?: (error: unknown) => void;
}

export interface HookServer {
  /** The hook's `url` or `subject` in the configuration. */
  readonly address: string;
  /** Answers the events that have arrived, and stops. */
  close(): Promise<void>;
}

/** Returns the decision's text, or nothing if the hook failed. */
type Answer = (event: string) => Promise<string | undefined>;

export async function serveHook(hook: Hook, options: ServeOptions): Promise<HookServer> {
  const { subject, token, onError = console.error } = options;
  const answer: Answer = async (text) => {
    try {
      const decision = await hook(decodeEvent(text) as HookEvent);
      return stringify(decision === undefined ? { verdict: "continue" } : decision);
    } catch (error) {
      onError(error);
      return undefined;
    }
  };
  const connection = connectionFrom(options);
  if (subject && !isHttp(connection.url)) return serveNats(answer, connection, subject);
  // An address to listen on never comes from the environment, whose URL is the gateway's.
  if (!subject && options.url && /^http:/i.test(options.url)) return serveHttp(answer, new URL(options.url), token);
  throw new TypeError("give an http: URL to listen on, or NATS servers and a subject");
}

async function serveHttp(answer: Answer, url: URL, token: string | undefined): Promise<HookServer> {
  const digest = (text = ""): Buffer => createHash("sha256").update(text).digest();
  const server = http.createServer((request, response) => {
    if (token !== undefined && !timingSafeEqual(digest(request.headers.authorization), digest(`Bearer ${token}`)))
      return void response.writeHead(401).end();
    // A web page cannot send this type to another site without asking first.
    if (!request.headers["content-type"]?.startsWith("application/cloudevents")) return void response.writeHead(415).end();
    readBody(request)
      .then(answer)
      .then((decision) => response.writeHead(decision ? 200 : 500, { "content-type": "application/json" }).end(decision))
      .catch(() => response.destroy());
  });
  await once(server.listen(Number(url.port || 80), url.hostname.replace(/[[\]]/g, "")), "listening");
  url.port = String((server.address() as AddressInfo).port);
  return { address: url.href, close: async () => void (await once(server.close(), "close")) };
}

async function serveNats(answer: Answer, options: Connection, subject: string): Promise<HookServer> {
  const connection = await nats.connect({ ...natsOptions(options), name: "hookrail remote hook" });
  const answering = new Set<Promise<unknown>>();
  const respond = async (message: nats.Msg): Promise<void> => {
    const decision = await answer(message.string());
    if (decision && Buffer.byteLength(decision) <= (connection.info?.max_payload ?? 0)) return void message.respond(decision);
    const headers = nats.headers();
    headers.set("Nats-Service-Error", decision ? "the answer is over max_payload" : "the hook failed");
    headers.set("Nats-Service-Error-Code", "500");
    message.respond(nats.Empty, { headers });
  };
  let refusal: Error | undefined;
  const subscription = connection.subscribe(subject, {
    queue: "hookrail-agents",
    callback(error, message) {
      if (error) return void (refusal = error);
      // If the connection is gone, the worker's timeout reports it.
      const answered: Promise<unknown> = respond(message)
        .catch(() => undefined)
        .finally(() => answering.delete(answered));
      answering.add(answered);
    },
  });
  await connection.flush();
  if (refusal) {
    await connection.close();
    throw refusal;
  }
  return {
    address: subject,
    async close() {
      await subscription.drain();
      await Promise.all(answering);
      await connection.drain();
    },
  };
}
