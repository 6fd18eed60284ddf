import { Failure } from "./failure.ts";
import type { Attempt, Reply, Route } from "./http.ts";

const DEFAULT_TIMEOUT_MS = 20_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const LIMITED_RETRIES = 2;

/** A time-out in milliseconds. Zero or none gives the default, as it does in Vault's client. */
export function timeoutMs(seconds = 0): number {
  return Math.min(seconds * 1000 || DEFAULT_TIMEOUT_MS, LONGEST_TIMER_MS);
}

/** What an attempt returns to be tried again. `failure` is thrown if no retry is left. */
export class Retry {
  constructor(
    readonly failure: Failure,
    readonly options: {
      /** The fault is known to pass, as an election does, so it is retried until the deadline. Others get two retries. */
      transient?: boolean;
      /** The reply whose Retry-After header is obeyed. */
      reply?: Reply;
    } = {},
  ) {}
}

/** A moment on the clock of `performance.now()`, which never jumps. */
export type Deadline = number;

export function deadlineIn(ms: number): Deadline {
  return performance.now() + ms;
}

interface Server {
  route: Route;
  address: string;
  timeoutMs: number;
}

/** Runs `action` until it gives a result or throws, within one deadline. */
export async function withRetries<T>(
  server: Server,
  { deadline, maxRetries = Number.POSITIVE_INFINITY }: { deadline: Deadline; maxRetries?: number },
  action: (attempt: Attempt) => Promise<T | Retry>,
): Promise<T> {
  const signal = AbortSignal.timeout(Math.max(0, Math.ceil(deadline - performance.now())));
  let limitedRetries = 0;
  for (let retries = 0; ; retries++) {
    const outcome = await action({ signal, reason: retries > 0 ? `retry ${retries}` : undefined }).catch((error) => {
      throw signal.aborted ? timedOut(server) : error;
    });
    if (!(outcome instanceof Retry)) return outcome;
    if (signal.aborted) throw timedOut(server);

    const { failure, options } = outcome;
    if (!options.transient) limitedRetries++;
    if (retries >= maxRetries || limitedRetries > LIMITED_RETRIES) throw failure;
    const pause = Math.max(backoff(retries), Number(options.reply?.headers.get("retry-after")) * 1000 || 0);
    if (deadlineIn(pause) >= deadline) {
      throw new Failure(failure.problem, failure.cure, { code: "timeout", uncertain: failure.uncertain });
    }
    await Bun.sleep(pause);
  }
}

function timedOut({ route, address, timeoutMs }: Server): Failure {
  return new Failure(
    `${route.name} at ${address} did not answer within ${timeoutMs / 1000} s.`,
    `Check your network or VPN and ${route.settings.address}, or raise ${route.settings.timeout}.`,
    { code: "timeout", uncertain: true },
  );
}

/** The pause before a retry. Its jitter keeps parallel callers from colliding again. */
function backoff(retries: number): number {
  return Math.min(1000, 40 * 2 ** retries) * (0.5 + Math.random() / 2);
}
