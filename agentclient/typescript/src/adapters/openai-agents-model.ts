// Model calls of OpenAI Agents. Hooks see the prompt as {instructions, input, prompt, tools} and the reply as {output}.
import { isDeepStrictEqual } from "node:util";

import * as sdk from "@openai/agents";

import { GovernedCall, type Reply } from "../call.js";
import type { Client } from "../client.js";
import { isObject } from "../json.js";
import type { Result, Usage } from "../protocol.js";
import { type Delta, type StreamFormat, asText, streamReply } from "../stream.js";
import { Placeholders } from "./opaque.js";

export interface ModelOptions {
  /** Resolves models that are given by name, as a runner's own provider and model no longer apply. Default: the SDK's default provider. */
  modelProvider?: sdk.ModelProvider;
  /** The name that hooks see for an agent whose model is an object, which the SDK gives no name. */
  modelName?: (agent: sdk.Agent) => string;
}

type Chunk = sdk.StreamEvent;
type Done = Extract<Chunk, { type: "response_done" }>;
type Item = Done["response"]["output"][number];

export function governModel(client: Client, agent: sdk.Agent, options: ModelOptions): sdk.Model {
  const given = agent.model || sdk.getDefaultModel();
  const name = typeof given === "string" ? given : (options.modelName?.(agent) ?? nameOf(given));
  const provider = options.modelProvider ?? new sdk.Runner().config.modelProvider;
  const resolve = async (): Promise<sdk.Model> => (typeof given === "string" ? provider.getModel(given) : given);
  // The runner adds a model's default settings only if it resolves the name itself.
  const defaults =
    typeof given === "string" && isDeepStrictEqual(agent.modelSettings, sdk.getDefaultModelSettings(given))
      ? agent.modelSettings
      : undefined;

  async function begin(
    request: sdk.ModelRequest,
  ): Promise<{ call: GovernedCall; checkedRequest: () => sdk.ModelRequest; placeholders: Placeholders }> {
    const placeholders = new Placeholders();
    const prompt = {
      instructions: request.systemInstructions,
      input: placeholders.conceal(request.input),
      prompt: request.prompt,
      tools: request.tools,
    };
    const data = { model: { name, prompt, max_output_tokens: request.modelSettings.maxTokens } };
    const call = await GovernedCall.begin(client, { point: "before_model", data }, { signal: request.signal });
    const checkedRequest = (): sdk.ModelRequest => {
      const checked = call.data.model?.prompt as typeof prompt | undefined;
      if (checked?.input === undefined) throw new TypeError("a hook left the prompt with no input");
      return {
        ...request,
        systemInstructions: checked.instructions,
        input: checked.input === prompt.input ? request.input : placeholders.reveal(checked.input),
        prompt: checked.prompt,
        tools: checked.tools ?? [],
        modelSettings: defaults ? { ...defaults, ...request.modelSettings } : request.modelSettings,
        // An agent that names no model leaves the choice to its stored prompt.
        overridePromptModel: agent.model ? request.overridePromptModel : undefined,
      };
    };
    return { call, checkedRequest, placeholders };
  }

  return {
    async getResponse(request) {
      const { call, checkedRequest, placeholders } = await begin(request);
      let response: sdk.ModelResponse | undefined;
      let sent: unknown;
      const checked = await call.run(async () => {
        response = await (await resolve()).getResponse(checkedRequest());
        sent = { output: placeholders.conceal(response.output) };
        return { output: sent, usage: usageOf(response.usage) };
      }, request.signal);
      if (response && checked.output === sent) return response;
      // The provider's data holds the reply as it was.
      return { usage: new sdk.Usage(), ...response, providerData: undefined, output: itemsOf(checked, placeholders) };
    },

    async *getStreamedResponse(request) {
      const { call, checkedRequest, placeholders } = await begin(request);
      const format = new ChunkFormat(placeholders, async (signal) =>
        (await resolve()).getStreamedResponse({ ...checkedRequest(), signal }),
      );
      yield* streamReply(call, format, request.signal);
    },

    getRetryAdvice: async (failure) => (await resolve()).getRetryAdvice?.(failure),
  };
}

function nameOf(model: sdk.Model): string {
  const members = model as unknown as Record<string, unknown>;
  return [members.modelId, members.model, members._model, members.name].find((name) => typeof name === "string") ?? model.constructor.name;
}

function usageOf({ inputTokens, outputTokens, inputTokensDetails }: Done["response"]["usage"]): Usage | undefined {
  // The SDK has zeros where a provider reported nothing, which would make the call free.
  if (!inputTokens && !outputTokens) return undefined;
  const sum = (name: string): number | undefined =>
    [inputTokensDetails ?? []].flat().reduce((total, details) => total + (details[name] ?? 0), 0) || undefined;
  return {
    input_tokens: inputTokens,
    output_tokens: outputTokens,
    cached_input_tokens: sum("cached_tokens"),
    cache_write_tokens: sum("cache_write_tokens"),
  };
}

function message(text: string): Item {
  return { type: "message", role: "assistant", status: "completed", content: [{ type: "output_text", text }] };
}

function itemsOf({ output }: Result, placeholders: Placeholders): Item[] {
  return isObject(output) && Array.isArray(output.output) ? placeholders.reveal(output.output as Item[]) : [message(asText(output))];
}

function textOf(item: Item): string {
  return item.type === "message" ? item.content.map((part) => (part.type === "output_text" ? part.text : "")).join("") : "";
}

/** A text's key is its message's id. The provider's raw events and data hold unchecked text, and are left out. */
class ChunkFormat implements StreamFormat<Chunk> {
  readonly #head: Chunk[] = [{ type: "response_started" }];
  #key: string | undefined;
  #text = "";
  #done: Done | undefined;

  constructor(
    private readonly placeholders: Placeholders,
    readonly open: (signal: AbortSignal) => Promise<AsyncIterable<Chunk>>,
  ) {}

  add(chunk: Chunk): Delta[] {
    if (chunk.type === "response_done") this.#done = chunk;
    if (chunk.type !== "output_text_delta") return [];
    const key = chunk.itemId ?? "";
    const ended = this.#key !== undefined && this.#key !== key ? [{ key: this.#key, last: true }] : [];
    this.#key = key;
    this.#text += chunk.delta;
    return [...ended, { key, text: chunk.delta }];
  }

  isFinal(chunk: Chunk): boolean {
    return chunk.type === "response_done";
  }

  reply(): Reply {
    const response = this.#done?.response;
    return {
      output: { output: this.placeholders.conceal(response?.output ?? [message(this.#text)]) },
      usage: response && usageOf(response.usage),
    };
  }

  pass(key: string, delta: string): Chunk[] {
    return [...this.#head.splice(0), { type: "output_text_delta", delta, itemId: key || undefined }];
  }

  complete(checked: Result, unpassed: (text: string) => string): Chunk[] {
    if (!this.#done && !checked.handled_by) throw new sdk.ModelBehaviorError("The model's stream ended with no response.");
    const output = itemsOf(checked, this.placeholders);
    const whole = output.map(textOf).join("");
    let skip = whole.length - unpassed(whole).length;
    const deltas = output.flatMap((item) => {
      const text = textOf(item);
      const rest = text.slice(Math.max(skip, 0));
      skip -= text.length;
      return rest ? this.pass(item.id ?? "", rest) : [];
    });
    const response = {
      id: "",
      usage: { inputTokens: 0, outputTokens: 0, totalTokens: 0 },
      ...this.#done?.response,
      providerData: undefined,
      output,
    };
    return [...this.#head, ...deltas, { type: "response_done", response }];
  }
}
