import { AsyncLocalStorage } from "node:async_hooks";

import { ROOT_CONTEXT, context, trace } from "@opentelemetry/api";
import { describe, expect, onTestFinished, test, vi } from "vitest";

import { Denied, Hookrail, Paused } from "../src/index.js";
import { SCENARIO_CHAIN, TRANSPORTS, WAIT, closedAddress, collect, connect, serveForSuite } from "./rig.js";
import { runScenarios } from "./scenarios.js";

const served = serveForSuite(
  SCENARIO_CHAIN.replace(
    "hooks:\n",
    "hooks:\n  - {name: wires, type: approval, tools: [wire]}\n  - {name: pay, type: approval, tools: [pay], with: {once: true}}\n",
  ),
);
const echo = <T>(args: T) => args;
const thrown = (promise: Promise<unknown>) =>
  promise.then(
    () => expect.unreachable(),
    (error) => error,
  );

describe.each(TRANSPORTS)("over %s", (transport) => {
  runScenarios(served, transport, {
    async tool(stage) {
      const { hooks, scenario, cancel } = stage;
      const body = (args) => stage.body(args);
      await Promise.all(
        scenario.inputs.map(async (args) => {
          let call = hooks.tool(scenario.target, body)(args, { signal: cancel.signal });
          if (stage.pauses) {
            const paused = Paused.parse(JSON.stringify(await thrown(call)));
            call = (await stage.settle(paused.interrupt.id!)).callTool(paused, body);
          }
          await call.then(
            (output) => stage.reads.push(output),
            (error) => stage.failed(error),
          );
        }),
      );
    },
    async model(stage) {
      const { target, inputs, usage } = stage.scenario;
      stage.reads.push(
        (await stage.hooks.callModel({ name: target, prompt: inputs[0] }, (prompt) => ({ output: stage.body(prompt), usage }))).output,
      );
    },
    async stream(stage) {
      const { target, inputs, usage } = stage.scenario;
      await stage.readStream(
        stage.hooks.streamModel({ name: target, prompt: inputs[0] }, async function* (prompt) {
          yield* stage.pieces(prompt);
          yield usage;
        }),
      );
    },
    async handoff(stage) {
      await stage.hooks.handoff({ target: stage.scenario.target }, (handoff) => stage.body(handoff));
    },
  });

  test("an event and a decision may be larger than a NATS message", async () => {
    const filler = "é plain words ".repeat(700_000);
    const output = await connect(served[transport]).tool("lookup", () => `${filler} bo@example.org`)({ filler });
    expect(output === `${filler} [REDACTED]`).toBe(true);
  });

  test("an output past the limit is withheld, and the call is still recorded", async () => {
    const hooks = connect(served[transport], { failOpen: true });
    await expect(hooks.tool("lookup", () => "x".repeat(33 << 20))({})).rejects.toMatchObject({ code: "too_large", ran: true });
    expect((await served.records(hooks.tenant)).at(-1)).toMatchObject({
      point: "after_tool",
      result: { error: "the output was withheld: too_large" },
    });
  });

  test("failing open covers an absent service, and neither an abort nor a resume", async () => {
    const paused = await thrown(connect(served[transport]).tool("refund", echo)({}));
    const hooks = connect(await closedAddress(transport), { failOpen: true, timeoutMs: 200 });
    expect(await hooks.tool("lookup", () => "ran")({})).toBe("ran");
    const body = vi.fn();
    await expect(hooks.tool("lookup", body)({}, { signal: AbortSignal.timeout(10) })).rejects.toMatchObject({ name: "TimeoutError" });
    await expect(hooks.callTool(paused, body)).rejects.toMatchObject({ code: "unreachable" });
    await hooks.close();
    await expect(hooks.tool("lookup", body)({})).rejects.toMatchObject({ code: "unreachable" });
    expect(body).not.toHaveBeenCalled();
  });

  test("observed events are sent by close, as they were when queued", async () => {
    const hooks = connect(served[transport]);
    const tool = { name: "first" };
    for (let i = 0; i < 40; i++) expect(hooks.observe({ point: "after_tool", data: { tool, result: {} } })).toBe(true);
    tool.name = "changed";
    await hooks.close();
    expect(hooks.observe({ point: "after_tool", data: { tool } })).toBe(false);
    expect(hooks.observeStats).toEqual({ queued: 0, delivered: 40, dropped: 1, failed: 0 });
    await expect
      .poll(async () => (await served.records(hooks.tenant)).filter((record) => record.name === "first" && !record.enforced).length, WAIT)
      .toBe(40);
  });
});

describe("values", () => {
  class Order {
    id = 118;
  }
  const odd = () => {
    const cycle: any = {};
    cycle.self = cycle;
    return {
      at: new Date(),
      big: 2n ** 70n + 1n,
      small: 5n,
      huge: 1e20,
      bytes: Buffer.from("abc"),
      map: new Map([[1, "a"]]),
      set: new Set([1]),
      order: new Order(),
      nan: NaN,
      none: undefined,
      url: new URL("https://example.org"),
      callback: echo,
      holes: [undefined],
      cycle,
    };
  };

  test("what no hook changed arrives as the same object", async () => {
    const args = odd();
    expect(await connect(served.nats).tool("lookup", echo)(args)).toBe(args);
  });

  test("a change leaves its neighbours as the same objects, and the caller's own alone", async () => {
    const { cycle: _, ...args } = { ...odd(), env: "production" };
    let got;
    await connect(served.nats).tool("deploy", (checked) => void (got = checked))(args);
    expect([got.env, args.env]).toEqual(["staging", "production"]);
    for (const name of Object.keys(args)) if (name !== "env") expect(got[name], name).toBe(args[name]);
  });

  test("hooks see into a Map, a Set, an instance and an error", async () => {
    const to = "bo@example.org";
    const output = {
      map: new Map([["to", to]]),
      set: new Set([to]),
      order: Object.assign(new Order(), { to }),
      error: new Error(to),
      ...JSON.parse(`{"__proto__":"${to}"}`),
    };
    const masked = await connect(served.nats).tool("lookup", () => output)({});
    expect(masked).toMatchObject({
      map: new Map([["to", "[REDACTED]"]]),
      set: new Set(["[REDACTED]"]),
      order: { to: "[REDACTED]" },
      error: { message: "[REDACTED]" },
    });
    expect(Object.getOwnPropertyDescriptor(masked, "__proto__")?.value).toBe("[REDACTED]");
  });

  test("a value that cannot be read denies the call", async () => {
    let deep = {};
    for (let i = 0; i < 100_000; i++) deep = { deep };
    await expect(connect(served.nats, { failOpen: true }).tool("lookup", echo)(deep)).rejects.toMatchObject({
      code: "invalid_event",
      ran: false,
    });
  });

  test("an error is the same object unless a hook changed its text", async () => {
    const fail = connect(served.nats).tool("lookup", (error: Error) => Promise.reject(error));
    const plain = new RangeError("no such order");
    expect(await thrown(fail(plain))).toBe(plain);
    const masked = await thrown(fail(new Error("bo@example.org")));
    expect([masked.message, masked.cause, masked.stack.includes("bo@")]).toEqual(["[REDACTED]", undefined, false]);
  });
});

describe("pauses", () => {
  test("a stored pause has the shared format, and a second resume is told that it is a replay", async () => {
    const hooks = connect(served.nats);
    const text = JSON.stringify(await thrown(hooks.tool("wire", echo)({ cents: 2n ** 60n + 1n })));
    const stored = JSON.parse(text);
    expect(Object.keys(stored)).toEqual(["version", "interrupt", "hook", "message", "tenant", "agent", "event"]);
    expect(stored.event).not.toMatch(/attemptid|expirytime/);
    await served.command("approvals", "approve", stored.interrupt.id);
    const resume = () => connect(served.http).callTool(Paused.parse(text), (args, { replayed }) => ({ args, replayed }));
    expect(await resume()).toEqual({ args: { cents: 2n ** 60n + 1n }, replayed: false });
    expect((await resume()).replayed).toBe(true);
    await expect(hooks.handoff(Paused.parse(text), echo)).rejects.toThrow("not a pause at before_handoff");
    for (const bad of ["{", "null", JSON.stringify({ ...stored, version: 2 })])
      expect(() => Paused.parse(bad)).toThrow("not a stored pause of version 1");
  });

  test("another client's pause is resumed with its numbers as they were spelt", async () => {
    const hooks = connect(served.nats);
    const event =
      '{"specversion":"1.0","type":"io.hookrail.before_tool.v1","source":"/go","id":"e-1","data":{"call_id":"c-1","tool":{"name":"wire","args":{"amount":12.0,"rate":0.10000000000000000001}}}}';
    const answer = await fetch(`${served.http}/v1/events?tenant=${hooks.tenant}&agent=go`, { method: "POST", body: event });
    const { interrupt } = (await answer.json()).data;
    await served.command("approvals", "approve", interrupt.id);
    const stored = JSON.stringify({ version: 1, interrupt, hook: "wires", message: "", tenant: hooks.tenant, agent: "go", event });
    expect(await hooks.callTool(Paused.parse(stored), echo)).toEqual({ amount: 12, rate: 0.1 });
  });

  test("with once, a pause that is resumed twice at the same time runs once", async () => {
    const body = vi.fn();
    const paused = await thrown(connect(served.nats).tool("pay", body)({}));
    await served.command("approvals", "approve", paused.interrupt.id);
    const outcomes = await Promise.allSettled(TRANSPORTS.map((transport) => connect(served[transport]).callTool(paused, body)));
    expect(outcomes.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    expect(body).toHaveBeenCalledOnce();
  });

  test("onPause waits for the approval", async () => {
    const onPause = vi.fn(({ id }) => served.command("approvals", "approve", id));
    expect(await connect(served.nats, { onPause }).tool("wire", (_, { replayed }) => replayed)({})).toBe(false);
    expect(onPause).toHaveBeenCalledOnce();
  });
});

describe("streams", () => {
  test("a reply cut at every code unit comes out as the whole would", async () => {
    const reply = "😀 Write to bo@example.org or 😀 al@example.org";
    const texts = await collect(
      connect(served.nats).streamModel({ name: "m" }, async function* () {
        for (const unit of reply.split("")) yield await new Promise<string>((resolve) => setImmediate(resolve, unit));
      }),
    );
    expect(texts.join("")).toBe("😀 Write to [REDACTED] or 😀 [REDACTED]");
    expect(texts.every((text) => text.isWellFormed())).toBe(true);
  });

  test.each(["leaves", "aborts"])("a reader that %s stops the model, and the call is recorded", async (how) => {
    const hooks = connect(served.nats);
    const cancel = new AbortController();
    let modelSignal;
    const body = async function* (_, { signal }) {
      modelSignal = signal;
      yield "Here are some words to begin with. ";
      await new Promise(() => {});
    };
    const read = async () => {
      for await (const _ of hooks.streamModel({ name: "m" }, body, { signal: cancel.signal })) {
        if (how === "leaves") return "left";
        cancel.abort();
      }
    };
    expect(await read().catch((error) => error.name)).toBe(how === "leaves" ? "left" : "AbortError");
    expect(modelSignal.aborted).toBe(true);
    const result = how === "leaves" ? { ok: true } : { ok: false, usage: { partial: true } };
    expect(await served.records(hooks.tenant)).toMatchObject([{ point: "before_model" }, { point: "after_model", result }]);
  });

  test("holdStreams gives a reply that could be live as a whole", async () => {
    const texts = connect(served.nats, { holdStreams: true }).streamModel({ name: "m" }, async function* () {
      yield "Many plain words, and ";
      await connect(served.nats).decide({ point: "before_tool", data: { tool: { name: "a round trip" } } });
      yield "more.";
    });
    expect(await collect(texts)).toEqual(["Many plain words, and more."]);
  });

  test("a failed stream ends with its error, masked", async () => {
    const texts = connect(served.nats).streamModel({ name: "m" }, async function* () {
      yield "Write to bo@exa";
      throw new Error("lost bo@example.org");
    });
    await expect(collect(texts)).rejects.toThrow("lost [REDACTED]");
  });
});

describe("context", () => {
  test("runs that overlap keep apart, and the active span reaches the record", async () => {
    const spans = new AsyncLocalStorage();
    context.setGlobalContextManager({ active: () => spans.getStore() ?? ROOT_CONTEXT, disable() {} } as any);
    onTestFinished(() => context.disable());
    const hooks = connect(served.nats);
    const span = trace.setSpanContext(ROOT_CONTEXT, { traceId: "a".repeat(32), spanId: "b".repeat(16), traceFlags: 1 });
    await spans.run(span, () => Promise.all(["al", "bo"].map((user) => hooks.run({ user }, () => hooks.tool(user, echo)({})))));
    const records = await served.records(hooks.tenant);
    expect(records).toHaveLength(4);
    for (const { name, run, traceparent } of records)
      expect([run.user, traceparent]).toEqual([name, expect.stringContaining("a".repeat(32))]);
  });

  test("settings come from the commands' variables", async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    expect(() => new Hookrail({ tenant: "a.b" })).toThrow("HOOKRAIL_TENANT");
    for (const [name, value] of Object.entries({ NATS: served.nats, TENANT: "from-env", AGENT: "bot", RUN: '{"user":"u-7"}' }))
      vi.stubEnv(`HOOKRAIL_${name}`, value);
    vi.stubEnv("HOOKRAIL_TIMEOUT", "60");
    expect(() => new Hookrail()).toThrow("HOOKRAIL_TIMEOUT must be a time");
    vi.stubEnv("HOOKRAIL_TIMEOUT", "60s");
    const hooks = new Hookrail();
    await expect(hooks.tool("drop_table", echo)({})).rejects.toBeInstanceOf(Denied);
    await hooks.close();
    vi.unstubAllEnvs();
    expect(await served.records("from-env")).toMatchObject([{ agent: "bot", run: { user: "u-7" } }]);
    for (const url of ["ftp://x", "http://", "nats://a:b@"])
      expect(() => new Hookrail({ url, tenant: "acme", agent: "bot" })).toThrow("the URL is not valid");
  });

  test("observeAfter does not wait for the after hooks", async () => {
    const hooks = connect(served.nats, { observeAfter: true });
    expect(await hooks.tool("lookup", () => "bo@example.org")({})).toBe("bo@example.org");
    await hooks.close();
    expect(hooks.observeStats.delivered).toBe(1);
  });

  test("the queue of observed events is bounded, and close reports what was lost", async () => {
    const hooks = new Hookrail({ url: await closedAddress("http"), tenant: "acme", agent: "bot" });
    for (let i = 0; i < 4100; i++) hooks.observe({ point: "after_tool", data: { tool: { name: "t" } } });
    await expect(hooks.close({ signal: AbortSignal.abort() })).rejects.toThrow("4096 observed events were not delivered");
    expect(hooks.observeStats.dropped).toBe(4);
  });
});
