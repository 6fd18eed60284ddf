// What has become of a delivered token's path. A refresh only looks, and leaves its findings for the plan.
import { explain, failedWith } from "../../../../core/failure.ts";
import type { Metadata } from "../../../../vault/kv.ts";
import type { Warning } from "../../../framework/diagnostics.ts";
import type { Values } from "../../../framework/values.ts";
import { currentClaim, describeOwner, isStrangers, statusOf, type Writer } from "./owner.ts";
import { type KvRecord, ownVersion, placeAttributes, readRecorded, WrongVault } from "./place.ts";
import { nameStrays } from "./strays.ts";

/** Kept in private state. */
export interface KvFindings {
  /** What the plan must do about the path, if anything. */
  action?: "replace" | "reclaim";
  /** Why, or else what is amiss there. */
  warning?: Warning;
  strays?: Warning[];
}

export interface KvRefresh {
  state: Values;
  findings: KvFindings;
  /** Readers of the path get this token. */
  isCurrent?: boolean;
  wrongVault?: WrongVault;
}

/** Trouble is a finding and no error, so that it never stands between a user and `destroy`. */
export async function refreshKv(record: KvRecord, serial: number, writer: Writer): Promise<KvRefresh> {
  try {
    const { place, metadata } = await readRecorded(writer.context, record);
    const own = ownVersion(metadata, record);
    const isCurrent = own?.live === true && own.version === metadata.current;
    const findings = isCurrent
      ? judgeOwnVersion(metadata, record, serial)
      : await judgeOtherVersion(metadata, record, writer);
    const strays = await nameStrays(place.path, metadata, writer);
    return {
      state: own ? placeAttributes(place) : {},
      findings: strays.length > 0 ? { ...findings, strays } : findings,
      isCurrent,
    };
  } catch (error) {
    if (failedWith(error, "not-yet-known")) throw error;
    const warning = { summary: `Cannot tell whether ${record.path} still holds this token`, detail: explain(error) };
    return { state: {}, findings: { warning }, wrongVault: error instanceof WrongVault ? error : undefined };
  }
}

function judgeOwnVersion(metadata: Metadata, { path, version }: KvRecord, serial: number): KvFindings {
  const claim = currentClaim(metadata);
  // Format 1 has no claim, and gets one with the next token.
  if (metadata.versions.get(version)?.byProvider && (!claim || claim.serial === serial)) return {};
  const detail = `The metadata of ${path} no longer says whose token it holds. Another write has replaced it.`;
  return { action: "reclaim", warning: { summary: "The path's claim will be restored", detail } };
}

async function judgeOtherVersion(metadata: Metadata, record: KvRecord, writer: Writer): Promise<KvFindings> {
  const { path } = record;
  const replace = (detail: string): KvFindings => ({
    action: "replace",
    warning: { summary: "The token will be replaced", detail },
  });
  const deleted = replace(`Its version of ${path} was deleted, so readers no longer get it.`);
  if (!metadata.versions.get(metadata.current)?.live) return deleted;

  if (isStrangers(metadata, writer.context)) {
    const detail =
      "Readers still get this token if that write kept its field, as `vault kv patch` does. The token stays, but no " +
      "new one can be written there. To mend that, move any added field to vault_kv.extra and delete the secret with " +
      "`vault kv delete`: the next apply then writes a new token.";
    return { warning: { summary: `Something other than a provider wrote to ${path}`, detail } };
  }

  const claim = currentClaim(metadata);
  if (!claim && !ownVersion(metadata, record)?.live) return deleted;
  const status = claim && (await statusOf(claim, writer.claimant));
  // A vendor's secret cannot be looked up, so the same owner's is taken for what a failed apply left.
  const leftByVendor = writer.claimant.parent === null && writer.owner !== null && claim?.owner === writer.owner;
  if (status === "dead" || leftByVendor)
    return replace(`Readers of ${path} get a token that a failed apply left there.`);
  const detail = `Its readers get a token of ${describeOwner(claim)}, and not this one. If two resources use the path, give each its own. Otherwise use -replace for this resource.`;
  return { warning: { summary: `Another token was written to ${path}`, detail } };
}
