// Structured CloudEvents, as text.
import { isObject, parse, stringify } from "./json.js";
import { type Decision, type Event, POINTS } from "./protocol.js";

export type CompleteEvent = Event & { tenant: string; agent: string; id: string; source: string };

/** Encodes an event, with `data` for its data if the caller has that as JSON already. */
export function encodeEvent(event: CompleteEvent, expires?: number, data: string = stringify(event.data)): string {
  const attributes = JSON.stringify({
    specversion: "1.0",
    type: `io.hookrail.${event.data.piece ? "piece" : event.point}.v1`,
    source: event.source,
    id: event.id,
    attemptid: event.attemptid,
    expirytime: expires === undefined ? undefined : new Date(expires).toISOString(),
    traceparent: event.traceparent,
    tracestate: event.tracestate,
    observe: event.observe,
    explain: event.explain,
    acceptchunks: true,
  });
  return `${attributes.slice(0, -1)},"data":${data}}`;
}

/** Reads an event with all its attributes. The error quotes nothing, unlike that of JSON.parse. */
export function decodeEvent(text: string): Event & { id: string; source: string } {
  const event = parseObject(text);
  const point = POINTS.find((point) => event?.type === `io.hookrail.${point}.v1`);
  if (!point || typeof event?.id !== "string" || typeof event.source !== "string" || !isObject(event.data)) {
    throw new Error("this is not a Hookrail event");
  }
  return { ...event, point, id: event.id, source: event.source, data: event.data };
}

const CHANGEABLE = new Set(["tool", "model", "handoff", "result", "extra"]);

export function decodeDecision(text: string): Decision {
  const message = parseObject(text);
  const decision = message?.data;
  if (message?.type !== "io.hookrail.decision.v1" || !isObject(decision) || !isUsable(decision)) {
    throw new Error("the answer is not a decision");
  }
  return decision as unknown as Decision;
}

function isUsable({ verdict, changes, result, interrupt }: Record<string, unknown>): boolean {
  // A change that cannot be applied must not pass as no change.
  if (
    changes != null &&
    !(isObject(changes) && Object.entries(changes).every(([name, member]) => CHANGEABLE.has(name) && (member === null || isObject(member))))
  ) {
    return false;
  }
  return verdict === "continue" || verdict === "deny" || (verdict === "handled" && isObject(interrupt ?? result));
}

function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value = parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
