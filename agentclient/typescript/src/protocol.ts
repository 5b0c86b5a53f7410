// The messages of docs/protocol.md. Members keep their names on the wire.

export const POINTS = ["before_model", "after_model", "before_tool", "after_tool", "before_handoff"] as const;
export const MAX_EVENT_BYTES = 32 << 20;

export type Point = (typeof POINTS)[number];

/** On whose behalf a call is made. Hooks cannot change it. */
export interface Run {
  id?: string;
  session?: string;
  thread?: string;
  stream?: string;
  namespace?: string;
  project?: string;
  role?: string;
  phase?: string;
  user?: string;
  cwd?: string;
  /** Any object, such as an org id or a login token. It is never recorded. */
  context?: object;
}

/** The cache counts are parts of `input_tokens`. */
export interface Usage {
  input_tokens?: number;
  output_tokens?: number;
  cached_input_tokens?: number;
  cache_write_tokens?: number;
  /** The part of `cache_write_tokens` that is cached for an hour. */
  cache_write_1h_tokens?: number;
  /** The call was cut off before the provider reported, so a budget charges at least its reservation. */
  partial?: boolean;
}

export interface Tool<Args = unknown> {
  name: string;
  args?: Args;
  /** The files that the call names. */
  paths?: string[];
  annotations?: { destructive?: boolean; read_only?: boolean; kind?: "shell" | "read" | "write" | "fetch" | "agent" };
}

export interface Model<Prompt = unknown> {
  name: string;
  prompt?: Prompt;
  iteration?: number;
  context_tokens?: number;
  max_output_tokens?: number;
  run_usage?: Usage;
}

export interface Handoff {
  target: string;
  reason?: string;
  context?: unknown;
  /** By default the client's agent. */
  from?: string;
}

export interface Result {
  output?: unknown;
  error?: string;
  duration_ms?: number;
  usage?: Usage;
  handled_by?: string;
}

export interface Piece {
  text?: string;
  carry?: string;
  last?: boolean;
}

/** The members of an event's data that hooks changed, each whole. */
export interface Changes {
  tool?: Tool;
  model?: Model;
  handoff?: Handoff;
  result?: Result;
  extra?: Record<string, unknown>;
}

export interface Data extends Changes {
  call_id?: string;
  run?: Run;
  piece?: Piece;
}

/** What is left out is filled in: a new id, the client's names, and the run and the trace of the context. */
export interface Event {
  point: Point;
  data: Data;
  tenant?: string;
  agent?: string;
  id?: string;
  source?: string;
  attemptid?: string;
  traceparent?: string;
  tracestate?: string;
  observe?: boolean;
  explain?: boolean;
}

/** Why a call was denied. Later releases may add codes. */
export type Code =
  | "policy"
  | "token_limit"
  | "budget"
  | "approval_declined"
  | "stopped"
  | "hook_error"
  | "hook_timeout"
  | "invalid_event"
  | "too_large"
  | "expired"
  | "overloaded"
  | "audit_unavailable"
  | "unreachable"
  | (string & {});

export interface Interrupt {
  kind: "approval" | "url" | (string & {});
  id?: string;
  message?: string;
  url?: string;
  expires?: string;
  retry_after_ms?: number;
}

export interface Decision {
  verdict: "continue" | "handled" | "deny";
  changes?: Changes;
  result?: { output?: unknown };
  interrupt?: Interrupt;
  hook?: string;
  reason?: string;
  code?: Code;
  replayed?: boolean;
  stream?: string;
  piece?: Piece;
  config?: string;
  explain?: Record<string, unknown>[];
}

const TRANSIENT = new Set<Code | undefined>(["unreachable", "overloaded", "audit_unavailable", "expired", "hook_error", "hook_timeout"]);

/** Whether a denial says nothing against the call itself, so that the same event may pass later. */
export function isTransient(decision: Decision): boolean {
  return TRANSIENT.has(decision.code);
}

/** Whether the event could not be read or was too large, so that no hook saw it. */
export function isRefusal(decision: Decision): boolean {
  return decision.code === "invalid_event" || decision.code === "too_large";
}

/** A denial made by the client. After a call it says that the call did run, or a model would try again. */
export function denial(point: Point, code: Code, reason: string): Decision {
  const didRun = isAfter(point) ? " The call did run and its result was withheld; do not repeat it." : "";
  return { verdict: "deny", code, reason: reason + didRun };
}

export function isAfter(point: Point): boolean {
  return point === "after_model" || point === "after_tool";
}

export function isName(name: unknown): name is string {
  return typeof name === "string" && /^[\w-]{1,64}$/.test(name);
}
