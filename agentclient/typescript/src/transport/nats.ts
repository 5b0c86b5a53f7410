import { readFileSync } from "node:fs";

import * as nats from "@nats-io/transport-node";

import type { Connection } from "../options.js";
import { MAX_EVENT_BYTES } from "../protocol.js";
import { Inbox, NOT_CONNECTED } from "./inbox.js";
import { type Address, Dropped, Outage, type Transport, isNetworkError } from "./transport.js";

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
    authenticator: creds ? withCredentials(creds) : nkey ? nats.nkeyAuthenticator(readSeed(nkey)) : undefined,
    tls: secure ? { caFile: tlsCa, certFile: tlsCert, keyFile: tlsKey } : undefined,
    inboxPrefix,
    timeout: 2000,
    maxReconnectAttempts: -1,
    reconnectTimeWait: 250,
    ignoreAuthErrorAbort: true,
    // The defaults take minutes to notice a server that has vanished.
    pingInterval: 2000,
    maxPingOut: 3,
  };
}

function parseServer(server: string): URL {
  const url = server.includes("://") ? server : `nats://${server}`;
  if (!/^(nats|tls):\/\/./i.test(url) || !URL.canParse(url))
    throw new TypeError("the URL is not valid; it should look like nats://host:4222 or http://host:8080");
  return new URL(url);
}

/** Reads the file for each connection, as it may have been renewed. The NATS client's own reader fails on a stray space. */
function withCredentials(file: string): nats.Authenticator {
  return nats.jwtAuthenticator(
    () => find(file, "a user JWT", /eyJ[\w-]+\.[\w-]+\.[\w-]+/),
    () => readSeed(file),
  );
}

function readSeed(file: string): Buffer {
  return Buffer.from(find(file, "an NKey seed", /\bSU[A-Z2-7]{56}\b/));
}

function find(file: string, what: string, pattern: RegExp): string {
  const found = pattern.exec(readFileSync(file, "utf8"));
  if (!found) throw new TypeError(`${file} must hold ${what}, as UTF-8 text`);
  return found[0];
}

export class NatsTransport implements Transport {
  readonly resendsAfterSilence = true;
  readonly #options: nats.NodeConnectionOptions;
  #connecting: Promise<Inbox> | undefined;
  #inbox: Inbox | undefined;

  constructor(connection: Connection) {
    this.#options = natsOptions(connection);
  }

  async send(to: Address, event: string, deadline: number): Promise<string> {
    const inbox = this.#inbox ?? (await (this.#connecting ??= this.#connect()));
    const subject = `hookrail.call.${to.tenant}.${to.agent}.${to.point}`;
    const bytes = Buffer.from(event);
    const fits = bytes.length <= (inbox.connection.info?.max_payload ?? Infinity);
    const reply = await (fits ? inbox.request(subject, bytes, deadline) : upload(inbox, to, subject, bytes, deadline));
    const whole = reply.headers?.has("Hookrail-Size") ? await download(inbox, to, reply.headers, deadline) : reply.data;
    return Buffer.from(whole.buffer, whole.byteOffset, whole.length).toString();
  }

  async close(): Promise<void> {
    const inbox = await this.#connecting?.catch(() => undefined);
    await inbox?.connection.close();
  }

  async #connect(): Promise<Inbox> {
    try {
      return (this.#inbox = new Inbox(await nats.connect({ ...this.#options, name: "hookrail agent" }), this.#options.inboxPrefix));
    } catch (error) {
      this.#connecting = undefined;
      const refused = error instanceof nats.ConnectionError && error.message === "connection refused";
      throw refused || error instanceof nats.TimeoutError || isNetworkError(error) ? new Outage(NOT_CONNECTED) : error;
    }
  }
}

/** Sends an event in chunks. The answer to the last is the decision, and that to the opening may be a denial. */
async function upload(inbox: Inbox, to: Address, subject: string, event: Buffer, deadline: number): Promise<nats.Msg> {
  let reply = await step(inbox, subject, "Hookrail-Size", event.length, nats.Empty, soon(deadline));
  const transfer = reply.headers?.get("Hookrail-Transfer");
  const limit = inbox.connection.info?.max_payload ?? 0;
  const size = Math.max(limit - 512, limit >> 1, 1);
  for (let offset = 0; transfer && offset < event.length; offset += size) {
    const until = offset + size < event.length ? soon(deadline) : deadline;
    reply = await step(inbox, chunkSubject(to, transfer), "Hookrail-Offset", offset, event.subarray(offset, offset + size), until);
  }
  return reply;
}

async function download(inbox: Inbox, to: Address, announcement: nats.MsgHdrs, deadline: number): Promise<Buffer> {
  const size = Number(announcement.get("Hookrail-Size"));
  if (!(size >= 0 && size <= MAX_EVENT_BYTES)) throw new Error("the answer announces a size that no decision has");
  const subject = chunkSubject(to, announcement.get("Hookrail-Transfer"));
  const whole = Buffer.alloc(size);
  for (let offset = 0; offset < size;) {
    const { data } = await step(inbox, subject, "Hookrail-Offset", offset, nats.Empty, soon(deadline));
    if (data.length === 0 || offset + data.length > size) throw new Dropped(TRANSFER_LOST);
    whole.set(data, offset);
    offset += data.length;
  }
  return whole;
}

async function step(inbox: Inbox, subject: string, header: string, value: number, body: Uint8Array, until: number): Promise<nats.Msg> {
  const headers = nats.headers();
  headers.set(header, String(value));
  const reply = await inbox.request(subject, body, until, headers);
  if (reply.headers?.has("Hookrail-Lost")) throw new Dropped(TRANSFER_LOST);
  return reply;
}

function soon(deadline: number): number {
  return Math.min(deadline, Date.now() + STEP_TIMEOUT_MS);
}

function chunkSubject(to: Address, transfer: string): string {
  return `hookrail.chunk.${to.tenant}.${to.agent}.${transfer}`;
}
