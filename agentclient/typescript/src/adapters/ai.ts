// The adapter for the Vercel AI SDK, versions 6 and 7.
import { type LanguageModel, type ModelMessage, type ToolSet, gateway, wrapLanguageModel } from "ai";

import type { Hookrail } from "../hookrail.js";
import { middleware } from "./ai-model.js";
import { type GovernOptions, ToolGate, type ToolRequest } from "./tool-gate.js";

export type { GovernOptions };

/** Returns the settings with their model and tools behind the hooks, to spread into `generateText`, `streamText` or an agent. */
export function govern<Settings extends { model?: LanguageModel; tools?: ToolSet }>(
  hooks: Hookrail,
  settings: Settings,
  options: GovernOptions = {},
): Settings {
  const { model, tools } = settings;
  const gate = new ToolGate(hooks.client, options);
  return {
    ...settings,
    ...(model && { model: governModel(hooks, model) }),
    ...(tools && {
      tools: Object.fromEntries(Object.entries(tools).map(([name, tool]) => [name, governTool(gate, name, tool as AnyTool)])),
    }),
  };
}

function governModel(hooks: Hookrail, given: LanguageModel): LanguageModel {
  const model = typeof given === "string" ? (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(given) : given;
  if (model.specificationVersion === "v2") throw new TypeError("this model's provider is for AI SDK 5; upgrade it");
  return wrapLanguageModel({ model, middleware: middleware(hooks.client) });
}

interface Step {
  toolCallId: string;
  messages: ModelMessage[];
  abortSignal?: AbortSignal;
}

interface AnyTool {
  execute?: (input: unknown, step: Step) => unknown;
  needsApproval?: boolean | ((input: unknown, step: Step) => boolean | PromiseLike<boolean>);
}

function governTool(gate: ToolGate, name: string, tool: AnyTool): AnyTool {
  if (!tool.execute) return tool;
  const request = (args: unknown, { toolCallId, messages }: Step): ToolRequest => ({
    scope: messages,
    callId: toolCallId,
    repeat: partsOf(messages).filter((part) => part.type === "tool-result" && part.toolCallId === toolCallId).length,
    tool: { name, args },
  });
  return {
    ...tool,
    // Version 7 prefers a `toolApproval` setting, which is left to the user; it pauses on this in the same way.
    async needsApproval(input, step) {
      // Version 6 drops an approved call unless it still needs approval.
      if (isResumed(step)) return true;
      const own = typeof tool.needsApproval === "function" ? await tool.needsApproval(input, step) : tool.needsApproval;
      return own || gate.check(request(input, step));
    },
    execute: (input, step) => gate.run(request(input, step), (args) => finalOutput(tool.execute?.(args, step)), step.abortSignal),
  };
}

function partsOf(messages: ModelMessage[]): Exclude<ModelMessage["content"], string>[number][] {
  return messages.flatMap(({ content }) => (typeof content === "string" ? [] : [...content]));
}

function isResumed({ toolCallId, messages }: Step): boolean {
  const answered = new Set(partsOf(messages.slice(-1)).map((part) => part.type === "tool-approval-response" && part.approvalId));
  return partsOf(messages).some(
    (part) => part.type === "tool-approval-request" && part.toolCallId === toolCallId && answered.has(part.approvalId),
  );
}

/** A tool may yield preliminary results, which no hook would have seen. Only its last is kept. */
async function finalOutput(output: unknown): Promise<unknown> {
  if (typeof output !== "object" || output === null || !(Symbol.asyncIterator in output)) return output;
  let last: unknown;
  for await (last of output as AsyncIterable<unknown>);
  return last;
}
