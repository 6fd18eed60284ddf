// The part of the KV sink's checks that a plan can make, under a policy that cannot write.
import { asFailure, failedWith } from "../../../../core/failure.ts";
import { readMetadata } from "../../../../vault/kv.ts";
import { AttributeFailure, type Diagnostics } from "../../../framework/diagnostics.ts";
import type { Operation } from "../../../framework/resource.ts";
import { isValues, UNKNOWN, type Values } from "../../../framework/values.ts";
import type { Claimant } from "../../claimant.ts";
import type { Context } from "../../context.ts";
import { currentClaim, mayWriteOver, OWNER_FIRST, refuseStrangers, requireFree } from "./owner.ts";
import { findPlace, type KvRecord, ownVersion, type Place, Refusal, readRecorded, WrongVault } from "./place.ts";
import { requireLastingCopy, secondsNeeded } from "./retention.ts";
import { nameStrays } from "./strays.ts";

/** What the first plan of a replacement tells the second. */
export interface Predecessor {
  kv?: KvRecord;
}

interface KvPlan {
  planned: Values;
  /** False for a token that stays. */
  writes: boolean;
  /** Set in the second plan of a replacement. */
  predecessor?: Predecessor;
  /** Undefined while the token's parent is unknown. */
  claimant?: Claimant;
}

export async function planKv(plan: KvPlan, operation: Operation<Context>): Promise<void> {
  const { planned, writes, predecessor } = plan;
  const { context } = operation;
  const target = planned.vault_kv;
  if (!isValues(target) || typeof target.path !== "string") return;
  // A tainted token is replaced by one plan, which is told nothing of it. But this process has loaded its state.
  const old = predecessor ? predecessor.kv : context.held.recordAt(target.path);
  try {
    await context.plannedPaths.add({ path: target.path, counts: !predecessor, writes }, context);
    if (writes) await checkWrite(target.path, target, { ...plan, old }, operation);
  } catch (error) {
    // This same apply may create the mount or the policy that a new token needs. But a token that works may be
    // revoked before its successor is made, so a replacement must be sure now.
    const refuses = error instanceof Refusal || ((predecessor || old) && writes && !failedWith(error, "not-yet-known"));
    if (!refuses) return;
    const { problem, cure } = asFailure(error);
    throw new AttributeFailure("vault_kv", problem, `${cure} To destroy, run \`destroy -refresh=false\`.`);
  }
}

async function checkWrite(
  text: string,
  { owner = null }: Values,
  { planned, predecessor, claimant, old }: KvPlan & { old?: KvRecord },
  { context, diagnostics }: Operation<Context>,
): Promise<void> {
  if (old) await requireSameVault(old, text, context);
  const place = await findPlace(context, text);
  const metadata = await readMetadata(place.vault, place.path);
  const writer = claimant && owner !== UNKNOWN ? { claimant, owner: owner as string | null, context } : undefined;

  const current = metadata.versions.get(metadata.current);
  if (current?.live && context.held.hasVersion(current.writtenAt)) {
    await context.held.noteReplacement(current.writtenAt);
  } else if (current?.live && (await context.held.recallReplacement(current.writtenAt))) {
    // This is the apply's own plan. The create checks again, and only its failure makes the CLI restore the old token.
    return;
  }

  const own = old && ownVersion(metadata, old);
  if (own?.live && own.version === metadata.current) {
    // Destroying first frees the path. Whether the CLI will, a provider cannot see.
    if (!writer || !(await mayWriteOver(currentClaim(metadata), writer))) warnOfHandOver(place, diagnostics);
  } else if (writer) {
    await requireFree(place.path, metadata, writer);
  } else {
    refuseStrangers(place.path, metadata, context);
  }
  if (!writer) return;
  await requireLastingCopy(place, metadata, secondsNeeded(writer.claimant.lifetime, planned), context);
  // A replacement's first plan has named them.
  if (predecessor) return;
  for (const { summary, detail } of await nameStrays(place.path, metadata, writer)) diagnostics.warn(summary, detail);
}

/** A successor may move to another path, but not by a changed address to another Vault. */
async function requireSameVault(old: KvRecord, newPath: string, context: Context): Promise<void> {
  const place = await findPlace(context, newPath).catch(() => undefined);
  if (place && (place.accessor === old.accessor || (newPath !== old.path && place.server === old.server))) return;
  await readRecorded(context, old).catch((error: unknown) => {
    if (error instanceof WrongVault) throw error;
  });
}

function warnOfHandOver({ path }: Place, diagnostics: Diagnostics): void {
  diagnostics.warn(
    "Under create_before_destroy, this replacement may be refused",
    `Nothing shows that the new token has the same owner as the one in ${path}. Without create_before_destroy that is no matter. ${OWNER_FIRST}`,
    "vault_kv",
  );
}
