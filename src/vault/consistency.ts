import type { Reply } from "../core/http.ts";

const HEADER = "X-Vault-Index";

/**
 * The newest write that Vault Enterprise has acknowledged to this process. A node that is sent it and has not yet
 * caught up answers 412, which is retried, in the place of a stale reply.
 */
export class WriteIndex {
  #newest: string | undefined;

  headers(): Record<string, string> {
    return this.#newest ? { [HEADER]: this.#newest } : {};
  }

  record({ headers }: Reply): void {
    const index = headers.get(HEADER);
    // Replies to parallel writes arrive in any order.
    if (index && !(this.#newest && position(index) < position(this.#newest))) this.#newest = index;
  }
}

/** An index is `v1:CLUSTER:LOCAL:REPLICATED:HMAC` in base64, and both counters only grow. */
function position(index: string): number {
  const [, , local, replicated] = Buffer.from(index, "base64").toString().split(":");
  return Number(local) + Number(replicated);
}
