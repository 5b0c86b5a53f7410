// Runs integration/scenarios, which its README describes, with a player for the client or a framework.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { expect, test, vi } from "vitest";

import { Denied, type Hookrail } from "../src/index.js";
import { ROOT, type Served, WAIT, closedAddress, connect } from "./rig.js";

const scenarios = JSON.parse(readFileSync(join(ROOT, "integration/scenarios/scenarios.json"), "utf8"));

/** One scenario under way. A player makes its calls, and notes what the caller or the model reads. */
export class Stage {
  readonly tenant = randomUUID();
  readonly cancel = new AbortController();
  readonly received: unknown[] = [];
  readonly reads: string[] = [];
  denied: string | undefined;
  hooks!: Hookrail;
  #streamed = "";

  constructor(
    readonly scenario,
    readonly served: Served,
    readonly url: string,
  ) {}

  get pauses() {
    return ["approved", "declined"].includes(this.scenario.given);
  }

  body(input: unknown): string {
    this.received.push(input);
    if (this.scenario.raises) throw new Error(this.scenario.raises);
    return this.scenario.returns;
  }

  async *pieces(input: unknown): AsyncGenerator<string> {
    this.body(input);
    yield* this.scenario.pieces.slice(0, -1);
    await vi.waitFor(() => expect(this.#streamed, "the stream is live").toContain(this.scenario.expect.live), WAIT);
    yield this.scenario.pieces.at(-1);
  }

  async readStream(texts: AsyncIterable<string>) {
    for await (const text of texts) this.#streamed += text;
    this.reads.push(this.#streamed);
  }

  failed(error: Error) {
    this.reads.push(error.message);
    if (error instanceof Denied) this.denied = error.code;
    else if (this.cancel.signal.aborted) expect(error.name).toBe("AbortError");
    else if (!this.scenario.raises) throw error;
  }

  /** Has an operator decide, and returns a new client to resume with. */
  async settle(approval: string) {
    expect(this.received).toEqual([]);
    await this.served.command("approvals", this.scenario.given.slice(0, -1), approval, "--reason", "Not this one.");
    return connect(this.url, { tenant: this.tenant });
  }
}

type Players = Record<string, ((stage: Stage) => Promise<void>) | "the framework has none">;

export function runScenarios(served: Served, transport: "nats" | "http", players: Players, { framework = false } = {}) {
  for (const scenario of scenarios) {
    const play = players[scenario.kind];
    test.skipIf(typeof play === "string")(typeof play === "string" ? `${scenario.name}: ${play}` : scenario.name, async () => {
      const stage = new Stage(scenario, served, served[transport]);
      stage.hooks = await prepare(stage, transport);
      await stage.hooks.run({ id: stage.tenant, user: "u-4" }, () => (play as any)(stage)).catch((error) => stage.failed(error));
      await check(stage, framework);
    });
  }
}

async function prepare({ scenario, served, url, tenant, cancel }: Stage, transport: string) {
  if (scenario.given === "down") return connect(await closedAddress(transport), { tenant, timeoutMs: 300 });
  if (scenario.given === "cancelled") return connect(url, { tenant, failOpen: true, onPause: () => cancel.abort() });
  expect([undefined, "stopped", "approved", "declined"]).toContain(scenario.given);
  const hooks = connect(url, { tenant });
  if (scenario.given === "stopped") {
    await served.command("stop", "--tenant", tenant);
    await expect
      .poll(async () => (await hooks.decide({ point: "before_tool", data: { tool: { name: "probe" } } })).code, WAIT)
      .toBe("stopped");
  }
  return hooks;
}

async function check(stage: Stage, framework: boolean) {
  const { runs, received, reads, never, live: _, denied, records, ...unknown } = stage.scenario.expect;
  expect(unknown).toEqual({});
  expect(stage.received).toHaveLength(runs);
  if (received) expectPaired(stage.received, received, (seen, wanted) => expect(seen).toEqual(wanted));
  if (reads) expectPaired(stage.reads, reads, (seen, wanted) => expect(seen).toContain(wanted));
  if (never) expect(stage.reads.join("\n")).not.toContain(never);
  const modelReadsIt = framework && stage.scenario.kind === "tool" && !["stopped", "down"].includes(stage.scenario.given);
  expect(stage.denied).toBe(modelReadsIt ? undefined : denied);
  if (!records) return;
  const all = await stage.served.records(stage.tenant);
  for (const record of all) expect(record.run).toEqual({ id: stage.tenant, user: "u-4" });
  expectPaired(
    all.filter(({ name }) => name === stage.scenario.target),
    records,
    (seen, wanted) => expect(seen).toMatchObject(wanted),
  );
}

function expectPaired(seen: any[], wanted: any[], assert: (seen: any, wanted: any) => void) {
  const left = [...seen];
  for (const want of wanted) {
    const i = left.findIndex((value) => {
      try {
        assert(value, want);
        return true;
      } catch {
        return false;
      }
    });
    expect(i, `${JSON.stringify(want)} is in ${JSON.stringify(left)}`).not.toBe(-1);
    left.splice(i, 1);
  }
  expect(left).toEqual([]);
}
