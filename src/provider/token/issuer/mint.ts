// A mint, and what follows when its outcome is unknown.
import { randomBytes } from "node:crypto";
import { explain, Failure } from "../../../core/failure.ts";
import { timestamp } from "../../../core/time.ts";
import type { Issuer, Minted, Suspect, TokenRef } from "./issuer.ts";

/** Where a new token will be. */
export type Origin = Pick<TokenRef, "parent" | "parentId" | "server" | "serverId">;

/** An interruption does not end a mint that is under way, since only its reply tells what it made. */
export async function mint<Args>(
  issuer: Issuer<Args>,
  args: Args,
  origin: Origin,
  now: number,
): Promise<{ token: TokenRef; read: Minted["read"] }> {
  const marker = randomBytes(4).toString("hex");
  const tokenOf = (id: string): TokenRef => ({ ...origin, id, marker: issuer.marks ? marker : null, createdAt: null });
  try {
    const { id, read } = await issuer.mint(args, marker);
    return { token: tokenOf(id), read };
  } catch (error) {
    if (error instanceof Failure && !error.uncertain) throw error;
    const advice = await searchAfterLostReply(issuer, tokenOf, () => issuer.suspects(args, marker));
    throw new Failure(
      `${explain(error)}\n\nThe request of ${timestamp(now)} may have made a token, so it was not sent again.`,
      advice.join("\n"),
    );
  }
}

/** Revokes what is provably ours, and describes the rest. Commands are indented so that the CLI does not fold them. */
async function searchAfterLostReply<Args>(
  issuer: Issuer<Args>,
  tokenOf: (id: string) => TokenRef,
  listSuspects: () => Promise<Suspect[]>,
): Promise<string[]> {
  const command = (id: string): string => `  ${issuer.revokeCommand(tokenOf(id))}`;
  let suspects: Suspect[];
  try {
    suspects = await listSuspects();
  } catch (error) {
    const { marker } = tokenOf("TOKEN_ID");
    return [
      `The search for it failed. ${explain(error)}`,
      `Look at the service for a token ${marker ? `that is marked ${marker}` : "of that time"}, and revoke it:`,
      command("TOKEN_ID"),
    ];
  }
  if (suspects.length === 0) {
    return ["None is there now, so apply again. Should one of that time turn up, revoke it:", command("TOKEN_ID")];
  }
  const ours = suspects.filter((suspect) => suspect.ours);
  if (ours.length === 0) {
    return [
      "Nothing proves which of these it is, so none was revoked. Revoke the one that no state holds, then apply again:",
      ...suspects.flatMap(({ id, createdAt }) => [`  # made at ${createdAt ?? "an unknown time"}`, command(id)]),
    ];
  }
  const revoke = async ({ id }: Suspect): Promise<string> => {
    try {
      await issuer.revoke(tokenOf(id));
      return `It made the token ${id}, which has been revoked. Apply again.`;
    } catch (error) {
      return `It made the token ${id}, which is still valid. ${explain(error)} Revoke it:\n${command(id)}`;
    }
  };
  return Promise.all(ours.map(revoke));
}
