import type { Secret } from "../../../core/secret.ts";
import type { Values } from "../../framework/values.ts";

/** A token of one of our issuers, or the named secrets of a vendor's resource. */
export type Payload = Secret | Record<string, Secret>;

/** A way to hand a token over. */
export interface Sink {
  /** Fails, before any token exists, for whatever would make `deliver` fail. */
  check(): Promise<void>;
  /** Gives what state may hold, which is never the plaintext. */
  deliver(payload: Payload, state: Values): Promise<Values>;
  /** Takes back what `deliver` handed over, as far as it can. Does nothing if `delivered` shows no delivery. */
  withdraw(delivered: Values): Promise<void>;
}
