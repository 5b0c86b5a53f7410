import type { Point } from "../protocol.js";

export interface Address {
  tenant: string;
  agent: string;
  point: Point;
}

export interface Transport {
  /** Whether silence calls for another attempt. The gateway makes those itself. */
  readonly resendsAfterSilence: boolean;
  /** Makes one attempt, and returns the answer's text. */
  send(to: Address, event: string, deadline: number): Promise<string>;
  close(): Promise<void>;
}

/** A failure that says nothing of the event: nobody was there to answer. */
export class Outage extends Error {}

/** A request that was cut short. It is sent again, but a server was there, and may have meant to refuse it. */
export class Dropped extends Outage {}

export const NO_WORKER = "no worker is running";
export const NO_ANSWER = "no worker answered in time";

const NETWORK_CODES = new Set<unknown>([
  "ECONNREFUSED",
  "ECONNRESET",
  "EPIPE",
  "ETIMEDOUT",
  "EHOSTUNREACH",
  "ENETUNREACH",
  "ENOTFOUND",
  "EAI_AGAIN",
]);

/** Tells an absent server from one that refuses the client, or that the client does not trust. */
export function isNetworkError(error: unknown): boolean {
  return error instanceof Error && NETWORK_CODES.has((error as NodeJS.ErrnoException).code);
}
