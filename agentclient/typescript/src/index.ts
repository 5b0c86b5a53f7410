export type { CallContext, Reply } from "./call.js";
export { Denied, Paused, type StoredPause } from "./errors.js";
export { type CallOptions, Hookrail, type ModelResult } from "./hookrail.js";
export type { ObserveStats } from "./observe.js";
export type { ConnectionOptions, HookrailOptions } from "./options.js";
export type { Changes, Code, Data, Decision, Event, Handoff, Interrupt, Model, Point, Result, Run, Tool, Usage } from "./protocol.js";
