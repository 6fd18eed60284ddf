import { randomInt } from "node:crypto";
import { explain, Failure } from "../../core/failure.ts";
import type { Secret } from "../../core/secret.ts";
import { FailureWithState, type Instance, type Operation } from "../framework/resource.ts";
import { throwIfStopping, unlessStopping } from "../framework/stopping.ts";
import type { Values } from "../framework/values.ts";
import type { Context } from "./context.ts";
import type { Sink } from "./sinks/sink.ts";

/** A token that exists and has not been delivered. */
export interface NewToken {
  /** Names it in messages, as in "The token 17". */
  name: string;
  /** Enough state to revoke it later. */
  instance: Instance;
  /** Gives the plaintext and the rest of the state, or throws if the token cannot be used. */
  read(): { payload: Secret; state: Values };
  revoke(): Promise<void>;
  /** What a person can do if `revoke` fails. */
  revokeAdvice: string;
}

/**
 * Checks the sinks, mints a token and delivers it. However this ends, a token that lives on is in the state that is
 * returned or thrown, or is named in the error with the way to revoke it.
 */
export async function createToken(
  sinks: Sink[],
  mint: () => Promise<NewToken>,
  { context, stopping }: Operation<Context>,
): Promise<Instance> {
  await unlessStopping(stopping, () => Promise.all(sinks.map((sink) => sink.check())));
  const token = await mint();
  const state: Values = { ...token.instance.state, serial: randomInt(1, 2 ** 31) };
  context.held.add(state);
  try {
    const { payload, state: rest } = token.read();
    Object.assign(state, rest);
    for (const sink of sinks) {
      throwIfStopping(stopping);
      Object.assign(state, await sink.deliver(payload, state));
    }
    return { ...token.instance, state };
  } catch (error) {
    throw await takeBack(token, sinks, state, error);
  }
}

async function takeBack(token: NewToken, sinks: Sink[], state: Values, cause: unknown): Promise<Failure> {
  const [revoked] = await Promise.allSettled([token.revoke(), ...sinks.map((sink) => sink.withdraw(state))]);
  const undelivered = `${explain(cause)}\n\n${token.name} could not be delivered`;
  if (revoked.status === "fulfilled") return new Failure(`${undelivered}, so it was revoked.`);
  const failure = new Failure(
    `${undelivered}, and it is still valid. ${explain(revoked.reason)}`,
    `It is kept in state as tainted, for the next apply to revoke. ${token.revokeAdvice}`,
  );
  return new FailureWithState(failure, { ...token.instance, state });
}
