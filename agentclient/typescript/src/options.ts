import { isObject } from "./json.js";
import { type Interrupt, type Run, isName } from "./protocol.js";

/** Where Hookrail is and how to sign in. An option that is left out is read from the variable beside it. */
export interface ConnectionOptions {
  /** The gateway (`http:`, `https:`), or NATS servers with commas between. `HOOKRAIL_GATEWAY`, `HOOKRAIL_NATS`, `NATS_URL`, or else NATS on this machine. */
  url?: string;
  /** The gateway's bearer token. `HOOKRAIL_TOKEN` */
  token?: string;
  /** A file that holds that token, in its place. `HOOKRAIL_TOKEN_FILE` */
  tokenFile?: string;
  /** `HOOKRAIL_NATS_TOKEN` */
  natsToken?: string;
  /** `HOOKRAIL_NATS_USER` */
  natsUser?: string;
  /** `HOOKRAIL_NATS_PASSWORD` */
  natsPassword?: string;
  /** A NATS credentials file. `HOOKRAIL_CREDS` */
  creds?: string;
  /** An NKey seed file. `HOOKRAIL_NKEY` */
  nkey?: string;
  /** A file of the certificates that verify the server. `HOOKRAIL_TLS_CA` */
  tlsCa?: string;
  /** The client's certificate file. `HOOKRAIL_TLS_CERT` */
  tlsCert?: string;
  /** The client's key file. `HOOKRAIL_TLS_KEY` */
  tlsKey?: string;
  /** Starts the reply subjects. `HOOKRAIL_INBOX_PREFIX`, or else `_INBOX.<tenant>.<agent>` */
  inboxPrefix?: string;
}

export interface HookrailOptions extends ConnectionOptions {
  /** `HOOKRAIL_TENANT`, or else what the gateway's token is bound to, or else `default` */
  tenant?: string;
  /** `HOOKRAIL_AGENT`, or else what the gateway's token is bound to, or else `typescript` */
  agent?: string;
  /** The run of calls outside `Hookrail.run`. `HOOKRAIL_RUN`, as JSON */
  run?: Run;
  /** How long one decision may take, retries included. `HOOKRAIL_TIMEOUT`, with a unit, or else 10,000 */
  timeoutMs?: number;
  /** Lets a call go on, unchecked and unrecorded, when the service is absent. It never covers a denial, an abort or a resume. */
  failOpen?: boolean;
  /** Sends after events with `observe` and does not wait. Results then reach the caller unredacted. */
  observeAfter?: boolean;
  /** Holds every streamed reply until it has ended and been checked, whatever the chain allows. */
  holdStreams?: boolean;
  /** Makes calls wait out a pause, until it ends or expires, instead of throwing it. It is called once for each pause. */
  onPause?: (interrupt: Interrupt) => unknown;
}

export type Connection = ConnectionOptions & { url: string };
export interface Settings extends HookrailOptions {
  url: string;
  tenant: string;
  agent: string;
  timeoutMs: number;
  /** The names that the user did not choose, which a gateway's token may replace. */
  defaults: { tenant?: string; agent?: string };
}

const FROM_ENVIRONMENT = [
  "token",
  "tokenFile",
  "natsToken",
  "natsUser",
  "natsPassword",
  "creds",
  "nkey",
  "tlsCa",
  "tlsCert",
  "tlsKey",
  "inboxPrefix",
] as const;
// The longest delay that a timer takes.
const MAX_TIMEOUT_MS = 2 ** 31 - 1;

function variable(option: string): string | undefined {
  return process.env[`HOOKRAIL_${option.replace(/[A-Z]/g, "_$&").toUpperCase()}`] || undefined;
}

export function connectionFrom(options: ConnectionOptions): Connection {
  const url = options.url ?? variable("gateway") ?? variable("nats") ?? (process.env.NATS_URL || "nats://127.0.0.1:4222");
  const connection: Connection = { url: url.trim() };
  for (const name of FROM_ENVIRONMENT) connection[name] = options[name] ?? variable(name);
  if (options.token !== undefined) connection.tokenFile = options.tokenFile;
  return connection;
}

export function isHttp(url: string): boolean {
  return /^https?:/i.test(url);
}

export function settingsFrom(options: HookrailOptions): Settings {
  const timeoutMs = options.timeoutMs ?? timeoutFromEnvironment() ?? 10_000;
  if (!(timeoutMs >= 1 && timeoutMs <= MAX_TIMEOUT_MS)) throw new TypeError(`timeoutMs must be from 1 to ${MAX_TIMEOUT_MS}`);
  const defaults: Settings["defaults"] = {};
  const tenant = chosenName("tenant", options) ?? (defaults.tenant = "default");
  const agent = chosenName("agent", options) ?? (defaults.agent = "typescript");
  const connection = connectionFrom(options);
  connection.inboxPrefix ??= `_INBOX.${tenant}.${agent}`;
  return { ...options, ...connection, tenant, agent, defaults, timeoutMs, run: options.run ?? runFromEnvironment() };
}

function chosenName(option: "tenant" | "agent", options: HookrailOptions): string | undefined {
  const name = options[option] ?? variable(option);
  if (name !== undefined && !isName(name))
    throw new TypeError(`${option} (or HOOKRAIL_${option.toUpperCase()}) must be 1 to 64 of A-Z a-z 0-9 _ -`);
  return name;
}

function timeoutFromEnvironment(): number | undefined {
  const text = variable("timeout");
  if (text === undefined) return undefined;
  const [, amount, unit] = /^([\d.]+)(ms|s|m)$/.exec(text.trim()) ?? [];
  if (!unit) throw new TypeError("HOOKRAIL_TIMEOUT must be a time such as 500ms or 10s");
  return Number(amount) * (unit === "m" ? 60_000 : unit === "s" ? 1000 : 1);
}

function runFromEnvironment(): Run | undefined {
  const text = variable("run");
  if (text === undefined) return undefined;
  try {
    const run: unknown = JSON.parse(text);
    if (isObject(run)) return run;
  } catch {
    // The parser's own error would quote the text.
  }
  throw new TypeError("HOOKRAIL_RUN must be a JSON object");
}
