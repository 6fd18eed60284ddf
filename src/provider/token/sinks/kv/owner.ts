// Whose a path is. At apply a create cannot tell a replacement from a stranger, so the configuration must say.
import { type Claim, claimsIn } from "../../../../vault/claims.ts";
import type { Metadata } from "../../../../vault/kv.ts";
import type { KvPath } from "../../../../vault/kv-path.ts";
import type { Claimant, TokenStatus } from "../../claimant.ts";
import type { Context } from "../../context.ts";
import { Refusal } from "./place.ts";

/** One resource as the writer of a path. */
export interface Writer {
  claimant: Claimant;
  /** `vault_kv.owner`. */
  owner: string | null;
  context: Context;
}

export const OWNER_FIRST =
  "To hand a path to another parent or owner under create_before_destroy, first apply a change of vault_kv.owner alone.";

export function currentClaim({ custom, current }: Metadata): Claim | undefined {
  return claimsIn(custom).find(({ version }) => version === current);
}

export async function statusOf(claim: Claim, claimant: Claimant): Promise<TokenStatus> {
  return claim.type === claimant.type ? claimant.status(claim) : "unknown";
}

/** Whether no provider is known to have written the current version. State that names the version outranks its claim. */
export function isStrangers(metadata: Metadata, context: Context): boolean {
  const current = metadata.versions.get(metadata.current);
  if (!current?.live || context.held.hasVersion(current.writtenAt)) return false;
  return !current.byProvider || currentClaim(metadata)?.contested === true;
}

export function refuseStrangers(path: KvPath, metadata: Metadata, context: Context): void {
  if (!isStrangers(metadata, context)) return;
  throw new Refusal(
    `${path} holds a secret that no provider wrote, and it will not be overwritten.`,
    "Choose another path, or delete that secret with `vault kv delete`.",
  );
}

/** Whether a provider's live version may be written over: it is the same owner's, or its token is dead. */
export async function mayWriteOver(claim: Claim | undefined, { claimant, owner }: Writer): Promise<boolean> {
  // Format 1 names no owner.
  if (!claim) return owner !== null || claimant.parent !== null;
  // A named owner also takes over from the unnamed one that it would otherwise be.
  const sameOwner =
    claim.owner === null
      ? claim.type === claimant.type && (await claimant.hasSameParent(claim))
      : claim.owner === owner;
  return sameOwner || (await statusOf(claim, claimant)) === "dead";
}

export async function requireFree(path: KvPath, metadata: Metadata, writer: Writer): Promise<void> {
  refuseStrangers(path, metadata, writer.context);
  const claim = currentClaim(metadata);
  if (!metadata.versions.get(metadata.current)?.live || (await mayWriteOver(claim, writer))) return;
  const needsName = writer.claimant.parent === null && writer.owner === null;
  throw new Refusal(
    `${path} belongs to ${describeOwner(claim)}, and it will not be overwritten.`,
    `Give this resource a path of its own. ${needsName ? "A vendor's resource writes over its own earlier secret only under vault_kv.owner: apply that alone first." : OWNER_FIRST} ` +
      "If nothing holds that secret any more, delete it with `vault kv delete`.",
  );
}

export function describeOwner(claim: Claim | undefined): string {
  if (!claim) return "another resource";
  const resource = claim.parent ? `${claim.type} of ${claim.parent} at ${claim.server}` : claim.type;
  return claim.owner ? `the owner "${claim.owner}" (${resource})` : resource;
}
