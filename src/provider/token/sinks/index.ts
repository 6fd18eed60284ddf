import type { TokenState } from "../attributes.ts";
import type { Context } from "../context.ts";
import { encryptedSink } from "./encrypted.ts";
import { KvSink } from "./kv.ts";
import type { Sink } from "./sink.ts";
import { wrappedSink } from "./wrapped.ts";

/** The sinks that a resource asks for, in the order of delivery. */
export function sinksOf({ public_key: key, vault_wrap: wrap, vault_kv: kv }: TokenState, context: Context): Sink[] {
  const sinks: Sink[] = [];
  if (key) sinks.push(wrap ? wrappedSink(key, wrap.ttl, context) : encryptedSink(key));
  // Last, because it cannot be taken back: with the newest version destroyed, readers get nothing and not the one before.
  if (kv) sinks.push(new KvSink(kv, context));
  return sinks;
}
