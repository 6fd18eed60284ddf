import { randomInt } from "node:crypto";
import { explain } from "../../core/failure.ts";
import type { Operation, Resource } from "../framework/resource.ts";
import { throwIfStopping, unlessStopping } from "../framework/stopping.ts";
import type { Values } from "../framework/values.ts";
import type { TokenState } from "./attributes.ts";
import type { Claimant } from "./claimant.ts";
import type { Context } from "./context.ts";
import { encryptedSink } from "./sinks/encrypted.ts";
import { KvSink } from "./sinks/kv/sink.ts";
import type { Payload, Sink } from "./sinks/sink.ts";
import { wrappedSink } from "./sinks/wrapped.ts";

/** For every resource that delivers a token. */
export const DELIVERY_HOOKS: Pick<Resource<Context>, "onLoad" | "outlivesCli"> = {
  onLoad: (state, context) => context.held.add(state),
  // A token that has reached KV has readers.
  outlivesCli: (state) => state.vault_kv_version !== null,
};

/** The sinks that one resource asks for. */
export class Delivery {
  readonly #sinks: Sink[] = [];

  constructor(
    args: Values,
    claimant: Claimant,
    private readonly operation: Operation<Context>,
  ) {
    const { public_key: key, vault_wrap: wrap, vault_kv: kv } = args as TokenState;
    if (key) this.#sinks.push(wrap ? wrappedSink(key, wrap.ttl, operation.context) : encryptedSink(key));
    // KV is last because it cannot be taken back: with the newest version destroyed, readers get nothing.
    if (kv) this.#sinks.push(new KvSink(args, claimant, operation));
  }

  /** Fails, before any token exists, for whatever would make `deliver` fail. */
  async check(): Promise<void> {
    await unlessStopping(this.operation.stopping, () => Promise.all(this.#sinks.map((sink) => sink.check())));
  }

  /** Gives the token's state, which must have its serial, with what each sink records. If one sink fails, the others are emptied. */
  async deliver(payload: Payload, token: Values): Promise<Values> {
    const state = { ...token };
    this.operation.context.held.add(state);
    try {
      for (const sink of this.#sinks) {
        throwIfStopping(this.operation.stopping);
        Object.assign(state, await sink.deliver(payload, state));
      }
      return state;
    } catch (error) {
      await Promise.allSettled(this.#sinks.map((sink) => sink.withdraw(state)));
      throw error;
    }
  }

  /** Removes the copies of a token that has been revoked. They are harmless by then, so a failure only warns. */
  async withdraw(state: Values): Promise<void> {
    for (const sink of this.#sinks) {
      await sink.withdraw(state).catch((error: unknown) => {
        this.operation.diagnostics.warn("The token is revoked, but its dead copy stays in Vault", explain(error));
      });
    }
  }
}

export const newSerial = (): number => randomInt(1, 2 ** 31);
