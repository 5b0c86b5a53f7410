import { execFile, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

import { afterAll, beforeAll, onTestFinished } from "vitest";

import { Hookrail, type HookrailOptions } from "../src/index.js";

export const exec = promisify(execFile);
export const ROOT = join(import.meta.dirname, "../../..");
export const SCENARIO_CHAIN = readFileSync(join(ROOT, "integration/scenarios/hookrail.yaml"), "utf8");
export const TRANSPORTS = ["nats", "http"] as const;
export const WAIT = { timeout: 60_000, interval: 20 };

/** A `hookrail serve` on free loopback ports. */
export class Served {
  nats = "";
  http = "";
  folder = mkdtempSync(join(tmpdir(), "hookrail-"));
  #process;

  /** `files` are written to the server's working directory. */
  async start(chain: string, args: string[] = [], files: Record<string, string> = {}) {
    for (const [name, text] of Object.entries({ ...files, "hookrail.yaml": chain })) writeFileSync(join(this.folder, name), text);
    const own = ["serve", "-c", "hookrail.yaml", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0"];
    this.#process = spawn(process.env.HOOKRAIL_TEST_BINARY!, [...own, ...args], { cwd: this.folder, stdio: ["ignore", "ignore", "pipe"] });
    let log = "";
    [, this.nats, this.http] = await new Promise<string[]>((resolve, reject) => {
      this.#process.on("error", reject).on("exit", () => reject(new Error(log)));
      this.#process.stderr.on("data", (text) => {
        const ready = /msg=ready nats=(\S+) http=(\S+)\s/.exec((log += text));
        if (ready) resolve(ready);
      });
    });
    return this;
  }

  signal(signal: NodeJS.Signals) {
    this.#process.kill(signal);
  }

  async kill() {
    if (this.#process?.kill("SIGKILL")) await once(this.#process, "exit");
  }

  async remove() {
    await this.kill();
    rmSync(this.folder, { recursive: true });
  }

  async command(...args: string[]) {
    return (await exec(process.env.HOOKRAIL_TEST_BINARY!, [...args, "--nats", this.nats], { maxBuffer: 64 << 20 })).stdout;
  }

  async records(tenant: string) {
    const lines = (await this.command("audit", "--json", "--tenant", tenant)).split("\n").filter(Boolean);
    return lines
      .map((line) => JSON.parse(line))
      .filter(({ type }) => type === "io.hookrail.record.v1")
      .map((record) => ({ ...record.data, traceparent: record.traceparent }));
  }
}

export function serveForSuite(chain: string) {
  const served = new Served();
  beforeAll(() => served.start(chain).then());
  afterAll(() => served.remove());
  return served;
}

export function serveForTest(...args: Parameters<Served["start"]>) {
  const served = new Served();
  onTestFinished(() => served.remove());
  return served.start(...args);
}

/** A client that ends with the test, for a new tenant unless one is given. */
export function connect(url: string, options: HookrailOptions = {}) {
  const settings = { url, tenant: randomUUID(), agent: "bot", timeoutMs: 60_000, ...options };
  const hooks = new Hookrail(settings);
  onTestFinished(() => hooks.close());
  return Object.assign(hooks, { tenant: settings.tenant });
}

/** A loopback address that was free a moment ago. */
export async function closedAddress(scheme: string) {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as { port: number };
  await once(server.close(), "close");
  return `${scheme}://127.0.0.1:${port}`;
}

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}
