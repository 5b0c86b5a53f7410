// The retry policy, which is the same for both transports.
import { decodeDecision } from "../codec.js";
import { type Decision, isTransient } from "../protocol.js";
import { type Address, NO_ANSWER, NO_WORKER, Outage, type Transport } from "./transport.js";

// A worker that was killed says nothing, so silence is all that calls for a retry.
const MAX_SILENCE_MS = 2000;
// Long enough for a lone worker to restart, short enough not to feel like a hang.
const NO_WORKER_TIMEOUT_MS = 2000;
const MAX_SHED_ATTEMPTS = 3;

/**
 * Sends an event until it has a decision. A slow attempt still counts after the next has gone out.
 * It rejects with an Outage if nobody answered, or with the signal's reason.
 */
export function exchange(transport: Transport, to: Address, event: string, deadline: number, signal?: AbortSignal): Promise<Decision> {
  return new Promise((resolve, reject) => {
    // A large event takes a worker longer: allow it 100 ms for each MiB.
    let silence = Math.min((deadline - Date.now()) / 4, MAX_SILENCE_MS) + (event.length >> 20) * 100;
    let timer: NodeJS.Timeout | undefined;
    let outage: Outage | undefined;
    let noWorkerSince: number | undefined;
    let unanswered = 0;
    let failures = 0;
    let ended = false;
    let transient: Decision | undefined;
    const shed: Decision[] = [];

    function end(decision: Decision | undefined, error?: unknown): void {
      ended = true;
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
      if (decision) resolve(decision);
      // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a signal's reason may be any value
      else reject(error);
    }

    function abort(): void {
      end(undefined, signal?.reason);
    }

    function giveUp(): void {
      end(transient ?? shed[0], outage ?? new Outage(NO_ANSWER));
    }

    function attemptIn(delay: number): void {
      const left = deadline - Date.now();
      clearTimeout(timer);
      timer = delay < left ? setTimeout(attempt, delay) : setTimeout(giveUp, left);
    }

    function attempt(): void {
      unanswered++;
      attemptIn(transport.resendsAfterSilence ? silence : Infinity);
      silence *= 2;
      transport.send(to, event, deadline).then(answered).catch(failed);
    }

    function answered(text: string): void {
      const decision = decodeDecision(text);
      if (!isTransient(decision)) return end(decision);
      if (decision.code === "overloaded") shed.push(decision);
      else transient ??= decision;
      retry();
    }

    function failed(error: unknown): void {
      if (!(error instanceof Outage)) return end(transient, error);
      // The last attempt may only have run out of time, which says less than the failure before it.
      if (!outage || error.message !== NO_ANSWER) outage = error;
      noWorkerSince = error.message === NO_WORKER ? (noWorkerSince ?? Date.now()) : undefined;
      retry();
    }

    function retry(): void {
      if (ended) return;
      unanswered--;
      silence /= 2;
      if (transient) {
        // A copy that is still out may pass, and a budget would then be charged for a call that is not made.
        clearTimeout(timer);
        if (unanswered === 0) giveUp();
        else timer = setTimeout(giveUp, Math.min(2 * silence, deadline - Date.now()));
        return;
      }
      const hopeless = shed.length >= MAX_SHED_ATTEMPTS || Date.now() - (noWorkerSince ?? Infinity) >= NO_WORKER_TIMEOUT_MS;
      // An attempt that is still out may yet be answered.
      if (hopeless && unanswered === 0) giveUp();
      else attemptIn((10 + Math.random() * 10) * 2 ** Math.min(failures++, 4));
    }

    signal?.throwIfAborted();
    signal?.addEventListener("abort", abort);
    attempt();
  });
}
