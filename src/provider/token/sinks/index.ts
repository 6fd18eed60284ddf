import { explain } from "../../../core/failure.ts";
import type { Operation } from "../../framework/resource.ts";
import type { Values } from "../../framework/values.ts";
import type { TokenState } from "../attributes.ts";
import type { Context } from "../context.ts";
import { encryptedSink } from "./encrypted.ts";
import type { Claimant } from "./kv/owner.ts";
import { KvSink } from "./kv/sink.ts";
import type { Sink } from "./sink.ts";
import { wrappedSink } from "./wrapped.ts";

/** The sinks that a resource asks for, in the order of delivery. */
export function sinksOf(args: Values, claimant: Claimant, operation: Operation<Context>): Sink[] {
  const { public_key: key, vault_wrap: wrap, vault_kv: kv } = args as TokenState;
  const sinks: Sink[] = [];
  if (key) sinks.push(wrap ? wrappedSink(key, wrap.ttl, operation.context) : encryptedSink(key));
  // KV is last because it cannot be taken back: with the newest version destroyed, readers get nothing.
  if (kv) sinks.push(new KvSink(args, claimant, operation));
  return sinks;
}

/** Removes the copies of a token that has been revoked. They are harmless by then, so a failure only warns. */
export async function withdrawCopies(state: Values, claimant: Claimant, operation: Operation<Context>): Promise<void> {
  for (const sink of sinksOf(state, claimant, operation)) {
    await sink.withdraw(state).catch((error: unknown) => {
      operation.diagnostics.warn("The token is revoked, but its dead copy stays in Vault", explain(error));
    });
  }
}
