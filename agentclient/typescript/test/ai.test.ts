// Runs with AI SDK 7, and again with "ai" standing for AI SDK 6.
import { generateText, stepCountIs, streamText, tool, wrapLanguageModel } from "ai";
import { describe, expect, test, vi } from "vitest";
import { z } from "zod";

import { govern } from "../src/adapters/ai.js";
import { SCENARIO_CHAIN, collect, connect, serveForSuite, serveForTest } from "./rig.js";
import { type Stage, runScenarios } from "./scenarios.js";

const served = serveForSuite(
  SCENARIO_CHAIN.replace(
    "hooks:\n",
    "hooks:\n  - {name: wires, type: approval, tools: [wire]}\n  - {name: pay, type: approval, tools: [pay], with: {once: true}}\n  - {name: digits, type: redact, models: [strict], with: {patterns: ['[0-9]{4,}']}}\n",
  ),
);
const { specificationVersion } = wrapLanguageModel({ model: { specificationVersion: "v3" } as any, middleware: {} });
const inputSchema = z.object({ q: z.string(), env: z.string().optional() });
const text = (text: string) => ({ type: "text", text });
const toolCall = (toolName: string, input: unknown, i = 0) => ({
  type: "tool-call",
  toolCallId: `call_${i}`,
  toolName,
  input: JSON.stringify(input),
});

test("the SDK is the one that the project names", ({ task }) => {
  expect(specificationVersion).toBe(task.file.projectName === "AI SDK 6" ? "v3" : "v4");
});

/** `script` gives the reply's parts. In a stream, a text may be an async iterable of pieces. */
function scripted(modelId: string, script: (prompt: any[]) => any[], tokens: any = {}): any {
  const usage = { inputTokens: { total: tokens.input_tokens }, outputTokens: { total: tokens.output_tokens }, raw: tokens.raw };
  const finishReason = (content) => ({ unified: content.some(({ type }) => type === "tool-call") ? "tool-calls" : "stop" });
  async function* chunks(content) {
    for (const [i, { text, ...part }] of content.entries()) {
      if (text === undefined) {
        yield part;
        continue;
      }
      yield { type: `${part.type}-start`, id: `t${i}` };
      for await (const delta of typeof text === "string" ? [text] : text)
        yield* [
          { type: "raw", rawValue: delta },
          { type: `${part.type}-delta`, id: `t${i}`, delta },
        ];
      yield { ...part, type: `${part.type}-end`, id: `t${i}` };
    }
    yield { type: "finish", finishReason: finishReason(content), usage };
  }
  return {
    specificationVersion,
    provider: "scripted",
    modelId,
    supportedUrls: {},
    async doGenerate({ prompt }) {
      const content = script(prompt);
      return {
        content,
        finishReason: finishReason(content),
        usage,
        warnings: [],
        response: { body: content },
        providerMetadata: { scripted: { content } },
      };
    },
    doStream: async ({ prompt }) => ({ stream: ReadableStream.from(chunks(script(prompt))) }),
  };
}

/** A model that asks for these calls, and then notes their results. */
function asking(calls: any[], reads: string[]) {
  return scripted("asker", (prompt) => {
    if (prompt.at(-1).role !== "tool") return calls;
    reads.push(...prompt.at(-1).content.map(({ output }) => JSON.stringify(output)));
    return [text("Done.")];
  });
}

const drivers = {
  async generateText(settings) {
    const result = await generateText({ stopWhen: stepCountIs(5), ...settings });
    return { text: result.text, content: result.content, messages: result.response.messages };
  },
  async streamText(settings) {
    const result = streamText({ stopWhen: stepCountIs(5), onError() {}, ...settings });
    for await (const part of result.fullStream) if (part.type === "error") throw part.error;
    settings.abortSignal?.throwIfAborted();
    return { text: await result.text, content: await result.content, messages: (await result.response).messages };
  },
};

const question = [{ role: "user", content: "Go." }];

/** The stored conversation, with the framework's own approval of each request. */
function approved({ content, messages }) {
  const requests = content.filter(({ type }) => type === "tool-approval-request");
  expect(requests).not.toEqual([]);
  const answers = requests.map(({ approvalId }) => ({ type: "tool-approval-response", approvalId, approved: true }));
  return JSON.parse(JSON.stringify([...question, ...messages, { role: "tool", content: answers }]));
}

describe.each(Object.entries(drivers))("%s", (_, drive) => {
  runScenarios(
    served,
    "nats",
    {
      async tool(stage: Stage) {
        const { target, inputs } = stage.scenario;
        const model = asking(
          inputs.map((input, i) => toolCall(target, input, i)),
          stage.reads,
        );
        const tools = { [target]: tool({ inputSchema, execute: (input) => stage.body(input) }) };
        const onInterrupt = vi.fn();
        const first = await drive({
          ...govern(stage.hooks, { model, tools }, { onInterrupt }),
          messages: question,
          abortSignal: stage.cancel.signal,
        });
        if (stage.pauses)
          await drive({ ...govern(await stage.settle(onInterrupt.mock.calls[0][0].id), { model, tools }), messages: approved(first) });
      },
      async model(stage) {
        const { target, inputs, usage } = stage.scenario;
        const model = scripted(target, (prompt) => [text(stage.body(prompt[0].content[0].text))], usage);
        stage.reads.push((await drive({ ...govern(stage.hooks, { model }), prompt: inputs[0] })).text);
      },
      async stream(stage) {
        const { target, inputs, usage } = stage.scenario;
        const model = scripted(target, (prompt) => [{ type: "text", text: stage.pieces(prompt) }], usage);
        await stage.readStream(streamText({ ...govern(stage.hooks, { model }), prompt: inputs[0] }).textStream);
      },
      handoff: "the framework has none",
    },
    { framework: true },
  );

  test.each(["wire", "pay"])("only Hookrail's approval runs %s, and only once however often the run is resumed", async (name) => {
    const hooks = connect(served.http);
    const [reads, execute, onInterrupt] = [[] as string[], vi.fn(() => "Sent."), vi.fn()];
    const settings = () =>
      govern(
        hooks,
        { model: asking([toolCall(name, { q: "1", env: "a" })], reads), tools: { [name]: tool({ inputSchema, execute }) } },
        { onInterrupt },
      );
    const messages = approved(await drive({ ...settings(), messages: question }));
    await drive({ ...settings(), messages });
    expect(execute).not.toHaveBeenCalled();
    await served.command("approvals", "approve", onInterrupt.mock.calls[0][0].id);
    await drive({ ...settings(), messages });
    await drive({ ...settings(), messages });
    expect(execute).toHaveBeenCalledOnce();
    expect(reads).toEqual([expect.stringMatching(/approv/), expect.stringContaining("Sent."), expect.stringContaining("denied")]);
  });

  test("a call id that the provider reuses does not reuse an approval", async () => {
    const hooks = connect(served.nats);
    const [execute, onInterrupt] = [vi.fn(() => "Sent."), vi.fn()];
    const settings = govern(
      hooks,
      { model: scripted("asker", () => [toolCall("wire", { q: "1" })]), tools: { wire: tool({ inputSchema, execute }) } },
      { onInterrupt },
    );
    const messages = approved(await drive({ ...settings, messages: question }));
    await served.command("approvals", "approve", onInterrupt.mock.calls[0][0].id);
    await drive({ ...settings, messages });
    expect(execute).toHaveBeenCalledOnce();
    expect(new Set(onInterrupt.mock.calls.map(([{ id }]) => id)).size).toBe(2);
  });

  test("a tool's own approval still holds, and its preliminary results are kept back", async () => {
    const reads: string[] = [];
    const execute = async function* () {
      yield* ["al@example.org", "bo@example.org"];
    };
    const settings = govern(connect(served.nats), {
      model: asking([toolCall("lookup", { q: "1" })], reads),
      tools: { lookup: tool({ inputSchema, execute, needsApproval: true }) },
    });
    await drive({ ...settings, messages: approved(await drive({ ...settings, messages: question })) });
    expect(reads).toEqual(['{"type":"text","value":"[REDACTED]"}']);
  });

  test("masking keeps ids, media, signatures and options, and leaves the stored history alone", async () => {
    const providerOptions = { anthropic: { signature: "sig 123456", cacheControl: { type: "ephemeral" } } };
    const messages: any[] = [
      {
        role: "user",
        content: [text("Order 123456"), { type: "file", mediaType: "image/png", data: new Uint8Array([215, 109, 248, 231, 174, 252]) }],
      },
      {
        role: "assistant",
        content: [
          { type: "reasoning", text: "Hm.", providerOptions },
          { type: "tool-call", toolCallId: "call_123456", toolName: "t", input: { id: "123456" } },
        ],
      },
      {
        role: "tool",
        content: [{ type: "tool-result", toolCallId: "call_123456", toolName: "t", output: { type: "json", value: { data: "123456" } } }],
      },
    ];
    const [before, prompts] = [structuredClone(messages), [] as any[]];
    const model = scripted(
      "strict",
      (prompt) => (prompts.push(prompt), [{ type: "reasoning", text: "See 123456.", providerMetadata: providerOptions }, text("Fine.")]),
    );
    await drive({ model, messages });
    const result = await drive({ ...govern(connect(served.nats), { model }), messages });
    const [expected, got] = prompts;
    expected[0].content[0].text = "Order [REDACTED]";
    expected[1].content[1].input = { id: "[REDACTED]" };
    expected[2].content[0].output = { type: "json", value: { data: "[REDACTED]" } };
    expect(got).toEqual(expected);
    expect(messages).toEqual(before);
    expect(result.content).toMatchObject([
      { type: "reasoning", text: "See [REDACTED].", providerMetadata: providerOptions },
      text("Fine."),
    ]);
  });
});

test("a toolApproval setting that approves everything does not get a call past a pause", async () => {
  const execute = vi.fn();
  const settings = govern(connect(served.nats), {
    model: asking([toolCall("wire", { q: "1" })], []),
    tools: { wire: tool({ inputSchema, execute }) },
  });
  const { steps } = await generateText({ ...settings, prompt: "Go.", toolApproval: () => "approved" });
  expect(steps[0].toolCalls).toHaveLength(1);
  expect(execute).not.toHaveBeenCalled();
});

test("an address leaves by no other door", async () => {
  const settings = {
    ...govern(connect(served.nats), { model: scripted("m", () => [text("Ask bo@example.org")]) }),
    prompt: "Hi",
    includeRawChunks: true,
    include: { responseBody: true },
  };
  const generated = await generateText(settings);
  const all = JSON.stringify([generated.steps, generated.response, await collect(streamText(settings).fullStream)]);
  expect([all.includes("[REDACTED]"), all.includes("bo@")]).toEqual([true, false]);
});

test("a stream that no hook can change keeps every chunk", async () => {
  const served = await serveForTest("hooks: [{name: rule, type: deny}]");
  const model = scripted("untouched", () => [text("bo@example.org")]);
  const types = async (model) =>
    (await collect(streamText({ model, prompt: "Hi", includeRawChunks: true }).fullStream)).map(({ type }) => type);
  expect(await types(govern(connect(served.nats), { model }).model)).toEqual(await types(model));
});

test("a stream that is read outside its run still carries it", async () => {
  const hooks = connect(served.nats);
  const settings = govern(hooks, {
    model: asking([toolCall("lookup", { q: "1" })], []),
    tools: { lookup: tool({ inputSchema, execute: () => "Found." }) },
  });
  const result = hooks.run({ user: "u-4" }, () => streamText({ ...settings, prompt: "Hi", stopWhen: stepCountIs(2) }));
  await hooks.run({ user: "another" }, () => collect(result.textStream));
  expect((await served.records(hooks.tenant)).map(({ run }) => run?.user)).toEqual(Array(6).fill("u-4"));
});

test("one-hour cache writes are passed on", async () => {
  const hooks = connect(served.nats);
  const raw = { cache_creation: { ephemeral_1h_input_tokens: 20 } };
  await generateText({ ...govern(hooks, { model: scripted("m", () => [text("Done.")], { input_tokens: 50, raw }) }), prompt: "Hi" });
  expect((await served.records(hooks.tenant)).at(-1).result.usage.cache_write_1h_tokens).toBe(20);
});

test("a stored run keeps its event id across releases", async () => {
  const hooks = connect(served.http);
  const model = scripted("m", () => [toolCall("search", { q: "Zoë", env: "a" })]);
  const tools = { search: tool({ inputSchema, execute: () => "found" }) };
  await hooks.run({ id: "r-1", user: "u-4" }, () => generateText({ ...govern(hooks, { model, tools }), prompt: "Search." }));
  const asked = (await served.records(hooks.tenant)).find(({ point }) => point === "before_tool");
  expect(asked.event.id).toBe("ba67e6dcdf7309264c0154db86bf4fc0");
});
