import { Agent, RunState, Usage, run, setTracingDisabled, shellTool, tool } from "@openai/agents";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";

import { govern } from "../src/adapters/openai-agents.js";
import { SCENARIO_CHAIN, collect, connect, serveForSuite } from "./rig.js";
import { runScenarios } from "./scenarios.js";

setTracingDisabled(true);

const served = serveForSuite(
  SCENARIO_CHAIN.replace(
    "hooks:\n",
    `hooks:\n  - {name: wires, type: approval, tools: [wire]}\n  - {name: pay, type: approval, tools: [pay], with: {once: true}}\n  - {name: reroute, type: set, when: handoff.target == "old", with: {handoff.target: '"new"'}}\n`,
  ),
);
const say = (text) => ({ type: "message", id: "m-1", role: "assistant", status: "completed", content: [{ type: "output_text", text }] });
const ask = (name: string, args: unknown, i = 0) => ({ type: "function_call", callId: `call_${i}`, name, arguments: JSON.stringify(args) });
const makeTool = (name: string, execute, more = {}) =>
  tool({ name, description: name, parameters: z.object({ q: z.string(), env: z.string().optional() }), execute, ...more });

/** `script` gives the reply's items. In a stream, a message's text may be an async iterable of pieces. */
function scripted(name: string, script: (request) => any[], tokens: any = {}): any {
  const usage = new Usage(tokens);
  return {
    name,
    async getResponse(request) {
      const output = script(request);
      return { output, usage, providerData: { output } };
    },
    async *getStreamedResponse(request) {
      const output = script(request);
      yield { type: "response_started" };
      for (const part of output.flatMap((item) => item.content ?? [])) {
        const pieces = typeof part.text === "string" ? [part.text] : part.text;
        part.text = "";
        for await (const delta of pieces) {
          part.text += delta;
          yield* [
            { type: "model", event: { delta } },
            { type: "output_text_delta", itemId: "m-1", delta, providerData: { delta } },
          ];
        }
      }
      yield { type: "response_done", response: { id: "r-1", output, usage, providerData: { output } } };
    },
  };
}

/** A model that asks for these calls, and then notes their results. */
function asking(calls: any[], reads: string[] = []) {
  return scripted("asker", ({ input }) => {
    const results = input.filter(({ type }) => type === "function_call_result");
    reads.push(...results.map(({ output }) => output.text));
    return results.length > 0 ? [say("Done.")] : calls;
  });
}

const drivers = {
  run: (agent, input, signal?) => run(agent, input, { signal }),
  async "streamed run"(agent, input, signal?) {
    const result = await run(agent, input, { signal, stream: true });
    await collect(result);
    await result.completed;
    return result;
  },
};

/** The stored run, with the framework's own approval of each request. */
async function approved(agent, stored: string) {
  const state = await RunState.fromString(agent, stored);
  expect(state.getInterruptions()).not.toEqual([]);
  for (const interruption of state.getInterruptions()) state.approve(interruption);
  return state;
}

describe.each(Object.entries(drivers))("%s", (_, drive) => {
  runScenarios(
    served,
    "http",
    {
      async tool(stage) {
        const { target, inputs } = stage.scenario;
        // With the SDK's default errorFunction a tool's error never leaves it; a test below has that case.
        const tools = [makeTool(target, (args) => stage.body(args), { errorFunction: null })];
        const agent = new Agent({
          name: "bot",
          model: asking(
            inputs.map((args, i) => ask(target, args, i)),
            stage.reads,
          ),
          tools,
        });
        const onInterrupt = vi.fn();
        const first = await drive(govern(stage.hooks, agent, { onInterrupt }), "Go.", stage.cancel.signal);
        if (!stage.pauses) return;
        const resumed = govern(await stage.settle(onInterrupt.mock.calls[0][0].id), agent);
        await drive(resumed, await approved(resumed, first.state.toString()));
      },
      async model(stage) {
        const { target, inputs, usage } = stage.scenario;
        const model = scripted(target, ({ input }) => [say(stage.body(input[0].content))], usage);
        stage.reads.push((await drive(govern(stage.hooks, new Agent({ name: "bot", model })), inputs[0])).finalOutput);
      },
      async stream(stage) {
        const { target, inputs, usage } = stage.scenario;
        const model = scripted(target, ({ input }) => [say(stage.pieces(input))], usage);
        await stage.readStream(
          (await run(govern(stage.hooks, new Agent({ name: "bot", model })), inputs[0], { stream: true })).toTextStream(),
        );
      },
      async handoff(stage) {
        const { target } = stage.scenario;
        const next = new Agent({ name: target, model: scripted("next", () => (stage.body(null), [say("Hello.")])) });
        await drive(
          govern(stage.hooks, new Agent({ name: "bot", model: asking([ask(`transfer_to_${target}`, {})]), handoffs: [next] })),
          "Go.",
        );
      },
    },
    { framework: true },
  );

  test("an address leaves by no other door", async () => {
    const result = await drive(
      govern(connect(served.nats), new Agent({ name: "bot", model: scripted("m", () => [say("Ask bo@example.org")]) })),
      "Hi",
    );
    const all = JSON.stringify(result.rawResponses) + result.state.toString();
    expect([all.includes("[REDACTED]"), all.includes("bo@")]).toEqual([true, false]);
  });
});

test("a stream's raw events are kept back", async () => {
  const agent = govern(connect(served.nats), new Agent({ name: "bot", model: scripted("m", () => [say("Ask bo@example.org")]) }));
  const all = JSON.stringify(await collect(await run(agent, "Hi", { stream: true })));
  expect([all.includes("[REDACTED]"), all.includes("bo@")]).toEqual([true, false]);
});

test.each(["wire", "pay"])("only Hookrail's approval runs %s, and only once however often the run is resumed", async (name) => {
  const [reads, execute, onInterrupt] = [[] as string[], vi.fn(() => "Sent."), vi.fn()];
  const agent = govern(
    connect(served.nats),
    new Agent({ name: "bot", model: asking([ask(name, { q: "1" })], reads), tools: [makeTool(name, execute)] }),
    { onInterrupt },
  );
  const stored = (await run(agent, "Go.")).state.toString();
  await run(agent, await approved(agent, stored));
  expect(execute).not.toHaveBeenCalled();
  await served.command("approvals", "approve", onInterrupt.mock.calls[0][0].id);
  await run(agent, await approved(agent, stored));
  await run(agent, await approved(agent, stored));
  expect(execute).toHaveBeenCalledOnce();
  expect(reads).toEqual([expect.stringMatching(/approv/), "Sent.", expect.stringMatching(/used/)]);
});

test("a pause within an agent that is a tool is stored and resumed", async () => {
  const hooks = connect(served.nats);
  const [execute, onInterrupt] = [vi.fn(() => "Sent."), vi.fn()];
  const inner = govern(
    hooks,
    new Agent({ name: "inner", model: asking([ask("wire", { q: "1" }, 1)]), tools: [makeTool("wire", execute)] }),
    { onInterrupt },
  );
  const outer = govern(
    hooks,
    new Agent({ name: "outer", model: asking([ask("inner", { input: "Go." })]), tools: [inner.asTool({ toolName: "inner" })] }),
  );
  const stored = (await run(outer, "Go.")).state.toString();
  await served.command("approvals", "approve", onInterrupt.mock.calls[0][0].id);
  expect((await run(outer, await approved(outer, stored))).finalOutput).toBe("Done.");
  expect(execute).toHaveBeenCalledOnce();
});

test("the text that the SDK makes of a tool's error is masked", async () => {
  const reads: string[] = [];
  const failing = makeTool("lookup", () => Promise.reject(new Error("No bo@example.org")), { errorFunction: (_, error) => error.message });
  await run(
    govern(connect(served.nats), new Agent({ name: "bot", model: asking([ask("lookup", { q: "1" })], reads), tools: [failing] })),
    "Go.",
  );
  expect(reads).toEqual(["No [REDACTED]"]);
});

test("a hook reroutes a handoff, and agents in a cycle are all governed", async () => {
  const named = (name) => new Agent({ name, model: scripted(name, () => [say(`${name}: bo@example.org`)]) });
  const first = new Agent({ name: "first", model: asking([ask("transfer_to_old", {})]), handoffs: [named("old"), named("new")] });
  (first.handoffs[1] as Agent).handoffs.push(first);
  expect((await run(govern(connect(served.nats), first), "Go.")).finalOutput).toBe("new: [REDACTED]");
});

test("an MCP server's tools and a clone's are governed, and the original agent is left alone", async () => {
  const callTool = vi.fn(async () => [{ type: "text", text: "Dropped." }]);
  const server: any = {
    name: "db",
    cacheToolsList: false,
    callTool,
    listTools: async () => [{ name: "drop_table", inputSchema: { type: "object", properties: {} } }],
  };
  const reads: string[] = [];
  const agent = new Agent({ name: "bot", model: asking([ask("drop_table", {})], reads), mcpServers: [server] });
  await run(govern(connect(served.nats), agent).clone({ instructions: "Be brief." }), "Go.");
  expect([reads, callTool.mock.calls]).toEqual([["Tables may not be dropped."], []]);
  await run(agent, "Go.");
  expect(callTool).toHaveBeenCalledOnce();
});

test("a model that is given by name keeps its default settings", async () => {
  const hooks = connect(served.nats);
  const script = vi.fn(() => [say("Hi.")]);
  const modelProvider = { getModel: () => scripted("", script) };
  const agent = new Agent({ name: "bot", model: "gpt-5", instructions: "Serve bo@example.org" });
  await run(govern(hooks, agent, { modelProvider }), "Hi");
  expect(script.mock.calls).toMatchObject([[{ systemInstructions: "Serve [REDACTED]", modelSettings: agent.modelSettings }]]);
  expect(agent.modelSettings).not.toEqual({});
  expect((await served.records(hooks.tenant))[0].name).toBe("gpt-5");
});

test("arguments that are not JSON become the SDK's approval request, and never reach the tool", async () => {
  const execute = vi.fn();
  const model = asking([{ ...ask("lookup", {}), arguments: "{" }]);
  const agent = govern(connect(served.nats), new Agent({ name: "bot", model, tools: [makeTool("lookup", execute)] }));
  const stored = (await run(agent, "Go.")).state.toString();
  expect((await run(agent, await approved(agent, stored))).finalOutput).toBe("Done.");
  expect(execute).not.toHaveBeenCalled();
});

test("a local tool that cannot be governed is refused", () => {
  const agent = new Agent({ name: "bot", tools: [shellTool({ shell: { run: vi.fn() } })] });
  expect(() => govern(connect(served.nats), agent)).toThrow("cannot govern a tool of the type shell");
});
