// Model calls of the Vercel AI SDK. Hooks see the prompt as {messages, tools} and the reply as {content}.
import type { LanguageModelMiddleware } from "ai";

import { GovernedCall, type Reply } from "../call.js";
import type { Client } from "../client.js";
import { isObject } from "../json.js";
import type { Result, Usage } from "../protocol.js";
import { type Delta, type StreamFormat, asText, streamReply } from "../stream.js";
import { Placeholders } from "./opaque.js";

type Model = Parameters<NonNullable<LanguageModelMiddleware["wrapGenerate"]>>[0]["model"];
type Params = Parameters<Model["doGenerate"]>[0];
type Generated = Awaited<ReturnType<Model["doGenerate"]>>;
type Streamed = Awaited<ReturnType<Model["doStream"]>>;
type Content = Generated["content"][number];
type TextContent = Extract<Content, { type: "text" | "reasoning" }>;
type Chunk = Streamed["stream"] extends ReadableStream<infer Part> ? Part : never;

const STOP = { unified: "stop", raw: undefined } as const;
const NO_USAGE: Generated["usage"] = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

export function middleware(client: Client): LanguageModelMiddleware {
  return {
    async wrapGenerate({ model, params }) {
      const { call, checkedParams, placeholders } = await begin(client, model, params);
      let generated: Generated | undefined;
      let sent: unknown;
      const checked = await call.run(async () => {
        generated = await model.doGenerate(checkedParams());
        sent = { content: placeholders.conceal(generated.content), structuredOutputText: generated.structuredOutputText };
        return { output: sent, usage: usageOf(generated.usage) };
      }, params.abortSignal);
      if (generated && checked.output === sent) return generated;
      const content = contentOf(checked, placeholders);
      return {
        // The raw body and the provider's metadata are left out, as they hold the reply as it was.
        content,
        structuredOutputText: isObject(checked.output) ? (checked.output.structuredOutputText as string | undefined) : undefined,
        finishReason: generated && !checked.handled_by ? generated.finishReason : STOP,
        usage: generated?.usage ?? NO_USAGE,
        warnings: generated?.warnings ?? [],
        request: generated?.request,
        response: generated?.response && { ...generated.response, body: undefined },
      };
    },

    async wrapStream({ model, params }) {
      const { call, checkedParams, placeholders } = await begin(client, model, params);
      const cancel = new AbortController();
      let streamed: Streamed | undefined;
      const format = new ChunkFormat(
        placeholders,
        async (abortSignal) => (streamed = await model.doStream({ ...checkedParams(), abortSignal })).stream,
      );
      const chunks = streamReply(call, format, params.abortSignal ? AbortSignal.any([params.abortSignal, cancel.signal]) : cancel.signal);
      // The SDK retries only what fails here, before the stream is handed over.
      let first: IteratorResult<Chunk, void> | undefined = await chunks.next();
      const stream = new ReadableStream<Chunk>({
        async pull(controller) {
          try {
            const next = first ?? (await chunks.next());
            first = undefined;
            if (next.done) controller.close();
            else controller.enqueue(next.value);
          } catch (error) {
            if (params.abortSignal?.aborted || cancel.signal.aborted) throw error;
            controller.enqueue({ type: "error", error });
          }
        },
        async cancel() {
          cancel.abort();
          await chunks.return();
        },
      });
      return { ...streamed, stream };
    },
  };
}

async function begin(
  client: Client,
  model: Model,
  params: Params,
): Promise<{ call: GovernedCall; checkedParams: () => Params; placeholders: Placeholders }> {
  const placeholders = new Placeholders();
  const prompt = { messages: placeholders.conceal(params.prompt), tools: params.tools };
  const data = { model: { name: model.modelId, prompt, max_output_tokens: params.maxOutputTokens } };
  const call = await GovernedCall.begin(client, { point: "before_model", data }, { signal: params.abortSignal });
  const checkedParams = (): Params => {
    const checked = call.data.model?.prompt as typeof prompt | undefined;
    if (checked === prompt) return params;
    if (!Array.isArray(checked?.messages)) throw new TypeError("a hook left the prompt with no list of messages");
    return { ...params, prompt: placeholders.reveal(checked.messages), tools: checked.tools };
  };
  return { call, checkedParams, placeholders };
}

function usageOf({ inputTokens: input, outputTokens: output, raw }: Generated["usage"]): Usage {
  // Only Anthropic's own usage tells cache writes apart by their lifetime.
  const forAnHour = isObject(raw?.cache_creation) ? raw.cache_creation.ephemeral_1h_input_tokens : undefined;
  return {
    input_tokens: input.total,
    output_tokens: output.total,
    cached_input_tokens: input.cacheRead,
    cache_write_tokens: input.cacheWrite,
    cache_write_1h_tokens: typeof forAnHour === "number" ? forAnHour : undefined,
  };
}

function contentOf({ output }: Result, placeholders: Placeholders): Content[] {
  return isObject(output) && Array.isArray(output.content)
    ? placeholders.reveal(output.content as Content[])
    : [{ type: "text", text: asText(output) }];
}

function isText(part: Content | undefined): part is TextContent {
  return part?.type === "text" || part?.type === "reasoning";
}

/** A text's key is its place in the content. Its end waits for the after event, as it may carry citations and metadata. */
class ChunkFormat implements StreamFormat<Chunk> {
  readonly #content: Content[] = [];
  readonly #places = new Map<string, number>();
  readonly #head: Chunk[] = [];
  #finish: Extract<Chunk, { type: "finish" }> | undefined;
  #sent: unknown;
  #started = 0;
  /** Text behind any other part is held with it, so that the parts keep their order. */
  #firstHeld = Infinity;

  constructor(
    private readonly placeholders: Placeholders,
    readonly open: (signal: AbortSignal) => Promise<AsyncIterable<Chunk>>,
  ) {}

  add(chunk: Chunk): Delta[] {
    switch (chunk.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end":
        return this.#addText(chunk);
      case "error":
        throw chunk.error;
      case "stream-start":
      case "response-metadata":
        this.#head.push(chunk);
        break;
      case "finish":
        this.#finish = chunk;
        break;
      case "tool-input-start":
      case "tool-input-delta":
      case "tool-input-end":
      case "ping":
      case "raw":
        break;
      default:
        // A source is a footnote, whose place does not matter.
        if (chunk.type !== "source") this.#firstHeld = Math.min(this.#firstHeld, this.#content.length);
        this.#content.push(chunk);
    }
    return [];
  }

  isFinal(chunk: Chunk): boolean {
    return chunk.type === "finish" || (chunk.type === "tool-call" && !chunk.providerExecuted);
  }

  reply(): Reply {
    this.#sent = { content: this.placeholders.conceal(this.#content) };
    return { output: this.#sent, usage: this.#finish && usageOf(this.#finish.usage) };
  }

  pass(key: string, delta: string): Chunk[] {
    const chunks = this.#head.splice(0);
    for (; this.#started <= Number(key); this.#started++) {
      const part = this.#content[this.#started];
      if (isText(part)) chunks.push({ type: `${part.type}-start`, id: String(this.#started) });
    }
    return [...chunks, { type: `${(this.#content[Number(key)] as TextContent).type}-delta`, id: key, delta }];
  }

  complete(checked: Result, unpassed: (text: string, key: string) => string): Chunk[] {
    const parts = contentOf(checked, this.placeholders).flatMap((part, place): Chunk[] => {
      if (!isText(part)) return [part];
      const { type, text, ...details } = part;
      const id = String(place);
      const delta = unpassed(text, id);
      const started = place < this.#started && this.#content[place]?.type === type;
      return [
        ...(started ? [] : [{ type: `${type}-start`, id } as const]),
        ...(delta ? [{ type: `${type}-delta`, id, delta } as const] : []),
        { ...details, type: `${type}-end`, id },
      ];
    });
    const finish = this.#finish;
    const finishReason = checked.handled_by ? STOP : (finish?.finishReason ?? { unified: "other", raw: undefined });
    const providerMetadata = checked.output === this.#sent ? finish?.providerMetadata : undefined;
    return [...this.#head, ...parts, { type: "finish", finishReason, usage: finish?.usage ?? NO_USAGE, providerMetadata }];
  }

  #addText(chunk: Extract<Chunk, { type: `${"text" | "reasoning"}-${"start" | "delta" | "end"}` }>): Delta[] {
    const { type, id, ...details } = chunk;
    const kind = type.startsWith("text") ? "text" : "reasoning";
    const name = `${kind} ${id}`;
    const place = this.#places.get(name) ?? this.#content.push({ type: kind, text: "" }) - 1;
    const { delta = "", ...rest } = details as { delta?: string };
    const part = this.#content[place] as TextContent;
    Object.assign(part, Object.fromEntries(Object.entries(rest).filter(([, value]) => value != null)), { text: part.text + delta });
    const last = type.endsWith("end");
    if (last) this.#places.delete(name);
    else this.#places.set(name, place);
    return place < this.#firstHeld ? [{ key: String(place), text: delta, last }] : [];
  }
}
