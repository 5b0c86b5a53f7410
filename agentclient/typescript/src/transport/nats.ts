import { readFileSync } from "node:fs";

import * as nats from "@nats-io/transport-node";

import type { Connection } from "../options.js";
import { MAX_EVENT_BYTES } from "../protocol.js";
import { type Address, Dropped, NO_ANSWER, NO_WORKER, Outage, type Transport, isNetworkError } from "./transport.js";

const NOT_CONNECTED = "NATS is not connected";
const TRANSFER_LOST = "a worker dropped the transfer of a large message";
const STEP_TIMEOUT_MS = 4000;

export function natsOptions(connection: Connection): nats.NodeConnectionOptions {
  const { creds, nkey, tlsCa, tlsCert, tlsKey, inboxPrefix } = connection;
  const servers = connection.url.split(",").map((server) => parseServer(server.trim()));
  if (inboxPrefix && !/^_INBOX($|[._])/.test(inboxPrefix)) {
    throw new TypeError("the inbox prefix must start with _INBOX. or _INBOX_, as workers answer to nothing else");
  }
  // The NATS client ignores a URL's scheme and user, which Hookrail's commands heed.
  const [user, pass] = [servers[0]?.username, servers[0]?.password].map((part) => (part ? decodeURIComponent(part) : undefined));
  const secure = tlsCa || tlsCert || servers.some((server) => server.protocol === "tls:");
  return {
    servers: servers.map((server) => server.host),
    ...(pass ? { user, pass } : { user: connection.natsUser, pass: connection.natsPassword, token: user ?? connection.natsToken }),
    authenticator: creds ? nats.credsAuthenticator(() => readFileSync(creds)) : nkey ? nats.nkeyAuthenticator(readSeed(nkey)) : undefined,
    tls: secure ? { caFile: tlsCa, certFile: tlsCert, keyFile: tlsKey } : undefined,
    inboxPrefix,
    timeout: 2000,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 250,
    ignoreAuthErrorAbort: true,
    // The defaults take minutes to notice a server that has vanished.
    pingInterval: 2000,
    maxPingOut: 3,
    noAsyncTraces: true,
  };
}

function parseServer(server: string): URL {
  const url = server.includes("://") ? server : `nats://${server}`;
  if (!/^(nats|tls):\/\/./i.test(url) || !URL.canParse(url))
    throw new TypeError("the URL is not valid; it should look like nats://host:4222 or http://host:8080");
  return new URL(url);
}

function readSeed(file: string): Buffer {
  const seed = /\bSU[A-Z2-7]{56}\b/.exec(readFileSync(file, "utf8"));
  if (!seed) throw new TypeError("the NKey file holds no user's seed");
  return Buffer.from(seed[0]);
}

export class NatsTransport implements Transport {
  readonly resendsAfterSilence = true;
  readonly #options: nats.NodeConnectionOptions;
  #connecting: Promise<nats.NatsConnection> | undefined;
  #connection: nats.NatsConnection | undefined;
  #disconnected = false;

  constructor(connection: Connection) {
    this.#options = natsOptions(connection);
  }

  async send(to: Address, event: string, deadline: number): Promise<string> {
    try {
      const connection = this.#connection ?? (await (this.#connecting ??= this.#connect()));
      if (this.#disconnected) throw new Outage(NOT_CONNECTED);
      const subject = `hookrail.call.${to.tenant}.${to.agent}.${to.point}`;
      const bytes = Buffer.from(event);
      const reply =
        bytes.length > (connection.info?.max_payload ?? Infinity)
          ? await upload(connection, to, subject, bytes, deadline)
          : await connection.request(subject, bytes, { timeout: Math.max(1, deadline - Date.now()) });
      const whole = reply.headers?.has("Hookrail-Size") ? await download(connection, to, reply.headers, deadline) : reply.data;
      return Buffer.from(whole.buffer, whole.byteOffset, whole.length).toString();
    } catch (error) {
      throw classify(error);
    }
  }

  async close(): Promise<void> {
    const connection = await this.#connecting?.catch(() => undefined);
    await connection?.close();
  }

  async #connect(): Promise<nats.NatsConnection> {
    try {
      const connection = await nats.connect({ ...this.#options, name: "hookrail agent" });
      void this.#watch(connection);
      return (this.#connection = connection);
    } catch (error) {
      this.#connecting = undefined;
      throw error instanceof nats.TimeoutError ? new Outage(NOT_CONNECTED) : error;
    }
  }

  async #watch(connection: nats.NatsConnection): Promise<void> {
    for await (const { type } of connection.status()) {
      if (type === "disconnect" || type === "reconnect") this.#disconnected = type === "disconnect";
    }
  }
}

function classify(error: unknown): unknown {
  const cause = error instanceof nats.RequestError ? error.cause : error;
  if (cause instanceof nats.NoRespondersError) return new Outage(NO_WORKER);
  if (cause instanceof nats.TimeoutError) return new Outage(NO_ANSWER);
  if (cause instanceof nats.PermissionViolationError)
    return new Error(`NATS permissions forbid this user's ${cause.operation} to ${cause.subject}`);
  if (isNetworkError(cause) || (cause instanceof nats.ConnectionError && cause.message === "connection refused"))
    return new Outage(NOT_CONNECTED);
  return error;
}

/** Sends an event in chunks. The answer to the last is the decision, and that to the opening may be a denial. */
async function upload(connection: nats.NatsConnection, to: Address, subject: string, event: Buffer, deadline: number): Promise<nats.Msg> {
  let reply = await step(connection, subject, "Hookrail-Size", event.length, nats.Empty, soon(deadline));
  const transfer = reply.headers?.get("Hookrail-Transfer");
  const limit = connection.info?.max_payload ?? 0;
  const size = Math.max(limit - 512, limit >> 1, 1);
  for (let offset = 0; transfer && offset < event.length; offset += size) {
    const until = offset + size < event.length ? soon(deadline) : deadline;
    reply = await step(connection, chunkSubject(to, transfer), "Hookrail-Offset", offset, event.subarray(offset, offset + size), until);
  }
  return reply;
}

async function download(connection: nats.NatsConnection, to: Address, announcement: nats.MsgHdrs, deadline: number): Promise<Buffer> {
  const size = Number(announcement.get("Hookrail-Size"));
  if (!(size >= 0 && size <= MAX_EVENT_BYTES)) throw new Error("the answer announces a size that no decision has");
  const subject = chunkSubject(to, announcement.get("Hookrail-Transfer"));
  const whole = Buffer.alloc(size);
  for (let offset = 0; offset < size;) {
    const { data } = await step(connection, subject, "Hookrail-Offset", offset, nats.Empty, soon(deadline));
    if (data.length === 0 || offset + data.length > size) throw new Dropped(TRANSFER_LOST);
    whole.set(data, offset);
    offset += data.length;
  }
  return whole;
}

async function step(
  connection: nats.NatsConnection,
  subject: string,
  header: string,
  value: number,
  body: Uint8Array,
  until: number,
): Promise<nats.Msg> {
  const headers = nats.headers();
  headers.set(header, String(value));
  const reply = await connection.request(subject, body, { headers, timeout: Math.max(1, until - Date.now()) });
  if (reply.headers?.has("Hookrail-Lost")) throw new Dropped(TRANSFER_LOST);
  return reply;
}

function soon(deadline: number): number {
  return Math.min(deadline, Date.now() + STEP_TIMEOUT_MS);
}

function chunkSubject(to: Address, transfer: string): string {
  return `hookrail.chunk.${to.tenant}.${to.agent}.${transfer}`;
}
