// `delete_version_after`, under which Vault deletes a version although its token lives on.
import { DAY_MS } from "../../../../core/time.ts";
import { type Metadata, readMountDeleteAfter, type Version } from "../../../../vault/kv.ts";
import type { Values } from "../../../framework/values.ts";
import type { Context } from "../../context.ts";
import type { Lifetime } from "../../rotation.ts";
import { type Place, Refusal } from "./place.ts";

export const RETENTION_CURE =
  "Have delete_version_after raised or removed, choose another mount, or rotate sooner with rotate_after_days.";

/** How many seconds readers need a token for: until it expires or is rotated. 0 if that cannot be told yet. */
export function secondsNeeded(lifetime: Lifetime, args: Values): number {
  const { rotate_before_days: before = null, rotate_after_days: after = null } = args;
  if (lifetime === "unknown" || typeof before === "symbol" || typeof after === "symbol") return 0;
  const life = lifetime === "never" ? Number.POSITIVE_INFINITY : lifetime;
  const day = DAY_MS / 1000;
  return Math.min(life - Number(before) * day, after === null ? life : Number(after) * day);
}

/** How many seconds Vault keeps a live version for. */
export function secondsKept({ writtenAt, deletesAt }: Version): number {
  return deletesAt ? (Date.parse(deletesAt) - Date.parse(writtenAt)) / 1000 : Number.POSITIVE_INFINITY;
}

export async function requireLastingCopy(
  { vault, path }: Place,
  metadata: Metadata,
  needed: number,
  context: Context,
): Promise<void> {
  const ofMount = await context.mountRetention.get(path.mount, () => readMountDeleteAfter(vault, path.mount));
  // Where the mount's setting may not be read, the current version shows it.
  const current = metadata.versions.get(metadata.current);
  const limits = [metadata.deleteAfter, ofMount ?? (current?.live ? secondsKept(current) : 0)];
  const kept = Math.min(...limits.filter((seconds) => seconds > 0));
  if (kept >= needed) return;
  throw new Refusal(
    `Vault deletes a version of ${path} after ${Math.round(kept)} s, so its readers would lose a token that is still valid.`,
    RETENTION_CURE,
  );
}
