import { explain, Failure } from "../../core/failure.ts";
import { FailureWithState, type Instance } from "../framework/resource.ts";
import type { Values } from "../framework/values.ts";
import { type Delivery, newSerial } from "./delivery.ts";
import type { Payload } from "./sinks/sink.ts";

/** A token that exists and has not been delivered. */
export interface NewToken {
  /** Names it in messages, as in "The token 17". */
  name: string;
  /** Enough state to revoke it later. Absent if that cannot be stored without its secret. */
  instance?: Instance;
  /** Gives the plaintext and the rest of the state, or throws if the token cannot be used. */
  read(): { payload: Payload; state: Values };
  revoke(): Promise<void>;
  /** What a person can do if `revoke` fails. */
  revokeAdvice: string;
}

/**
 * Checks the sinks, mints a token and delivers it. However this ends, a token that lives on is in the state that is
 * returned or thrown, or is named in the error with the way to revoke it.
 */
export async function createToken(delivery: Delivery, mint: () => Promise<NewToken>): Promise<Instance> {
  await delivery.check();
  const token = await mint();
  const state: Values = { ...token.instance?.state, serial: newSerial() };
  try {
    const { payload, state: rest } = token.read();
    Object.assign(state, rest);
    return { privateState: {}, ...token.instance, state: await delivery.deliver(payload, state) };
  } catch (error) {
    throw await takeBack(token, state, error);
  }
}

async function takeBack(token: NewToken, state: Values, cause: unknown): Promise<Failure> {
  const undelivered = `${explain(cause)}\n\n${token.name} could not be delivered`;
  try {
    await token.revoke();
    return new Failure(`${undelivered}, so it was revoked.`);
  } catch (error) {
    const problem = `${undelivered}, and it is still valid. ${explain(error)}`;
    if (!token.instance) return new Failure(problem, `No state holds it. ${token.revokeAdvice}`);
    const failure = new Failure(
      problem,
      `It is kept in state as tainted, for the next apply to revoke. ${token.revokeAdvice}`,
    );
    return new FailureWithState(failure, { ...token.instance, state });
  }
}
