// Tokens that reached a path and are not this resource's, as after a CLI was killed before it saved state.
import { type Claim, claimsIn } from "../../../../vault/claims.ts";
import type { Metadata } from "../../../../vault/kv.ts";
import type { KvPath } from "../../../../vault/kv-path.ts";
import type { Warning } from "../../../framework/diagnostics.ts";
import type { TokenStatus } from "../../claimant.ts";
import { statusOf, type Writer } from "./owner.ts";

/** A token is revoked before its version is destroyed, so such a claim is spent. */
export function isSpent(claim: Claim, { versions }: Metadata): boolean {
  return versions.get(claim.version)?.destroyed === true;
}

/** The claims whose tokens are in no state that this process has seen, and what became of each token. */
export function otherTokens(metadata: Metadata, { claimant, context }: Writer): Promise<[Claim, TokenStatus][]> {
  const others = claimsIn(metadata.custom).filter(
    (claim) => !isSpent(claim, metadata) && !context.held.hasSerial(claim.serial),
  );
  return Promise.all(
    others.map(async (claim): Promise<[Claim, TokenStatus]> => [claim, await statusOf(claim, claimant)]),
  );
}

/** A provider sees one instance, and another state may hold such a token. So it is named and never revoked. */
export async function nameStrays(
  path: KvPath,
  metadata: Metadata,
  writer: Writer,
  /** The version of a token that is being destroyed. */
  destroyed = Number.POSITIVE_INFINITY,
): Promise<Warning[]> {
  const warnings: Warning[] = [];
  for (const [claim, status] of await otherTokens(metadata, writer)) {
    const readable = claim.type === writer.claimant.type && metadata.versions.get(claim.version)?.live;
    if (status === "dead" || (status === "unknown" && !readable)) continue;
    const summary = `${path} has had another token, ${claim.id} of ${claim.created_at}`;
    // A destroy cannot see its own successor's state, and must not have that token revoked.
    if (claim.version > destroyed) {
      const detail =
        "It is newer, and stays. That is right if it has replaced this one. If not, the next plan says how to revoke it.";
      warnings.push({ summary, detail });
      continue;
    }
    const detail =
      `It ${status === "valid" ? "is" : "may be"} still valid. An apply that was killed leaves such a token. ` +
      `Unless a state holds it or this apply replaces it, ${await writer.claimant.revokeAdvice(claim, path)}`;
    warnings.push({ summary, detail });
  }
  return warnings;
}
