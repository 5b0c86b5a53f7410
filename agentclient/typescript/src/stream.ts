// The caller's side of "Streams" in docs/protocol.md, for any format of chunks.
import type { GovernedCall, Reply } from "./call.js";
import { Denied } from "./errors.js";
import { stringify } from "./json.js";
import { MAX_EVENT_BYTES, type Result } from "./protocol.js";

const LONG_CARRY = 4096;

/** What a chunk adds to one text of a reply. */
export interface Delta {
  key: string;
  text?: string;
  last?: boolean;
}

/** Reads and writes one streamed reply in a framework's own chunks. */
export interface StreamFormat<Chunk> {
  open(signal: AbortSignal): AsyncIterable<Chunk> | PromiseLike<AsyncIterable<Chunk>>;
  /** Adds a chunk to the whole reply, and returns the text in it that may go on early. */
  add(chunk: Chunk): Delta[];
  /** Whether a reader acts on the chunk, so that it waits for the after event even in an untouched stream. */
  isFinal(chunk: Chunk): boolean;
  /** The reply so far. */
  reply(): Reply;
  /** The chunks that pass on released text. */
  pass(key: string, text: string): Chunk[];
  /** The chunks that complete the checked reply. `unpassed` cuts from a text what has been passed on of it, or of all texts. */
  complete(checked: Result, unpassed: (text: string, key?: string) => string): Chunk[];
}

interface Text {
  unsent: string;
  passed: string;
  carry?: string;
  state: "open" | "ended" | "released";
}

/** Makes a streamed model call, and yields what the hooks let through, as early as they allow. */
export async function* streamReply<Chunk>(
  call: GovernedCall,
  format: StreamFormat<Chunk>,
  signal?: AbortSignal,
): AsyncGenerator<Chunk, void> {
  if (call.refusal) throw call.refusal;
  if (call.answered) return yield* format.complete(await call.finishAnswered(), (text) => text);

  const stream = new ReplyStream(call, format, signal);
  const start = performance.now();
  let failure: { error: unknown } | undefined;
  let reply: Reply;
  let finished: Promise<Result>;
  try {
    yield* stream.early();
  } catch (error) {
    failure = { error };
  } finally {
    // This also runs when the reader leaves, and nobody is then there to take an error.
    stream.stop();
    reply = format.reply();
    // A failed call with no usage costs nothing, and a reader must not get a reply for free by aborting it.
    const usage = reply.usage ?? (failure && stream.begun ? { input_tokens: 0, partial: true } : undefined);
    finished = call.finish({ output: reply.output, usage, duration_ms: performance.now() - start }, failure);
    await finished.catch(() => undefined);
  }
  const checked = await finished;
  signal?.throwIfAborted();
  yield* stream.rest(checked, !failure && checked.output === reply.output);
}

class ReplyStream<Chunk> {
  readonly #stop = new AbortController();
  readonly #texts = new Map<string, Text>();
  readonly #untouched: boolean;
  readonly #arrived: Chunk[] = [];
  readonly #final: Chunk[] = [];
  #live: boolean;
  #passedUntouched = false;
  #ended = false;
  #failure: { error: unknown } | undefined;
  #wake: (() => void) | undefined;

  constructor(
    private readonly call: GovernedCall,
    private readonly format: StreamFormat<Chunk>,
    private readonly signal: AbortSignal | undefined,
  ) {
    this.#untouched = call.streamMode === "untouched";
    this.#live = call.streamMode === "live";
  }

  get begun(): boolean {
    return this.#texts.size > 0;
  }

  /** Yields what may go on before the reply has ended. */
  async *early(): AsyncGenerator<Chunk, void> {
    this.signal?.throwIfAborted();
    this.signal?.addEventListener("abort", () => this.#wake?.(), { signal: this.#stop.signal });
    void this.#read();
    for (;;) {
      this.signal?.throwIfAborted();
      const next = this.#live ? [...this.#texts].find(([, text]) => isDue(text)) : undefined;
      if (this.#arrived.length > 0) {
        this.#passedUntouched = true;
        yield* this.#arrived.splice(0);
      } else if (this.#failure) throw this.#failure.error;
      else if (this.#ended) return;
      else if (next) yield* await this.#sendPiece(...next);
      else await new Promise<void>((resolve) => (this.#wake = resolve));
    }
  }

  stop(): void {
    this.#stop.abort();
  }

  rest(checked: Result, unchanged: boolean): Chunk[] {
    const mismatch = (): Denied => this.call.withheld("The hooks changed text that the stream had already passed on.");
    if (this.#untouched && unchanged) return this.#final;
    if (this.#passedUntouched) throw mismatch();
    const unchecked = new Set([...this.#texts].filter(([, text]) => text.passed).map(([key]) => key));
    const chunks = this.format.complete(checked, (text, key) => {
      const keys = key === undefined ? [...this.#texts.keys()] : [key];
      const passed = keys.map((key) => this.#texts.get(key)?.passed ?? "").join("");
      if (!text.startsWith(passed)) throw mismatch();
      for (const key of keys) unchecked.delete(key);
      return text.slice(passed.length);
    });
    if (unchecked.size > 0) throw mismatch();
    return chunks;
  }

  /** Reads on while a piece is under way, so that all that arrives meanwhile goes into the next. */
  async #read(): Promise<void> {
    const stop = this.#stop.signal;
    let size = 0;
    try {
      for await (const chunk of await this.format.open(this.signal ? AbortSignal.any([stop, this.signal]) : stop)) {
        if (stop.aborted) break;
        for (const { key, text = "", last } of this.format.add(chunk)) {
          if ((size += text.length) > MAX_EVENT_BYTES) throw new Error("the streamed reply passed the limit of 32 MiB");
          const state = this.#texts.get(key) ?? { unsent: "", passed: "", state: "open" };
          if (this.#live) state.unsent += text;
          if (last) state.state = "ended";
          this.#texts.set(key, state);
        }
        if (this.#untouched) (this.#final.length > 0 || this.format.isFinal(chunk) ? this.#final : this.#arrived).push(chunk);
        this.#wake?.();
      }
    } catch (error) {
      this.#failure = { error };
    }
    this.#ended = true;
    this.#wake?.();
  }

  async #sendPiece(key: string, text: Text): Promise<Chunk[]> {
    const last = text.state === "ended";
    const length = last ? text.unsent.length : wholeCharacters(text.unsent);
    const piece = { text: text.unsent.slice(0, length), carry: text.carry, last };
    text.unsent = text.unsent.slice(length);
    if (last) text.state = "released";
    const decision = await this.call.decidePiece(piece, this.signal);
    if (decision.verdict === "deny" && decision.code !== "invalid_event") throw new Denied(decision, true);
    // A worker that knows no pieces, or whose hooks now need the whole reply.
    if (decision.verdict !== "continue" || decision.stream !== "live" || !decision.piece) {
      this.#live = false;
      return [];
    }
    const released = decision.piece.text ?? "";
    text.carry = decision.piece.carry;
    text.passed += released;
    return released ? this.format.pass(key, released) : [];
  }
}

function isDue({ unsent, carry = "", state }: Text): boolean {
  if (state !== "open") return state === "ended" && (unsent !== "" || carry !== "");
  // Gathering in step with a long carry keeps the work linear.
  return unsent.length > (carry.length > LONG_CARRY ? carry.length / 8 : 0) && wholeCharacters(unsent) > 0;
}

/** The length of a text without a last half of a surrogate pair. */
function wholeCharacters(text: string): number {
  return (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800 ? text.length - 1 : text.length;
}

/** A hook's answer in a model's place, or any other reply that must be text. */
export function asText(output: unknown): string {
  return typeof output === "string" ? output : output == null ? "" : stringify(output);
}
