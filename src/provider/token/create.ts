import { randomBytes, randomInt } from "node:crypto";
import { explain, Failure } from "../../core/failure.ts";
import { timestamp } from "../../core/time.ts";
import { FailureWithState } from "../framework/resource.ts";
import { throwIfStopping, unlessStopping } from "../framework/stopping.ts";
import type { Values } from "../framework/values.ts";
import type { Issuer, Minted } from "./issuer.ts";
import type { Sink } from "./sinks/sink.ts";

interface Creation<Args> {
  issuer: Issuer<Args>;
  args: Args;
  sinks: Sink[];
  stopping: AbortSignal;
  now(): number;
}

/**
 * Mints a token and delivers it. However this ends, a token that lives on is in the state that is returned or
 * thrown, or is named in the error with the command that revokes it.
 */
export async function createToken<Args>(creation: Creation<Args>): Promise<Values> {
  const { sinks, stopping } = creation;
  await unlessStopping(stopping, () => Promise.all(sinks.map((sink) => sink.check())));
  const { id, read } = await mint(creation);
  const state: Values = { id, serial: randomInt(1, 2 ** 31) };
  try {
    const { secret, createdAt, expiresAt } = read();
    Object.assign(state, { created_at: createdAt, expires_at: expiresAt });
    for (const sink of sinks) {
      throwIfStopping(stopping);
      Object.assign(state, await sink.deliver(secret));
    }
    return state;
  } catch (error) {
    throw await takeBack(creation, id, state, error);
  }
}

/** An interruption does not end a mint that is under way, since only its reply tells what it made. */
async function mint<Args>(creation: Creation<Args>): Promise<Minted> {
  const marker = randomBytes(4).toString("hex");
  const sentAt = timestamp(creation.now());
  try {
    return await creation.issuer.mint(creation.args, marker);
  } catch (error) {
    if (error instanceof Failure && !error.uncertain) throw error;
    const lines = await searchAfterLostReply(creation, marker);
    throw new Failure(
      [explain(error), "", `The request of ${sentAt} may have made a token, so it was not sent again.`, ...lines].join(
        "\n",
      ),
    );
  }
}

/** Revokes what is provably ours, and describes the rest. Commands are indented so that the CLI does not fold them. */
async function searchAfterLostReply<Args>({ issuer, args }: Creation<Args>, marker: string): Promise<string[]> {
  const byHand = `  ${issuer.revokeCommand(args, "TOKEN_ID")}`;
  try {
    const suspects = await issuer.suspects(args, marker);
    if (suspects.length === 0) {
      return ["None is there now, so apply again. Should one of that time turn up, revoke it:", byHand];
    }
    const ours = suspects.filter((suspect) => suspect.ours);
    if (ours.length === 0) {
      const candidates = suspects.flatMap(({ id, createdAt }) => [
        `  # made at ${createdAt}`,
        `  ${issuer.revokeCommand(args, id)}`,
      ]);
      return [
        "Nothing proves which of these it is, so none was revoked. Revoke the one that no state holds, then apply again:",
        ...candidates,
      ];
    }
    const revoke = ({ id }: { id: string }): Promise<string> =>
      issuer.revoke(args, id).then(
        () => `It made the token ${id}, which has been revoked. Apply again.`,
        (error: unknown) =>
          `It made the token ${id}, which is still valid. ${explain(error)} Revoke it:\n  ${issuer.revokeCommand(args, id)}`,
      );
    return await Promise.all(ours.map(revoke));
  } catch (error) {
    return [
      `The search for it failed. ${explain(error)}`,
      `Look at the service for a token ${issuer.marks ? `that is marked ${marker}` : "of that time"}, and revoke it:`,
      byHand,
    ];
  }
}

async function takeBack<Args>(
  { issuer, args, sinks }: Creation<Args>,
  id: string,
  state: Values,
  cause: unknown,
): Promise<Failure> {
  const [revoked] = await Promise.allSettled([issuer.revoke(args, id), ...sinks.map((sink) => sink.withdraw(state))]);
  if (revoked.status === "fulfilled") {
    return new Failure(`${explain(cause)}\n\nThe token ${id} could not be delivered, so it was revoked.`);
  }
  return new FailureWithState(
    new Failure(
      `${explain(cause)}\n\nThe token ${id} could not be delivered, and it is still valid. ${explain(revoked.reason)}\n` +
        "It is kept in state as tainted, for the next apply to revoke. If the service has no room for another token until then, revoke it first:\n" +
        `  ${issuer.revokeCommand(args, id)}`,
    ),
    { state, privateState: {} },
  );
}
