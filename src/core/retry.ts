import { Failure } from "./failure.ts";
import type { Reply, Route } from "./http.ts";

const DEFAULT_TIMEOUT_MS = 20_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Zero, like none, gives the default, as it does in Vault's client. */
export function timeoutMs(seconds = 0): number {
  return Math.min(seconds * 1000 || DEFAULT_TIMEOUT_MS, LONGEST_TIMER_MS);
}

/** How often to repeat after a fault that gives no sign of passing by itself. */
const FEW_RETRIES = 2;

/** An attempt's way to ask for another. */
export class Again {
  constructor(
    readonly failure: Failure,
    /** A fault that is known to pass, such as an election, is waited out. Others get a few tries. */
    readonly passing: boolean,
    readonly reply?: Reply,
  ) {}
}

/** A moment on the clock of `performance.now()`, which never jumps. */
export type Deadline = number;

export function deadlineIn(ms: number): Deadline {
  return performance.now() + ms;
}

/** Runs `attempt` until it gives a result or throws, within one deadline. */
export async function withRetries<T>(
  { route, address, timeoutMs: limit }: { route: Route; address: string; timeoutMs: number },
  { deadline, maxRetries = Number.POSITIVE_INFINITY }: { deadline: Deadline; maxRetries?: number },
  attempt: (signal: AbortSignal) => Promise<T | Again>,
): Promise<T> {
  const signal = AbortSignal.timeout(Math.max(0, Math.ceil(deadline - performance.now())));
  let strikes = 0;
  for (let retries = 0; ; retries++) {
    let outcome: T | Again;
    try {
      outcome = await attempt(signal);
    } catch (error) {
      if (!signal.aborted) throw error;
      throw new Failure(
        `${route.name} at ${address} did not answer within ${limit / 1000} s.`,
        `Check your network or VPN and ${route.settings.address}, or raise ${route.settings.timeout}.`,
        { code: "timeout", uncertain: true },
      );
    }
    if (!(outcome instanceof Again)) return outcome;
    const { failure, passing, reply } = outcome;
    if (retries >= maxRetries || (!passing && strikes++ >= FEW_RETRIES)) throw failure;
    const pause = Math.max(backoff(retries), Number(reply?.headers.get("retry-after")) * 1000 || 0);
    if (deadlineIn(pause) >= deadline) {
      throw new Failure(failure.problem, failure.cure, { code: "timeout", uncertain: failure.uncertain });
    }
    await Bun.sleep(pause);
  }
}

/** Jitter keeps parallel callers from colliding again. */
function backoff(retries: number): number {
  return Math.min(1000, 40 * 2 ** retries) * (0.5 + Math.random() / 2);
}
